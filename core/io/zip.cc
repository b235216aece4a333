#include "ferry/core/io/zip.h"

#include <libdeflate.h>

#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/tensor/unaligned.h"

namespace ferry {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4", kDirectoryHeader = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6", kEnd64 = "PK\6\6",
                           kLocator64 = "PK\6\7";
constexpr uint16_t kStored = 0, kDeflated = 8;
constexpr uint64_t kMaxDeflateRatio = 1032;  // A limit of the format.
constexpr uint64_t kMaxInflatedSize = uint64_t{16} << 30;

// A field of a record; 0 past its end.
template <typename T>
T Field(std::string_view record, size_t offset) {
  return offset + sizeof(T) <= record.size() ? LoadUnaligned<T>(&record[offset])
                                             : 0;
}

std::optional<std::string_view> Part(std::string_view whole, uint64_t offset,
                                     uint64_t size) {
  if (offset > whole.size() || size > whole.size() - offset)
    return std::nullopt;
  return whole.substr(offset, size);
}

absl::Status Damaged(std::string_view how) {
  return absl::DataLossError(absl::StrCat("the zip archive is damaged: ", how));
}

absl::StatusOr<std::string_view> FindDirectory(std::string_view file) {
  constexpr size_t kEndSize = 22, kLocatorSize = 20, kMaxComment = 0xFFFF;
  // The end record of a nested archive does not reach the end of this file.
  size_t end = file.size() - kEndSize;
  while (file.size() >= kEndSize && end > 0 &&
         file.size() - end < kEndSize + kMaxComment &&
         !(file.substr(end, 4) == kEnd &&
           end + kEndSize + Field<uint16_t>(file, end + 20) == file.size())) {
    --end;
  }
  if (file.size() < kEndSize || file.substr(end, 4) != kEnd) {
    return absl::DataLossError(
        "the zip archive is truncated: its directory is missing. Copy or "
        "download it again");
  }
  uint64_t size = Field<uint32_t>(file, end + 12),
           offset = Field<uint32_t>(file, end + 16);
  if (end >= kLocatorSize && file.substr(end - kLocatorSize, 4) == kLocator64) {
    const auto record =
        Part(file, Field<uint64_t>(file, end - kLocatorSize + 8), 56);
    if (!record || !record->starts_with(kEnd64))
      return Damaged("its zip64 record is missing");
    size = Field<uint64_t>(*record, 40);
    offset = Field<uint64_t>(*record, 48);
  }
  const std::optional<std::string_view> directory = Part(file, offset, size);
  if (!directory) return Damaged("its directory lies outside the file");
  return *directory;
}

// The zip64 field lists, in this order, the values that overflowed 32 bits.
void Widen(std::string_view extra, std::initializer_list<uint64_t*> values) {
  while (extra.size() >= 4 && Field<uint16_t>(extra, 0) != 1) {
    extra.remove_prefix(
        std::min<size_t>(4 + Field<uint16_t>(extra, 2), extra.size()));
  }
  size_t offset = 4;
  for (uint64_t* value : values) {
    if (*value != 0xFFFFFFFF || offset + 8 > extra.size()) continue;
    *value = Field<uint64_t>(extra, offset);
    offset += 8;
  }
}

absl::Status CheckSum(std::string_view name, const Bytes& data,
                      uint32_t checksum) {
  // Pieces keep a large weight from staying in memory.
  constexpr size_t kPieceBytes = 8 << 20;
  uint32_t actual = 0;
  for (size_t start = 0; start < data.size(); start += kPieceBytes) {
    const Bytes piece =
        data.Slice(start, std::min(kPieceBytes, data.size() - start));
    actual = libdeflate_crc32(actual, piece.data(), piece.size());
    piece.Evict();
  }
  // PyTorch writes 0 if it is told not to compute checksums.
  if (actual == checksum || checksum == 0) return absl::OkStatus();
  return Damaged(absl::StrCat(name, " does not match its checksum"));
}

}  // namespace

bool ZipArchive::LooksLike(std::string_view content) {
  return content.starts_with(kLocalHeader) || content.starts_with(kEnd);
}

absl::StatusOr<ZipArchive> ZipArchive::Open(const Bytes& content) {
  ZipArchive archive;
  archive.content_ = content;
  FERRY_ASSIGN_OR_RETURN(const std::string_view directory,
                         FindDirectory(content.view()));
  FERRY_RETURN_IF_ERROR(archive.ReadDirectory(directory));
  return archive;
}

absl::Status ZipArchive::ReadDirectory(std::string_view directory) {
  constexpr size_t kHeaderSize = 46;
  uint64_t unclaimed = content_.size();
  while (!directory.empty()) {
    const size_t name_size = Field<uint16_t>(directory, 28);
    const size_t extra_size = Field<uint16_t>(directory, 30);
    const size_t size =
        kHeaderSize + name_size + extra_size + Field<uint16_t>(directory, 32);
    if (!directory.starts_with(kDirectoryHeader) || size > directory.size()) {
      return Damaged("its directory is malformed");
    }
    Entry entry = {.size = Field<uint32_t>(directory, 24),
                   .stored_size = Field<uint32_t>(directory, 20),
                   .header_offset = Field<uint32_t>(directory, 42),
                   .checksum = Field<uint32_t>(directory, 16),
                   .method = Field<uint16_t>(directory, 10),
                   .encrypted = (Field<uint16_t>(directory, 8) & 1) != 0};
    Widen(directory.substr(kHeaderSize + name_size, extra_size),
          {&entry.size, &entry.stored_size, &entry.header_offset});
    const std::string name(directory.substr(kHeaderSize, name_size));
    // Entries that share their bytes could inflate without any bound.
    if (entry.stored_size > unclaimed)
      return Damaged("its entries claim more bytes than the file has");
    unclaimed -= entry.stored_size;
    if (!name.ends_with('/')) {
      if (!entries_.emplace(name, entry).second)
        return Damaged(absl::StrCat(name, " occurs twice"));
      names_.push_back(name);
    }
    directory.remove_prefix(size);
  }
  return absl::OkStatus();
}

bool ZipArchive::EnterFolderOf(std::string_view name) {
  std::optional<std::string> root;
  for (const std::string& path : names_) {
    if (!path.ends_with(name)) continue;
    const std::string folder = path.substr(0, path.size() - name.size());
    if (!folder.empty() && !folder.ends_with('/')) continue;
    if (!root || folder.size() < root->size()) root = folder;
  }
  if (!root) return false;
  const auto all = std::exchange(entries_, {});
  for (const std::string& path : std::exchange(names_, {})) {
    if (!path.starts_with(*root)) continue;
    entries_.emplace(names_.emplace_back(path.substr(root->size())),
                     all.at(path));
  }
  return true;
}

absl::StatusOr<Bytes> ZipArchive::ReadNested(std::string_view name) {
  constexpr size_t kHeaderSize = 30;
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    return absl::NotFoundError(absl::StrCat("the archive has no entry ", name));
  }
  const Entry& entry = found->second;
  if (entry.encrypted ||
      (entry.method != kStored && entry.method != kDeflated)) {
    return absl::UnimplementedError(absl::StrCat(
        name, " is encrypted, or compressed by a method other than deflate"));
  }
  // PyTorch pads the local header, so only that tells where the data starts.
  const std::string_view header =
      Part(content_.view(), entry.header_offset, kHeaderSize).value_or("");
  const uint64_t start = entry.header_offset + kHeaderSize +
                         Field<uint16_t>(header, 26) +
                         Field<uint16_t>(header, 28);
  if (!header.starts_with(kLocalHeader) ||
      !Part(content_.view(), start, entry.stored_size)) {
    return Damaged(absl::StrCat(name, " is not where the directory says"));
  }
  Bytes stored = content_.Slice(start, entry.stored_size);
  if (entry.method == kStored) return stored;

  if (inflated_.contains(entry.header_offset))
    return inflated_[entry.header_offset];
  if (entry.size > kMaxInflatedSize ||
      entry.size / kMaxDeflateRatio > stored.size()) {
    return Damaged(
        absl::StrCat(name, " claims to inflate to ", entry.size, " bytes"));
  }
  const Bytes data = Bytes::Uninitialized(entry.size);
  const std::unique_ptr<libdeflate_decompressor,
                        void (*)(libdeflate_decompressor*)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (libdeflate_deflate_decompress(
          inflater.get(), stored.data(), stored.size(), data.mutable_data(),
          data.size(), nullptr) != LIBDEFLATE_SUCCESS) {
    return Damaged(absl::StrCat(name, " does not inflate"));
  }
  FERRY_RETURN_IF_ERROR(CheckSum(name, data, entry.checksum));
  return inflated_[entry.header_offset] = data;
}

absl::StatusOr<Bytes> ZipArchive::Read(std::string_view name) {
  FERRY_ASSIGN_OR_RETURN(Bytes data, ReadNested(name));
  Entry& entry = entries_.find(name)->second;
  if (entry.method == kStored && !entry.checked)
    FERRY_RETURN_IF_ERROR(CheckSum(name, data, entry.checksum));
  entry.checked = true;
  return data;
}

}  // namespace ferry
