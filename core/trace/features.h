#ifndef FERRY_CORE_TRACE_FEATURES_H_
#define FERRY_CORE_TRACE_FEATURES_H_

// The inputs of a recommender, from a description of its features.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/trace/dynamic_shapes.h"
#include "ferry/core/trace/nest.h"

namespace ferry {

struct Feature {
  enum class Kind : uint8_t { kDense, kSparse, kSequence };

  // f32[batch_size], or f32[batch_size, width] if it is wider than 1.
  static Feature Dense(std::string name, int64_t width = 1);
  // i64[batch_size].
  static Feature Sparse(std::string name, int64_t vocabulary);
  // i64[batch_size, length]. Sequences that must be equally long share the name
  // of their length, which is NAME_length by default.
  static Feature Sequence(std::string name, int64_t vocabulary,
                          std::string length = "");

  Kind kind = Kind::kDense;
  std::string name;
  int64_t size = 1;  // The width, or the vocabulary.
  std::string length;
};

struct FeatureInputs {
  Dict example;  // Seeded; each id lies within its vocabulary.
  DynamicShapes shapes;
};

// A feature that is listed twice alike, as two towers may share one, counts
// once.
absl::StatusOr<FeatureInputs> InputsFor(const std::vector<Feature>& features,
                                        int64_t batch_size = 2,
                                        int64_t length = 5);

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_FEATURES_H_
