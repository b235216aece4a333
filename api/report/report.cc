#include "ferry/api/report/report.h"

namespace ferry {

absl::Status Report::Ended(const absl::Status& with) {
  const bool differs =
      (verification && verification->outcome() == Outcome::kDiffers) ||
      (quantization && quantization->misses_budget());
  exit_code = with.ok() ? 0 : differs ? 3 : 1;
  return status = with;
}

}  // namespace ferry
