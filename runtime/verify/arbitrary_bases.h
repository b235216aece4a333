#ifndef FERRY_RUNTIME_VERIFY_ARBITRARY_BASES_H_
#define FERRY_RUNTIME_VERIFY_ARBITRARY_BASES_H_

#include "absl/status/status.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/program.h"

namespace ferry::verify {

// `svd` and `eigh` have many right answers, and Ferry's is not PyTorch's. This
// runs the source with other signs and bases for their vectors, and fails if an
// output changes. Comparing an export with its source cannot show that, so it
// is part of every export. A source that reads no such vectors is not run.
absl::Status CheckIndependentOfBases(const Program& source,
                                     const eval::CustomRunner& custom);

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_ARBITRARY_BASES_H_
