#include "ferry/core/frontends/torchscript/archive.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/torchscript/saved_quantized.h"
#include "ferry/core/frontends/torchscript/sparse.h"
#include "ferry/core/io/storage.h"

namespace ferry::torchscript {
namespace {

constexpr int64_t kNewestVersion = 10;
constexpr size_t kMaxCodeBytes = size_t{64} << 20;

// `stem`.pkl keeps its storages in the folder `stem`.
absl::StatusOr<Pickle> ReadPart(ZipArchive& zip, const std::string& stem,
                                bool with_elements) {
  FERRY_ASSIGN_OR_RETURN(const Bytes bytes, zip.Read(stem + ".pkl"));
  const auto storage = [&](std::string_view key) -> absl::StatusOr<Bytes> {
    if (with_elements) return ReadStorage(zip, absl::StrCat(stem, "/", key));
    // Room for any tensor, in memory that is never touched.
    return Bytes::Share(std::make_shared<char>(), size_t{1} << 44);
  };
  absl::StatusOr<Pickle> pickle =
      ReadPickle(bytes.view(), {.storage = storage,
                                .allows_class =
                                    [](std::string_view name) {
                                      return name.starts_with("__torch__.") ||
                                             name == kRebuildSparse ||
                                             DescribesQuantizedTensor(name);
                                    },
                                .has_enums = true});
  if (!pickle.ok()) return WithContext(pickle.status(), stem + ".pkl");
  return pickle;
}

absl::StatusOr<int64_t> ReadVersion(ZipArchive& zip) {
  FERRY_ASSIGN_OR_RETURN(
      const Bytes text,
      zip.Read(zip.Has(".data/version") ? ".data/version" : "version"));
  int64_t version = 0;
  if (!absl::SimpleAtoi(text.view(), &version) || version < 1) {
    return absl::InvalidArgumentError("its version is not a number");
  }
  if (version <= kNewestVersion) return version;
  return absl::UnimplementedError(absl::StrCat(
      "its operators are of version ", version,
      ", and Ferry knows what they mean only up to ", kNewestVersion));
}

}  // namespace

absl::StatusOr<Archive> Archive::Open(ZipArchive& zip) {
  FERRY_RETURN_IF_ERROR(CheckByteOrder(zip));
  Archive archive(zip);
  FERRY_ASSIGN_OR_RETURN(archive.version_.number, ReadVersion(zip));
  FERRY_ASSIGN_OR_RETURN(archive.data_, ReadPart(zip, "data", true));
  FERRY_ASSIGN_OR_RETURN(archive.constants_, ReadPart(zip, "constants", true));
  if (zip.Has("traced_inputs.pkl")) {
    FERRY_ASSIGN_OR_RETURN(archive.traced_,
                           ReadPart(zip, "traced_inputs", false));
  }
  if (archive.module().kind != PickleValue::Kind::kRecord) {
    return absl::InvalidArgumentError("data.pkl does not hold a module");
  }
  archive.version_.floor_divide = archive.MeaningOfFloorDivide();
  return archive;
}

// An archive does not name its PyTorch. From 2.1 on it records its byte order,
// and 1.12 wrote the same bytes as 1.13.
OperatorVersion::FloorDivide Archive::MeaningOfFloorDivide() {
  using enum OperatorVersion::FloorDivide;
  if (zip_->Has("byteorder")) return kFloors;
  const SourceMap* source = Find(module().text).value_or(Definition()).source;
  return version_.number < 3 ||
                 (source != nullptr && source->predates_string_table())
             ? kTruncates
             : kUnknown;
}

const PickleValue* Archive::TracedInputs(std::string_view method) const {
  if (traced_.root == nullptr) return nullptr;
  const std::vector<PickleValue*>& items = traced_.root->items;
  for (size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i]->text == method) return items[i + 1];
  }
  return nullptr;
}

absl::StatusOr<std::unique_ptr<Archive::File>> Archive::Read(
    const std::string& name) {
  FERRY_ASSIGN_OR_RETURN(const Bytes text, zip_->Read(name));
  if (text.size() > kMaxCodeBytes) {
    return absl::ResourceExhaustedError(name + " is too large");
  }
  FERRY_ASSIGN_OR_RETURN(Code code, ParseCode(text.view(), name));
  const Bytes debug = zip_->Read(name + ".debug_pkl").value_or(Bytes());
  return std::make_unique<File>(
      File{text, std::move(code), SourceMap(name, text.view(), debug.view())});
}

absl::StatusOr<const Archive::File*> Archive::Load(std::string_view qualifier) {
  const std::string name = absl::StrCat(
      "code/", absl::StrReplaceAll(qualifier, {{".", "/"}}), ".py");
  auto found = files_.find(name);
  if (found == files_.end()) {
    if (!zip_->Has(name)) return static_cast<const File*>(nullptr);
    found = files_.emplace(name, Read(name)).first;
  }
  FERRY_RETURN_IF_ERROR(found->second.status());
  return found->second->get();
}

absl::StatusOr<Definition> Archive::Find(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return Definition();
  FERRY_ASSIGN_OR_RETURN(const File* file, Load(name.substr(0, dot)));
  if (file == nullptr) return Definition();
  const auto find = [&](const auto& definitions) {
    const auto found = definitions.find(name.substr(dot + 1));
    return found == definitions.end() ? nullptr : &found->second;
  };
  return Definition{find(file->code.classes), find(file->code.functions),
                    &file->source};
}

}  // namespace ferry::torchscript
