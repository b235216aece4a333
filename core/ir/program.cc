#include "ferry/core/ir/program.h"

#include <set>

#include "absl/strings/str_cat.h"

namespace ferry {
namespace {

void AppendPaths(const Tree& tree, const std::string& path,
                 std::vector<std::string>& paths) {
  if (tree.kind == Tree::Kind::kLeaf) paths.push_back(path);
  for (size_t i = 0; i < tree.children.size(); ++i) {
    const Tree& child = tree.children[i];
    std::string longer = path.empty() ? "" : path + ".";
    longer += tree.kind == Tree::Kind::kDict ? child.key : std::to_string(i);
    AppendPaths(child, longer, paths);
  }
}

}  // namespace

std::vector<std::string> Tree::LeafPaths() const {
  std::vector<std::string> paths;
  AppendPaths(*this, "", paths);
  return paths;
}

Program Program::WithoutGraph() const {
  return {.sizes = sizes,
          .inputs = inputs,
          .outputs = outputs,
          .examples = examples,
          .guards = guards,
          .unread_guards = unread_guards,
          .static_sizes_are_literals = static_sizes_are_literals,
          .rules = rules,
          .assumptions = assumptions,
          .is_elaborated = is_elaborated,
          .widens_weights = widens_weights};
}

std::vector<std::string> OutputNames(const Program& program) {
  std::vector<std::string> names;
  const bool keyed = program.outputs.kind == Tree::Kind::kDict;
  AppendPaths(program.outputs, keyed ? "" : "output", names);
  std::set<std::string> taken = {""};
  for (const auto& param : program.graph.params) taken.insert(param->name);
  for (std::string& name : names) {
    while (!taken.insert(name).second) name += "_out";
  }
  return names;
}

std::vector<std::string> AxesOfSizeZeroOrOne(const Program& program) {
  std::vector<std::string> axes;
  for (const auto& input : program.graph.params) {
    for (int axis = 0; axis < input->rank(); ++axis) {
      const Expr size = program.sizes.Simplify(input->shape()[axis]);
      if (!size.is_constant() && program.sizes.Example(size).value_or(2) < 2)
        axes.push_back(absl::StrCat(input->name, ":", axis));
    }
  }
  return axes;
}

}  // namespace ferry
