#ifndef FERRY_CORE_TRACE_DYNAMIC_SHAPES_H_
#define FERRY_CORE_TRACE_DYNAMIC_SHAPES_H_

// Declares which sizes of a model's inputs vary.

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"
#include "ferry/core/trace/inputs.h"

namespace ferry {

struct DeclaredShapes;

// The size of one axis.
class Dim {
 public:
  // Dynamic. Axes with one name have one size.
  explicit Dim(std::string_view name, int64_t min = 0,
               int64_t max = Range::kInfinity);
  // NOLINTBEGIN(google-explicit-constructor): as in Sizes{kNone, 32}.
  Dim(int size) : size_(size) {}  // Static, and the example must agree.
  Dim(std::nullopt_t) {}          // Dynamic, under a name that Ferry chooses.
  // NOLINTEND(google-explicit-constructor)

  // As dynamic as the model lets it be.
  static Dim Auto();
  // Fixed at the example's size.
  static Dim Static();

  // Derived sizes: 2 * n + 1.
  friend Dim operator+(const Dim& a, const Dim& b) {
    return a.With(b, a.size_ + b.size_);
  }
  friend Dim operator-(const Dim& a, const Dim& b) {
    return a.With(b, a.size_ - b.size_);
  }
  friend Dim operator*(const Dim& a, const Dim& b) {
    return a.With(b, a.size_ * b.size_);
  }

 private:
  friend class DynamicShapes;

  Dim With(const Dim& other, Expr size) const;

  Expr size_ = Expr::Invalid();
  std::vector<std::pair<std::string, Range>> ranges_;
  bool automatic_ = false;
  bool static_ = false;
  std::string problem_;
};

inline constexpr std::nullopt_t kNone = std::nullopt;

// The names of dynamic axes, by input and axis, as in torch.onnx.export.
using DynamicAxes = std::map<std::string, std::map<int, std::string>>;

// A tree that mirrors the inputs. What it leaves out is static.
//
//   {{"tokens", Axes{{0, batch}, {1, seq}}},
//    {"encoder", {{"states", Sizes{batch, kNone, 512}}}}}
//
// A key may be a dotted path. Axes or Sizes given for a list or dict hold for
// each tensor in it.
class DynamicShapes {
 public:
  DynamicShapes() = default;
  DynamicShapes(
      std::initializer_list<std::pair<std::string, DynamicShapes>> entries);
  explicit DynamicShapes(const DynamicAxes& axes);

  void set(std::string key, DynamicShapes shapes);
  bool empty() const { return children_.empty() && axes_.empty() && !rank_; }

  // Makes these axes of `program` dynamic.
  absl::Status Declare(Program& program) const;

 protected:
  std::vector<std::pair<int64_t, Dim>> axes_;
  std::optional<size_t> rank_;
  std::vector<DynamicShapes> children_;
  std::vector<std::string> keys_;  // Empty if the children go by position.

 private:
  // The inputs of `tree`, whose dotted path is `path`, start at index `first`.
  absl::Status Collect(const Program& program, const Tree& tree,
                       const std::string& path, size_t first,
                       DeclaredShapes& declared) const;
  absl::Status CollectAxes(const Program& program, const Value& input,
                           DeclaredShapes& declared) const;
};

// Some axes of a tensor: Axes{{0, batch}, {-1, width}}.
struct Axes : DynamicShapes {
  Axes(std::initializer_list<std::pair<int64_t, Dim>> axes) { axes_ = axes; }
  explicit Axes(std::vector<std::pair<int64_t, Dim>> axes) {
    axes_ = std::move(axes);
  }
};

// Every axis of a tensor: Sizes{kNone, 32}.
struct Sizes : DynamicShapes {
  Sizes(std::initializer_list<Dim> sizes);
};

// One entry for each item of a list, or each argument of the model.
struct ShapeList : DynamicShapes {
  ShapeList(std::initializer_list<DynamicShapes> items) { children_ = items; }
};

namespace trace {
absl::StatusOr<DynamicShapes> FlatInferShapes(std::span<const Flat> examples);
}  // namespace trace

// An axis is dynamic if its size differs between the examples. Axes that agree
// with each other in every example share a name.
template <typename Example, typename... More>
absl::StatusOr<DynamicShapes> InferShapes(const Example& first,
                                          const Example& second,
                                          const More&... more) {
  return trace::FlatInferShapes(
      std::vector{first.flat(), second.flat(), more.flat()...});
}

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_DYNAMIC_SHAPES_H_
