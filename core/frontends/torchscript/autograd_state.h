#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_AUTOGRAD_STATE_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_AUTOGRAD_STATE_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/frontends/writes/aliases.h"

namespace ferry::torchscript {

// What autograd would know about the code so far, and the graph does not show.
struct AutogradState {
  // How a node differs from a call with gradients enabled.
  enum class Note : uint8_t {
    kDisabled,
    kMaybeDisabled,
    // The node only marks where its operand starts or stops to require them.
    kRequires,
    kRequiresNone,
  };

  // Takes note of a call that was made while `enabled` had this value.
  absl::Status Called(const Node& node, const Arg& enabled);

  ValueSet required;     // The tensors that were saved with requires_grad.
  bool changed = false;  // Whether the code may have set that on any tensor.
  absl::flat_hash_map<const Node*, Note> notes;
  // The blocks around the current one, from the outermost on.
  std::vector<Block*> enclosing;
  // The tensors whose `grad` a call of `backward` sets, and what it has set.
  std::vector<Value*> leaves;
  absl::flat_hash_map<const Value*, Arg> accumulated;
  // Memory from outside a region, through which that has taken a gradient.
  ValueSet differentiated;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_AUTOGRAD_STATE_H_
