#include "ferry/core/frontends/mxnet/params.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/value_files.h"
#include "ferry/core/io/wrappers.h"
#include "ferry/core/io/zip.h"
#include "ferry/core/tensor/unaligned.h"

namespace ferry::mxnet {
namespace {

constexpr std::string_view kListMagic("\x12\x01\0\0\0\0\0\0", 8);
constexpr uint32_t kVersion1 = 0xF993FAC8, kVersion2 = 0xF993FAC9,
                   kVersion3 = 0xF993FACA;
constexpr uint32_t kMaxRank = 32;

// The first error sticks, and reads then give zeros.
class Cursor {
 public:
  explicit Cursor(const Bytes& content) : content_(content) {}

  Bytes Take(uint64_t size) {
    if (size > content_.size() - at_) Fail("the file is cut short");
    if (!ok()) return {};
    at_ += size;
    return content_.Slice(at_ - size, size);
  }
  template <typename T>
  T Read() {
    const Bytes bytes = Take(sizeof(T));
    return ok() ? LoadUnaligned<T>(bytes.data()) : T();
  }

  void Fail(std::string_view problem) {
    status_.Update(absl::InvalidArgumentError(problem));
  }
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

 private:
  const Bytes& content_;
  size_t at_ = 0;
  absl::Status status_;
};

// Nothing for a record that holds no array.
std::optional<HostTensor> ReadArray(Cursor& cursor) {
  const auto first = cursor.Read<uint32_t>();
  const bool versioned = first >= kVersion1 && first <= kVersion3;
  if (versioned && first != kVersion1 && cursor.Read<int32_t>() > 0) {
    cursor.Fail(
        "it holds a sparse array; convert that with tostype('default')");
  }
  const uint32_t rank = versioned ? cursor.Read<uint32_t>() : first;
  if (rank == (first == kVersion3 ? UINT32_MAX : 0)) return std::nullopt;
  if (rank > kMaxRank)
    cursor.Fail("an array has an unknown version or too many axes");
  Dims shape(cursor.ok() ? rank : 0);
  for (int64_t& size : shape) {
    size =
        versioned ? cursor.Read<int64_t>() : int64_t{cursor.Read<uint32_t>()};
  }
  cursor.Read<uint64_t>();  // The device.
  const DType dtype = DTypeOfCode(cursor.Read<int32_t>());
  const std::optional<int64_t> count = CountElements(shape);
  if (dtype == DType::kUnknown || !count)
    cursor.Fail("an array has an impossible type or shape");
  if (!cursor.ok()) return std::nullopt;
  return HostTensor::View(dtype, shape, DenseStrides(shape), 0,
                          cursor.Take(*count * SizeOf(dtype)));
}

std::string WithoutKind(std::string_view name) {
  if (!absl::ConsumePrefix(&name, "arg:")) absl::ConsumePrefix(&name, "aux:");
  return std::string(name);
}

absl::StatusOr<Params> ParseNpzParams(const Bytes& content,
                                      const std::string& path) {
  FERRY_ASSIGN_OR_RETURN(const TensorFile file, ParseTensorFile(content, path));
  Params params;
  for (const auto& [name, tensor] : file.tensors)
    params[WithoutKind(name)] = tensor;
  return params;
}

bool IsParamsOf(std::string_view name, std::string_view stem) {
  if (!absl::ConsumePrefix(&name, stem) ||
      !absl::ConsumeSuffix(&name, ".params"))
    return false;
  return name.empty() || (absl::ConsumePrefix(&name, "-") && !name.empty() &&
                          std::ranges::all_of(name, absl::ascii_isdigit));
}

}  // namespace

DType DTypeOfCode(int64_t code) {
  using enum DType;
  constexpr DType kByCode[] = {kF32,  kF64, kF16, kU8,  kI32, kI8,  kI64,
                               kBool, kI16, kU16, kU32, kU64, kBF16};
  return code >= 0 && code < std::ssize(kByCode) ? kByCode[code] : kUnknown;
}

bool LooksLikeParams(std::string_view content) {
  return content.size() >= 16 && content.starts_with(kListMagic);
}

absl::StatusOr<Params> ParseParams(const Bytes& content) {
  if (!LooksLikeParams(content.view())) {
    if (const std::string wrapper = DescribeWrapper(content, {});
        !wrapper.empty())
      return absl::InvalidArgumentError("this is " + wrapper);
    return absl::InvalidArgumentError(
        content.view().starts_with("version https://git-lfs")
            ? "this is a Git LFS pointer; fetch the weights with `git lfs pull`"
            : "this is not an MXNet .params file");
  }
  Cursor cursor(content);
  cursor.Take(16);
  std::vector<std::optional<HostTensor>> arrays;
  for (auto count = cursor.Read<uint64_t>(); count > 0 && cursor.ok();
       --count) {
    arrays.push_back(ReadArray(cursor));
  }
  if (cursor.Read<uint64_t>() != arrays.size())
    cursor.Fail("its arrays have no names");
  Params params;
  for (size_t i = 0; i < arrays.size() && cursor.ok(); ++i) {
    const std::string name =
        WithoutKind(cursor.Take(cursor.Read<uint64_t>()).view());
    if (arrays[i]) params[name] = *arrays[i];
  }
  FERRY_RETURN_IF_ERROR(cursor.status());
  return params;
}

absl::StatusOr<Params> ReadParams(const std::string& path) {
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapFile(path));
  if (ZipArchive::LooksLike(content.view()))
    return ParseNpzParams(content, path);
  absl::StatusOr<Params> params = ParseParams(content);
  if (!params.ok()) return WithContext(params.status(), path);
  content.Evict();
  return params;
}

absl::StatusOr<std::string> FindParams(const std::string& symbol_path) {
  namespace fs = std::filesystem;
  const fs::path symbol(symbol_path), folder = symbol.parent_path();
  const std::string whole = symbol.stem();
  const std::string_view stem = absl::StripSuffix(whole, "-symbol");
  std::vector<std::string> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (IsParamsOf(name, stem)) found.push_back(folder / name);
  }
  if (found.size() < 2) return found.empty() ? "" : found[0];
  std::ranges::sort(found);
  return absl::InvalidArgumentError(absl::StrCat(
      "several files of weights lie beside it; choose one with --params: ",
      absl::StrJoin(found, ", ")));
}

}  // namespace ferry::mxnet
