// Merges neighbouring layers into one.
#include <cmath>
#include <utility>

#include "ferry/backends/onnx/onnx_program.h"
#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {
namespace {

// The numbers of a constant operand; empty if it is absent or not constant.
std::vector<double> Numbers(const Value* value) {
  return value != nullptr && value->constant() ? value->constant()->ToDoubles()
                                               : std::vector<double>();
}

// The layer that gives `value`, if its weight and its bias have one row for
// each channel.
const Node* LayerByRows(const Value* value) {
  const Node* gemm = value->DefinedBy("Gemm");
  if (gemm == nullptr) return value->DefinedBy("Conv");
  return gemm->attrs == Attributes{{"transB", 1}} &&
                 (gemm->input(2) == nullptr || gemm->input(2)->rank() == 1)
             ? gemm
             : nullptr;
}

Value* FoldBatchNorm(RuleContext& context, const Node& norm) {
  const Node* layer = LayerByRows(norm.input());
  if (layer == nullptr || !context.IsOnlyUse(norm.input()) ||
      !context.IsOnlyUse(layer->input(1)))
    return nullptr;
  const HostTensor* weight = layer->input(1)->constant();
  if (weight == nullptr || weight->dtype() != DType::kF32) return nullptr;
  const size_t channels = weight->shape()[0];
  std::vector<double> factors = Numbers(norm.input(1)),
                      shifts = Numbers(norm.input(2));
  const std::vector<double> means = Numbers(norm.input(3)),
                            variances = Numbers(norm.input(4));
  const std::vector<double> biases = layer->input(2)
                                         ? Numbers(layer->input(2))
                                         : std::vector<double>(channels);
  for (const size_t count : {factors.size(), shifts.size(), means.size(),
                             variances.size(), biases.size()}) {
    if (count != channels) return nullptr;
  }
  for (size_t i = 0; i < channels; ++i) {
    factors[i] /=
        std::sqrt(variances[i] + norm.attr("epsilon").AsDouble().value_or(0));
    shifts[i] += (biases[i] - means[i]) * factors[i];
    if (!std::isfinite(factors[i])) return nullptr;
  }
  Emitter& e = context.emitter;
  const Dims shape = {weight->shape()[0]};
  Value* scaled =
      e.Append(kStreamedConstantOp,
               {*weight, HostTensor::FromDoubles(DType::kF32, shape, factors)},
               {layer->input(1)->type})
          ->output();
  scaled->name = layer->input(1)->name + ".normalized";
  Value* bias = e.Constant(HostTensor::FromDoubles(DType::kF32, shape, shifts));
  return e.Op(layer->op, {layer->input(), scaled, bias}, norm.output()->type,
              layer->attrs);
}

Value* FoldPadIntoConv(RuleContext& context, const Node& conv) {
  const Node* pad = conv.input()->DefinedBy("Pad");
  if (pad == nullptr || pad->attr("mode").text() != "constant" ||
      Numbers(pad->input(2)) != std::vector{0.0}) {
    return nullptr;
  }
  const std::vector<double> counts = Numbers(pad->input(1));
  const int rank = conv.input()->rank();
  if (counts.empty() ||
      counts[0] + counts[1] + counts[rank] + counts[rank + 1] != 0)
    return nullptr;
  Dims pads = conv.attr("pads").ints();
  for (int i = 0; i < 2 * (rank - 2); ++i)
    pads[i] += static_cast<int64_t>(counts[i + (i < rank - 2 ? 2 : 4)]);
  Attributes attributes = conv.attrs;
  for (NamedArg& attribute : attributes) {
    if (attribute.name == "pads") attribute.arg = pads;
  }
  return context.emitter.Op("Conv",
                            {pad->input(), conv.input(1), conv.input(2)},
                            conv.output()->type, std::move(attributes));
}

Value* FuseGemm(RuleContext& context, const Node& add) {
  const Node* product = add.input()->DefinedBy("MatMul");
  const Type& type = add.output()->type;
  if (product == nullptr || type.rank() != 2 || !IsFloat(type.dtype) ||
      add.input()->type != type || !context.IsOnlyUse(add.input()) ||
      add.input(1)->shape() != Shape{type.shape[1]}) {
    return nullptr;
  }
  return context.emitter.Op(
      "Gemm", {product->input(0), product->input(1), add.input(1)}, type);
}

constexpr Rule kRules[] = {
    {"BatchNormalization", FoldBatchNorm},
    {"Conv", FoldPadIntoConv},
    {"Add", FuseGemm},
};

}  // namespace

std::span<const Rule> FusionRules() { return kRules; }

}  // namespace ferry::onnx_backend
