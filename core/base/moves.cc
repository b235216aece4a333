#include "ferry/core/base/moves.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <ranges>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::staging {
namespace {

namespace fs = std::filesystem;

// From, to, and the file's stamp.
constexpr size_t kFieldsOfAMove = 3;

absl::Status CannotWrite(int number, const std::string& label) {
  return absl::ErrnoToStatus(number, absl::StrCat("cannot write ", label));
}

// It stays the same when the file is renamed. Empty if there is no file.
std::string StampOf(const fs::path& path) {
  struct stat info = {};
  if (lstat(path.c_str(), &info) != 0) return "";
  return absl::StrCat(info.st_size, " ", info.st_mtim.tv_sec, " ",
                      info.st_mtim.tv_nsec);
}

}  // namespace

bool IsTaken(const fs::path& path) { return !StampOf(path).empty(); }

absl::Status Rename(const fs::path& from, const fs::path& to,
                    const std::string& label) {
  return std::rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus()
                                                    : CannotWrite(errno, label);
}

absl::Status SyncFile(const fs::path& path, const std::string& label) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return CannotWrite(errno, label);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  // EINVAL says that the file system has nothing to sync to.
  return fsync(descriptor) == 0 || errno == EINVAL ? absl::OkStatus()
                                                   : CannotWrite(errno, label);
}

void SyncFolder(const fs::path& folder) { SyncFile(folder, "").IgnoreError(); }

absl::Status WriteRecord(const fs::path& path,
                         std::span<const std::string> fields, bool durable,
                         const std::string& label) {
  std::string content;
  for (const std::string& field : fields) content += field + '\0';
  OutputFile file(path, label);
  file.WriteAt(0, content);
  absl::Status status = file.Close();
  if (status.ok() && durable) status = SyncFile(path, label);
  if (status.ok() && durable) SyncFolder(path.parent_path());
  if (!status.ok()) unlink(path.c_str());
  return status;
}

std::vector<std::string> ReadRecord(const fs::path& path) {
  const absl::StatusOr<Bytes> content = MapFile(path);
  if (!content.ok() || content->size() == 0) return {};
  std::vector<std::string> fields = absl::StrSplit(content->view(), '\0');
  fields.pop_back();  // What follows the last whole field.
  return fields;
}

absl::Status MoveAll(const fs::path& root, std::span<const Move> moves,
                     const fs::path& record, bool durable) {
  if (moves.empty()) return absl::OkStatus();
  std::vector<std::string> fields;
  for (const Move& move : moves)
    fields.insert(fields.end(),
                  {move.from, move.to, StampOf(root / move.from)});
  FERRY_RETURN_IF_ERROR(
      WriteRecord(record, fields, durable, moves.back().label));
  std::vector<fs::path> made;
  std::set<fs::path> changed = {root};
  for (const Move& move : moves) {
    const fs::path folder = (root / move.to).parent_path();
    std::error_code error;
    if (fs::create_directories(folder, error)) made.push_back(folder);
    if (durable && &move == &moves.back()) {
      for (const fs::path& each : changed) SyncFolder(each);
    }
    absl::Status status =
        error ? CannotWrite(error.value(), move.label)
              : Rename(root / move.from, root / move.to, move.label);
    changed.insert(folder);
    if (status.ok()) continue;
    UndoMoves(root, record);
    for (const fs::path& each : std::views::reverse(made))
      fs::remove(each, error);
    return status;
  }
  // The files that were moved aside are removed next.
  if (durable) SyncFolder((root / moves.back().to).parent_path());
  unlink(record.c_str());
  return absl::OkStatus();
}

void UndoMoves(const fs::path& root, const fs::path& record) {
  const std::vector<std::string> fields = ReadRecord(record);
  size_t count = fields.size() / kFieldsOfAMove;
  if (count > 0 && !IsTaken(root / fields[(count - 1) * kFieldsOfAMove]))
    count = 0;
  while (count-- > 0) {
    const std::string* move = &fields[count * kFieldsOfAMove];
    const fs::path from = root / move[0], to = root / move[1];
    if (IsTaken(from) || !IsTaken(to) || StampOf(to) != move[2]) continue;
    std::error_code ignored;
    fs::create_directories(from.parent_path(), ignored);
    if (!Rename(to, from, "").ok()) return;
    SyncFolder(from.parent_path());
  }
  unlink(record.c_str());
}

}  // namespace ferry::staging
