#include "ferry/tests/fuzz/archives.h"

#include <libdeflate.h>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/files.h"
#include "ferry/core/io/tensor_formats.h"
#include "ferry/core/io/zip.h"

namespace ferry::fuzz {
namespace {

std::string Deflated(const std::string& content) {
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(1);
  std::string out(libdeflate_deflate_compress_bound(compressor, content.size()),
                  '\0');
  out.resize(libdeflate_deflate_compress(
      compressor, content.data(), content.size(), out.data(), out.size()));
  libdeflate_free_compressor(compressor);
  return out;
}

}  // namespace

Entries Unzip(const std::string& path) {
  Entries entries;
  auto archive = ZipArchive::Open(MapFile(path).value_or(Bytes()));
  if (!archive.ok()) return entries;
  for (const std::string& name : archive->names())
    entries[name] = archive->Read(name).value_or(Bytes()).view();
  return entries;
}

std::string Zip(const Entries& entries, bool deflate) {
  const auto u16 = [](size_t number) { return LittleEndian(number, 2); };
  const auto u32 = [](size_t number) { return LittleEndian(number, 4); };
  std::string file, directory;
  for (const auto& [name, content] : entries) {
    const std::string stored = deflate ? Deflated(content) : content;
    const std::string common = absl::StrCat(
        u16(20), u16(0), u16(deflate ? 8 : 0), u32(0),
        u32(libdeflate_crc32(0, content.data(), content.size())),
        u32(stored.size()), u32(content.size()), u16(name.size()), u16(0));
    absl::StrAppend(&directory, "PK\1\2", u16(20), common,
                    std::string(10, '\0'), u32(file.size()), name);
    absl::StrAppend(&file, "PK\3\4", common, name, stored);
  }
  return absl::StrCat(file, directory, "PK\5\6", u32(0), u16(entries.size()),
                      u16(entries.size()), u32(directory.size()),
                      u32(file.size()), u16(0));
}

}  // namespace ferry::fuzz
