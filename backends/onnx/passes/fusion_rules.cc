// Merges neighbouring layers into one.

#include <cmath>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/passes/rule_sets.h"

namespace ferry::onnx_backend {
namespace {

std::vector<double> Numbers(const Value* constant) {
  return constant->constant()->ToDoubles();
}

// A layer whose weight and bias have one row for each channel.
Pattern LayerByRows() {
  const std::vector<Pattern> operands = {"x",
                                         Pattern("weight")
                                             .Where([](const Value& value) {
                                               return StoredElements(&value) !=
                                                      nullptr;
                                             })
                                             .UsedOnce(),
                                         Constant("bias").Optional()};
  return OneOf({Op(kConv, operands),
                Op(kGemm, operands).With("transB", 1).With("beta", {})})
      .As("layer");
}

Value* FoldBatchNorm(Emitter& e, const Match& m) {
  const HostTensor& weight = *StoredElements(m["weight"]);
  const Dims channels = {weight.shape()[0]};
  if (m["weight"]->dtype() != DType::kF32) return nullptr;
  for (const char* name : {"bias", "scale", "shift", "mean", "variance"}) {
    if (m[name] != nullptr && m[name]->constant()->shape() != channels)
      return nullptr;
  }
  std::vector<double> factors = Numbers(m["scale"]),
                      shifts = Numbers(m["shift"]);
  const std::vector<double> means = Numbers(m["mean"]),
                            variances = Numbers(m["variance"]),
                            biases = m["bias"]
                                         ? Numbers(m["bias"])
                                         : std::vector<double>(channels[0]);
  for (int64_t i = 0; i < channels[0]; ++i) {
    factors[i] /=
        std::sqrt(variances[i] + m.attr("epsilon").AsDouble().value_or(0));
    shifts[i] += (biases[i] - means[i]) * factors[i];
    if (!std::isfinite(factors[i])) return nullptr;
  }
  Value* scaled =
      e.Op(kStreamedConstantOp,
           {weight, HostTensor::FromDoubles(DType::kF32, channels, factors)},
           m["weight"]->type);
  scaled->name = m["weight"]->name + ".normalized";
  Value* bias =
      e.Constant(HostTensor::FromDoubles(DType::kF32, channels, shifts));
  return e.Op(m.node("layer").op, {m["x"], scaled, bias}, m.type(),
              m.node("layer").attrs);
}

Value* FoldPadIntoConv(Emitter& e, const Match& m) {
  const Dims counts = m["counts"]->constant()->ToInts();
  const int rank = m["x"]->rank();
  if (counts[0] + counts[1] + counts[rank] + counts[rank + 1] != 0)
    return nullptr;
  Dims pads = m.attr("pads").ints();
  for (int i = 0; i < 2 * (rank - 2); ++i)
    pads[i] += counts[i + (i < rank - 2 ? 2 : 4)];
  return e.Op(kConv, {m["x"], m["weight"], m["bias"]}, m.type(),
              WithAttribute(m.root().attrs, "pads", pads));
}

Value* FuseGemm(Emitter& e, const Match& m) {
  const Type& type = m.type();
  if (type.rank() != 2 || !IsFloat(type.dtype) || m["product"]->type != type ||
      m["bias"]->shape() != Shape{type.shape[1]}) {
    return nullptr;
  }
  return e.Op(kGemm, {m["a"], m["b"], m["bias"]}, type);
}

// From opset 18, ONNX Runtime's optimizer and quantizers cannot infer the shape
// of ReduceL2, and give up on the whole model.
Value* FuseL2Norm(Emitter& e, const Match& m) {
  if (e.opset() >= 18) return nullptr;
  const Dims axes = ReducedAxes(m.node("sum"));
  if (m.type().dtype != DType::kF32 || axes.empty() ||
      m["x"]->type != m["squares"]->type ||
      !e.Knows(Gt(Product(Permuted(m["x"]->shape(), axes)), 0))) {
    return nullptr;
  }
  return e.Reduce(kReduceL2, m["x"], axes,
                  m.node("sum").attr("keepdims").AsInt() != 0);
}

// As pixel_shuffle is decomposed.
Value* FuseDepthToSpace(Emitter& e, const Match& m) {
  const Shape& parts = m["parts"]->shape();  // [n, c, block, block, h, w].
  const Expr& block = parts[2];
  if (m.type().dtype != DType::kF32 || !block.is_constant() ||
      block.offset() < 2 || parts[3] != block ||
      m["x"]->shape() !=
          Shape{parts[0], parts[1] * block * block, parts[4], parts[5]} ||
      m.type().shape !=
          Shape{parts[0], parts[1], parts[4] * block, parts[5] * block}) {
    return nullptr;
  }
  return e.Op(kDepthToSpace, {m["x"]}, m.type(),
              {{"blocksize", block}, {"mode", "CRD"}});
}

}  // namespace

const Rules& FusionRules() {
  static const absl::NoDestructor rules(Rules{
      {"fold-batch-norm",
       Op(kBatchNormalization,
          {LayerByRows().UsedOnce(), Constant("scale"), Constant("shift"),
           Constant("mean"), Constant("variance")}),
       FoldBatchNorm},
      {"fold-pad-into-conv",
       Op(kConv, {Op(kPad, {"x", Constant("counts"), Filled(0)})
                      .With("mode", "constant"),
                  "weight", Pattern("bias").Optional()}),
       FoldPadIntoConv},
      {"fuse-gemm",
       Op(kAdd, {Op(kMatMul, {"a", "b"}).As("product").UsedOnce(), "bias"}),
       FuseGemm},
      {"fuse-depth-to-space",
       Op(kReshapeOp, {Op(kTranspose, {Op(kReshapeOp, {"x"}).As("parts")})
                           .With("perm", Dims{0, 1, 4, 2, 5, 3})
                           .UsedOnce()}),
       FuseDepthToSpace},
      {"fuse-l2-norm",
       Op(kSqrt, {Op(kReduceSum,
                     {Squared("x").As("squares"), Pattern("axes").Optional()})
                      .As("sum")
                      .UsedOnce()}),
       FuseL2Norm},
  });
  return *rules;
}

}  // namespace ferry::onnx_backend
