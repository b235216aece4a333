#ifndef FERRY_CORE_PASSES_LAYOUTS_H_
#define FERRY_CORE_PASSES_LAYOUTS_H_

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/ir/graph.h"
#include "ferry/shapes/shape_env.h"

namespace ferry {

// Follows the strides that PyTorch would give each value, as far as they are
// certain. They decide whether reshape and contiguous return views or copies.
class Layouts {
 public:
  explicit Layouts(const ShapeEnv& sizes) : sizes_(sizes) {}

  // Inputs are taken to be contiguous.
  void AddInput(const Value& input);
  // Takes each primitive in order. For a view that may be a copy, returns a
  // condition under which it certainly is one; otherwise nothing.
  std::optional<Condition> Add(const Node& node);

 private:
  struct Layout {
    std::optional<Shape> strides;
    // Whether the strides fall from the first axis to the last. An operator on
    // such tensors gives a contiguous one.
    bool row_major = false;
  };

  Layout Dense(const Shape& shape) const;
  bool IsDense(const Shape& shape, const Shape& strides) const;
  Layout OfView(const Node& node, const Layout& base) const;
  std::optional<Condition> AddReshape(const Node& node);

  const ShapeEnv& sizes_;
  absl::flat_hash_map<const Value*, Layout> layouts_;
};

}  // namespace ferry

#endif  // FERRY_CORE_PASSES_LAYOUTS_H_
