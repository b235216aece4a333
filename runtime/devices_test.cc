// The devices must agree on tensors larger than those of ONNX's node tests.
#include "ferry/runtime/testing/devices.h"

#include <cmath>
#include <cstdlib>

#include "ferry/runtime/testing/kernel_cases.h"
#include "ferry/runtime/testing/models.h"
#include "gtest/gtest.h"

namespace ferry::runtime {
namespace {

TEST(Devices, AgreeWithThePortableCpuCode) {
  for (const char* graph : KernelCases()) {
    setenv("FERRY_CPU", "portable", 1);
    const auto want = RunKernelCase(graph, {.threads = 1});
    unsetenv("FERRY_CPU");
    for (const std::string& device : DevicesUnderTest()) {
      EXPECT_EQ(
          CaseDifference(RunKernelCase(graph, {.device = device, .threads = 3}),
                         want),
          "")
          << device << " " << graph;
    }
  }
}

// In f64 the general kernels run, and not the vectorized f32 routines.
TEST(Devices, TreatExtremeFloatsAsDoublesDo) {
  std::vector<double> values;
  for (const double x :
       {0.0, 1e-30, 0.5, 9.0, 30.0, 200.0, 1e30, HUGE_VAL, std::nan("")})
    values.insert(values.end(), {x, -x});
  for (const std::string call :
       {"Erf(x)", "Exp(x)", "Gelu(x)", "Gelu<approximate=\"tanh\">(x)",
        "Relu(x)", "Sigmoid(x)", "Tanh(x)", "Max(x, r)", "Min(r, x)",
        "Softmax(x)"}) {
    for (const std::string& device : DevicesUnderTest()) {
      const auto run = [&](DType dtype, const std::string& type) {
        const auto outputs = RunModel(
            "(" + type + "[18] x, " + type + "[18] r) => (" + type +
                "[18] y) { y = " + call + " }",
            {HostTensor::FromDoubles(dtype, {18}, values), Noise(dtype, {18})},
            {.device = device});
        return outputs.value()[0].Cast(DType::kF32);
      };
      EXPECT_EQ(Difference(run(DType::kF32, "float"),
                           run(DType::kF64, "double"), 1e-5, 1e-30),
                "")
          << device << " " << call;
    }
  }
}

}  // namespace
}  // namespace ferry::runtime
