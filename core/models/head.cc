#include "ferry/core/models/head.h"

#include <algorithm>
#include <limits>

#include "ferry/core/models/norm.h"

namespace ferry::models {
namespace {

Tensor FirstTrue(const Tensor& flags) {
  return flags.to(DType::kI32).argmax(1);
}
Tensor LastTrue(const Tensor& flags) {
  return (Arange(flags.size(1)) * flags).argmax(1);
}

// For each row of the batch, the state at its position.
Tensor StatesAt(const Tensor& states, const Tensor& positions) {
  return states
      .gather(1, positions.view({-1, 1, 1}).expand({-1, 1, states.size(2)}))
      .squeeze(1);
}

// `weights` is [batch, length]. A row without any gives zeros.
Tensor WeightedMean(const Tensor& states, const Tensor& weights,
                    bool by_root = false) {
  const Tensor factors = weights.to(DType::kF32).unsqueeze(2);
  const Tensor total = factors.sum(1).clamp(1e-9);
  return (states * factors).sum(1) / (by_root ? total.sqrt() : total);
}

}  // namespace

Head::Head(const Scope& root, const HeadSpec& spec, const Architecture& model)
    : spec_(spec), model_(model) {
  int64_t width =
      model.stack.width * std::max<int64_t>(std::ssize(spec.poolings), 1);
  for (const HeadStep& step : spec.steps) {
    steps_.push_back(ReadStep(root, step, width));
    if (step.kind <= HeadStep::Kind::kResidual) width = step.size;
  }
}

Head::Step Head::ReadStep(const Scope& root, const HeadStep& step,
                          int64_t width) const {
  const Scope scope = root / step.name;
  switch (step.kind) {
    case HeadStep::Kind::kLinear: {
      if (scope.weights().IsPacked(scope.path()))
        return scope.Linear(width, step.size, step.bias);
      const Tensor weight = scope.Take("weight", {step.size, width}, step.tied);
      return scope.Linear(
          weight, step.bias ? scope.Take("bias", {step.size}, step.tied_bias)
                            : Tensor());
    }
    case HeadStep::Kind::kResidual:
      return
          [&step,
           linear = (scope / "linear").Linear(width, step.size, step.bias),
           shortcut = width != step.size
                          ? (scope / "residual").Linear(width, step.size, false)
                          : nn::Child<Projection>()](const Tensor& x) {
            const Tensor branch = step.activation(linear(x));
            return branch + (shortcut ? shortcut(x) : x);
          };
    case HeadStep::Kind::kNorm:
      return scope.Make<Norm>(model_.stack.norm, width);
    case HeadStep::Kind::kActivation:
      return step.activation;
    case HeadStep::Kind::kScale:
      return [&step](const Tensor& x) { return x * step.number; };
    case HeadStep::Kind::kSoftCap:
      return [&step](const Tensor& x) { return SoftCap(x, step.number); };
    case HeadStep::Kind::kAddBias:
      // transformers takes a missing one for zeros.
      return [bias = root.Has(step.name) ? root.Take(step.name, {1, width})
                                         : Tensor()](const Tensor& x) {
        return bias.defined() ? x + bias : x;
      };
    case HeadStep::Kind::kUnitLength:
      return [](const Tensor& x) { return Normalize(x); };
    case HeadStep::Kind::kTruncate:
      return [size = std::min(step.size, width)](const Tensor& x) {
        return x.narrow(-1, 0, size);
      };
  }
  return nullptr;
}

Tensor Head::Pool(Pooling pooling, const Tensor& states, const Tensor& ids,
                  const Tensor& mask) const {
  switch (pooling) {
    case Pooling::kFirst:
      return states.select(1, 0);
    case Pooling::kFirstUnmasked:
      return StatesAt(states, FirstTrue(mask != 0));
    case Pooling::kLastUnmasked:
      return StatesAt(states, LastTrue(mask != 0));
    case Pooling::kLastNotPadding:
      return StatesAt(states, LastTrue(ids != *model_.padding_id));
    case Pooling::kLastEnd:
      return StatesAt(states, LastTrue(ids == model_.end_id));
    case Pooling::kMax:
      return states
          .masked_fill((mask == 0).unsqueeze(2),
                       -std::numeric_limits<double>::infinity())
          .amax(1);
    case Pooling::kMean:
      return WeightedMean(states, mask);
    case Pooling::kMeanByRoot:
      return WeightedMean(states, mask, true);
    case Pooling::kMeanByPosition:
      return WeightedMean(states, mask * (Arange(mask.size(1)) + 1 -
                                          FirstTrue(mask != 0).unsqueeze(1)));
  }
  return {};
}

void Head::Apply(const Tensor& states, const Tensor& ids, const Tensor& mask,
                 Dict& outputs) const {
  Tensors pooled;
  for (const Pooling pooling : spec_.poolings)
    pooled.push_back(Pool(pooling, states, ids, mask));
  Tensor x = pooled.empty()       ? states
             : pooled.size() == 1 ? pooled[0]
                                  : Cat(pooled, -1);
  for (const Step& step : steps_) x = step(x);
  const std::vector<std::string>& names = spec_.outputs;
  for (int64_t i = 0; i < std::ssize(names); ++i)
    outputs.set(names[i], names.size() == 1 ? x : x.select(-1, i));
}

}  // namespace ferry::models
