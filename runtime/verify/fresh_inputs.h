#ifndef FERRY_RUNTIME_VERIFY_FRESH_INPUTS_H_
#define FERRY_RUNTIME_VERIFY_FRESH_INPUTS_H_

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "ferry/runtime/verify/input_roles.h"
#include "ferry/runtime/verify/inputs.h"

namespace ferry::verify {

enum class Padding : uint8_t { kAny, kRight, kLeft };

// Draws inputs that share only their roles and their scale with the example.
// Each draw goes on from the last, so that ids come to cover their range.
class FreshInputs {
 public:
  // `program` must outlive this.
  FreshInputs(const Program& program, Inputs example,
              std::vector<InputRole> roles);

  // Unless `fresh_data`, only ids and masks are new, and the rest is resized.
  Inputs Draw(const SizeOfExpr& size_of, Padding padding, bool fresh_data);

  // Overwrites the input with those of `values` that are valid for it: every
  // element if there is one value, and else some. False if none is valid.
  bool Insert(std::span<const double> values, size_t input,
              const SizeOfExpr& size_of, Inputs& inputs) const;

  const Inputs& example() const { return example_; }
  bool HasMask() const;

 private:
  // How the numbers of an input are spread in the example.
  struct ValueDistribution {
    bool known = false;  // False if some hide or are infinite, as in a mask.
    double lowest = 0, highest = 0;
    // For each feature of the last axis, or one for all.
    std::vector<double> means, deviations;
  };

  static ValueDistribution DistributionOf(const Value& input,
                                          const HostTensor& x);
  int64_t Limit(size_t input, const SizeOfExpr& size_of) const;
  HostTensor Ids(size_t input, const Dims& shape, int64_t limit);
  HostTensor Mask(size_t input, const Dims& shape, Padding padding);
  HostTensor Numbers(size_t input, const Dims& shape);

  const Program& program_;
  Inputs example_;
  std::vector<InputRole> roles_;
  std::vector<ValueDistribution> spreads_;
  std::vector<int64_t> ids_drawn_;
  int draws_ = 0;
  std::mt19937_64 bits_;  // NOLINT(bugprone-random-generator-seed)
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_FRESH_INPUTS_H_
