#include "ferry/runtime/interpreter/fusion.h"

#include <algorithm>
#include <span>

namespace ferry::runtime {
namespace {

bool Has(const Step& step, Trait trait) {
  return step.kind == Step::Kind::kOperator && step.op->trait == trait &&
         step.outputs.size() == 1 && step.outputs[0] != kOmitted;
}

bool IsLastReader(const Step& step, Slot slot) {
  return std::ranges::count(step.releases, slot) > 0;
}

// `steps` starts with a product.
Followers FollowersOf(std::span<const Step> steps) {
  Followers followers;
  for (size_t i = 1; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const Slot value = steps[i - 1].outputs[0];
    if (std::ranges::count(step.inputs, value) != 1 ||
        std::ranges::count(step.inputs, kOmitted) != 0 ||
        !IsLastReader(step, value) || !Has(step, Trait::kElementwise))
      break;
    if (step.node.op_type != "Add" ||
        std::ssize(followers.addends) == kernels::Epilogue::kMaxAddends) {
      followers.activation = ActivationOf(step.node);
      break;
    }
    followers.addends.push_back(step.inputs[step.inputs[0] == value ? 1 : 0]);
  }
  return followers;
}

}  // namespace

void PlanFusion(Graph& graph) {
  for (size_t i = 0; i < graph.steps.size(); ++i) {
    Step& step = graph.steps[i];
    if (Has(step, Trait::kProduct))
      step.followers = FollowersOf(std::span(graph.steps).subspan(i));
    if (!Has(step, Trait::kElementwise)) continue;
    for (const Slot slot : step.inputs) {
      if (IsLastReader(step, slot)) step.reusable.push_back(slot);
    }
  }
}

}  // namespace ferry::runtime
