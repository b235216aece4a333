#ifndef FERRY_CORE_FRONTENDS_PT2_SAMPLE_INPUTS_H_
#define FERRY_CORE_FRONTENDS_PT2_SAMPLE_INPUTS_H_

#include "ferry/core/ir/program.h"

namespace ferry::pt2 {

// Sets the program's examples from the pickled (args, kwargs), if they can be
// read and fit its inputs. An export needs none: verification makes some up.
void ReadSampleInputs(const Bytes& file, Program& program);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_SAMPLE_INPUTS_H_
