// The devices must agree on tensors larger than those of ONNX's node tests.
#include "ferry/runtime/testing/devices.h"

#include <cmath>
#include <cstdlib>

#include "ferry/runtime/cpu/device.h"
#include "ferry/runtime/testing/kernel_cases.h"
#include "ferry/runtime/testing/models.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

// Runs `check` for each device under test, and on the CPU with each
// instruction set.
void OnEachDevice(const auto& check) {
  for (const std::string& device : DevicesUnderTest()) {
    for (const std::string& instructions :
         device == "cpu" ? CpuInstructionSets() : std::vector<std::string>(1)) {
      SCOPED_TRACE(device + " " + instructions);
      setenv("FERRY_CPU", instructions.c_str(), 1);
      check(SessionOptions{.device = device, .threads = 3});
    }
  }
  unsetenv("FERRY_CPU");
}

TEST(Devices, AgreeWithThePortableCpuCode) {
  for (const char* graph : KernelCases()) {
    setenv("FERRY_CPU", "portable", 1);
    const auto want = RunKernelCase(graph, {.threads = 1});
    OnEachDevice([&](const SessionOptions& options) {
      EXPECT_EQ(CaseDifference(RunKernelCase(graph, options), want), "")
          << graph;
    });
  }
}

TEST(Devices, NoInstructionSetStandsInForAnother) {
  const std::string path = WriteModel("(float x) => (float y) { y = Neg(x) }");
  for (const std::string& instructions : CpuInstructionSets()) {
    setenv("FERRY_CPU", instructions.c_str(), 1);
    EXPECT_EQ(Session::Open(path, {.threads = 1}).value()->device(),
              "cpu (" + instructions + ", 1 thread)");
  }
  setenv("FERRY_CPU", "neon", 1);
  EXPECT_THAT(Session::Open(path).status().message(),
              testing::StartsWith(
                  "FERRY_CPU is 'neon', but this processor offers portable"));
  unsetenv("FERRY_CPU");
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
    OnEachDevice([&](const SessionOptions& options) {
      const auto run = [&](DType dtype, const std::string& type) {
        const auto outputs = RunModel(
            "(" + type + "[18] x, " + type + "[18] r) => (" + type +
                "[18] y) { y = " + call + " }",
            {HostTensor::FromDoubles(dtype, {18}, values), Noise(dtype, {18})},
            options);
        return outputs.value()[0].Cast(DType::kF32);
      };
      EXPECT_EQ(Difference(run(DType::kF32, "float"),
                           run(DType::kF64, "double"), 1e-5, 1e-30),
                "")
          << call;
    });
  }
}

// A cast to an integer, or a comparison with 1, shows the last bit.
TEST(Devices, SaturateSigmoidToExactlyOne) {
  const auto filled = [](double value) {
    return HostTensor::FromDoubles(DType::kF32, {18}, std::vector(18, value));
  };
  OnEachDevice([&](const SessionOptions& options) {
    const auto outputs =
        RunModel("(float[18] x) => (float[18] y) { y = Sigmoid(x) }",
                 {filled(40)}, options);
    EXPECT_THAT(outputs.value()[0].ToDoubles(), testing::Each(1));
  });
}

// Most activations of a trained model may lie there, as Whisper's do.
TEST(Devices, KeepTheDigitsOfGeluFarBelowZero) {
  const auto filled = [](double value) {
    return HostTensor::FromDoubles(DType::kF32, {18}, std::vector(18, value));
  };
  OnEachDevice([&](const SessionOptions& options) {
    const auto outputs =
        RunModel("(float[18] x) => (float[18] y) { y = Gelu(x) }",
                 {filled(-5.5)}, options);
    EXPECT_EQ(Difference(outputs.value()[0], filled(-1.044426e-7), 1e-5, 0),
              "");
  });
}

}  // namespace
}  // namespace ferry::runtime
