#ifndef FERRY_CORE_PASSES_LAYOUTS_H_
#define FERRY_CORE_PASSES_LAYOUTS_H_

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ir/graph.h"
#include "ferry/shapes/shape_env.h"

namespace ferry {

// Follows the strides that PyTorch would give each value, as far as they are
// certain. They decide whether reshape and contiguous return views or copies.
class Layouts {
 public:
  explicit Layouts(const ShapeEnv& sizes) : sizes_(sizes) {}

  // Inputs are contiguous; pin_layouts.h deals with those that are not.
  void AddInput(const Value& input);
  // Takes each primitive in order. Gives the sizes at which its results share
  // memory with its first operand, or nothing if that is not known. The answer
  // for a tensor without elements is arbitrary.
  std::optional<Condition> Add(const Node& node);

  // Whether, at the sizes where `given` holds, no element occurs twice in the
  // last of `views`. Each is a view of the one before.
  static bool HasDistinctElements(const ShapeEnv& sizes,
                                  std::span<Value* const> views,
                                  const Condition& given);

 private:
  struct Layout {
    std::optional<Shape> strides;
    // Whether the strides fall from the first axis to the last. An operator on
    // such tensors gives a contiguous one.
    bool row_major = false;
  };
  // Of a reshape that copies at some sizes.
  struct Outcome {
    Condition is_view;
    bool is_dense = false;  // At every size.
  };

  static Layout Dense(const Shape& shape);
  bool IsDense(const Shape& shape, const Shape& strides) const;
  Layout OfView(const Node& node, const Layout& base) const;
  std::optional<Condition> AddReshape(const Node& node);
  // Without `to`, it is about `contiguous`.
  const Outcome& OutcomeOf(const Shape& from, const Shape& strides,
                           const std::optional<Shape>& to);

  const ShapeEnv& sizes_;
  absl::flat_hash_map<const Value*, Layout> layouts_;
  // Every layer of a model asks the same questions.
  std::map<std::tuple<Shape, Shape, std::optional<Shape>>, Outcome> outcomes_;
};

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_LAYOUTS_H_
