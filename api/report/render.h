#ifndef FERRY_API_REPORT_RENDER_H_
#define FERRY_API_REPORT_RENDER_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace ferry {

// `Report::Write` for a report that is JSON already. Members that it lacks get
// their empty values, and those that Ferry does not know stay.
absl::Status WriteReport(std::string_view json, const std::string& path);

}  // namespace ferry

#endif  // FERRY_API_REPORT_RENDER_H_
