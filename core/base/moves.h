#ifndef FERRY_CORE_BASE_MOVES_H_
#define FERRY_CORE_BASE_MOVES_H_

// Renames and syncs, in an order from which a kill or a power failure can be
// repaired.

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace ferry::staging {

// Whether anything has this name, even a broken link.
bool IsTaken(const std::filesystem::path& path);

// These call the file `label` in an error.
absl::Status Rename(const std::filesystem::path& from,
                    const std::filesystem::path& to, const std::string& label);
absl::Status SyncFile(const std::filesystem::path& path,
                      const std::string& label);

// Makes earlier renames in the folder durable, where the file system can.
void SyncFolder(const std::filesystem::path& folder);

// A record is a file of texts that tells a later process what to repair.
absl::Status WriteRecord(const std::filesystem::path& path,
                         std::span<const std::string> fields, bool durable,
                         const std::string& label);
std::vector<std::string> ReadRecord(const std::filesystem::path& path);

struct Move {
  std::filesystem::path from, to;  // Relative to the root.
  std::string label;
};

// Makes all of the moves or none. Only the last may replace a file, and it is
// the one that commits the others. `record` exists while they are half done.
absl::Status MoveAll(const std::filesystem::path& root,
                     std::span<const Move> moves,
                     const std::filesystem::path& record, bool durable);

// Takes back the moves of a record unless they were committed, and removes it.
// It overwrites nothing, and leaves alone a file that has changed since. If a
// file cannot be moved back, the record stays.
void UndoMoves(const std::filesystem::path& root,
               const std::filesystem::path& record);

}  // namespace ferry::staging

#endif  // FERRY_CORE_BASE_MOVES_H_
