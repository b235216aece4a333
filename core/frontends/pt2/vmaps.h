#ifndef FERRY_CORE_FRONTENDS_PT2_VMAPS_H_
#define FERRY_CORE_FRONTENDS_PT2_VMAPS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/ir/graph.h"

namespace ferry::pt2 {

// Of the functions that mark where a vmap or a jvp begins and ends.
inline constexpr std::string_view kFunctorchPrefix = "functorch::";

// A file records the body of a vmap for one example, between calls that hide
// the batch axis and show it again. In Ferry's graph that axis stays, in front,
// and each call of the body gets the keyword that core/ops/vmap.h describes.
class Vmaps {
 public:
  // Takes the calls that have no result. Returns whether this is one.
  bool EnterOrLeave(const Node& call);
  // Takes every other node, before it is appended to `block`. Its outputs have
  // the types of one example, and gain the batch axes.
  absl::Status Rewrite(Node& node, Block& block);

  bool IsBatched(const Value* value) const { return levels_.contains(value); }

 private:
  // PyTorch drops the calls that enter and leave from the graph of a branch or
  // a loop, and with them the kind of randomness.
  enum class Randomness : uint8_t { kSame, kDifferent, kNotRecorded };
  struct Level {
    int64_t number = 0;  // 0 until a tensor is mapped.
    Arg size;
    Randomness randomness = Randomness::kNotRecorded;
  };

  Dims LevelsOf(const Arg& tensor) const;
  void Open(int64_t number, const Arg& size);
  absl::Status AddBatchAxis(Node& node, Block& block);
  absl::Status RemoveBatchAxis(Node& node, Block& block);
  // The results have the level `also` even if no operand has.
  absl::Status Batch(Node& node, int64_t also = -1);
  void SetLevels(Value& value, Dims levels);

  std::vector<Level> open_;  // From the outermost in.
  // The levels of a tensor's leading axes, in that order.
  absl::flat_hash_map<const Value*, Dims> levels_;
};

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_VMAPS_H_
