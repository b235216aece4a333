#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_RUNS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_RUNS_H_

// A run is a stretch of a list or a dict whose length is only known at run
// time. Its items have one form, and it holds a column for each leaf of that.

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ferry/core/frontends/torchscript/columns.h"
#include "ferry/core/frontends/torchscript/forms.h"

namespace ferry::torchscript {

inline bool IsRun(const Datum& item) { return item.kind == Datum::Kind::kRun; }
bool HasRun(const Entries& entries);

// The leaves of `item`, or a flag if it has none, since something must count.
std::vector<Form> ColumnItems(const Form& item);

// `tensors` are the leaves of a run of such items.
Datum NewRun(Machine& machine, const Form& item, std::span<const Arg> tensors);
// A run of plain tensors or numbers.
Datum NewRun(Machine& machine, const Column& column);
// Stands for what earlier trips of a loop have appended, which the loop's body
// can leave in place but not read. Trying fails, and sets `was_read`.
Datum NewPendingRun(Machine& machine);

Form ItemFormOf(Machine& machine, const Datum& run);
// After an error there is still one column.
std::vector<Column> ColumnsOf(Machine& machine, const Datum& run);

// One run for `items`, among which may be runs. `item` must cover them all.
Datum MakeRun(Machine& machine, const std::vector<Datum>& items,
              const Form& item);
// The same for at least one item, in the narrowest form.
Datum AsRun(Machine& machine, const std::vector<Datum>& items);

Arg LengthOfRun(Machine& machine, const Datum& run);
Arg CountItems(Machine& machine, const std::vector<Datum>& items);
// Positions must be in range, and not negative.
Datum ItemOfRun(Machine& machine, const Datum& run, const Arg& index);
Datum RangeOfRun(Machine& machine, const Datum& run, const Arg& first,
                 const Arg& count);
// The run's items, with `replacement` for those from `first` up to `end`.
std::vector<Datum> Spliced(Machine& machine, const Datum& run, const Arg& first,
                           const Arg& end, std::vector<Datum> replacement);
// `positions` is an i64 tensor.
Datum TakeFromRun(Machine& machine, const Datum& run, const Arg& positions);
// The first position at which `column` has `row`, or else its length.
Arg FindInColumn(Machine& machine, const Column& column, const Arg& row);

// Calls `visit` on each item; for those of a run, in a loop of the graph.
void ForEachItem(Machine& machine, const std::vector<Datum>& items,
                 absl::FunctionRef<void(const Datum&)> visit);
// In the same way, `step(step(first, items[0]), items[1])` and so on.
Datum FoldItems(Machine& machine, const std::vector<Datum>& items,
                const Datum& first,
                absl::FunctionRef<Datum(const Datum&, const Datum&)> step);
// In the same way, a list of `change(item)`.
Datum MapItems(Machine& machine, const std::vector<Datum>& items,
               absl::FunctionRef<Datum(const Datum&)> change);

// Appends the items of a run one by one, which fixes its length.
void SplitRun(Machine& machine, const Datum& run, std::vector<Datum>& items);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_RUNS_H_
