#include "ferry/core/ir/graph.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"

namespace ferry {
namespace {

const Arg& None() {
  static const absl::NoDestructor<Arg> none;
  return *none;
}

void ReplaceIn(Arg& arg, const std::function<Value*(Value*)>& replace) {
  if (arg.value() == nullptr && !arg.is_list()) return;
  arg = arg.MapLeaves([&](const Arg& leaf) {
    return leaf.value() ? Arg(replace(leaf.value())) : leaf;
  });
}

}  // namespace

std::string Location::ToString() const {
  std::string text = file.empty() ? "" : absl::StrCat(file, ":", line);
  if (!module.empty()) {
    absl::StrAppend(&text, text.empty() ? "" : ", in ", "module ", module);
  }
  return text;
}

std::string Cite(const LocationPtr& location) {
  if (location == nullptr || location->ToString().empty()) return "";
  return absl::StrCat("\n  at ", location->ToString(),
                      location->code.empty() ? "" : "\n    ", location->code);
}

const HostTensor* Value::constant() const {
  return DefinedBy(kConstantOp) ? producer->arg(0).tensor() : nullptr;
}

Value* Block::AddParam(Type type, std::string name) {
  return params
      .emplace_back(new Value{.type = std::move(type), .name = std::move(name)})
      .get();
}

Node* Block::Append(const OpName& op, std::vector<Arg> args,
                    const std::vector<Type>& outputs, LocationPtr location) {
  Node* node = nodes.emplace_back(std::make_unique<Node>()).get();
  node->op = op;
  node->args = std::move(args);
  node->location = std::move(location);
  for (const Type& type : outputs) node->AddOutput(type);
  return node;
}

Value* Block::AppendConstant(const HostTensor& tensor, std::string name) {
  return Append(kConstantOp, {tensor}, {})
      ->AddOutput(Type::Of(tensor), std::move(name));
}

Value* Node::AddOutput(Type type, std::string name) {
  return outputs.emplace_back(new Value{std::move(type), std::move(name), this})
      .get();
}

const Arg& Node::arg(size_t i) const {
  return i < args.size() ? args[i] : None();
}

const Arg& Node::attr(std::string_view name) const {
  for (const NamedArg& attr : attrs) {
    if (attr.name == name) return attr.arg;
  }
  return None();
}

void Node::ForEachLeaf(const std::function<void(const Arg&)>& visit) const {
  for (const Arg& arg : args) arg.ForEachLeaf(visit);
  for (const NamedArg& attr : attrs) attr.arg.ForEachLeaf(visit);
}

void Node::ForEachOperand(const std::function<void(Value*)>& visit) const {
  ForEachLeaf([&](const Arg& leaf) {
    if (leaf.value() != nullptr) visit(leaf.value());
  });
}

void Node::ReplaceOperands(const std::function<Value*(Value*)>& replace) {
  for (Arg& arg : args) ReplaceIn(arg, replace);
  for (NamedArg& attr : attrs) ReplaceIn(attr.arg, replace);
}

void ForEachRead(const Node& node, const std::function<void(Value*)>& visit) {
  node.ForEachOperand(visit);
  for (const Block& region : node.regions) {
    for (const auto& inner : region.nodes) ForEachRead(*inner, visit);
    for (Value* result : region.results) visit(result);
  }
}

void Walk(const Block& block, const std::function<void(Node&)>& visit) {
  for (const auto& node : block.nodes) {
    visit(*node);
    for (const Block& region : node->regions) Walk(region, visit);
  }
}

}  // namespace ferry
