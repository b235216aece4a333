#include "ferry/core/base/cause.h"

#include <string_view>

#include "absl/strings/cord.h"

namespace ferry {
namespace {

constexpr std::string_view kCauseKey = "ferry.cause";

// A printed status shows its payload, so that is in words.
std::string_view NameOf(Cause cause) {
  constexpr std::string_view kNames[] = {"contradicts declared sizes",
                                         "sizes leave a choice open",
                                         "unsupported call",
                                         "tensor has no data",
                                         "write to read-only tensor",
                                         "model raised",
                                         "needs capture"};
  return kNames[static_cast<int>(cause)];
}

}  // namespace

absl::Status WithCause(absl::Status status, Cause cause) {
  status.SetPayload(kCauseKey, absl::Cord(NameOf(cause)));
  return status;
}

bool HasCause(const absl::Status& status, Cause cause) {
  return status.GetPayload(kCauseKey) == NameOf(cause);
}

}  // namespace ferry
