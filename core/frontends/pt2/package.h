#ifndef FERRY_CORE_FRONTENDS_PT2_PACKAGE_H_
#define FERRY_CORE_FRONTENDS_PT2_PACKAGE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/frontends/pt2/subclasses.h"
#include "ferry/core/io/torch_save.h"
#include "ferry/core/io/zip.h"

namespace ferry::pt2 {

// The parts of a .pt2 archive, whichever of the three layouts it has.
struct Package {
  Bytes graph;             // JSON.
  TensorsByName tensors;   // Parameters, buffers and constants.
  ClassesByName wrappers;  // Those of them that are tensor subclasses.
  Bytes sample_inputs;     // In the form of torch.save; may be empty.
};

// Enters the archive's top folder, if it is a .pt2 archive.
bool EnterPackage(ZipArchive& archive);
absl::StatusOr<Package> ReadPackage(ZipArchive& archive);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_PACKAGE_H_
