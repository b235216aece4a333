#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_READER_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_READER_H_

#include "absl/status/statusor.h"
#include "ferry/core/frontends/load_options.h"
#include "ferry/core/io/zip.h"
#include "ferry/core/ir/program.h"

namespace ferry::torchscript {

// If `zip` is a TorchScript archive, makes its top folder the root.
bool EnterArchive(ZipArchive& zip);

// Runs one method of the saved module on symbolic inputs, and gives the graph
// of what it computes. The weights stay in the archive's memory.
absl::StatusOr<Program> ReadProgram(ZipArchive& zip,
                                    const LoadOptions& options);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_READER_H_
