#include "ferry/core/models/activations.h"

#include <numbers>
#include <utility>

#include "ferry/core/trace/functions.h"

namespace ferry::models {
namespace {

Tensor ExactGelu(const Tensor& x) { return Gelu(x); }
Tensor TanhGelu(const Tensor& x) {
  return Call("gelu", {x}, {{"approximate", "tanh"}});
}
Tensor Swish(const Tensor& x) { return Silu(x); }
Tensor Unchanged(const Tensor& x) { return x; }

Tensor Laplace(const Tensor& x) {
  constexpr double kMean = 0.707107, kDeviation = 0.282095;
  return (((x - kMean) / (kDeviation * std::numbers::sqrt2)).erf() + 1) * 0.5;
}

constexpr std::pair<std::string_view, Activation> kActivations[] = {
    {"gelu", ExactGelu},
    {"gelu_10", [](const Tensor& x) { return Gelu(x).clamp(-10, 10); }},
    {"gelu_accurate", TanhGelu},
    {"gelu_fast", TanhGelu},
    {"gelu_new", TanhGelu},
    {"gelu_python", ExactGelu},
    {"gelu_python_tanh", TanhGelu},
    {"gelu_pytorch_tanh", TanhGelu},
    {"hardswish", [](const Tensor& x) { return x.call("hardswish"); }},
    {"laplace", Laplace},
    {"leaky_relu", [](const Tensor& x) { return x.call("leaky_relu"); }},
    {"linear", Unchanged},
    {"mish", [](const Tensor& x) { return x.call("mish"); }},
    {"quick_gelu", [](const Tensor& x) { return x * (x * 1.702).sigmoid(); }},
    {"relu", [](const Tensor& x) { return x.relu(); }},
    {"relu2", [](const Tensor& x) { return x.relu().square(); }},
    {"relu6", [](const Tensor& x) { return x.call("relu6"); }},
    {"sigmoid", [](const Tensor& x) { return x.sigmoid(); }},
    {"silu", Swish},
    {"sqrtsoftplus", [](const Tensor& x) { return x.call("softplus").sqrt(); }},
    {"swish", Swish},
    {"tanh", [](const Tensor& x) { return x.tanh(); }},
};

}  // namespace

Activation FindActivation(std::string_view name) {
  for (const auto& [known, function] : kActivations) {
    if (known == name) return function;
  }
  return nullptr;
}

Activation ReadActivation(const Config& setting, std::string_view fallback) {
  if (const Activation found = FindActivation(setting.Text(fallback)))
    return found;
  setting.Unsupported();
  return Unchanged;
}

Tensor SoftCap(const Tensor& x, double limit) {
  return (x / limit).tanh() * limit;
}

}  // namespace ferry::models
