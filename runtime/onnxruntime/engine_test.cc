#include "ferry/runtime/testing/kernel_cases.h"
#include "ferry/runtime/testing/models.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

using ::testing::HasSubstr;

TEST(OnnxRuntime, AgreesWithTheCpu) {
  for (const char* graph : KernelCases()) {
    EXPECT_EQ(CaseDifference(RunKernelCase(graph, {}),
                             RunKernelCase(graph, PinnedOnnxRuntime())),
              "")
        << graph;
  }
}

TEST(OnnxRuntime, AgreesOnOperatorsThatHaveNoNodeTest) {
  constexpr char kGraph[] = R"((float[1,2,9,9] x) => (float[] y, float[] z)
      <float[2,5] r = {0,1,2,7,8, 0,4,0,12,3}>
      { y = MaxRoiPool<pooled_shape=[2,3]>(x, r)  z = GlobalLpPool(x) })";
  constexpr int kOpset = 21;  // It has no kernels for their later forms.
  EXPECT_EQ(CaseDifference(RunKernelCase(kGraph, {}, kOpset),
                           RunKernelCase(kGraph, PinnedOnnxRuntime(), kOpset)),
            "");
}

TEST(OnnxRuntime, ExchangesSequences) {
  const auto session = Session::Open(
      WriteModel("(seq(float[?]) s, float[?] x) => (seq(float[?]) y) { y = "
                 "SequenceInsert(s, x) }"),
      PinnedOnnxRuntime());
  ASSERT_TRUE(session.ok()) << session.status();
  EXPECT_THAT((*session)->device(), testing::StartsWith("onnxruntime 1.26."));
  const HostTensor a = Floats({1}, {1}), b = Floats({2}, {2, 3});
  const auto outputs = (*session)->RunValues({{std::vector{a}, b}});
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_EQ((*outputs)[0], HostValue(std::vector{a, b}));
}

// Tensors of this size are shared with it, and not copied.
TEST(OnnxRuntime, GivesOutputsThatOutliveTheSessionAndTheInputs) {
  const auto outputs = RunModel(
      "(float[5000] x) => (float[5000] x, float[5000] y) { y = Identity(x) }",
      {Noise(DType::kF32, {5000})}, PinnedOnnxRuntime());
  const HostTensor other = Noise(DType::kF32, {5000}, 1);
  EXPECT_THAT(outputs.value(), testing::Each(Noise(DType::kF32, {5000})));
  EXPECT_NE((*outputs)[0], other);
}

TEST(OnnxRuntime, PassesOnItsErrors) {
  constexpr char kGraph[] =
      "(float[2] x, int64[1] i) => (float[1] y) { [pick] y = Gather(x, i) }";
  const std::vector inputs = {Floats({2}, {1, 2}), Ints({1}, {5})};
  EXPECT_THAT(RunModel(kGraph, inputs, PinnedOnnxRuntime()).status().message(),
              testing::AllOf(HasSubstr("ONNX Runtime: "), HasSubstr("pick")));
  EXPECT_TRUE(
      absl::IsUnimplemented(RunModel(kGraph, inputs, PinnedOnnxRuntime(),
                                     {[](const ExecutedNode&) { return true; }})
                                .status()));
}

}  // namespace
}  // namespace ferry::runtime
