#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_RECORDER_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_RECORDER_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "ferry/core/frontends/source_builder.h"
#include "ferry/core/frontends/torchscript/identities.h"

namespace ferry::torchscript {

// Adds the operators that the code calls to the graph, and follows the values
// that pass through small tensors on their way to being numbers: constants, and
// the sizes that a trace wraps in 0-d tensors. So `int(t)` stays a literal or a
// symbolic size, and does not become something that only the data can tell.
class Recorder {
 public:
  explicit Recorder(Program& program) : builder_(program) {}

  SourceBuilder& builder() { return builder_; }
  Identities& identities() { return identities_; }

  Value* Constant(const HostTensor& tensor, std::string name);
  // The elements of a constant, for use during the export. Null for another
  // value, or if the code has written to it. A later write is an error.
  const HostTensor* ReadSaved(const Value* value);
  // As SourceBuilder::Call. Where PyTorch gives the operand itself, as from an
  // in-place operator, so does this.
  absl::StatusOr<Arg> Call(std::string_view op, std::vector<Arg> args,
                           std::vector<NamedArg> keywords = {},
                           std::optional<size_t> count = std::nullopt);
  // The integer that `arg` is, or is known to hold; otherwise None.
  Arg IntegerIn(const Arg& arg) const;
  // Notes that `copy` is, in PyTorch, one of `originals` or a view of it.
  void StandsFor(const Value* copy, const Arg& originals);
  const ValueEdges& copies() const { return copies_; }

  bool in_region() const {
    return &builder_.block() != &builder_.program().graph;
  }

  // Counts the tensors, still followed, that were first followed while
  // `node_count` was at most `count`.
  int64_t FollowedUpTo(int64_t count) const;
  int64_t node_count() const { return node_count_; }

  // Keeps the nodes of an abandoned attempt alive, since maps refer to them.
  void Discard(Block block) { discarded_.push_back(std::move(block)); }
  // Removes the constants and the arithmetic on sizes that nothing uses.
  void RemoveUnused();

 private:
  struct Contents {
    std::optional<HostTensor> elements;
    Arg integer;  // Of a 0-d i64 tensor.
  };

  // The followed values in one piece of memory.
  struct Group {
    int64_t since = 0;  // The node count when it was first followed.
    absl::flat_hash_map<const Value*, Contents> values;
  };

  absl::Status CheckMayReshape(std::string_view op, const Value& tensor) const;
  // Gives the operand if `result` certainly is that, and otherwise `result`.
  Arg TrackIdentity(const Node& node, const Arg& result);
  std::optional<absl::StatusOr<Arg>> Evaluate(
      std::string_view op, const std::vector<Arg>& args,
      const std::vector<NamedArg>& keywords) const;
  Arg IntegerResult(std::string_view op, const std::vector<Arg>& args,
                    const std::vector<NamedArg>& keywords);
  Arg OnIntegers(std::string_view op, std::vector<Arg> operands);
  Arg Truncated(const Arg& dividend, const Arg& divisor);
  bool IsSmall(const Arg& result) const;
  void Remember(Value* value, Contents contents);
  void Forget(Value* written);
  // As RootOf, in constant time however long the chain of views is.
  Value* Root(Value* value) const;
  bool IsLocal(const Value& value) const;

  SourceBuilder builder_;
  Identities identities_;
  ValueEdges copies_;
  ValueSet read_constants_, written_constants_;
  absl::flat_hash_map<Value*, Group> known_;  // By the root of their memory.
  absl::flat_hash_map<const Value*, Value*> roots_;  // Of the views.
  absl::flat_hash_set<const Node*> removable_;
  std::deque<Block> discarded_;
  int64_t node_count_ = 0;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_RECORDER_H_
