#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_MACHINE_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_MACHINE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "ferry/core/frontends/torchscript/heap.h"
#include "ferry/core/frontends/torchscript/recorder.h"

namespace ferry::torchscript {

// The state in which TorchScript code runs at export. What depends on the
// inputs is added to the graph, and all else is computed. The first error
// sticks: later calls do nothing and give None.
class Machine {
 public:
  Machine(Program& program, int64_t version)
      : recorder_(program), version_(version) {}

  Heap& heap() { return heap_; }
  Recorder& recorder() { return recorder_; }
  SourceBuilder& builder() { return recorder_.builder(); }
  // Of the archive's operators.
  int64_t version() const { return version_; }

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  // These cite the current line.
  Datum Fail(std::string_view problem);
  Datum Unsupported(std::string_view what);
  // For an exception of the model's own.
  Datum Raise(std::string_view message);
  static bool IsRaised(const absl::Status& status) {
    return absl::IsOutOfRange(status);
  }
  void Update(const absl::Status& status) { status_.Update(status); }
  // Clears and gives the error, unless it is that a limit has been reached.
  absl::Status Catch();
  // Counts work against the limits. Returns `ok()`.
  bool Spend(int64_t steps);

  // Calls an operator by its name in the graph.
  Arg Emit(std::string_view op, std::vector<Arg> args,
           std::vector<NamedArg> keywords = {},
           std::optional<size_t> count = std::nullopt);
  // Fails if the type could not be inferred.
  Type TypeOf(const Datum& datum);
  // The value of a number on the example, if its sizes tell.
  std::optional<int64_t> ExampleOf(const Arg& number);
  Datum Truth(const Datum& datum);
  // A number that the structure of the graph depends on. A size is taken from
  // the example, on a condition that the backend then has to settle.
  int64_t Fixed(const Datum& number);

  Datum New(Datum::Kind kind, std::vector<Datum> items);
  Entries& Edit(const Datum& container);
  // The items of a tuple or a list. Runs are split, which fixes their lengths.
  std::vector<Datum> Items(const Datum& sequence);
  Arg ToArg(const Datum& datum, int depth = 0);

  // Marks a 0-d constant that stands for a Python number.
  void MarkAsNumber(const Value* constant) { numbers_.insert(constant); }
  bool WasNumber(const Arg& arg) const {
    return numbers_.contains(arg.value());
  }

 private:
  Datum Fail(absl::StatusCode code, std::string_view problem);

  Heap heap_;
  Recorder recorder_;
  int64_t version_;
  absl::Status status_;
  int64_t steps_ = 0;
  Entries nowhere_;  // What `Edit` gives after an error.
  absl::flat_hash_set<const Value*> numbers_;
};

// How deeply containers may nest where they are followed.
inline constexpr int kMaxNesting = 32;

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_MACHINE_H_
