#include "ferry/core/frontends/pt2/signature.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace ferry::pt2 {
namespace {

// The keys in a node's context, whatever kind of node it is; none for a tuple.
std::vector<std::string> KeysOf(const Json& node, const Json& named_tuples) {
  const std::string_view context = node["context"].text();
  const absl::StatusOr<JsonDocument> parsed = JsonDocument::Parse(context);
  Json list = named_tuples[context]["field_names"];
  if (!list) list = parsed.ok() ? parsed->root() : node["context"];
  if (list["dict_context"]) list = list["dict_context"];
  if (!list.at(0).items().empty()) list = list.at(0);  // A dataclass.
  std::vector<std::string> keys;
  for (const Json& key : list.items()) {
    if (!key.is_string() && !key.AsInt()) return {};
    keys.push_back(key.is_string() ? std::string(key.text())
                                   : absl::StrCat(*key.AsInt()));
  }
  return keys;
}

// The JSON parser bounds the depth.
Tree TreeOf(const Json& node, const Json& named_tuples) {
  const std::string_view type = node["type"].text();
  if (type.empty()) return {};
  Tree tree = {Tree::Kind::kSequence};
  for (const Json& child : node["children_spec"].items()) {
    tree.children.push_back(TreeOf(child, named_tuples));
  }
  const std::vector<std::string> keys = KeysOf(node, named_tuples);
  if (keys.empty() || keys.size() != tree.children.size()) return tree;
  tree.kind = Tree::Kind::kDict;
  for (size_t i = 0; i < keys.size(); ++i) tree.children[i].key = keys[i];
  return tree;
}

void AppendLeaves(Tree& tree, std::vector<Tree*>& leaves) {
  if (tree.kind == Tree::Kind::kLeaf) leaves.push_back(&tree);
  for (Tree& child : tree.children) AppendLeaves(child, leaves);
}

}  // namespace

absl::StatusOr<Signature> ReadSignature(const Json& graph_module) {
  const Json call = graph_module["module_call_graph"].at(0)["signature"];
  const Json named_tuples = graph_module["treespec_namedtuple_fields"];
  const auto in_spec = JsonDocument::Parse(call["in_spec"].text());
  const auto out_spec = JsonDocument::Parse(call["out_spec"].text());
  Signature signature = {.inputs = {Tree::Kind::kDict}};
  const Tree both =
      in_spec.ok() ? TreeOf(in_spec->root().at(1), named_tuples) : Tree();
  if (both.children.size() != 2 || !out_spec.ok()) {
    return absl::InvalidArgumentError(
        "the graph does not say how its inputs and outputs nest");
  }
  std::vector<Tree>& arguments = signature.inputs.children;
  for (Tree positional : both.children[0].children) {
    const Json name = call["forward_arg_names"].at(arguments.size());
    positional.key =
        name ? std::string(name.text()) : absl::StrCat("arg", arguments.size());
    arguments.push_back(std::move(positional));
  }
  for (const Tree& keyword : both.children[1].children)
    arguments.push_back(keyword);
  signature.outputs = TreeOf(out_spec->root().at(1), named_tuples);
  return signature;
}

std::vector<Tree*> LeavesOf(Tree& tree) {
  std::vector<Tree*> leaves;
  AppendLeaves(tree, leaves);
  return leaves;
}

}  // namespace ferry::pt2
