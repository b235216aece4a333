#include "ferry/tests/torchscript/edited_archives.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/io/zip.h"
#include "ferry/tests/support/support.h"

namespace ferry::test {

fuzz::Entries Unzip(const std::string& path) {
  ZipArchive zip = *ZipArchive::Open(Bytes::CopyOf(ReadFile(path)));
  zip.EnterFolderOf("data.pkl");
  fuzz::Entries entries;
  for (const std::string& name : zip.names())
    entries[name] = zip.Read(name)->view();
  return entries;
}

std::string Zip(const fuzz::Entries& entries) {
  fuzz::Entries in_folder;
  for (const auto& [name, content] : entries)
    in_folder["model/" + name] = content;
  return fuzz::Zip(in_folder);
}

std::string Script(const std::string& body, const std::string& version) {
  fuzz::Entries entries = Unzip("tests/torchscript/fixtures/rank_by_batch.pt");
  entries[kCode] = absl::StrCat(
      "class RankByBatch(Module):\n  def forward(self, x: Tensor):\n    ",
      absl::StrReplaceAll(body, {{"\n", "\n    "}}), "\n");
  entries[".data/version"] = version;
  entries.erase(absl::StrCat(kCode, ".debug_pkl"));
  return WriteFile("model.pt", Zip(entries));
}

}  // namespace ferry::test
