#include "ferry/core/rewrite/pipeline.h"

#include <cstdlib>

#include "ferry/core/base/text.h"
#include "ferry/core/ir/verifier.h"

namespace ferry::rewrite {

absl::Status VerifyAfter(const PassInfo& pass, const Program& program) {
  return WithContext(Verify(program), "after the pass " + pass.name);
}

bool VerifiesEachPass() {
  static const bool verifies = std::getenv("FERRY_VERIFY_PASSES") != nullptr;
  return verifies;
}

}  // namespace ferry::rewrite
