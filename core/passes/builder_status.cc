#include "ferry/core/passes/builder_status.h"

#include "absl/strings/str_cat.h"
#include "ferry/core/base/cause.h"

namespace ferry {

absl::Status StatusOf(const ops::Builder& builder) {
  if (builder.ok()) return absl::OkStatus();
  const ops::Failure& failure = *builder.failure();
  const std::string message =
      absl::StrCat(failure.cause, Cite(failure.location),
                   failure.remedy.empty() ? "" : "\n  ", failure.remedy);
  switch (failure.kind) {
    case ops::Failure::Kind::kUnsupported:
      return WithCause(absl::UnimplementedError(message),
                       Cause::kUnsupportedCall);
    case ops::Failure::Kind::kDisproved:
      return WithCause(absl::FailedPreconditionError(message),
                       Cause::kContradictsDeclaredSizes);
    case ops::Failure::Kind::kUndecided:
      return WithCause(absl::AbortedError(message),
                       Cause::kSizesLeaveAChoiceOpen);
    case ops::Failure::Kind::kInvalid:
      break;
  }
  return absl::InvalidArgumentError(message);
}

}  // namespace ferry
