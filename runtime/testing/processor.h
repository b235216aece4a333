#ifndef FERRY_RUNTIME_TESTING_PROCESSOR_H_
#define FERRY_RUNTIME_TESTING_PROCESSOR_H_

namespace ferry::runtime {

// On such a processor, ONNX Runtime and OpenVINO multiply bytes with other
// kernels, which have other defects.
inline bool IsX86WithoutVnni() {
#if defined(__x86_64__)
  return !__builtin_cpu_supports("avx512vnni") &&
         !__builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_TESTING_PROCESSOR_H_
