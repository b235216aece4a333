#include "ferry/core/trace/dynamic_shapes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/shapes/parse.h"

namespace ferry {
namespace {

std::string KeyOf(const Tree& parent, size_t child) {
  return parent.kind == Tree::Kind::kDict ? parent.children[child].key
                                          : absl::StrCat(child);
}

// A subtree, and the index of its first input.
struct Subtree {
  const Tree* tree = nullptr;
  size_t first = 0;
};

// A key may itself hold dots, so each child that starts the path is tried.
Subtree Find(const Tree& tree, size_t first, std::string_view path) {
  for (size_t i = 0; i < tree.children.size(); ++i) {
    const std::string key = KeyOf(tree, i);
    if (path == key) return {&tree.children[i], first};
    if (path.starts_with(key + ".")) {
      const Subtree deeper =
          Find(tree.children[i], first, path.substr(key.size() + 1));
      if (deeper.tree != nullptr) return deeper;
    }
    first += tree.children[i].LeafPaths().size();
  }
  return {};
}

}  // namespace

Dim::Dim(std::string_view name, int64_t min, int64_t max)
    : size_(Expr::Symbol(name)) {
  if (ParseExpr(name) != size_) {
    problem_ = absl::StrCat(
        "the name of a size has only letters, digits and underscores, unlike '",
        name, "'");
  }
  if (min != 0 || max != Range::kInfinity)
    ranges_.emplace_back(name, Range{min, max});
}

Dim Dim::Auto() {
  Dim dim = kNone;
  dim.automatic_ = true;
  return dim;
}

Dim Dim::Static() {
  Dim dim = kNone;
  dim.static_ = true;
  return dim;
}

Dim Dim::With(const Dim& other, Expr size) const {
  Dim derived = *this;
  derived.size_ = std::move(size);
  derived.ranges_.insert(derived.ranges_.end(), other.ranges_.begin(),
                         other.ranges_.end());
  if (derived.problem_.empty()) derived.problem_ = other.problem_;
  if (!derived.size_.valid())
    derived.problem_ = "only sizes with names can be in a formula";
  return derived;
}

Sizes::Sizes(std::initializer_list<Dim> sizes) {
  rank_ = sizes.size();
  for (const Dim& size : sizes) axes_.emplace_back(axes_.size(), size);
}

DynamicShapes::DynamicShapes(
    std::initializer_list<std::pair<std::string, DynamicShapes>> entries) {
  for (const auto& [key, shapes] : entries) set(key, shapes);
}

DynamicShapes::DynamicShapes(const DynamicAxes& axes) {
  for (const auto& [input, names] : axes) {
    DynamicShapes shapes;
    for (const auto& [axis, name] : names)
      shapes.axes_.emplace_back(axis, Dim(name));
    set(input, std::move(shapes));
  }
}

void DynamicShapes::set(std::string key, DynamicShapes shapes) {
  keys_.push_back(std::move(key));
  children_.push_back(std::move(shapes));
}

absl::Status DynamicShapes::CollectAxes(const Program& program,
                                        const Value& input,
                                        DeclaredShapes& declared) const {
  if (rank_ && *rank_ != input.shape().size()) {
    return Invalid(input.name, " is ", input.type.ToString(),
                   ", but is declared with ", Counted(*rank_, "size"));
  }
  for (const auto& [axis, dim] : axes_) {
    if (!dim.problem_.empty())
      return Invalid(input.name, ":", axis, ": ", dim.problem_);
    for (const auto& [name, range] : dim.ranges_) {
      if (declared.ranges.try_emplace(name, range).first->second != range)
        return Invalid(name, " is given two different ranges");
    }
    Expr size = dim.size_;
    if (dim.static_ && axis >= -input.rank() && axis < input.rank()) {
      const Expr& now = input.shape()[axis < 0 ? axis + input.rank() : axis];
      size = program.sizes.Example(now).value_or(0);
    }
    declared.axes.push_back({input.name, axis, size, dim.automatic_});
  }
  return absl::OkStatus();
}

absl::Status DynamicShapes::Collect(const Program& program, const Tree& tree,
                                    const std::string& path, size_t first,
                                    DeclaredShapes& declared) const {
  if (children_.empty()) {
    const size_t end = first + tree.LeafPaths().size();
    for (size_t i = first; i < end; ++i)
      FERRY_RETURN_IF_ERROR(
          CollectAxes(program, *program.graph.params[i], declared));
    return absl::OkStatus();
  }
  if (keys_.size() != children_.size() &&
      children_.size() != tree.children.size()) {
    return Invalid("a list of ", Counted(children_.size(), "shape"),
                   " is given for ", path.empty() ? "the model" : path,
                   ", which has ", Counted(tree.children.size(), "item"));
  }
  for (size_t i = 0; i < children_.size(); ++i) {
    const std::string key =
        keys_.size() == children_.size() ? keys_[i] : KeyOf(tree, i);
    const std::string longer =
        path.empty() ? key : absl::StrCat(path, ".", key);
    const Subtree found = Find(tree, first, key);
    if (found.tree == nullptr) {
      return Invalid("there is no input named '", longer, "'; the inputs are: ",
                     absl::StrJoin(program.inputs.LeafPaths(), ", "));
    }
    FERRY_RETURN_IF_ERROR(children_[i].Collect(program, *found.tree, longer,
                                               found.first, declared));
  }
  return absl::OkStatus();
}

absl::Status DynamicShapes::Declare(Program& program) const {
  DeclaredShapes declared;
  FERRY_RETURN_IF_ERROR(Collect(program, program.inputs, "", 0, declared));
  return DeclareDynamic(declared, program);
}

absl::StatusOr<DynamicShapes> trace::FlatInferShapes(
    std::span<const Flat> examples) {
  const std::vector<std::string> names = examples[0].tree.LeafPaths();
  std::map<Dims, std::string> known;  // By the size in each example.
  DynamicShapes shapes;
  for (const Flat& example : examples) {
    if (example.tree != examples[0].tree)
      return Invalid("the examples are nested differently");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const Tensor& first = examples[0].tensors[i];
    std::vector<Dims> sizes(first.dim());
    for (const Flat& example : examples) {
      const Tensor& tensor = example.tensors[i];
      FERRY_RETURN_IF_ERROR(tensor.status());
      if (tensor.dtype() != first.dtype() || tensor.dim() != first.dim())
        return Invalid("the examples differ in the type or rank of ", names[i]);
      for (int64_t axis = 0; axis < first.dim(); ++axis)
        sizes[axis].push_back(tensor.data().shape()[axis]);
    }
    std::vector<std::pair<int64_t, Dim>> axes;
    for (int64_t axis = 0; axis < first.dim(); ++axis) {
      if (std::ranges::min(sizes[axis]) == std::ranges::max(sizes[axis]))
        continue;
      axes.emplace_back(
          axis, Dim(known.try_emplace(sizes[axis], NameForAxis(names[i], axis))
                        .first->second));
    }
    shapes.set(names[i], Axes(std::move(axes)));
  }
  return shapes;
}

}  // namespace ferry
