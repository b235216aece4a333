#ifndef FERRY_CORE_EVAL_MEMORY_H_
#define FERRY_CORE_EVAL_MEMORY_H_

#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/passes/layout_uses.h"
#include "ferry/core/passes/layouts.h"

namespace ferry::eval {

// Kernels lay their results out as suits them. Where a source program can tell,
// this moves the elements to where PyTorch has them, and remembers what a
// HostTensor does not hold: its storage, and its offset there.
class Memory {
 public:
  using Runner = absl::FunctionRef<absl::StatusOr<Arg>(
      std::string_view op, std::span<const Arg> args,
      std::span<const NamedArg> keywords)>;

  explicit Memory(const Program& program);

  bool Follows(const Node& node) const { return uses_.Follows(node); }
  // Calls the node's operator by means of `run`.
  absl::StatusOr<Arg> Apply(const Node& node, std::span<const Arg> args,
                            std::span<const NamedArg> keywords, Runner run);
  // Gives what the operand of a node of kLayoutOp is from now on.
  Arg Record(const Node& node, const Arg& tensor);
  // Control flow hands `tensors`, which `from` stand for, on to `to`.
  void Pass(std::span<Value* const> from, std::span<const Traced> tensors,
            std::span<const std::unique_ptr<Value>> to);
  void Forget(const Value* value) { layouts_.Set(value, nullptr); }

 private:
  LayoutUses uses_;
  Layouts layouts_;
};

}  // namespace ferry::eval

#endif  // FERRY_CORE_EVAL_MEMORY_H_
