#include "ferry/core/base/instruction_set.h"

namespace ferry {
namespace {

InstructionSet WidestInstructionSet() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return __builtin_cpu_supports("avx512f") &&
                   __builtin_cpu_supports("avx512dq")
               ? InstructionSet::kAvx512
               : InstructionSet::kAvx2;
  }
#endif
  return InstructionSet::kPortable;
}

}  // namespace

bool ProcessorHas(InstructionSet set) { return set <= WidestInstructionSet(); }

}  // namespace ferry
