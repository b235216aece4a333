#include "ferry/api/foreign_nodes.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ferry/core/ops/promotion.h"

namespace ferry {

Arg AsInput(ops::Builder& builder, const Node& node, const Arg& arg) {
  if (arg.is_none() || arg.value() != nullptr) return arg;
  if (arg.is_number()) {
    const DType dtype = ops::NumberType(arg);
    return builder.Tensor(arg, IsFloat(dtype) ? DType::kF32 : dtype);
  }
  if (!arg.is_list() || !std::ranges::all_of(arg.items(), &Arg::is_number)) {
    return builder.Unsupported(
        absl::StrCat("passing ", node.op,
                     " anything but tensors, numbers and lists of numbers"));
  }
  std::vector<ops::Val> items;
  for (const Arg& item : arg.items())
    items.push_back(builder.Result(AsInput(builder, node, item)));
  return items.empty() ? builder.Full({0}, 0, DType::kI64)
                       : ops::Stack(items, 0);
}

std::vector<Type> RecordedTypes(const Node& node) {
  std::vector<Type> types;
  for (const auto& output : node.outputs) {
    if (!output->type.known()) return {};
    types.push_back(output->type);
  }
  return types;
}

std::vector<Arg> AppendForeign(ops::Builder& builder, const Node& node,
                               std::string_view op, std::vector<Arg> inputs,
                               std::vector<NamedArg> attributes,
                               std::vector<Type> types) {
  if (types.empty()) {
    builder.Unsupported(absl::StrCat(
        node.op, ", for which the source records no result types,"));
  }
  if (!builder.ok()) return {};
  for (Type& type : types) {
    for (Expr& size : type.shape) {
      std::vector<std::string> names;
      CollectSymbols(size, names);
      const bool known =
          size.valid() &&
          std::ranges::all_of(names, [&](const std::string& name) {
            const SymbolInfo* symbol = builder.sizes().Find(name);
            return symbol != nullptr && !symbol->data_dependent;
          });
      size = known ? builder.Simplify(size) : builder.NewSize("size");
    }
  }
  Node* added =
      builder.block().Append(absl::StrCat(kVerbatimPrefix, op),
                             std::move(inputs), types, builder.location());
  added->attrs = std::move(attributes);
  std::vector<Arg> outputs;
  outputs.reserve(types.size());
  for (const auto& output : added->outputs) outputs.emplace_back(output.get());
  return outputs;
}

std::vector<Arg> AppendAten(ops::Builder& builder, const Node& node,
                            std::span<const Arg> args,
                            std::span<const NamedArg> keywords) {
  const std::pair<std::string, std::string> name =
      absl::StrSplit(absl::StripPrefix(node.op, "aten::"), '.');
  if (name.first.ends_with('_'))
    builder.Unsupported(absl::StrCat("the in-place ", node.op));
  std::vector<Arg> inputs;
  std::vector<NamedArg> attributes = {
      {"operator", name.first},
      {"overload_name", name.second == "default" ? "" : name.second}};
  for (const Arg& arg : args) inputs.push_back(AsInput(builder, node, arg));
  for (const NamedArg& keyword : keywords) {
    if (keyword.arg.kind() == Arg::Kind::kString) {
      attributes.push_back(keyword);
    } else {
      inputs.push_back(AsInput(builder, node, keyword.arg));
    }
  }
  return AppendForeign(builder, node, kAtenOp, std::move(inputs),
                       std::move(attributes), RecordedTypes(node));
}

}  // namespace ferry
