// What an export for OpenVINO says, and where it is verified.

#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "ferry/api/export.h"
#include "ferry/api/extensions.h"
#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/ir/parser.h"
#include "ferry/runtime/testing/openvino.h"
#include "gmock/gmock.h"

namespace ferry {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr char kRelu[] =
    "graph(%x: f32[n=3]) { %y = aten::relu(%x) return %y }";

// Stands in for where the library is installed, or is not.
class OpenVinoExport : public testing::Test {
 protected:
  OpenVinoExport() { Install(runtime::PinnedOpenVino().openvino_library); }
  ~OpenVinoExport() override { unsetenv("FERRY_OPENVINO"); }

  static void Install(const std::string& path) {
    setenv("FERRY_OPENVINO", path.c_str(), /*replace=*/1);
  }

  absl::StatusOr<Exported> Try(std::string_view text) const {
    return Export(ParseProgram(text).value(), "", options_);
  }

  std::vector<std::string> DevicesUsed() const {
    const Exported exported = Try(kRelu).value();
    std::vector<std::string> devices;
    for (const Trial& trial : exported.verification()->trials)
      AddOnce(trial.device.substr(0, trial.device.find(' ')), devices);
    return devices;
  }

  void ExpectPassesInOpenVino(std::string_view text) const {
    const absl::StatusOr<Exported> exported = Try(text);
    ASSERT_TRUE(exported.ok()) << exported.status();
    EXPECT_THAT(
        exported->verification()->trials,
        Contains(AllOf(testing::Field(&Trial::device, StartsWith("openvino")),
                       testing::Field(&Trial::outcome, Outcome::kPassed))));
  }

  ExportOptions options_ = {.target = "openvino"};
};

TEST_F(OpenVinoExport, IsVerifiedThereUnlessDevicesAreChosen) {
  EXPECT_THAT(DevicesUsed(), ElementsAre("cpu", "openvino"));
  options_.verification = {.in_target_runtime = false};
  EXPECT_THAT(DevicesUsed(), ElementsAre("cpu"));
  options_.verification = {.devices = {"cuda-emulated"}};
  EXPECT_THAT(DevicesUsed(), ElementsAre("cuda-emulated"));
  options_ = {};
  EXPECT_THAT(DevicesUsed(), ElementsAre("cpu"));
}

TEST_F(OpenVinoExport, NotesAMissingLibraryEvenIfStrict) {
  Install("/no/such.so");
  options_.verification.strict = true;
  const absl::StatusOr<Exported> exported = Try(kRelu);
  ASSERT_TRUE(exported.ok()) << exported.status();
  EXPECT_THAT(exported->verification()->notes,
              Contains(StartsWith("Not verified on openvino: cannot load")));
}

TEST_F(OpenVinoExport, FailsIfTheLibraryThatIsNamedDoesNotLoad) {
  options_.verification.openvino_library = "/no/such.so";
  EXPECT_TRUE(absl::IsUnavailable(Try(kRelu).status()));
}

TEST_F(OpenVinoExport, FindsADefectThatOnlyTheRuntimeHas) {
  onnx_backend::Target target = onnx_backend::PortableTarget();
  target.name = options_.target = "careless";
  target.device = "openvino";
  Extensions extensions;
  extensions.AddTarget(target);
  options_.extensions = &extensions;
  const absl::Status status = Try(R"(graph(%x: f32[1,1,8,8]) {
      %y = aten::_upsample_bicubic2d_aa(%x, [3, 3], False) return %y })")
                                  .status();
  EXPECT_TRUE(absl::IsDataLoss(status)) << status;
  EXPECT_THAT(status.message(), HasSubstr("on openvino"));
}

TEST_F(OpenVinoExport, WarnsOfIntegersThatTheCallerDecides) {
  options_.verify = false;
  EXPECT_THAT(Try(R"(graph(%x: i64[3]) {
      %y = aten::mul(%x, 1000003) loc("hash.py":4) return %y })")
                  ->warnings(),
              ElementsAre(AllOf(HasSubstr("32 bits"), HasSubstr("hash.py:4"))));
  EXPECT_THAT(Try(R"(graph(%table: f32[9,2], %ids: i64[3]) {
      %y = aten::embedding(%table, %ids) return %y })")
                  ->warnings(),
              IsEmpty());
}

TEST_F(OpenVinoExport, AGroupedProductEndsWithZerosFromItsRows) {
  const auto exported = Try(R"(
      graph(%x: f32[n=6,4], %w: f32[2,4,4]) {
        %column = aten::select(%x, 1, 0)
        %flags = aten::gt(%column, 0)
        %count = aten::sum(%flags, dtype=i32)
        %half = aten::floor_divide(%count, 2)
        %ends = aten::stack([%half, %count])
        %y = transformers::grouped_mm_fallback(%x, %w, %ends)
        return %y
      })");
  ASSERT_TRUE(exported.ok()) << exported.status();
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed);
  EXPECT_THAT(exported->ToString(), HasSubstr("Where("));
}

TEST_F(OpenVinoExport, WarnsOfDoublesAndOfAsserts) {
  EXPECT_THAT(
      Try("graph(%x: f64[3]) { %y = aten::sin(%x) return %y }")->warnings(),
      ElementsAre(HasSubstr("f64 in f32")));
  // The fallback to the legacy backend asserts that n is not 1.
  EXPECT_THAT(
      Try("graph(%x: f32[n=3,2]) { %y = aten::squeeze(%x, 0) return %y }")
          ->warnings(),
      Contains(HasSubstr("start_async()")));
}

TEST_F(OpenVinoExport, RefusesAssertsThatAreAskedFor) {
  options_.runtime_asserts = true;
  EXPECT_THAT(
      Try("graph(%x: f32[n=3]) { %y = aten::select(%x, 0, 2) return %y }")
          .status()
          .message(),
      HasSubstr("refuses run-time asserts"));
}

TEST_F(OpenVinoExport, KeepsTheShapeOfAnEmptyConstant) {
  ExpectPassesInOpenVino(
      "graph(%x: f32[1,0,3]) { %y = aten::cos(%x) return %y }");
}

// Rounding leaves many ties. The longer axis needs two digits.
TEST_F(OpenVinoExport, OrdersTiesByIndex) {
  for (const char* axis : {"n=9", "40000"}) {
    for (const char* call : {"sort(%r, 0, True)", "topk(%r, 5, 0)"}) {
      SCOPED_TRACE(absl::StrCat(axis, ": ", call));
      ExpectPassesInOpenVino(absl::StrCat(
          "graph(%x: f32[", axis, ", 2]) { %s = aten::mul(%x, 3) ",
          "%r = aten::round(%s) %v, %y = aten::", call, " return %y }"));
    }
  }
}

TEST_F(OpenVinoExport, TransformsAndResizesAtAnySize) {
  for (const char* text : {R"(graph(%x: f32[2,n=20]) {
          %z = aten::fft_rfft(%x) %y = aten::view_as_real(%z) return %y })",
                           R"(graph(%x: f32[2,400]) {
          %z = aten::fft_ifft(%x) %y = aten::view_as_real(%z) return %y })",
                           R"(graph(%x: f32[1,1,h=7,w=9]) {
          %y = aten::_upsample_bicubic2d_aa(%x, [4, 6], False) return %y })"}) {
    SCOPED_TRACE(text);
    ExpectPassesInOpenVino(text);
  }
}

}  // namespace
}  // namespace ferry
