// What an export declares about the ends of its sizes, and that ONNX Runtime
// loads it and runs it there.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::DataOf;
using test::ErrorOf;
using test::Mentions;
using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> SizesOf(std::string_view text,
                                 const ExportOptions& options = {}) {
  const auto exported = Exported::Convert(test::Parse(text), options);
  EXPECT_OK(exported);
  return DeclaredSizes(exported.value().onnx().program);
}

std::string FileOf(std::string_view text, std::vector<std::string> flags = {}) {
  flags.emplace_back("--no-verify");
  return test::ExportFile(test::WriteFile("model.txt", text), std::move(flags));
}

void ExpectGives(const std::string& path, const Tensors& inputs,
                 const Tensors& expected) {
  const auto outputs = test::RunInOnnxRuntime(path, DataOf(inputs));
  ASSERT_OK(outputs);
  test::ExpectClose(*outputs, DataOf(expected));
}

TEST(DeclaredSizes, TwoOppositeBoundsAreAnEquality) {
  EXPECT_THAT(SizesOf(R"(size a = 3 size b = 6
                         guard 2 * a <= b
                         guard b <= 2 * a
                         graph(%x: f32[a], %y: f32[b]) { return %x, %y })"),
              ElementsAre("2*a == b"));
}

TEST(DeclaredSizes, SizesThatBroadcastMustAgree) {
  EXPECT_THAT(SizesOf(R"(graph(%x: f32[a=3], %y: f32[b=3]) {
                           %z = aten::add(%x, %y)
                           return %z })"),
              ElementsAre("a == b or a == 1 or b == 1"));
}

TEST(DeclaredSizes, ASliceThatIsCutShortMayBroadcast) {
  ExpectGives(FileOf(R"(graph(%x: f32[n=3], %y: f32[2]) {
                          %front = aten::slice(%x, 0, 0, 2)
                          %sum = aten::add(%front, %y)
                          return %front, %sum })",
                     {"--runtime-asserts"}),
              {Ones({1}), Ones({2})}, {Ones({1}), Full({2}, 2.0)});
}

TEST(DeclaredSizes, CountedIndicesStayWithinTheirAxis) {
  EXPECT_THAT(SizesOf(R"(graph(%x: f32[a=3], %mask: f32[b=3, 4]) {
                           %rows = aten::arange(a)
                           %y = aten::index(%mask, [%rows, %rows])
                           return %y })"),
              ElementsAre("a <= 4", "b >= a"));
  EXPECT_THAT(SizesOf(R"(graph(%x: f32[a=3], %table: f32[4]) {
                           %rows = aten::arange(a)
                           %wrapped = aten::remainder_(%rows, 4)
                           %y = aten::index(%table, [%rows])
                           return %y })"),
              IsEmpty());
}

TEST(DeclaredSizes, AnIntegerInputIsNotNegative) {
  EXPECT_THAT(SizesOf(R"(size k = 3
                         graph(%k: int) {
                           %y = python::sym_max(%k, -2)
                           return %y })"),
              ElementsAre("k >= 0"));
}

TEST(DeclaredSizes, AnAnswerTakenInABranchIsDeclared) {
  constexpr std::string_view kGraph = R"(
    graph(%x: f32[n, 2], %flag: bool[]) {
      %y = prim::If(%flag) region() {
        %squeezed = aten::squeeze(%x, 0)
        return %squeezed
      } region() {
        return %x
      }
      return %y })";
  EXPECT_THAT(SizesOf(absl::StrCat("size n = 3 guard n != 1", kGraph)),
              ElementsAre("n != 1"));
  EXPECT_THAT(
      SizesOf(absl::StrCat("size n = 3", kGraph), {.backend = "legacy"}),
      ElementsAre("n != 1"));
}

TEST(EmptyTensors, AProductBroadcastsAndSumsNothing) {
  const auto model = [](const Tensor& x) {
    const Tensor one = x.unsqueeze(1), two = Stack({x, x * 2}, 1),
                 matrix = x.sum({0});
    const auto turned = [](const Tensor& y) { return y.transpose(-2, -1); };
    return Tensors{
        one.matmul(turned(two)),  turned(one).matmul(two),
        turned(x).matmul(x),      turned(matrix).matmul(x),
        turned(x).matmul(matrix), two.matmul(turned(two.sum({0}, true)))};
  };
  const std::string path = test::NewPath();
  const auto exported =
      Export(model, Inputs(Randn({2, 5, 4})), path,
             {.dynamic_shapes = Sizes{Dim("n"), Dim("m"), 4}, .verify = false});
  ASSERT_OK(exported);
  EXPECT_THAT(DeclaredSizes(exported->onnx().program), IsEmpty());
  for (const int64_t n : {0, 1, 6}) {
    for (const int64_t m : {0, 3})
      test::ExpectRuns(path, model, Randn({n, m, 4}));
  }
}

TEST(EmptyTensors, ASizeThatIsAlwaysZeroSurvivesAtEveryOpset) {
  for (const char* opset : {"--opset=11", "--opset=13", "--opset=20"}) {
    const std::string path = FileOf(R"(graph(%x: f32[n=3, m=5, 4]) {
        %none = aten::slice(%x, 0, n)
        %y = aten::repeat_interleave(%none, 3, 0)
        return %y })",
                                    {opset});
    ExpectGives(path, {Randn({6, 0, 4})}, {Zeros({0, 0, 4})});
    ExpectGives(path, {Randn({6, 2, 4})}, {Zeros({0, 2, 4})});
  }
}

TEST(EmptyTensors, AreNotDeclaredWhereOnnxRuntimeWouldCrash) {
  constexpr std::string_view kText = R"(graph(%x: f32[n=3, 4, 5]) {
      %y = aten::group_norm(%x, 2)
      return %y })";
  EXPECT_THAT(SizesOf(kText), ElementsAre("n >= 1"));
  EXPECT_THAT(
      ErrorOf(test::RunInOnnxRuntime(FileOf(kText, {"--runtime-asserts"}),
                                     DataOf({Randn({0, 4, 5})}))),
      Mentions({"assert: n >= 1"}));
}

TEST(Loading, StaticValuesMayWaitForRuntimeAsserts) {
  const std::string path = FileOf(R"(size n = 3 max 8
      graph(%x: f32[n], %y: f32[2, 3]) {
        %sum = aten::sum(%x)
        %flat = aten::flatten(%y)
        return %sum, %flat })",
                                  {"--runtime-asserts"});
  ExpectGives(path, {Ones({5}), Ones({2, 3})}, {Full({}, 5.0), Ones({6})});
  EXPECT_THAT(
      ErrorOf(test::RunInOnnxRuntime(path, DataOf({Ones({9}), Ones({2, 3})}))),
      Mentions({"assert: n <= 8"}));
}

}  // namespace
}  // namespace ferry
