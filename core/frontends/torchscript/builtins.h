#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_BUILTINS_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_BUILTINS_H_

// The functions that TorchScript code calls. It names no overload, so each
// group below looks at the arguments, and gives nothing if they are not its
// own.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/frontends/torchscript/machine.h"

namespace ferry::torchscript {

struct Arguments {
  // None for an argument that is absent.
  const Datum& operator[](size_t index) const;
  const Datum& Keyword(std::string_view name) const;
  size_t size() const { return positional.size(); }

  std::vector<Datum> positional;
  std::vector<std::pair<std::string, Datum>> keywords;
  // Into how many variables the caller unpacks the result, if it does.
  std::optional<size_t> unpacked;
};

// A row of a group's table.
struct Method {
  std::string_view name;
  Datum (*call)(Machine&, const Arguments&);
};

// Nothing if no row has this name.
std::optional<Datum> CallByName(std::span<const Method> methods,
                                Machine& machine, std::string_view name,
                                const Arguments& args);

// These take the name without `torch.` or `ops.prim.`.
std::optional<Datum> CallOnNested(Machine& machine, std::string_view name,
                                  const Arguments& args);
std::optional<Datum> CallOnAutograd(Machine& machine, std::string_view name,
                                    const Arguments& args);
std::optional<Datum> CallOnEnvironment(Machine& machine, std::string_view name,
                                       const Arguments& args);
std::optional<Datum> CallOnText(Machine& machine, std::string_view name,
                                const Arguments& args);
std::optional<Datum> CallOnDicts(Machine& machine, std::string_view name,
                                 const Arguments& args);
std::optional<Datum> CallOnLists(Machine& machine, std::string_view name,
                                 const Arguments& args);
std::optional<Datum> CallOptimized(Machine& machine, std::string_view name,
                                   const Arguments& args);
// In-place operators on an item of a list that an open index has picked.
std::optional<Datum> CallOnPickedItem(Machine& machine, std::string_view name,
                                      const Arguments& args);
std::optional<Datum> CallOnItems(Machine& machine, std::string_view name,
                                 const Arguments& args);
std::optional<Datum> CallOnTensorLists(Machine& machine, std::string_view name,
                                       const Arguments& args);
std::optional<Datum> CallOnNumbers(Machine& machine, std::string_view name,
                                   const Arguments& args);
// Properties of tensors, and what moves between tensors and numbers.
std::optional<Datum> CallOnTensors(Machine& machine, std::string_view name,
                                   const Arguments& args);
// torch.tensor(data, dtype=code).
Datum TensorOfData(Machine& machine, const Datum& data, const Datum& code);
// An operator of the graph, such as aten::add.
Datum CallOperator(Machine& machine, std::string op, const Arguments& args);

// Tries all of them. `name` is as the code has it: torch.add, ops.prim.min,
// int.
Datum CallBuiltin(Machine& machine, std::string_view name,
                  const Arguments& args);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_BUILTINS_H_
