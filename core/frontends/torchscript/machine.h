#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_MACHINE_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_MACHINE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/frontends/torchscript/autograd_state.h"
#include "ferry/core/frontends/torchscript/heap.h"
#include "ferry/core/frontends/torchscript/known_flags.h"
#include "ferry/core/frontends/torchscript/operator_version.h"
#include "ferry/core/frontends/torchscript/recorder.h"

namespace ferry::torchscript {

// The state in which TorchScript code runs at export. What depends on the
// inputs is added to the graph, and all else is computed. The first error
// sticks: later calls do nothing and give None.
class Machine {
 public:
  Machine(Program& program, OperatorVersion version)
      : recorder_(program),
        version_(version),
        grad_mode_(New(Datum::Kind::kList, {Datum::Number(true)}).container) {}

  Heap& heap() { return heap_; }
  Recorder& recorder() { return recorder_; }
  SourceBuilder& builder() { return recorder_.builder(); }
  OperatorVersion version() const { return version_; }

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  // These cite the current line.
  Datum Fail(std::string_view problem);
  Datum Unsupported(std::string_view what, std::string_view remedy = "");
  // For an exception of the model's own.
  Datum Raise(std::string_view message);
  static bool IsRaised(const absl::Status& status) {
    return HasCause(status, Cause::kModelRaised);
  }
  void Update(const absl::Status& status) { status_.Update(status); }
  // Clears and gives the error, unless it is that a limit has been reached.
  absl::Status Catch();
  // Counts work against the limits. Returns `ok()`.
  bool CountSteps(int64_t steps);

  // Warns that the export is right only where `condition` holds.
  void NoteAssumption(std::string condition);

  // Calls an operator by its name in the graph.
  Arg Emit(std::string_view op, std::vector<Arg> args,
           std::vector<NamedArg> keywords = {},
           std::optional<size_t> count = std::nullopt);
  // For a result of `block`. A literal needs a node first.
  Value* AsValue(const Arg& arg, Block& block);
  // Fails if `arg` holds a tensor that may have been reshaped under another
  // name.
  void CheckShapeKnown(const Arg& arg);
  // Fails if the type could not be inferred.
  Type TypeOf(const Datum& datum);
  // The value of a number on the example, if its sizes tell.
  std::optional<int64_t> ExampleOf(const Arg& number);
  bool IsNatural(const Arg& number);
  // Whether a graph can state this size anywhere, without a node.
  bool DependsOnInputSizesOnly(const Expr& size);
  Datum Truth(const Datum& datum);
  // These add no node where a literal decides.
  Arg And(const Arg& a, const Arg& b);
  Arg Or(const Arg& a, const Arg& b);
  // The value of a flag, if it has one wherever the current line runs.
  std::optional<bool> Known(const Arg& flag);
  KnownFlags& known_flags() { return known_flags_; }

  // Whether the structure that `number` decides is to be left to run time. The
  // alternative, where sizes decide, is to take the example's: see Fixed.
  bool Defers(const Arg& number);
  // The same for whether `squeeze` removes an axis.
  bool DefersSqueeze(const Arg& is_single);
  struct Deferrals {
    bool structure = false, squeezes = false;
  };
  void set_allowed(Deferrals allowed) { allowed_ = allowed; }
  // The kinds of question about sizes that have come up.
  Deferrals asked() const { return asked_; }
  // A number that the structure of the graph depends on. A size is taken from
  // the example, on a condition that the backend then has to settle.
  int64_t Fixed(const Datum& number);

  Datum New(Datum::Kind kind, std::vector<Datum> items);
  // The type of a list's numbers; unknown for other items, or if nothing tells.
  DType ItemType(const Datum& list);
  Entries& Edit(const Datum& container);
  // Fails if `datum` is stale.
  void CheckCurrent(const Datum& datum);
  // The items of a tuple or a list. Runs are split, which fixes their lengths.
  std::vector<Datum> Items(const Datum& sequence);
  Arg ToArg(const Datum& datum, int depth = 0);

  // How a tensor was read from a list, by an index that only a run can tell.
  struct Pick {
    bool operator==(const Pick&) const = default;
    std::vector<Datum> items;
    Arg index;
  };
  absl::flat_hash_map<const Value*, Pick>& picks() { return picks_; }

  // Marks a 0-d constant that stands for a Python number.
  void MarkAsNumber(const Value* constant) { numbers_.insert(constant); }
  bool WasNumber(const Arg& arg) const {
    return numbers_.contains(arg.value());
  }

  // Holds what is_grad_enabled gives. In the heap, control flow can change it.
  Container* grad_mode() const { return grad_mode_; }
  AutogradState& gradients() { return gradients_; }

  // Whether the current line is one of torch.nn's.
  bool in_stock_layer() const { return in_stock_layer_; }
  void set_in_stock_layer(bool inside) { in_stock_layer_ = inside; }
  // What decides whether such a layer takes its fused path.
  struct FastPaths {
    // Whether the current question is TransformerEncoder's, about its input.
    bool decides_nesting = false;
    bool saw_nested = false;  // The last answer of `is_nested`.
    // The padding whose mask was taken to have no gaps.
    const Value* unchecked_padding = nullptr;
  };
  FastPaths& fast_paths() { return fast_paths_; }

 private:
  Datum Fail(absl::StatusCode code, std::string_view problem,
             std::string_view remedy = "");

  Heap heap_;
  Recorder recorder_;
  OperatorVersion version_;
  absl::Status status_;
  int64_t steps_ = 0;
  Entries nowhere_;  // What `Edit` gives after an error.
  ValueSet numbers_;
  AutogradState gradients_;
  FastPaths fast_paths_;
  KnownFlags known_flags_;
  absl::flat_hash_map<const Value*, Pick> picks_;
  Deferrals allowed_, asked_;
  bool in_stock_layer_ = false;
  Container* grad_mode_;
};

// How deeply containers may nest where they are followed.
inline constexpr int kMaxNesting = 32;

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_MACHINE_H_
