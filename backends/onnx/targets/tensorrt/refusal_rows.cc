// What TensorRT lacks and Ferry has no rewrite for. Ferry itself writes little
// of this, so most rows serve `ferry inspect`.

#include <algorithm>

#include "ferry/backends/onnx/targets/tensorrt/rows.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

constexpr int kMostAxes = 8;

bool IsOfAnotherDomain(const Emitter&, const Match& m) {
  const OpName& op = m.root().op;
  return op.find("::") != std::string::npos && !op.starts_with("trt::");
}

// Whether it is known when the engine is built. `budget` bounds the search.
bool IsKnownEarly(const Value* value, int& budget) {
  const Node* node = value->producer;
  if (node == nullptr || !node->regions.empty() || --budget < 0) return false;
  if (node->Is(kShape)) return StaticDims(node->input()->shape()).has_value();
  bool known = !node->op.starts_with("Random");
  node->ForEachOperand([&](const Value* operand) {
    known = known && IsKnownEarly(operand, budget);
  });
  return known;
}

bool HasLateOperand(const Emitter&, const Match& m) {
  const Value* operand = m.root().input(1);
  int budget = 256;
  return operand != nullptr && !IsKnownEarly(operand, budget);
}

bool HasComputedAxes(const Emitter&, const Match& m) {
  const Value* axes = m.root().input(1);
  return axes != nullptr && axes->constant() == nullptr;
}

bool NeedsStaticSizes(const Emitter& e, const Match& m) {
  const Shape& shape = m.root().input()->shape();
  const int64_t axis = AxisOf(m.root());
  return std::ranges::any_of(
      m.root().Is("Hardmax") ? SubShape(shape, axis, axis + 1) : shape,
      [&](const Expr& size) {
        return !e.sizes().Simplify(size).is_constant();
      });
}

bool HasTooManyAxes(const Emitter&, const Match& m) {
  bool found = false;
  m.root().ForEachOperand(
      [&](const Value* x) { found |= x->rank() > kMostAxes; });
  for (const auto& y : m.root().outputs) found |= y->rank() > kMostAxes;
  return found;
}

bool HasUnequalBranches(const Emitter&, const Match& m) {
  return !std::ranges::equal(
      m.root().regions[0].results, m.root().regions[1].results,
      [](const Value* a, const Value* b) { return a->rank() == b->rank(); });
}

bool SharesBranchNames(const Emitter&, const Match& m) {
  const std::vector<Value*>& others = m.root().regions[1].results;
  return std::ranges::any_of(m.root().regions[0].results, [&](const Value* a) {
    return std::ranges::count(others, a->name, &Value::name) > 0;
  });
}

// A Loop takes (trips, condition, carried...), and its body gives (condition,
// carried..., collected...).
size_t CarriedCount(const Node& loop) {
  return loop.regions[0].params.size() - 2;
}

bool MayChangeCarriedShapes(const Emitter& e, const Match& m) {
  const Node& loop = m.root();
  const Block& body = loop.regions[0];
  const auto same = [&](const Value* a, const Value* b) {
    return std::ranges::equal(
        a->shape(), b->shape(),
        [&](const Expr& x, const Expr& y) { return e.Knows(Eq(x, y)); });
  };
  for (size_t i = 0; i < CarriedCount(loop); ++i) {
    const Value* result = body.results[i + 1];
    if (!same(result, body.params[i + 2].get()) &&
        !same(result, loop.input(i + 2)))
      return true;
  }
  return false;
}

bool NeverStopsEarly(const Node& loop) {
  const Block& body = loop.regions[0];
  const Value* again = body.results[0];
  while (const Node* copy = again->DefinedBy(kIdentity)) again = copy->input();
  return loop.input(1) == nullptr ||
         (Filling(loop.input(1)) == 1 &&
          (again == body.params[1].get() || Filling(again) == 1));
}

bool CollectsDynamically(const Emitter&, const Match& m) {
  const Node& loop = m.root();
  int budget = 256;
  return loop.outputs.size() > CarriedCount(loop) &&
         !(loop.input() != nullptr && IsKnownEarly(loop.input(), budget) &&
           NeverStopsEarly(loop));
}

bool IsUnusualRecurrence(const Emitter&, const Match& m) {
  const std::span<const Arg> activations = m.attr("activations").items();
  const size_t half = activations.size() / 2;
  return (m.root().Is(kLSTM) && (m.attr("input_forget").AsInt() == 1 ||
                                 m.attr("layout").AsInt() == 1)) ||
         (m.attr("direction").text() == "bidirectional" &&
          !std::ranges::equal(activations.first(half), activations.last(half)));
}

bool IsForTraining(const Emitter&, const Match& m) {
  const Node& node = m.root();
  if (!node.Is(kDropout)) return node.outputs.size() > 1;
  return node.input(2) != nullptr && Filling(node.input(2)) != 0;
}

bool MayHaveZeroPoint(const Emitter&, const Match& m) {
  const Value* zero = m.root().input(2);
  if (zero == nullptr) return false;
  if (zero->constant() == nullptr) return true;
  const HostTensor dense = zero->constant()->Dense();
  return dense.bytes().view().find_first_not_of('\0') != std::string_view::npos;
}

bool IsUnusualDeformation(const Emitter&, const Match& m) {
  const Dims pads = m.attr("pads").ints();
  const std::span all(pads);
  return m.type().rank() > 4 || !std::ranges::equal(all.first(all.size() / 2),
                                                    all.last(all.size() / 2));
}

}  // namespace

Rows RefusalRows() {
  return {
      {.name = "missing-operators",
       .reason = "The operator is missing",
       .pattern =
           Op({"AffineGrid", "Bernoulli", "BitShift", "CenterCropPad", "Col2Im",
               "Compress", "Det", "ImageDecoder", "MaxRoiPool", "MaxUnpool",
               "MelWeightMatrix", "Multinomial", "NegativeLogLikelihoodLoss",
               "SoftmaxCrossEntropyLoss", "Swish", "Unique"})},
      {.name = "containers",
       .reason = "There are no sequences and no optional values",
       .pattern = Op({"ConcatFromSequence", "Optional", "OptionalGetElement",
                      "OptionalHasElement", "SequenceAt", "SequenceConstruct",
                      "SequenceEmpty", "SequenceErase", "SequenceInsert",
                      "SequenceLength", "SequenceMap", "SplitToSequence"})},
      {.name = "text",
       .reason = "There are no operators on text",
       .pattern = Op({"RegexFullMatch", "StringConcat", "StringNormalizer",
                      "StringSplit", "TfIdfVectorizer"})},
      {.name = "integer-layers",
       .reason = "Quantization is only by QuantizeLinear and DequantizeLinear",
       .pattern = Op({"ConvInteger", "DynamicQuantizeLinear", "MatMulInteger",
                      "QLinearConv", "QLinearMatMul"})},
      {.name = "zero-points",
       .reason = "A zero point must be 0",
       .pattern = Op({"DequantizeLinear", OpName("QuantizeLinear")}),
       .when = MayHaveZeroPoint,
       .reads = Reads::kNoTypes},
      {.name = "other-domains",
       .reason = "An operator of another domain needs a plugin",
       .pattern = AnyOp(),
       .when = IsOfAnotherDomain,
       .stage = Stage::kWritten,
       .reads = Reads::kNoTypes},
      {.name = "computed-axes",
       .reason = "The axes of a reduction must be a constant",
       .pattern = Op({"ReduceL1", kReduceL2, "ReduceLogSum", "ReduceLogSumExp",
                      kReduceMax, kReduceMean, kReduceMin, kReduceProd,
                      kReduceSum, "ReduceSumSquare"}),
       .when = HasComputedAxes,
       .stage = Stage::kFinal,
       .reads = Reads::kNoTypes},
      {.name = "late-operands",
       .reason = "The axes of CumSum, Squeeze and Unsqueeze, and the depth of "
                 "OneHot, must be known when the engine is built",
       .pattern = Op({kCumSum, "OneHot", kSqueeze, kUnsqueeze}),
       .when = HasLateOperand,
       .stage = Stage::kFinal,
       .reads = Reads::kNoTypes},
      {.name = "static-sizes",
       .reason = "The input of EyeLike, and the axis of Hardmax, must have "
                 "static sizes",
       .pattern = Op({"EyeLike", OpName("Hardmax")}),
       .when = NeedsStaticSizes},
      {.name = "many-axes",
       .reason = "A tensor has at most 8 axes",
       .pattern = AnyOp(),
       .when = HasTooManyAxes,
       .stage = Stage::kFinal},
      {.name = "sampling-of-volumes",
       .reason = "GridSample takes only images, not volumes",
       .pattern =
           Op(kGridSample).Where([](const Value& y) { return y.rank() != 4; })},
      {.name = "deformable-convolution",
       .reason = "DeformConv has at most two spatial axes, and equal pads on "
                 "both sides of each",
       .pattern = Op("DeformConv"),
       .when = IsUnusualDeformation},
      {.name = "cache-updates",
       .reason = "TensorScatter takes four axes, and writes along the third",
       .pattern = Op("TensorScatter"),
       .when =
           [](const Emitter&, const Match& m) {
             return m.type().rank() != 4 ||
                    (m.attr("axis").AsInt().value_or(2) + 4) % 4 != 2;
           }},
      {.name = "recurrent-layers",
       .reason = "Both directions of a recurrent layer have the same "
                 "activations, and LSTM has no input_forget and no layout",
       .pattern = Op({kGRU, kLSTM, kRNN}),
       .when = IsUnusualRecurrence,
       .reads = Reads::kNoTypes},
      {.name = "training",
       .reason = "Dropout does not train, and the norms give no statistics",
       .pattern = Op({kBatchNormalization, kDropout, kLayerNormalization}),
       .when = IsForTraining,
       .reads = Reads::kNoTypes},
      {.name = "ranks-of-branches",
       .reason = "Both branches of If must give the same ranks",
       .pattern = Op(kIf),
       .when = HasUnequalBranches},
      {.name = "names-of-branches",
       .reason = "The branches of If must give their outputs different names",
       .pattern = Op(kIf),
       .when = SharesBranchNames,
       .stage = Stage::kWritten,
       .reads = Reads::kNoTypes},
      {.name = "growing-loop-state",
       .reason = "What a Loop carries must keep its shape",
       .pattern = Op(kLoop),
       .when = MayChangeCarriedShapes},
      {.name = "dynamic-loop-output",
       .reason = "A Loop that stacks a value from each trip must have a "
                 "constant number of trips",
       .pattern = Op(kLoop),
       .when = CollectsDynamically,
       .stage = Stage::kFinal,
       .reads = Reads::kNoTypes},
  };
}

}  // namespace ferry::onnx_backend::tensorrt
