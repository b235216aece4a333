#ifndef FERRY_CORE_IO_PICKLE_GLOBALS_H_
#define FERRY_CORE_IO_PICKLE_GLOBALS_H_

#include <string_view>

#include "absl/status/status.h"
#include "ferry/core/io/pickle.h"

// The allow-list of a pickle's globals, and what each one means as data.
namespace ferry {

// Ok if the name is on the list.
absl::Status CheckGlobal(std::string_view name);

// Sets `result` to what calling the global on the tuple `args` stands for.
absl::Status ApplyGlobal(std::string_view name, const PickleValue& args,
                         PickleValue& result);

// Sets `result` to the storage that a persistent id names.
absl::Status LoadStorage(const PickleValue& id, const PickleOptions& options,
                         PickleValue& result);

}  // namespace ferry

#endif  // FERRY_CORE_IO_PICKLE_GLOBALS_H_
