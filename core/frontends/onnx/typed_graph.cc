#include "ferry/core/frontends/onnx/typed_graph.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/frontends/onnx/normalize.h"
#include "ferry/core/frontends/onnx/reader.h"
#include "ferry/core/frontends/pt2/locations.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/shapes/parse.h"

namespace ferry {
namespace {

// Ferry writes "net.py:7: code". PyTorch's TorchScript exporter writes a line
// "net.py(7): forward" for each frame, the innermost first.
Location FromDocString(std::string_view text) {
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StrContains(line, "/torch/")) continue;
    std::string_view place = line.substr(0, line.find(": "));
    const bool from_torch = place.ends_with(')');
    if (from_torch) place.remove_suffix(1);
    const size_t cut = place.rfind(from_torch ? '(' : ':');
    int number = 0;
    if (cut == std::string_view::npos || place.size() + 2 > line.size() ||
        !absl::SimpleAtoi(place.substr(cut + 1), &number)) {
      continue;
    }
    return {std::string(place.substr(0, cut)), number,
            from_torch ? "" : std::string(line.substr(place.size() + 2))};
  }
  return {};
}

LocationPtr RecordedLocation(const onnx::NodeProto& proto, bool by_ferry) {
  Location location = FromDocString(proto.doc_string());
  for (const onnx::StringStringEntryProto& entry : proto.metadata_props()) {
    if (entry.key() == "pkg.torch.onnx.stack_trace")
      location = pt2::FromStackTrace(entry.value());
  }
  // Ferry names a node MODULE/Operator.
  if (const size_t cut = proto.name().rfind('/');
      by_ferry && cut != std::string::npos)
    location.module = proto.name().substr(0, cut);
  return location == Location()
             ? nullptr
             : std::make_shared<const Location>(std::move(location));
}

void MakeConstant(Node& node) {
  if (node.attrs.size() != 1) return;
  const auto& [name, value] = node.attrs[0];
  std::vector<double> reals;
  Dims integers;
  value.ForEachLeaf([&](const Arg& leaf) {
    reals.push_back(leaf.AsDouble().value_or(0));
    integers.push_back(leaf.AsInt().value_or(0));
  });
  const Dims shape = value.is_list() ? Dims{std::ssize(reals)} : Dims();
  HostTensor tensor;
  if (name.starts_with("value_int")) {
    tensor = HostTensor::FromInts(DType::kI64, shape, integers);
  } else if (name.starts_with("value_float")) {
    tensor = HostTensor::FromDoubles(DType::kF32, shape, reals);
  } else if (value.tensor() != nullptr) {
    tensor = *value.tensor();
  } else {
    return;
  }
  node.op = kConstantOp;
  node.attrs.clear();
  node.output()->type = Type::Of(tensor);
  node.args = {std::move(tensor)};
}

// The defaults and conventions that depend on the rank.
void ResolveAxes(Node& node) {
  const Value* x = node.input();
  if (x == nullptr || !x->type.known() ||
      !std::ranges::all_of(x->shape(), &Expr::valid))
    return;
  if (node.Is("Transpose") && node.attr("perm").is_none()) {
    Dims order = AxisRange(0, x->rank());
    std::ranges::reverse(order);
    node.attrs.push_back({"perm", order});
  }
  for (auto& [name, arg] : node.attrs) {
    if (name == "axis" && arg.AsInt().value_or(0) < 0 && !node.Is("OneHot"))
      arg = *arg.AsInt() + x->rank();
  }
}

void AssumeDeclaredSizes(std::string_view text, ShapeEnv& sizes) {
  for (const std::string_view part : absl::StrSplit(text, ';')) {
    const std::optional<Condition> cond =
        ParseCond(absl::StripAsciiWhitespace(part));
    if (cond &&
        std::ranges::all_of(
            cond->Symbols(),
            [&](const std::string& name) { return sizes.Find(name); }) &&
        sizes.Decide(*cond) != Truth::kFalse) {
      sizes.Assume(*cond);
    }
  }
}

}  // namespace

absl::StatusOr<TypedGraph> ReadTypedGraph(ModelFile& file) {
  onnx::ModelProto model = file.proto();
  FERRY_RETURN_IF_ERROR(Normalize(model));
  TypedGraph typed;
  const auto finish = [&](const onnx::NodeProto& proto, Node& node) {
    typed.names[&node] = proto.name().empty() ? proto.output(0) : proto.name();
    node.location = RecordedLocation(proto, model.producer_name() == "ferry");
    if (proto.op_type().starts_with(kUndefinedMark)) {
      typed.undefined[&node] =
          node.op.substr(0, node.op.size() - proto.op_type().size()) +
          proto.op_type().substr(1);
    } else if (node.Is("Constant")) {
      MakeConstant(node);
    } else {
      ResolveAxes(node);
    }
  };
  FERRY_ASSIGN_OR_RETURN(typed.program,
                         ReadOnnxGraph(file, model.graph(), finish));
  for (const onnx::OperatorSetIdProto& import : model.opset_import()) {
    if (import.domain().empty())
      typed.opset = static_cast<int>(import.version());
  }
  for (const onnx::StringStringEntryProto& entry : model.metadata_props()) {
    if (entry.key() == kDeclaredSizesKey)
      AssumeDeclaredSizes(entry.value(), typed.program.sizes);
  }
  return typed;
}

}  // namespace ferry
