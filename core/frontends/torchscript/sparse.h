#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_SPARSE_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_SPARSE_H_

// Connects the machine to core/frontends/sparse_calls.h.

#include <optional>
#include <string>
#include <string_view>

#include "ferry/core/frontends/torchscript/builtins.h"
#include "ferry/core/io/pickle.h"

namespace ferry::torchscript {

// The function that a pickle names for a sparse tensor.
inline constexpr std::string_view kRebuildSparse =
    "torch._utils._rebuild_sparse_tensor";

// `record` is a call of that function.
Datum LoadSparseTensor(Machine& machine, const PickleValue& record,
                       const std::string& path);

// Nothing unless the operator makes or takes a sparse tensor.
std::optional<Datum> CallOnSparseTensors(Machine& machine,
                                         const std::string& op,
                                         const Arguments& args);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_SPARSE_H_
