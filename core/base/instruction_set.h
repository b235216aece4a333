#ifndef FERRY_CORE_BASE_INSTRUCTION_SET_H_
#define FERRY_CORE_BASE_INSTRUCTION_SET_H_

namespace ferry {

// The vectorized loops of the evaluator and of the CPU runtime are compiled
// once for each of these, with the flags of instruction_set.bzl. Each set
// includes the earlier ones.
enum class InstructionSet {
  kPortable,  // What the compiler assumes anyway: SSE2 on x86-64, NEON on Arm.
  kAvx2,
  kAvx512,
};

bool ProcessorHas(InstructionSet set);

}  // namespace ferry

#endif  // FERRY_CORE_BASE_INSTRUCTION_SET_H_
