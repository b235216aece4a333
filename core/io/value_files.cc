#include "ferry/core/io/value_files.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/tensor_formats.h"
#include "ferry/core/io/wrappers.h"
#include "ferry/core/io/zip.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

std::string EntryName(std::string_view stem, size_t i) {
  return absl::StrCat(stem, "_", i, ".pb");
}

std::string DescribeOtherFile(const Bytes& content) {
  if (content.view().starts_with("\x93NUMPY"))
    return "a single .npy array; save the inputs with numpy.savez";
  const std::string wrapper = DescribeWrapper(
      content, {".npz", ".safetensors", ".pb", ".params", ".zip"});
  return wrapper.empty()
             ? "neither an .npz nor a .safetensors file, nor a folder"
             : wrapper;
}

// `infos` says which entries are not tensors, and gets the name of each entry.
absl::StatusOr<std::vector<HostValue>> ReadFolder(
    const std::string& folder, std::string_view stem,
    std::vector<ValueInfo>& infos) {
  std::vector<HostValue> values;
  for (std::error_code ignored;;) {
    const std::string path = fs::path(folder) / EntryName(stem, values.size());
    if (!fs::exists(path, ignored)) break;
    if (infos.size() == values.size()) infos.emplace_back();
    FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(path));
    absl::StatusOr<HostValue> value =
        ParseValueProto(content.view(), infos[values.size()]);
    if (!value.ok()) return WithContext(value.status(), path);
    values.push_back(*std::move(value));
  }
  infos.resize(values.size());
  return values;
}

absl::Status WriteFolder(const std::string& folder,
                         std::span<const ValueInfo> declared,
                         std::span<const HostValue> values,
                         std::string_view stem) {
  FERRY_ASSIGN_OR_RETURN(
      const auto staging,
      StagingFolder::Beside(fs::path(folder) / EntryName(stem, 0)));
  std::vector<std::string> names;
  for (size_t i = 0; i < values.size(); ++i) {
    FERRY_ASSIGN_OR_RETURN(const std::string content,
                           SerializeValueProto(values[i], declared[i]));
    names.push_back(EntryName(stem, i));
    OutputFile file(staging->PathOf(names[i]), fs::path(folder) / names[i]);
    file.WriteAt(0, content);
    FERRY_RETURN_IF_ERROR(file.Close());
  }
  // Those of an earlier, longer list would be read as part of this one.
  std::vector<std::string> obsolete;
  std::error_code ignored;
  for (size_t i = values.size();
       fs::is_regular_file(fs::path(folder) / EntryName(stem, i), ignored); ++i)
    obsolete.push_back(EntryName(stem, i));
  // Without its first entry, a part of a list cannot pass for the whole.
  std::ranges::reverse(names);
  return staging->Publish(names, obsolete);
}

absl::Status WriteArchive(const std::string& path,
                          std::span<const ValueInfo> declared,
                          std::span<const HostValue> values) {
  std::vector<NamedTensor> tensors;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto* tensor = std::get_if<HostTensor>(&values[i]);
    if (tensor == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot write ", path, ": '", declared[i].name,
                       "' is not a tensor; write to a folder"));
    }
    // A model may list one value twice.
    if (std::ranges::count(tensors, declared[i].name, &NamedTensor::name) == 0)
      tensors.push_back({declared[i].name, *tensor});
  }
  FERRY_ASSIGN_OR_RETURN(const auto staging, StagingFolder::Beside(path));
  const std::string name = fs::path(path).filename();
  OutputFile file(staging->PathOf(name), path);
  const absl::Status status = path.ends_with(".npz")
                                  ? WriteNpz(tensors, file)
                                  : WriteSafetensors(tensors, file);
  if (!status.ok()) return WithContext(status, "cannot write " + path);
  FERRY_RETURN_IF_ERROR(file.Close());
  return staging->Publish({name});
}

}  // namespace

absl::StatusOr<TensorFile> ReadTensorFile(const std::string& path,
                                          std::string_view stem) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    TensorFile file = {path, TensorFile::Format::kFolder};
    std::vector<ValueInfo> infos;
    FERRY_ASSIGN_OR_RETURN(const std::vector<HostValue> values,
                           ReadFolder(path, stem, infos));
    for (size_t i = 0; i < values.size(); ++i)
      file.tensors.push_back({infos[i].name, std::get<HostTensor>(values[i])});
    return file;
  }
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(path));
  return ParseTensorFile(content, path);
}

absl::StatusOr<TensorFile> ParseTensorFile(const Bytes& content,
                                           const std::string& path) {
  const bool is_npz = !LooksLikeSafetensors(content.view());
  if (is_npz && !ZipArchive::LooksLike(content.view()))
    return Invalid(path, " is ", DescribeOtherFile(content));
  absl::StatusOr<TensorFile> file =
      is_npz ? ReadNpz(content) : ReadSafetensors(content);
  if (!file.ok()) return WithContext(file.status(), path);
  if (is_npz && file->tensors.empty() && !file->skipped.empty() &&
      DescribeWrapper(content, {".npy"}).empty())
    return Invalid(path, " is ", DescribeOtherFile(content));
  file->path = path;
  return file;
}

absl::Status CheckNotSkipped(const TensorFile& file, std::string_view name) {
  const auto entry = std::ranges::find(file.skipped, name, &SkippedEntry::name);
  if (entry == file.skipped.end()) return absl::OkStatus();
  return Invalid("cannot use '", name, "': ", entry->reason);
}

absl::StatusOr<std::vector<NamedTensor>> MatchTensors(
    const TensorFile& file, std::span<const std::string> names,
    std::string_view verb) {
  std::map<std::string_view, const NamedTensor*> by_name;
  for (const NamedTensor& tensor : file.tensors)
    by_name.emplace(tensor.name, &tensor);
  std::vector<NamedTensor> matched;
  bool misplaced = false;  // Then order would contradict a name.
  for (size_t i = 0; i < names.size(); ++i) {
    const auto found = by_name.find(names[i]);
    if (found == by_name.end()) continue;
    matched.push_back(*found->second);
    misplaced = misplaced || found->second - file.tensors.data() !=
                                 static_cast<ptrdiff_t>(i);
  }
  if (matched.size() == names.size()) return matched;
  for (size_t i = 0; i < names.size(); ++i) {
    // NumPy names what it is given without a name by its place.
    for (const std::string& name : {names[i], absl::StrCat("arr_", i)})
      FERRY_RETURN_IF_ERROR(
          WithContext(CheckNotSkipped(file, name), file.path));
  }
  if (file.format != TensorFile::Format::kSafetensors &&
      file.tensors.size() == names.size() && !misplaced)
    return file.tensors;
  const auto name_of = [](std::string* out, const auto& entry) {
    *out += entry.name;
  };
  return Invalid(file.path, " holds ", Counted(file.tensors.size(), "tensor"),
                 " (", absl::StrJoin(file.tensors, ", ", name_of),
                 "), but the model ", verb, " ", names.size(), " (",
                 absl::StrJoin(names, ", "), ")",
                 file.skipped.empty() ? "" : "\n  These are no tensors: ",
                 absl::StrJoin(file.skipped, ", ", name_of));
}

absl::StatusOr<std::vector<HostValue>> ReadValues(
    const std::string& path, std::span<const ValueInfo> wanted,
    std::string_view stem) {
  const auto is_tensor = [](const ValueInfo& info) {
    return !info.is_sequence && !info.is_optional;
  };
  if (std::error_code ignored; !std::ranges::all_of(wanted, is_tensor) &&
                               fs::is_directory(path, ignored)) {
    std::vector<ValueInfo> infos(wanted.begin(), wanted.end());
    return ReadFolder(path, stem, infos);
  }
  std::vector<std::string> names;
  for (const ValueInfo& info : wanted) names.push_back(info.name);
  FERRY_ASSIGN_OR_RETURN(const TensorFile file, ReadTensorFile(path, stem));
  FERRY_ASSIGN_OR_RETURN(const std::vector<NamedTensor> matched,
                         MatchTensors(file, names));
  std::vector<HostValue> values;
  values.reserve(matched.size());
  for (const NamedTensor& tensor : matched) values.emplace_back(tensor.tensor);
  return values;
}

absl::Status WriteValues(const std::string& path,
                         std::span<const ValueInfo> declared,
                         std::span<const HostValue> values,
                         std::string_view stem) {
  if (path.ends_with(".npz") || path.ends_with(".safetensors"))
    return WriteArchive(path, declared, values);
  std::error_code error;
  const bool created = fs::create_directory(path, error);
  if (error)
    return absl::ErrnoToStatus(error.value(), "cannot make the folder " + path);
  const absl::Status status = WriteFolder(path, declared, values, stem);
  if (!status.ok() && created) fs::remove(path, error);
  return status;
}

}  // namespace ferry
