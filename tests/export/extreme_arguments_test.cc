// Arguments at the limits of their types, and far beyond the usual counts.

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/tests/support/support.h"

namespace ferry::test {
namespace {

using testing::ElementsAre;

// Exports a graph, with verification, and runs that in ONNX Runtime.
std::vector<HostTensor> ResultsOfGraph(std::string_view text,
                                       const std::vector<HostTensor>& inputs) {
  Program source = Parse(text);
  source.examples = inputs;
  const std::string path = NewPath();
  EXPECT_OK(Export(std::move(source), path));
  const auto outputs = RunInOnnxRuntime(path, inputs);
  EXPECT_OK(outputs);
  return outputs.value_or(std::vector<HostTensor>());
}

HostTensor IntegerVector(DType dtype, const Dims& values) {
  return HostTensor::FromInts(dtype, {std::ssize(values)}, values);
}

TEST(ExtremeArguments, TheUpperHalfOfU64IsLarge) {
  constexpr int64_t kTopBit = std::numeric_limits<int64_t>::min();
  const std::vector<HostTensor> y = ResultsOfGraph(
      R"(graph(%a: u64[3], %b: u64[3]) {
        %less = aten::lt(%a, %b)
        %larger = aten::maximum(%a, %b)
        %order = aten::argsort(%a)
        %real = aten::to(%a, f64)
        return %less, %larger, %order, %real
      })",
      {IntegerVector(DType::kU64, {-1, 1, kTopBit}),
       IntegerVector(DType::kU64, {1, -1, 5})});
  ASSERT_EQ(y.size(), 4);
  EXPECT_THAT(y[0].ToInts(), ElementsAre(0, 1, 0));
  EXPECT_THAT(y[1].ToInts(), ElementsAre(-1, -1, kTopBit));
  EXPECT_THAT(y[2].ToInts(), ElementsAre(1, 2, 0));
  EXPECT_THAT(y[3].ToDoubles(), ElementsAre(0x1p64, 1, 0x1p63));
}

TEST(ExtremeArguments, TheLargestStepTakesOneElement) {
  const std::vector<HostTensor> y = ResultsOfGraph(
      R"(graph(%x: i64[n=4]) {
        %one = aten::slice(%x, 0, 1, None, 9223372036854775807)
        %none = aten::slice(%x, 0, 4, None, 9223372036854775807)
        return %one, %none
      })",
      {IntegerVector(DType::kI64, {5, 6, 7, 8})});
  ASSERT_EQ(y.size(), 2);
  EXPECT_THAT(y[0].ToInts(), ElementsAre(6));
  EXPECT_THAT(y[1].shape(), ElementsAre(0));
}

TEST(ExtremeArguments, AGroupedProductTakesHundredsOfGroups) {
  // Each odd group has one row, which it multiplies by its own number.
  Dims weights, ends, expected;
  for (int64_t group = 0; group < 260; ++group) {
    weights.push_back(group);
    ends.push_back((group + 1) / 2);
    if (group % 2 == 1) expected.push_back(group);
  }
  const std::vector<HostTensor> y = ResultsOfGraph(
      R"(graph(%x: f32[130, 1], %w: f32[260, 1, 1], %ends: i32[260]) {
        %y = aten::_grouped_mm(%x, %w, %ends)
        return %y
      })",
      {HostTensor::FromInts(DType::kF32, {130, 1}, Dims(130, 1)),
       HostTensor::FromInts(DType::kF32, {260, 1, 1}, weights),
       IntegerVector(DType::kI32, ends)});
  ASSERT_EQ(y.size(), 1);
  EXPECT_EQ(y[0].ToInts(), expected);
}

}  // namespace
}  // namespace ferry::test
