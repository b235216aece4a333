#ifndef FERRY_CORE_BASE_ERRORS_H_
#define FERRY_CORE_BASE_ERRORS_H_

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace ferry {

// The error for input that is wrong, with its parts joined as by StrCat.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

}  // namespace ferry

#endif  // FERRY_CORE_BASE_ERRORS_H_
