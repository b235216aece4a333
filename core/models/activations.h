#ifndef FERRY_CORE_MODELS_ACTIVATIONS_H_
#define FERRY_CORE_MODELS_ACTIVATIONS_H_

#include <string_view>

#include "ferry/core/models/config.h"
#include "ferry/core/trace/tensor.h"

namespace ferry::models {

using Activation = Tensor (*)(const Tensor&);

// The function that transformers knows by this name, or null.
Activation FindActivation(std::string_view name);
// The one that a setting names. It is never null.
Activation ReadActivation(const Config& setting, std::string_view fallback);

// Squashes `x` to within `limit` of zero.
Tensor SoftCap(const Tensor& x, double limit);

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_ACTIVATIONS_H_
