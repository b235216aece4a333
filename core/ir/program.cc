#include "ferry/core/ir/program.h"

#include <set>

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
          .assumptions = assumptions};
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

}  // namespace ferry
