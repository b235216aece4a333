#ifndef FERRY_CORE_MODELS_ROTARY_H_
#define FERRY_CORE_MODELS_ROTARY_H_

// Rotary position embedding, with transformers' ways to stretch it.

#include <cstdint>
#include <string_view>
#include <vector>

#include "ferry/core/models/config.h"
#include "ferry/core/trace/tensor.h"

namespace ferry::models {

struct RotarySpec {
  enum class Kind : uint8_t {
    kDefault,
    kLinear,
    kDynamic,
    kYarn,
    kLongRope,
    kLlama3
  };

  bool operator==(const RotarySpec&) const = default;

  Kind kind = Kind::kDefault;
  int64_t size = 0;  // How much of each head rotates.
  double theta = 0;
  double factor = 1;
  double amplitude = 1;         // Of the cosines and sines.
  int64_t original_length = 0;  // That the model was trained on.
  // Where YaRN and Llama 3 pass from kept frequencies to divided ones.
  double ramp_start = 0, ramp_end = 0;
  // LongRoPE's divisors, up to the original length and beyond it.
  std::vector<double> short_factors, long_factors;
};

// What differs between families in how a config states the rotation.
struct RotaryDefaults {
  int64_t head_size;
  int64_t max_positions;
  double theta = 10'000;
  std::string_view theta_key = "rope_theta";  // In transformers 4.
  // Set if the family can rotate only a share of each head.
  std::string_view share_key;
  double share = 1;
  // Set if `rope_parameters` has an entry for each type of layer.
  std::string_view layer_type;
  bool takes_scaling = true;  // Whether transformers 4's rope_scaling applies.
  bool is_phi3 = false;       // It has older names for LongRoPE.
};

RotarySpec ReadRotary(const Config& config, const RotaryDefaults& defaults);

// The cosines and sines for some positions.
class Rotation {
 public:
  // `positions` is [batch, length].
  Rotation(const RotarySpec& spec, const Tensor& positions);
  // `x` is [batch, heads, length, head size].
  Tensor Apply(const Tensor& x, int64_t head_size) const;

 private:
  int64_t size_;
  Tensor cos_, sin_;
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_ROTARY_H_
