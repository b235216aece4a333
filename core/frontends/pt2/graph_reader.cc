// Ordinary nodes and their arguments.
#include "ferry/core/frontends/pt2/graph_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace ferry::pt2 {
namespace {

// The operators that autocast runs in its 16-bit type.
bool RunsNarrow(std::string_view op) {
  constexpr std::string_view kNames[] = {"_convolution",
                                         "addbmm",
                                         "addmm",
                                         "addmv",
                                         "addr",
                                         "baddbmm",
                                         "bmm",
                                         "conv1d",
                                         "conv2d",
                                         "conv3d",
                                         "conv_transpose1d",
                                         "conv_transpose2d",
                                         "conv_transpose3d",
                                         "convolution",
                                         "einsum",
                                         "linalg_vecdot",
                                         "linear",
                                         "matmul",
                                         "mm",
                                         "mv",
                                         "prelu",
                                         "scaled_dot_product_attention"};
  return std::ranges::count(
             kNames, absl::StripPrefix(op.substr(0, op.find('.')), "aten::")) >
         0;
}

}  // namespace

std::string OperatorName(std::string_view target) {
  if (absl::ConsumePrefix(&target, "torch._functorch.predispatch."))
    return absl::StrCat(kFunctorchPrefix, target);
  const bool is_operator = absl::ConsumePrefix(&target, "torch.ops.");
  const size_t dot = target.find('.');
  const std::string_view space = target.substr(0, dot);
  const bool builtin = space == "_operator" || space == "math" ||
                       space == "torch" || space == "builtins";
  return absl::StrCat(
      !is_operator && builtin ? "python"
      : space == "ferry"      ? "custom_ferry"
                              : space,
      "::", absl::StripSuffix(target.substr(dot + 1), ".default"));
}

std::string_view NameOf(const Json& tagged) {
  const Json payload = tagged.tagged().second;
  return (payload["name"] ? payload["name"] : payload["as_name"]).text();
}

GraphReader::GraphReader(ReadContext& context, const Json& graph, Block& block)
    : context_(context), graph_(graph), block_(block) {
  for (const auto& [name, meta] : graph["tensor_values"].members())
    tensor_metas_[name] = meta;
}

std::vector<Arg> GraphReader::Read(const std::vector<Arg>& inputs) {
  const std::vector<Json> declared = graph_["inputs"].items();
  if (declared.size() != inputs.size())
    Fail("a graph gets the wrong number of inputs");
  for (size_t i = 0; i < declared.size() && i < inputs.size(); ++i) {
    values_[NameOf(declared[i])] = inputs[i];
  }
  for (const Json& node : graph_["nodes"].items()) {
    if (context_.status.ok()) ReadNode(node);
  }
  std::vector<Arg> outputs;
  for (const Json& output : graph_["outputs"].items())
    outputs.push_back(ReadArg(output));
  return outputs;
}

void GraphReader::ReadNode(const Json& node) {
  const std::string op = OperatorName(node["target"].text());
  if (LocationPtr location = context_.locations.Of(node["metadata"]))
    location_ = std::move(location);
  if (op.starts_with("higher_order::") && ReadHigherOrder(op, node)) return;
  if (ReadIndirectCall(op, node)) return;
  Append(ReadCall(op, node["inputs"].items()), node["outputs"].items());
}

Node GraphReader::ReadCall(std::string_view op, std::span<const Json> inputs) {
  Node call = {.op = op};
  for (const Json& input : inputs) {
    const std::string_view name = input["name"].text();
    // The names of Python's own parameters vary between versions.
    if (name.empty() || op.starts_with("python::")) {
      call.args.push_back(ReadArg(input["arg"]));
    } else {
      call.attrs.push_back({std::string(name), ReadArg(input["arg"])});
    }
  }
  return call;
}

void GraphReader::Append(Node call, std::span<const Json> declared) {
  if (!context_.wrappers.empty() && ReadUseOfWrapper(declared, call)) return;
  if (ReadUseOfSparse(declared, call)) return;
  Append(std::move(call), OutputsOf(declared));
}

Node& GraphReader::Append(Node call, Outputs outputs) {
  auto node = std::make_unique<Node>(std::move(call));
  node->location = location_;
  for (auto& [name, type] : outputs) {
    Value* output = node->AddOutput(std::move(type));
    if (name.empty()) continue;
    output->name = context_.names.Take(std::string(name));
    values_[name] = output;
  }
  if (const absl::Status status = context_.vmaps.Rewrite(*node, block_);
      !status.ok()) {
    Fail(status.message());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value* output = node->output(i);
    if (!output->type.number && !context_.vmaps.IsBatched(output))
      context_.metas[output] = tensor_metas_[outputs[i].first];
  }
  if (autocast_ && node->regions.empty()) CastForAutocast(*node);
  return *block_.nodes.emplace_back(std::move(node));
}

bool GraphReader::ReadUseOfWrapper(std::span<const Json> declared,
                                   const Node& node) {
  auto wrapper = context_.wrappers.end();
  node.ForEachLeaf([&](const Arg& leaf) {
    if (std::string_view name = leaf.text();
        absl::ConsumePrefix(&name, kWrapperMark))
      wrapper = context_.wrappers.find(name);
  });
  if (wrapper == context_.wrappers.end()) return false;
  const auto& [name, type] = *wrapper;
  if (node.Is("aten::_assert_tensor_metadata")) return true;
  if (!node.Is("export::access_subclass_inner_tensor")) {
    Fail(absl::StrCat(
        node.op, " takes ", name, ", a tensor of the class ", type,
        ", whose code decides what that means. Call run_decompositions() on "
        "the program before saving it, which puts that code into the graph"));
    return true;
  }
  const std::string inner = absl::StrCat(name, ".", node.attr("attr").text());
  Arg& result = values_[declared.empty() ? "" : NameOf(declared[0])];
  if (context_.wrappers.contains(inner)) {
    result = absl::StrCat(kWrapperMark, inner);
  } else if (context_.wrapped.contains(inner)) {
    result = context_.wrapped[inner];
  } else {
    Fail(absl::StrCat("the archive has no data for the tensor ", inner));
  }
  return true;
}

GraphReader::Outputs GraphReader::OutputsOf(std::span<const Json> declared) {
  Outputs outputs;
  const auto add_tensor = [&](std::string_view name) {
    outputs.emplace_back(name, context_.sizes.TypeOf(tensor_metas_[name]));
  };
  for (const Json& output : declared) {
    const auto [kind, payload] = output.tagged();
    if (kind == "as_tensors") {
      for (const Json& tensor : payload.items())
        add_tensor(tensor["name"].text());
    } else if (kind == "as_tensor") {
      add_tensor(NameOf(output));
    } else if (kind != "as_none" || declared.size() > 1) {
      const DType dtype = kind == "as_sym_int"     ? DType::kI64
                          : kind == "as_sym_float" ? DType::kF64
                          : kind == "as_sym_bool"  ? DType::kBool
                                                   : DType::kUnknown;
      outputs.emplace_back(NameOf(output), Type::Number(dtype));
    }
  }
  return outputs;
}

// Autocast leaves no nodes: its casts show only in the type of the result.
void GraphReader::CastForAutocast(Node& node) {
  if (node.outputs.empty()) return;
  const DType wanted = node.output()->dtype();
  const std::string_view name =
      std::string_view(node.op).substr(0, node.op.find('.'));
  const bool narrows = IsHalf(wanted) && RunsNarrow(name);
  if (!narrows && (wanted != DType::kF32 || name.ends_with('_'))) return;
  node.ReplaceOperands([&](Value* operand) {
    const bool eligible =
        operand->dtype() == DType::kF32 || IsHalf(operand->dtype());
    if (!eligible || operand->dtype() == wanted) return operand;
    return block_
        .Append("aten::to", {operand, wanted}, {{wanted, operand->shape()}},
                location_)
        ->output();
  });
}

Arg GraphReader::ReadArg(const Json& tagged) {
  const auto [kind, payload] = tagged.tagged();
  return ReadArg(kind, payload);
}

Arg GraphReader::ReadArg(std::string_view kind, const Json& payload) {
  if (kind == "as_tensor") return Lookup(payload["name"].text());
  if (kind == "as_name") return Lookup(payload.text());
  if (kind == "as_none") return {};
  if (kind == "as_int" && payload.AsInt()) return *payload.AsInt();
  if (kind == "as_bool" && payload.AsBool()) return *payload.AsBool();
  if (kind == "as_float" && payload.AsDouble()) return *payload.AsDouble();
  if (double real = 0;
      kind == "as_float" && absl::SimpleAtod(payload.text(), &real))
    return real;
  if (kind == "as_complex" && payload["real"].AsDouble() &&
      payload["imag"].AsDouble()) {
    // A 0-d tensor, which promotes almost as the number does.
    const double parts[] = {*payload["real"].AsDouble(),
                            *payload["imag"].AsDouble()};
    const HostTensor pair = HostTensor::FromDoubles(DType::kF64, {2}, parts);
    return block_.AppendConstant(
        *HostTensor::View(DType::kC128, {}, {}, 0, pair.bytes()));
  }
  if (kind == "as_string") return payload.text();
  if (kind == "as_scalar_type" && DTypeOfCode(payload) != DType::kUnknown)
    return DTypeOfCode(payload);
  if (kind == "as_device") return payload["type"].text();
  if (kind == "as_layout") {
    if (payload.AsInt() == kStridedLayout) return {};
    return payload.AsInt() == kCooLayout ? "coo" : "other";
  }
  if (kind == "as_memory_format") {
    const int64_t format = payload.AsInt().value_or(0);
    return format == 1   ? "contiguous"
           : format == 4 ? "preserve"
                         : "channels_last";
  }
  if (kind.ends_with('s')) {
    std::vector<Arg> items;
    const std::string_view one = kind.substr(0, kind.size() - 1);
    for (const Json& item : payload.items())
      items.push_back(ReadArg(one, item));
    return items;
  }
  if (kind.starts_with("as_sym_") || kind == "as_optional_tensor")
    return ReadArg(payload);
  // No supported operator takes this, so the operator will be named in an
  // error.
  return absl::StrCat("<", kind, ">");
}

Arg GraphReader::Lookup(std::string_view name) {
  const auto found = values_.find(name);
  if (found != values_.end()) return found->second;
  Fail(absl::StrCat("the graph uses '", name, "' before it is defined"));
  return {};
}

std::vector<Value*> GraphReader::ValuesIn(const Json& arguments) const {
  std::vector<Value*> values;
  for (const Json& argument : arguments.items()) {
    const auto found = values_.find(NameOf(argument));
    if (found != values_.end() && found->second.value() != nullptr)
      values.push_back(found->second.value());
  }
  return values;
}

Value* GraphReader::ValueOf(const Arg& arg) {
  if (arg.value() != nullptr) return arg.value();
  if (!arg.is_number()) Fail("a result is neither a tensor nor a number");
  return block_.Append("python::pos", {arg}, {Type()})->output();
}

void GraphReader::Fail(std::string_view problem) {
  context_.status.Update(
      absl::InvalidArgumentError(absl::StrCat(problem, Cite(location_))));
}

}  // namespace ferry::pt2
