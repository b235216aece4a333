#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_ARCHIVE_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_ARCHIVE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/frontends/torchscript/operator_version.h"
#include "ferry/core/frontends/torchscript/source_map.h"
#include "ferry/core/frontends/torchscript/syntax.h"
#include "ferry/core/io/pickle.h"
#include "ferry/core/io/zip.h"

namespace ferry::torchscript {

// What a dotted name such as __torch__.net.Block stands for.
struct Definition {
  const Class* type = nullptr;
  const Function* function = nullptr;
  const SourceMap* source = nullptr;
};

// The parts of a TorchScript file. Its code is parsed when it is first needed.
class Archive {
 public:
  // `zip` has been entered, and must outlive the result.
  static absl::StatusOr<Archive> Open(ZipArchive& zip);

  OperatorVersion version() const { return version_; }
  const PickleValue& module() const { return *data_.root; }
  const PickleValue& constants() const { return *constants_.root; }
  // The arguments that `method` was traced with, or null. Their tensors have a
  // type and a shape, but no elements that may be read.
  const PickleValue* TracedInputs(std::string_view method) const;

  // An empty definition if there is none of that name.
  absl::StatusOr<Definition> Find(std::string_view name);

 private:
  struct File {
    Bytes text;
    Code code;
    SourceMap source;
  };

  explicit Archive(ZipArchive& zip) : zip_(&zip) {}
  absl::StatusOr<std::unique_ptr<File>> Read(const std::string& name);
  OperatorVersion::FloorDivide MeaningOfFloorDivide();
  // Null if the archive has no file for this dotted name.
  absl::StatusOr<const File*> Load(std::string_view qualifier);

  ZipArchive* zip_;
  OperatorVersion version_;
  Pickle data_, constants_, traced_;
  // Errors are kept too, since code may ask for a damaged file again and again.
  ByName<absl::StatusOr<std::unique_ptr<File>>> files_;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_ARCHIVE_H_
