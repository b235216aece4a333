#include "ferry/core/passes/builder_status.h"

#include "absl/strings/str_cat.h"

namespace ferry {

absl::Status StatusOf(const ops::Builder& builder) {
  if (builder.ok()) return absl::OkStatus();
  using enum absl::StatusCode;
  constexpr absl::StatusCode kCodes[] = {kInvalidArgument, kUnimplemented,
                                         kFailedPrecondition, kAborted};
  const ops::Failure& failure = *builder.failure();
  return {kCodes[static_cast<int>(failure.kind)],
          absl::StrCat(failure.cause, Cite(failure.location),
                       failure.remedy.empty() ? "" : "\n  ", failure.remedy)};
}

}  // namespace ferry
