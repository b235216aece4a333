// Fuses a residual sum into the norm after it, and a bias into its GELU.

#include <utility>
#include <vector>

#include "ferry/backends/onnx/targets/onnxruntime/contrib.h"
#include "ferry/backends/onnx/targets/onnxruntime/side_outputs.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::onnx_backend::contrib {
namespace {

bool IsRowVector(const Value* vector, const Type& type) {
  return vector == nullptr || vector->shape() == Shape{type.shape.back()};
}

Value* FuseSkipNorm(Emitter& e, const Match& m) {
  // Shorter rows need the workaround layer-norm-of-short-rows.
  constexpr int64_t kLeastWidth = 5;
  const Type& type = m.type();
  if (type.dtype != DType::kF32 || type.rank() < 2 || type.rank() > 3 ||
      AxisOf(m.root()) != type.rank() - 1 || m["x"]->type != type ||
      m["skip"]->type != type ||
      type.shape.back().AsInt().value_or(0) < kLeastWidth ||
      !IsRowVector(m["bias"], type) || !IsRowVector(m["gamma"], type) ||
      !IsRowVector(m["beta"], type))
    return nullptr;
  const bool centres = m.root().Is(kLayerNormOp);
  Value* gamma = m["gamma"] != nullptr
                     ? m["gamma"]
                     : e.Expand(e.Scalar(1, type.dtype), {type.shape.back()});
  std::vector<Arg> inputs = {m["x"], m["skip"], gamma};
  if (centres) inputs.emplace_back(m["beta"]);
  inputs.emplace_back(m["bias"]);
  std::vector<Type> outputs = {type};
  Attributes attributes = {{"epsilon", m.attr("epsilon")}};
  if (!m.IsUsedOnce(m["sum"])) {
    outputs.assign(4, type);
    attributes.push_back(SideOutputs({nullptr, nullptr, nullptr, m["sum"]}));
  }
  const std::vector<Value*> results =
      e.Multi(centres ? kSkipLayerNorm : kSkipRmsNorm, std::move(inputs),
              outputs, attributes);
  // These are statistics for training.
  if (results.size() > 1) results[1]->name = results[2]->name = kOmittedOutput;
  return results[0];
}

Value* FuseBiasGelu(Emitter& e, const Match& m) {
  const Type& type = m.type();
  if (type.dtype != DType::kF32 || type.rank() == 0 || m["x"]->type != type ||
      !IsRowVector(m["bias"], type) || !e.Knows(Gt(type.shape.back(), 0)))
    return nullptr;
  return e.Like(kBiasGelu, {m["x"], m["bias"]});
}

}  // namespace

absl::Status FuseLayers(OnnxProgram& model) {
  const Pattern biased = Op(kAdd, {"x", "bias"}).Commutative().UsedOnce();
  const auto norm_of = [](const Pattern& term) {
    return Op({kLayerNormOp, kRmsNormOp},
              {Op(kAdd, {term, "skip"}).Commutative().As("sum"),
               Pattern("gamma").Optional(), Pattern("beta").Optional()});
  };
  const Rules rules = {
      {"skip-norm", OneOf({norm_of(biased), norm_of("x")}), FuseSkipNorm},
      {"bias-gelu", Op(kGelu, {biased}).With("approximate", "none"),
       FuseBiasGelu}};
  FERRY_RETURN_IF_ERROR(ApplyRules(rules, model).status());
  UseSideOutputs(model.program.graph);
  return absl::OkStatus();
}

}  // namespace ferry::onnx_backend::contrib
