#ifndef FERRY_CORE_FRONTENDS_PT2_SAMPLE_INPUTS_H_
#define FERRY_CORE_FRONTENDS_PT2_SAMPLE_INPUTS_H_

#include "absl/status/status.h"
#include "ferry/core/ir/program.h"

namespace ferry::pt2 {

// Sets the program's examples from the pickled (args, kwargs), if there are any
// and they fit its inputs. With `takes_records`, instances of classes may
// occur.
absl::Status ReadSampleInputs(const Bytes& file, bool takes_records,
                              Program& program);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_SAMPLE_INPUTS_H_
