// NumPy's .npz: a zip archive of .npy files, each a Python dict and raw data.
#include <libdeflate.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/storage.h"
#include "ferry/core/io/tensor_formats.h"
#include "ferry/core/io/wrappers.h"
#include "ferry/core/io/zip.h"
#include "ferry/core/tensor/unaligned.h"

namespace ferry {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;

constexpr std::pair<std::string_view, DType> kTypeCodes[] = {
    {"b1", DType::kBool}, {"u1", DType::kU8},    {"i1", DType::kI8},
    {"u2", DType::kU16},  {"i2", DType::kI16},   {"u4", DType::kU32},
    {"i4", DType::kI32},  {"u8", DType::kU64},   {"i8", DType::kI64},
    {"f2", DType::kF16},  {"f4", DType::kF32},   {"f8", DType::kF64},
    {"c8", DType::kC64},  {"c16", DType::kC128},
};

// What follows `'key':` up to the first of `ends`, without its first character
// if that `opens` it.
std::optional<std::string_view> HeaderField(std::string_view dict,
                                            std::string_view key,
                                            std::string_view opens,
                                            std::string_view ends) {
  const size_t at = dict.find(absl::StrCat("'", key, "':"));
  if (at == std::string_view::npos) return std::nullopt;
  std::string_view rest =
      absl::StripLeadingAsciiWhitespace(dict.substr(at + key.size() + 3));
  if (!absl::ConsumePrefix(&rest, opens)) return std::nullopt;
  return rest.substr(0, rest.find_first_of(ends));
}

Bytes SwapBytes(const Bytes& data, size_t width) {
  Bytes swapped = Bytes::CopyOf(data.view());
  for (size_t i = 0; i + width <= data.size(); i += width)
    std::reverse(swapped.mutable_data() + i,
                 swapped.mutable_data() + i + width);
  return swapped;
}

absl::StatusOr<std::string> NpyHeader(const NamedTensor& named) {
  const DType dtype = named.tensor.dtype();
  const auto* const code = std::ranges::find(
      kTypeCodes, dtype, &std::pair<std::string_view, DType>::second);
  if (code == std::end(kTypeCodes)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", named.name, "' is ", dtype,
                     ", which NumPy lacks; write .safetensors or a folder"));
  }
  std::string dict = absl::StrCat("{'descr': '<", code->first,
                                  "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : named.tensor.shape())
    absl::StrAppend(&dict, size, ",");
  dict += ")}";
  dict.append(kHeaderAlignment - (10 + dict.size() + 1) % kHeaderAlignment,
              ' ');
  return absl::StrCat(kMagic, LittleEndian(1, 2),
                      LittleEndian(dict.size() + 1, 2), dict, "\n");
}

}  // namespace

absl::StatusOr<HostTensor> ReadNpy(const Bytes& content) {
  const std::string_view text = content.view();
  if (!text.starts_with(kMagic))
    return absl::UnimplementedError("it is not a NumPy array");
  if (text.size() < 12) return absl::InvalidArgumentError("it is cut short");
  const size_t start = text[6] == 1 ? 10 : 12;
  const size_t length = text[6] == 1 ? LoadUnaligned<uint16_t>(&text[8])
                                     : LoadUnaligned<uint32_t>(&text[8]);
  const std::string_view dict = text.substr(start, length);
  const auto type = HeaderField(dict, "descr", "'", "'"),
             order = HeaderField(dict, "fortran_order", "", ",}"),
             sizes = HeaderField(dict, "shape", "(", ")");
  if (dict.size() != length || !order || !sizes)
    return absl::InvalidArgumentError("its header is damaged");
  const auto* const code =
      std::ranges::find_if(kTypeCodes, [&](const auto& known) {
        return type && !type->empty() && type->substr(1) == known.first;
      });
  if (code == std::end(kTypeCodes)) {
    const bool is_long_double =
        type && (type->ends_with("f16") || type->ends_with("c32"));
    return absl::UnimplementedError(
        absl::StrCat("its elements (", type.value_or("records"), ") are ",
                     is_long_double ? "wider than f64" : "not numbers"));
  }
  Dims shape;
  for (const std::string_view size :
       absl::StrSplit(*sizes, absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &shape.emplace_back())) shape.back() = -1;
  }
  if (!CountElements(shape))
    return absl::InvalidArgumentError(
        absl::StrCat("its shape (", *sizes, ") is impossible"));
  Dims strides = DenseStrides(shape);
  if (order->starts_with("True")) {
    strides = DenseStrides({shape.rbegin(), shape.rend()});
    std::ranges::reverse(strides);
  }
  const DType dtype = code->second;
  Bytes data = content.Slice(start + length, content.size() - start - length);
  if (type->front() == '>')
    data = SwapBytes(data, SizeOf(dtype) / (IsComplex(dtype) ? 2 : 1));
  const std::optional<HostTensor> tensor =
      HostTensor::View(dtype, shape, strides, 0, data);
  if (!tensor) return absl::InvalidArgumentError("it is cut short");
  return tensor->Dense();
}

absl::StatusOr<TensorFile> ReadNpz(const Bytes& content) {
  FERRY_ASSIGN_OR_RETURN(ZipArchive archive, ZipArchive::Open(content));
  TensorFile file = {.format = TensorFile::Format::kNpz};
  for (const std::string& entry : archive.names()) {
    if (IsFileManagerEntry(entry)) continue;
    FERRY_ASSIGN_OR_RETURN(const Bytes array, ReadStorage(archive, entry));
    const std::string name(absl::StripSuffix(entry, ".npy"));
    const absl::StatusOr<HostTensor> tensor = ReadNpy(array);
    if (tensor.ok()) {
      file.tensors.push_back({name, *tensor});
    } else if (absl::IsUnimplemented(tensor.status())) {
      file.skipped.push_back({name, std::string(tensor.status().message())});
    } else {
      return WithContext(tensor.status(), entry);
    }
  }
  return file;
}

// Entries are stored, and always in the 64-bit form of the format.
absl::Status WriteNpz(std::span<const NamedTensor> tensors, OutputFile& file) {
  const auto u16 = [](uint64_t n) { return LittleEndian(n, 2); };
  const auto u32 = [](uint64_t n) { return LittleEndian(n, 4); };
  const auto u64 = [](uint64_t n) { return LittleEndian(n, 8); };
  constexpr uint64_t kVersion = 45, kUtf8Names = 0x800, kFirstDate = 0x21,
                     kSeeExtra = 0xFFFFFFFF;
  std::string directory;
  uint64_t offset = 0;
  for (const NamedTensor& named : tensors) {
    const std::string name = named.name + ".npy";
    if (name.size() > UINT16_MAX)
      return absl::InvalidArgumentError("a name is too long for a zip archive");
    FERRY_ASSIGN_OR_RETURN(const std::string header, NpyHeader(named));
    const Bytes data = named.tensor.Dense().bytes();
    uint32_t checksum = libdeflate_crc32(0, header.data(), header.size());
    if (data.size() > 0)
      checksum = libdeflate_crc32(checksum, data.data(), data.size());
    const std::string sizes =
        u64(header.size() + data.size()) + u64(header.size() + data.size());
    const std::string shared = absl::StrCat(
        u16(kVersion), u16(kUtf8Names), u32(0), u16(kFirstDate), u32(checksum),
        u32(kSeeExtra), u32(kSeeExtra), u16(name.size()));
    absl::StrAppend(&directory, "PK\x01\x02", u16(kVersion), shared, u16(28),
                    std::string(10, '\0'), u32(kSeeExtra), name, u16(1),
                    u16(24), sizes, u64(offset));
    const std::string lead = absl::StrCat("PK\x03\x04", shared, u16(20), name,
                                          u16(1), u16(16), sizes, header);
    file.WriteAt(offset, lead);
    file.WriteAt(offset + lead.size(), data.view());
    offset += lead.size() + data.size();
  }
  const uint64_t count = tensors.size(), size = directory.size();
  if (count > 0) {
    absl::StrAppend(&directory, "PK\x06\x06", u64(44), u16(kVersion),
                    u16(kVersion), u64(0), u64(count), u64(count), u64(size),
                    u64(offset), "PK\x06\x07", u32(0), u64(offset + size),
                    u32(1));
  }
  absl::StrAppend(&directory, "PK\x05\x06", u32(0),
                  std::string(12, count > 0 ? '\xFF' : '\0'), u16(0));
  file.WriteAt(offset, directory);
  return absl::OkStatus();
}

}  // namespace ferry
