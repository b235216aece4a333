#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_TAPE_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_TAPE_H_

// The graph that autograd would have built, read from the nodes so far. Where a
// node writes to a tensor, the tape has a new variable for it.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

// An index into the variables of a tape.
using VariableId = int64_t;
inline constexpr VariableId kNoVariable = -1;

enum class RequiresGrad : uint8_t { kNo, kMaybe, kYes };

struct TapeVariable {
  RequiresGrad requires_grad = RequiresGrad::kNo;
  // The positions at which its tensor got these contents, and at which it
  // became this variable.
  int64_t computed_at = 0, since = 0;
  bool was_read = false;
};

struct TapeEntry {
  enum class Kind : uint8_t {
    kCall,
    // A call whose gradient depends only on the shapes of its operands.
    kView,
    // The operands are the base and the view, which `node` makes.
    kWriteThroughView,
    // The operands are the values that a loop starts from, then those that the
    // regions read. The results are the node's, then the tensors in `written`.
    kControlFlow,
    // It cannot be differentiated, for the reason in `refusal`.
    kOpaque,
    // The same, and it may depend on any variable that is older.
    kCarried,
  };
  struct Operand {
    Value* value = nullptr;
    VariableId variable = kNoVariable;
    int64_t leaf = 0;  // Its place among all of the node's arguments.
  };

  Kind kind = Kind::kCall;
  Node* node = nullptr;
  Block* block = nullptr;
  int64_t position = 0;  // It counts nodes from 1.
  std::vector<Operand> operands;
  std::vector<VariableId> results;
  std::vector<Value*> written;
  std::string_view refusal;
};

// The values from outside that the regions of a node read, in order.
std::vector<Value*> FreeValues(const Node& node);

class Tape {
 public:
  explicit Tape(Machine& machine) : machine_(machine) {}
  // Of all the code that has run to reach the current line.
  static Tape OfCodeSoFar(Machine& machine);

  // Adds the nodes of `block` from `first` on.
  void Record(Block& block, size_t first = 0);
  // The variable that a value is now; none unless it is a tensor of floats.
  VariableId Read(Value* value);
  // The same, for a value that is to count as requiring gradients.
  VariableId Watch(Value* value);

  const std::vector<TapeEntry>& entries() const { return entries_; }
  const std::vector<TapeVariable>& variables() const { return variables_; }
  // Whether a tensor may have been written to since `position`.
  bool HasWriteFrom(int64_t position) const { return last_write_ >= position; }
  bool WasReshapedAfter(const Value* value, int64_t position) const;

 private:
  struct Tracked {
    VariableId variable = kNoVariable;
    Value *base = nullptr, *root = nullptr;
    // How often the root had been written when `variable` was set.
    int64_t version = 0;
    // Of a root: the others that may be the same memory.
    std::vector<Value*> aliases;
  };

  bool HasGradient(Value* value) const;
  Tracked& Track(Value* value);
  VariableId NewVariable(RequiresGrad requires_grad);
  void SetRoot(Value* value, VariableId variable);
  void Link(Value* a, Value* b);
  TapeEntry Entry(TapeEntry::Kind kind, Node* node) const;
  // Gives the entry `count` new results, and appends it.
  const std::vector<VariableId>& Add(TapeEntry entry, size_t count);

  void RecordNode(Node& node);
  void RecordMark(Value* value, bool requires_grad);
  void RecordCall(Node& node, std::string_view refusal);
  void RecordControlFlow(Node& node);
  void Write(Node& node, Value* target, VariableId contents);

  Machine& machine_;
  std::vector<TapeEntry> entries_;
  std::vector<TapeVariable> variables_;
  absl::node_hash_map<const Value*, Tracked> tracked_;
  absl::flat_hash_map<const Value*, int64_t> reshaped_at_;
  Block* block_ = nullptr;
  int64_t position_ = 0, last_write_ = -1;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_TAPE_H_
