// Faster ways to run some kernels on the CPU. Each returns false, having done
// nothing, for a case that it leaves to the kernel itself.
#ifndef FERRY_RUNTIME_CPU_FAST_PATHS_H_
#define FERRY_RUNTIME_CPU_FAST_PATHS_H_

#include "ferry/core/base/thread_pool.h"
#include "ferry/runtime/cpu/vector_routines.h"
#include "ferry/runtime/kernels/kernel.h"

namespace ferry::runtime {

struct Cpu {
  const VectorRoutines& routines;
  ThreadPool threads;
};

bool RunFast(Cpu& cpu, const kernels::Attention& kernel);
bool RunFast(Cpu& cpu, const kernels::Binary& kernel);
bool RunFast(Cpu& cpu, const kernels::Cast& kernel);
bool RunFast(Cpu& cpu, const kernels::Copy& kernel);
bool RunFast(Cpu& cpu, const kernels::Dequantize& kernel);
bool RunFast(Cpu& cpu, const kernels::Gather& kernel);
bool RunFast(Cpu& cpu, const kernels::MaxPool& kernel);
bool RunFast(Cpu& cpu, const kernels::Normalize& kernel);
bool RunFast(Cpu& cpu, const kernels::Quantize& kernel);
bool RunFast(Cpu& cpu, const kernels::Reduce& kernel);
bool RunFast(Cpu& cpu, const kernels::Select& kernel);
bool RunFast(Cpu& cpu, const kernels::Softmax& kernel);
bool RunFast(Cpu& cpu, const kernels::Unary& kernel);

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CPU_FAST_PATHS_H_
