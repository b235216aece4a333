#ifndef FERRY_CORE_BASE_CAUSE_H_
#define FERRY_CORE_BASE_CAUSE_H_

#include <cstdint>

#include "absl/status/status.h"

namespace ferry {

// An error that a caller acts on, rather than passes on. A status code would
// not do, since unrelated errors share each one.
enum class Cause : uint8_t {
  kContradictsDeclaredSizes,  // So no backend can export the model.
  kSizesLeaveAChoiceOpen,     // The example may settle it.
  kUnsupportedCall,           // Of an operator that Ferry has.
  kTensorHasNoData,           // It is on the meta device, or fake.
  kWriteToReadOnlyTensor,
  kModelRaised,   // An exception of a scripted model's own.
  kNeedsCapture,  // Ferry has no definition of a checkpoint's model.
};

// The same error, with its cause attached. `WithContext` keeps that.
absl::Status WithCause(absl::Status status, Cause cause);
bool HasCause(const absl::Status& status, Cause cause);

}  // namespace ferry

#endif  // FERRY_CORE_BASE_CAUSE_H_
