#include "ferry/core/base/instruction_set.h"
#include "ferry/core/eval/float_routines.h"

namespace ferry::eval {

const FloatRoutines& Floats() {
  static const FloatRoutines& fastest = ProcessorHas(InstructionSet::kAvx2)
                                            ? kAvx2FloatRoutines
                                            : kPortableFloatRoutines;
  return fastest;
}

}  // namespace ferry::eval
