#ifndef FERRY_CORE_REWRITE_PASS_DUMP_H_
#define FERRY_CORE_REWRITE_PASS_DUMP_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"

namespace ferry::rewrite {

// Writes graphs into a folder in the text form, as 00-source.txt,
// 01-elaborate.txt and so on, and lists them in passes.txt.
class PassDump {
 public:
  // Makes the folder, and removes the files that an earlier dump lists there.
  static absl::StatusOr<PassDump> Start(const std::string& folder,
                                        const Program& source);

  absl::Status Add(std::string_view pass, bool changed, const Program& program);

 private:
  explicit PassDump(std::string folder) : folder_(std::move(folder)) {}

  absl::Status Write(std::string_view name, std::string_view content) const;

  std::string folder_;
  std::string index_;
  int count_ = 0;
};

}  // namespace ferry::rewrite

#endif  // FERRY_CORE_REWRITE_PASS_DUMP_H_
