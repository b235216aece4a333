// Parameters and traces that compute nothing until a value is read.

#include "ferry/core/io/value_files.h"
#include "ferry/tests/support/support.h"

namespace ferry::nn {
namespace {

using test::Elements;
using testing::ElementsAre;
using testing::Key;

std::string SaveWeight(const Tensor& weight) {
  std::string path = test::NewPath("model.safetensors");
  const ValueInfo name = {"weight"};
  const HostValue value = weight.data();
  EXPECT_OK(WriteValues(path, {&name, 1}, {&value, 1}));
  return path;
}

// The weight has 2^48 bytes, so any attempt to make it would fail.
TEST(LazyWeights, AModuleTakesNoMemoryUntilItIsRead) {
  const Linear huge(1 << 23, 1 << 23);
  EXPECT_OK(huge.weight);
  EXPECT_EQ(huge.weight.dim(), 2);
}

TEST(LazyWeights, ValuesDoNotDependOnTheOrderOfReading) {
  ManualSeed(7);
  const Linear a(3, 2), b(3, 2);
  const std::vector<double> first = Elements(a.weight),
                            second = Elements(b.weight);
  ManualSeed(7);
  const Linear c(3, 2), d(3, 2);
  EXPECT_EQ(Elements(d.weight), second);
  EXPECT_EQ(Elements(c.weight), first);
  EXPECT_NE(first, second);
}

TEST(LazyWeights, SixteenBitWeightsBecomeFloatsInTheFile) {
  for (const DType dtype : {DType::kBF16, DType::kF16}) {
    const Tensor stored = Randn({300, 200}).to(dtype), x = Randn({2, 200});
    const Linear model(200, 300, false);
    ASSERT_OK(LoadWeights(model, SaveWeight(stored)));
    const std::string path = test::NewPath();
    const auto exported = Export(model, Inputs(x), path);
    ASSERT_OK(exported);
    EXPECT_THAT(test::OperatorsOf(*exported), ElementsAre(Key("Gemm")));
    const auto outputs = test::RunInOnnxRuntime(path, {x.data()});
    ASSERT_OK(outputs);
    test::ExpectClose(
        *outputs, {x.matmul(stored.to(DType::kF32).transpose(0, 1)).data()});
  }
}

TEST(LazyWeights, AWriteAfterLoadingIsExported) {
  const Linear model(2, 1, false);
  ASSERT_OK(
      LoadWeights(model, SaveWeight(Floats({1, 2}, {1, 2}).to(DType::kBF16))));
  model.weight.mul_(10);
  const Tensor x = Floats({1, 2}, {3, 4});
  const std::string path = test::NewPath();
  ASSERT_OK(Export(model, Inputs(x), path));
  EXPECT_THAT(test::RunInOnnxRuntime(path, {x.data()})->at(0).ToDoubles(),
              ElementsAre(110));
}

// Computing this would take 10^14 multiplications.
TEST(Tracing, NeedsOnlyShapes) {
  int rank = 0;
  const auto model = [&](const Tensor& x) {
    const Tensor square = x.expand({8192, 8192});
    Tensor y = square;
    for (int i = 0; i < 200; ++i) y = y.matmul(square);
    rank = y.dim();
    return y;
  };
  ASSERT_OK(Trace(model, Inputs(Ones({1, 1}))));
  EXPECT_EQ(rank, 2);
}

TEST(Tracing, CatchesUpWhenAValueIsRead) {
  std::vector<double> seen;
  const auto model = [&](const Tensor& x) {
    const Tensor y = x.matmul(x);
    y.select(0, 0).add_(5);
    seen = Elements(y.sum(1).narrow(0, 0, 2));
    return y;
  };
  ASSERT_OK(Trace(model, Inputs(Ones({200, 200}))));
  EXPECT_THAT(seen, ElementsAre(41'000, 40'000));
}

TEST(EagerTensors, DoNotGuessTheStorageOffsetOfASlice) {
  const Tensor whole = Ones({6}).cumsum(0), slice = whole.narrow(0, 2, 4);
  const Dims two = {2}, one = {1};
  EXPECT_THAT(Elements(whole.call("as_strided", {two, one, 1})),
              ElementsAre(2, 3));
  EXPECT_THAT(Elements(slice.call("as_strided", {two, one})),
              ElementsAre(3, 4));
  for (const Tensor& view : {slice, slice.view({2, 2})}) {
    EXPECT_THAT(view.call("as_strided", {two, one, 1}).status().message(),
                testing::HasSubstr("the storage offset of a slice"));
  }
}

TEST(Tracing, ATensorThatOutlivesTheTraceHasItsValue) {
  Tensor kept;
  const auto model = [&](const Tensor& x) { return kept = x.matmul(x); };
  ASSERT_OK(Trace(model, Inputs(Ones({200, 200}))));
  EXPECT_THAT(Elements(kept), testing::Each(200));
}

}  // namespace
}  // namespace ferry::nn
