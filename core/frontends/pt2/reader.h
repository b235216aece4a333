#ifndef FERRY_CORE_FRONTENDS_PT2_READER_H_
#define FERRY_CORE_FRONTENDS_PT2_READER_H_

#include "absl/status/statusor.h"
#include "ferry/core/io/zip.h"
#include "ferry/core/ir/program.h"

namespace ferry::pt2 {

// Reads what torch.export.save wrote, from an archive that `EnterPackage`
// accepted. The weights of the result are views of the archive.
absl::StatusOr<Program> ReadProgram(ZipArchive& archive);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_READER_H_
