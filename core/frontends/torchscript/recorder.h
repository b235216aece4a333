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

namespace ferry::torchscript {

// Adds the operators that the code calls to the graph, and follows the values
// that pass through small tensors on their way to being numbers: constants, and
// the sizes that a trace wraps in 0-d tensors. So `int(t)` stays a literal or a
// symbolic size, and does not become something that only the data can tell.
class Recorder {
 public:
  explicit Recorder(Program& program) : builder_(program) {}

  SourceBuilder& builder() { return builder_; }

  Value* Constant(const HostTensor& tensor, std::string name);
  // As SourceBuilder::Call. An in-place operator gives its own operand.
  absl::StatusOr<Arg> Call(std::string_view op, std::vector<Arg> args,
                           std::vector<NamedArg> keywords = {},
                           std::optional<size_t> count = std::nullopt);
  // A literal needs a node before a block can return it.
  Value* AsValue(const Arg& arg, Block& block);

  // Counts the writes that changed a followed value of an enclosing block.
  int64_t outer_changes() const { return outer_changes_; }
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

  std::optional<absl::StatusOr<Arg>> Evaluate(
      std::string_view op, const std::vector<Arg>& args,
      const std::vector<NamedArg>& keywords) const;
  Arg IntegerIn(const Arg& arg) const;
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
  // By the root of their memory, then by value.
  absl::flat_hash_map<Value*, absl::flat_hash_map<const Value*, Contents>>
      known_;
  absl::flat_hash_map<const Value*, Value*> roots_;  // Of the views.
  absl::flat_hash_set<const Node*> removable_;
  std::deque<Block> discarded_;
  int64_t outer_changes_ = 0;
  int64_t node_count_ = 0;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_RECORDER_H_
