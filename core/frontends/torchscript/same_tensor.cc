#include "ferry/core/frontends/torchscript/same_tensor.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ferry/core/frontends/writes/outer_writes.h"

namespace ferry::torchscript {
namespace {

class IdentityFollower {
 public:
  IdentityFollower(Machine& machine, const Value* target)
      : machine_(machine), target_(target) {}

  // Whether `value` is the target.
  Arg Is(Value* value) {
    if (value == target_) return true;
    if (const auto known = flags_.find(value); known != flags_.end())
      return known->second;
    const ValueSet candidates =
        machine_.recorder().identities().Candidates(value);
    if (!candidates.contains(target_)) return false;
    Node* node = value->producer;
    if (!machine_.CountSteps(std::ssize(candidates)) || ++depth_ > kMaxNesting)
      failed_ = true;
    if (!failed_ && node != nullptr && node->Is(kIfOp)) ThroughIf(*node, value);
    if (!failed_ && node != nullptr && node->Is(kLoopOp)) ThroughLoop(*node);
    --depth_;
    failed_ |= !flags_.contains(value);
    return failed_ ? Arg(false) : flags_[value];
  }

  bool failed() const { return failed_; }

 private:
  Value* AsFlag(Value* value) {
    machine_.builder().SetType(value, Type::Number(DType::kBool));
    return value;
  }

  void ThroughIf(Node& node, const Value* output) {
    const size_t at =
        std::ranges::find(node.outputs, output, &std::unique_ptr<Value>::get) -
        node.outputs.begin();
    for (Block& region : node.regions) {
      const Arg flag = Is(region.results[at]);
      region.results.push_back(machine_.AsValue(flag, region));
    }
    flags_[output] = AsFlag(node.AddOutput({}));
  }

  // Each tensor may pass through any other's place, so all get a flag.
  void ThroughLoop(Node& loop) {
    Block& body = loop.regions[0];
    const size_t carried = body.params.size() - 1;
    if (!entered_.insert(&loop).second) return;
    std::vector<size_t> tensors;
    for (size_t i = 0; i < carried; ++i) {
      if (machine_.builder().TypeOf(loop.output(i)).number) continue;
      tensors.push_back(i);
      Value* param = AsFlag(body.AddParam({}));
      flags_[body.params[i + 1].get()] = param;
    }
    for (const size_t i : tensors) {
      const Arg first = Is(loop.input(i + 2)), again = Is(body.results[i + 1]);
      Value* flag = AsFlag(Carry(loop, first, machine_.AsValue(again, body)));
      flags_[loop.output(i)] = flag;
    }
  }

  Machine& machine_;
  const Value* target_;
  absl::flat_hash_map<const Value*, Arg> flags_;
  absl::flat_hash_set<const Node*> entered_;
  int depth_ = 0;
  bool failed_ = false;
};

}  // namespace

Arg IsSameTensor(Machine& machine, Value* a, Value* b) {
  const Identities& identities = machine.recorder().identities();
  if (identities.Candidates(b).size() > 1) std::swap(a, b);
  if (identities.Candidates(b).size() > 1) return {};
  IdentityFollower follower(machine, b);
  const Arg flag = follower.Is(a);
  return follower.failed() ? Arg() : flag;
}

}  // namespace ferry::torchscript
