#include "ferry/core/frontends/pt2/package.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/pt2/sizes.h"
#include "ferry/core/io/json.h"
#include "ferry/core/io/storage.h"

namespace ferry::pt2 {
namespace {

constexpr std::string_view kFlatGraph = "serialized_exported_program.json";

absl::Status NoData(std::string_view what) {
  return absl::FailedPreconditionError(
      absl::StrCat("the weights have no data (", what,
                   "): the model was exported on the meta device or "
                   "with fake tensors. Load its real weights, then export and "
                   "save it again"));
}

absl::Status AddPickled(ZipArchive& archive, const std::string& entry,
                        TensorsByName& tensors) {
  FERRY_ASSIGN_OR_RETURN(const Bytes file, archive.ReadNested(entry));
  if (file.size() == 0) return absl::OkStatus();
  absl::StatusOr<TensorsByName> more = ReadStateDict(file);
  if (HasCause(more.status(), Cause::kTensorHasNoData)) return NoData(entry);
  if (!more.ok()) return WithContext(more.status(), entry);
  tensors.merge(*more);
  return absl::OkStatus();
}

Dims IntsOf(const Json& list) {
  Dims ints;
  for (const Json& item : list.items())
    ints.push_back(item["as_int"].AsInt().value_or(-1));
  return ints;
}

bool IsDense(const Json& meta) {
  return DTypeOfCode(meta["dtype"]) != DType::kUnknown &&
         meta["layout"].AsInt() == kStridedLayout;
}

absl::Status AddSubclass(ZipArchive& archive, const std::string& entry,
                         const std::string& name, Package& package) {
  FERRY_ASSIGN_OR_RETURN(const Bytes file, archive.ReadNested(entry));
  if (file.size() == 0) return NoData(name);
  const absl::Status status =
      AddWrapper(file, name, package.tensors, package.wrappers);
  return HasCause(status, Cause::kTensorHasNoData) ? NoData(name)
                                                   : WithContext(status, name);
}

absl::StatusOr<HostTensor> ReadRaw(ZipArchive& archive, std::string_view folder,
                                   std::string_view name, const Json& entry) {
  const Json meta = entry["tensor_meta"];
  const DType dtype = DTypeOfCode(meta["dtype"]);
  if (!IsDense(meta)) {
    return absl::UnimplementedError(absl::StrCat(
        name,
        " is not a plain dense tensor: it is sparse, quantized or an object"));
  }
  FERRY_ASSIGN_OR_RETURN(
      const Bytes storage,
      ReadStorage(archive, absl::StrCat(folder, entry["path_name"].text())));
  const Dims shape = IntsOf(meta["sizes"]);
  if (meta["device"]["type"].text() == "meta" ||
      (storage.size() == 0 && CountElements(shape) > 0)) {
    return NoData(name);
  }
  return ViewOfStorage(name, dtype, shape, IntsOf(meta["strides"]),
                       meta["storage_offset"]["as_int"].AsInt().value_or(-1),
                       storage);
}

// `kind` is "weights" or "constants".
absl::Status AddTensors(ZipArchive& archive, std::string_view model,
                        std::string_view kind, Package& package) {
  TensorsByName& tensors = package.tensors;
  const std::string folder = absl::StrCat("data/", kind, "/");
  const std::string pickled = absl::StrCat(folder, model, ".pt");
  if (archive.Has(pickled)) return AddPickled(archive, pickled, tensors);
  const std::string index =
      absl::StrCat(folder, model, "_", kind, "_config.json");
  FERRY_ASSIGN_OR_RETURN(const Bytes text, archive.Read(index));
  const absl::StatusOr<JsonDocument> config = JsonDocument::Parse(text.view());
  if (!config.ok()) return WithContext(config.status(), index);
  for (const auto& [name, entry] : config->root()["config"].members()) {
    if (entry["use_pickle"].AsBool() == true && IsDense(entry["tensor_meta"])) {
      FERRY_RETURN_IF_ERROR(
          AddSubclass(archive, absl::StrCat(folder, entry["path_name"].text()),
                      std::string(name), package));
      continue;
    }
    FERRY_ASSIGN_OR_RETURN(tensors[std::string(name)],
                           ReadRaw(archive, folder, name, entry));
  }
  return absl::OkStatus();
}

absl::Status NoGraph(const ZipArchive& archive) {
  const bool is_compiled =
      std::ranges::any_of(archive.names(), [](std::string_view name) {
        return name.starts_with("data/aotinductor/");
      });
  return absl::InvalidArgumentError(
      is_compiled
          ? "the archive has no graph, only AOTInductor's compiled code. Save "
            "the program with torch.export.save"
          : "the archive has no graph. torch.export.save leaves such a file "
            "when it raises an error: save the program again, and see that the "
            "call succeeds");
}

absl::StatusOr<std::string> ModelName(const ZipArchive& archive) {
  std::vector<std::string> models;
  for (std::string_view name : archive.names()) {
    if (absl::ConsumePrefix(&name, "models/") &&
        absl::ConsumeSuffix(&name, ".json")) {
      models.emplace_back(name);
    }
  }
  if (models.size() == 1) return models[0];
  if (models.empty()) return NoGraph(archive);
  return absl::InvalidArgumentError(absl::StrCat(
      "the archive has several models (", absl::StrJoin(models, ", "),
      "). Save one program with torch.export.save"));
}

}  // namespace

bool EnterPackage(ZipArchive& archive) {
  return archive.EnterFolderOf("archive_format") ||
         archive.EnterFolderOf(kFlatGraph);
}

absl::StatusOr<Package> ReadPackage(ZipArchive& archive) {
  FERRY_RETURN_IF_ERROR(CheckByteOrder(archive));
  Package package;
  std::string samples = "serialized_example_inputs.pt";
  if (archive.Has(kFlatGraph)) {
    FERRY_ASSIGN_OR_RETURN(package.graph, archive.Read(kFlatGraph));
    FERRY_RETURN_IF_ERROR(
        AddPickled(archive, "serialized_state_dict.pt", package.tensors));
    FERRY_RETURN_IF_ERROR(
        AddPickled(archive, "serialized_constants.pt", package.tensors));
  } else {
    FERRY_ASSIGN_OR_RETURN(const std::string model, ModelName(archive));
    FERRY_ASSIGN_OR_RETURN(
        package.graph, archive.Read(absl::StrCat("models/", model, ".json")));
    FERRY_RETURN_IF_ERROR(AddTensors(archive, model, "weights", package));
    FERRY_RETURN_IF_ERROR(AddTensors(archive, model, "constants", package));
    samples = absl::StrCat("data/sample_inputs/", model, ".pt");
  }
  if (archive.Has(samples)) {
    FERRY_ASSIGN_OR_RETURN(package.sample_inputs, archive.ReadNested(samples));
  }
  return package;
}

}  // namespace ferry::pt2
