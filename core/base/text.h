#ifndef FERRY_CORE_BASE_TEXT_H_
#define FERRY_CORE_BASE_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace ferry {

// "1 node", "2 nodes".
std::string Counted(size_t count, std::string_view noun);

// The same error, its message led by "context: ".
absl::Status WithContext(const absl::Status& status, std::string_view context);

std::string_view WithoutByteOrderMark(std::string_view text);

// The text of a file, which Windows tools may have saved as UTF-16. That ends
// where it stops being valid.
std::string AsUtf8(std::string_view content);

}  // namespace ferry

#endif  // FERRY_CORE_BASE_TEXT_H_
