#include "ferry/api/staged_files.h"

#include <filesystem>
#include <ranges>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {

absl::StatusOr<std::unique_ptr<StagedFiles>> StagedFiles::Write(
    const FileBackend& backend, const Program& primitives,
    const std::string& path) {
  auto staged = std::make_unique<StagedFiles>();
  staged->name_ = std::filesystem::path(path).filename();
  if (staged->name_.empty())
    return Invalid("cannot write ", path, ": it names no file");
  FERRY_ASSIGN_OR_RETURN(staged->folder_, StagingFolder::Beside(path));
  std::vector<std::string> suffixes = backend.companions();
  suffixes.emplace_back();
  for (const std::string& suffix : suffixes) {
    if (suffix.find('/') != std::string::npos ||
        staged->files_.contains(suffix))
      return Invalid(
          "the backend ", backend.name(),
          " has a companion whose suffix is empty, repeated or a path: '",
          suffix, "'");
    staged->files_[suffix].output = std::make_unique<OutputFile>(
        staged->staged_path() + suffix, path + suffix);
  }
  FERRY_RETURN_IF_ERROR(backend.Write(primitives, *staged));
  for (auto& [suffix, file] : staged->files_)
    staged->status_.Update(file.output->Close());
  FERRY_RETURN_IF_ERROR(staged->status_);
  return staged;
}

void StagedFiles::Append(std::string_view bytes, std::string_view suffix) {
  const auto found = files_.find(suffix);
  if (found == files_.end()) {
    status_.Update(Invalid("the backend writes ", name_, suffix,
                           ", which is not among its companions"));
    return;
  }
  found->second.output->WriteAt(found->second.size, bytes);
  found->second.size += std::ssize(bytes);
}

int64_t StagedFiles::byte_size() const {
  int64_t total = 0;
  for (const auto& [suffix, file] : files_) total += file.size;
  return total;
}

absl::Status StagedFiles::Publish() {
  std::vector<std::string> names;
  for (const auto& [suffix, file] : std::views::reverse(files_))
    names.push_back(name_ + suffix);
  return folder_->Publish(names);
}

}  // namespace ferry
