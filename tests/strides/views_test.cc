// What as_strided and view(dtype) become, and what they refuse.

#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::ErrorOf;
using test::Mentions;
using testing::Contains;
using testing::ElementsAre;
using testing::Key;
using testing::Not;

absl::StatusOr<Exported> ExportOf(const std::string& input,
                                  const std::string& body) {
  return Exported::Convert(
      test::Parse("graph(%x: " + input + ") { " + body + " return %y }"), {});
}

absl::StatusOr<HostTensor> InOnnxRuntime(const std::string& input,
                                         const std::string& body,
                                         const HostTensor& x) {
  const std::string path = test::NewPath();
  FERRY_RETURN_IF_ERROR(
      Export(test::Parse("graph(%x: " + input + ") { " + body + " return %y }"),
             path, {})
          .status());
  FERRY_ASSIGN_OR_RETURN(const std::vector<HostTensor> outputs,
                         test::RunInOnnxRuntime(path, {x}));
  return outputs[0];
}

// The result for 0, 1, 2... in this shape.
Dims ResultOf(const std::string& input, const std::string& body,
              const Dims& shape) {
  const auto y =
      InOnnxRuntime(input, body,
                    HostTensor::FromInts(DType::kI64, shape,
                                         AxisRange(0, *CountElements(shape))));
  EXPECT_OK(y);
  return y.ok() ? y->ToInts() : Dims();
}

TEST(AsStrided, ABoxNeedsNoIndices) {
  for (const std::string view :
       {"[n, 6, 1, 1], [6, 1, 6, 6]", "[6, n], [1, 6]", "[n, 2], [6, 2], 1",
        "[3, n, 2, 3], [0, 6, 3, 1]"}) {
    const auto exported =
        ExportOf("f32[n=3, 6]", "%y = aten::as_strided(%x, " + view + ")");
    ASSERT_OK(exported);
    EXPECT_THAT(test::OperatorsOf(*exported), Not(Contains(Key("Range"))))
        << view;
  }
  EXPECT_THAT(ResultOf("i64[n=3, 6]",
                       "%y = aten::as_strided(%x, [2, n], [2, 6], 1)", {2, 6}),
              ElementsAre(1, 7, 3, 9));
}

TEST(AsStrided, ReadsWhatARecordedInputHolds) {
  // Every other column of a [2, 8] tensor, from the second.
  const std::string gaps = "prim::Layout(%x, [2, 4], [8, 2], 1) ";
  EXPECT_THAT(
      ResultOf("i64[2, 4]",
               gaps + "%y = aten::as_strided(%x, [2, 2], [4, 8], 3)", {2, 4}),
      ElementsAre(1, 5, 3, 7));
  EXPECT_THAT(ErrorOf(ExportOf("i64[2, 4]",
                               gaps + "%y = aten::as_strided(%x, [2], [3])")),
              Mentions({"memory that the tensor skips"}));
  EXPECT_THAT(ResultOf("i64[n=2, 3]",
                       "prim::Layout(%x, [2, 3], [1, 2], 0) "
                       "%y = aten::as_strided(%x, [4], [1])",
                       {3, 3}),
              ElementsAre(0, 3, 6, 1));
}

TEST(AsStrided, AMalformedRecordIsNotTrusted) {
  for (const std::string record :
       {"%x", "%x, [2], [1], 0", "%x, [2, 3], [-1, 1], 0", "%x, 1, \"a\", 0.5",
        "%x, [2, 3], [0, 1], 0"}) {
    EXPECT_THAT(
        ErrorOf(ExportOf("f32[2, 3]", "prim::Layout(" + record +
                                          ") %y = aten::stride(%x, 0)")),
        Mentions({"place in memory is not known"}))
        << record;
  }
}

TEST(Stride, OfAViewDeclaresThatItIsNotEmpty) {
  EXPECT_THAT(ResultOf("i64[2, n=3, 4]", "%y = aten::stride(%x, 0)", {2, 0, 4}),
              ElementsAre(4));
  const auto exported =
      ExportOf("f32[2, n=3]", "%t = aten::t(%x) %y = aten::stride(%t, 1)");
  ASSERT_OK(exported);
  EXPECT_THAT(DeclaredSizes(exported->onnx().program), ElementsAre("n >= 1"));
}

TEST(Stride, ALoopKeepsAFormatOnlyIfItsBodyDoes) {
  const auto loop = [](const std::string& step) {
    return "%z = prim::Loop(n, None, %x) region(%i, %c) { " + step +
           " %go = python::pos(True) return %go, %next } "
           "%y = aten::stride(%z, 0)";
  };
  EXPECT_THAT(ResultOf("i64[n=3, n]", loop("%next = aten::add(%c, 1)"), {5, 5}),
              ElementsAre(5));
  EXPECT_THAT(ErrorOf(ExportOf("i64[n=3, n]", loop("%next = aten::t(%c)"))),
              Mentions({"place in memory is not known"}));
}

HostTensor Retyped(const HostTensor& x, DType dtype) {
  const int64_t count = x.byte_size() / SizeOf(dtype);
  return *HostTensor::View(dtype, {count}, {1}, 0, x.bytes());
}

// Every pattern of 16 bits, with patterns around it that reach the edges of
// each exponent of the wider types. NaNs become 0.
HostTensor Patterns(DType dtype) {
  std::mt19937_64 random(1);
  Dims words;
  for (uint64_t top = 0; top < 0x10000; ++top) {
    const uint64_t edges[] = {0, 1, ~uint64_t{0}, random()};
    const uint64_t low = edges[random() % 4] & 0xffffffffffff;
    words.push_back(static_cast<int64_t>(top << 48 | low));
  }
  const HostTensor x = Retyped(
      HostTensor::FromInts(DType::kI64, {std::ssize(words)}, words), dtype);
  const std::vector<double> numbers = x.ToDoubles();
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (std::isnan(numbers[i]))
      std::fill_n(x.bytes().mutable_data() + i * SizeOf(dtype), SizeOf(dtype),
                  0);
  }
  return x;
}

TEST(ViewAsType, KeepsEveryBit) {
  using enum DType;
  constexpr std::pair<DType, DType> kPairs[] = {
      {kF32, kI32}, {kF64, kI64}, {kF16, kI16}, {kBF16, kI16},
      {kF32, kU8},  {kF64, kI32}, {kF16, kI64}, {kI64, kI8}};
  for (const auto& [first, second] : kPairs) {
    const HostTensor a = Patterns(first), b = Retyped(a, second);
    for (const auto& [x, expected] : {std::pair(a, b), std::pair(b, a)}) {
      const auto y = InOnnxRuntime(
          absl::StrCat(x.dtype(), "[n=8]"),
          absl::StrCat("%y = aten::view(%x, ", expected.dtype(), ")"), x);
      ASSERT_OK(y);
      EXPECT_TRUE(*y == expected)
          << NameOf(x.dtype()) << " as " << NameOf(expected.dtype());
    }
  }
}

TEST(ViewAsType, BitsThatLookLikeANaNAreKeptOrRefused) {
  const std::string floats = "%m = aten::neg(%x) %f = aten::view(%m, f64) ";
  EXPECT_THAT(ResultOf("i64[n=3]", floats + "%y = aten::view(%f, i64)", {3}),
              ElementsAre(0, -1, -2));
  EXPECT_THAT(
      ErrorOf(ExportOf("i64[n=3]", floats + "%g = aten::flip(%f, [0]) "
                                            "%y = aten::view(%g, i64)")),
      Mentions({"cannot tell NaNs apart"}));
}

TEST(ViewAsType, AWriteReachesTheBase) {
  EXPECT_THAT(ResultOf("i64[n=2, 2]",
                       "%y = aten::clone(%x) %h = aten::view(%y, i32) "
                       "%s = aten::select(%h, 1, 1) %w = aten::fill_(%s, 1)",
                       {1, 2}),
              ElementsAre(int64_t{1} << 32, 1));
}

}  // namespace
}  // namespace ferry
