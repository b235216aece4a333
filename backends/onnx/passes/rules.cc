#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {
namespace {

// Ferry does not know what the operators of other domains do.
bool IsPure(const Node& node) {
  constexpr OpName kImpure[] = {kDropout, kRandomNormalLike, kRandomUniformLike,
                                kStreamedConstantOp};
  return !node.op.IsAnyOf(kImpure) && node.op.find("::") == std::string::npos;
}

constexpr rewrite::Dialect kOnnxDialect = {
    .has_effect = HasEffect,
    .is_pure = IsPure,
    .is_shaped_by_type =
        [](const Node& node) {
          return node.Is(kReshapeOp) || node.Is(kExpandOp);
        },
    // A function cannot share what was computed before or after its call.
    .is_barrier = [](const Node& node) { return node.Is(kBoundaryOp); }};

}  // namespace

absl::StatusOr<bool> ApplyRules(std::initializer_list<const Rules*> lists,
                                Emitter& emitter, Block& graph,
                                const rewrite::RewriteOptions& options) {
  std::vector<rewrite::Rule> all;
  for (const Rules* rules : lists) {
    for (const Rule& rule : *rules) {
      all.push_back(
          {rule.name, &rule.pattern, [&](const Match& match, Block& fresh) {
             emitter.SwitchTo(&fresh);
             emitter.set_location(match.root().location);
             return rule.rewrite(emitter, match);
           }});
    }
  }
  return rewrite::Rewrite(graph, kOnnxDialect, all, options);
}

absl::StatusOr<bool> ApplyRules(const Rules& rules, OnnxProgram& model) {
  Emitter emitter(model.program.sizes, model.opset);
  return ApplyRules({&rules}, emitter, model.program.graph, {});
}

std::optional<double> Filling(const Value* value) {
  if (const Node* expand = value->DefinedBy(kExpandOp)) value = expand->input();
  const HostTensor* tensor = value->constant();
  if (tensor == nullptr || tensor->numel() == 0 ||
      !IsArithmetic(tensor->dtype()))
    return std::nullopt;
  if (tensor->numel() == 1) return tensor->ToDoubles()[0];
  // Masks and indices, but not weights, which stay even if they are untrained.
  constexpr int64_t kMaxElements = 1 << 14;
  if (IsFloat(tensor->dtype()) || tensor->numel() > kMaxElements)
    return std::nullopt;
  const Dims elements = tensor->ToInts();
  if (elements != Dims(elements.size(), elements[0])) return std::nullopt;
  return tensor->ToDoubles()[0];
}

const HostTensor* StoredElements(const Value* value) {
  const Node* streamed = value->DefinedBy(kStreamedConstantOp);
  if (streamed == nullptr) return value->constant();
  return streamed->args.size() == 1 ? streamed->arg(0).tensor() : nullptr;
}

Pattern Filled(double number) {
  return Pattern("").Where(
      [=](const Value& value) { return Filling(&value) == number; });
}

Pattern Squared(const Pattern& x) {
  return OneOf({Op(kPow, {x, Filled(2)}), Op(kMul, {x, x})});
}

Dims ReducedAxes(const Node& reduce) {
  if (reduce.input(1) == nullptr) return reduce.attr("axes").ints();
  const HostTensor* axes = reduce.input(1)->constant();
  return axes != nullptr ? axes->ToInts() : Dims();
}

}  // namespace ferry::onnx_backend
