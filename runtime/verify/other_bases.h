#ifndef FERRY_RUNTIME_VERIFY_OTHER_BASES_H_
#define FERRY_RUNTIME_VERIFY_OTHER_BASES_H_

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/graph.h"

namespace ferry::verify {

// What a decomposition is free to choose.
enum class Freedom : uint8_t {
  kNone,
  // The sign or phase of each vector, and the basis of those that only fill up
  // a square matrix.
  kSigns,
  // The vectors of values that are equal, or 0, to within rounding.
  kEqualValues,
};

// Runs nodes of `svd` and `eigh`, and makes random use of such a freedom.
class OtherBases {
 public:
  absl::StatusOr<Arg> Run(const Node& node, std::span<const Arg> args,
                          std::span<const NamedArg> keywords, Freedom freedom);

 private:
  struct Call {
    std::vector<Arg> args;
    std::vector<NamedArg> keywords;
  };

  // The operator's own results. They may be written to.
  absl::StatusOr<Arg> Plain(const Node& node, const Call& call);

  // The last call of each node and its results, as most runs repeat it.
  std::map<const Node*, std::pair<Call, Arg>> last_;
  std::mt19937_64 bits_;  // NOLINT(bugprone-random-generator-seed)
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_OTHER_BASES_H_
