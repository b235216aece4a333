#ifndef FERRY_RUNTIME_VERIFY_INPUT_ROLES_H_
#define FERRY_RUNTIME_VERIFY_INPUT_ROLES_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/program.h"

namespace ferry::verify {

// An additive mask hides with this or less.
inline constexpr double kHiding = -1e4;

// What an input holds, which decides the other values that are valid for it.
struct InputRole {
  enum class Kind : uint8_t {
    kData,
    kIndex,  // Ids or positions, from `lowest` to below each of `limits`.
    kMask,   // `kept` or `hidden` at each position of the last axis.
  };

  Kind kind = Kind::kData;
  int64_t lowest = 0;
  std::vector<Expr> limits;
  double kept = 1, hidden = 0;
};

// Learns the roles by watching the source run on its example.
class RoleFinder {
 public:
  // Both arguments must outlive this.
  RoleFinder(const Program& source, std::span<const HostTensor> example);

  // For each primitive, and then for the node that it is a part of.
  void SeePrimitive(const Node& primitive, const eval::Invocation& call);
  void SeeNode(const Node& node, std::span<const eval::Traced> results);

  std::vector<InputRole> Roles() const;

 private:
  struct Lookup {
    Dims indices;
    Expr size;
  };

  void AddLookup(const HostTensor& table, int64_t axis, Dims indices);
  void Limit(size_t input, const Lookup& lookup);

  const Program& source_;
  std::span<const HostTensor> example_;
  // The sorted values of each input of whole numbers, and nothing for others.
  std::vector<Dims> values_;
  // The inputs of whole numbers that a value is computed from, without a lookup
  // or a comparison in between.
  absl::flat_hash_map<const Value*, std::vector<size_t>> origins_;
  std::vector<Lookup> pending_;
  std::vector<InputRole> roles_;
};

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_INPUT_ROLES_H_
