// The openvino device.

#include "ferry/runtime/testing/models.h"
#include "ferry/runtime/testing/openvino.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(OpenVinoDevice, ExchangesEveryCommonType) {
  for (const auto& [name, dtype] : {std::pair{"float", DType::kF32},
                                    {"float16", DType::kF16},
                                    {"bfloat16", DType::kBF16},
                                    {"double", DType::kF64},
                                    {"bool", DType::kBool},
                                    {"int8", DType::kI8},
                                    {"int16", DType::kI16},
                                    {"int32", DType::kI32},
                                    {"int64", DType::kI64},
                                    {"uint8", DType::kU8},
                                    {"uint16", DType::kU16},
                                    {"uint32", DType::kU32},
                                    {"uint64", DType::kU64}}) {
    const auto outputs =
        RunModel(std::string("(") + name + "[1,3] x) => (" + name +
                     "[3,1] y) { y = Transpose(x) }",
                 {Floats({1, 3}, {3, 0, 100}).Cast(dtype)}, PinnedOpenVino());
    ASSERT_TRUE(outputs.ok()) << name << ": " << outputs.status();
    EXPECT_EQ((*outputs)[0], Floats({3, 1}, {3, 0, 100}).Cast(dtype)) << name;
  }
}

TEST(OpenVinoDevice, TakesScalarsEmptyTensorsAndUnreadInputs) {
  const auto outputs = RunModel(
      "(float unread, float s, float[n] x) => (float t, float[n] y) "
      "{ t = Neg(s)  y = Add(x, s) }",
      {Floats({}, {7}), Floats({}, {2}), Floats({0}, {})}, PinnedOpenVino());
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_THAT(*outputs,
              testing::ElementsAre(Floats({}, {-2}), Floats({0}, {})));
}

TEST(OpenVinoDevice, ReportsAnErrorOnOneThreadAndRecovers) {
  const auto session = Session::Open(
      WriteModel("(float[n] x, int64[1] i) => (float[n] y) "
                 "{ [pick] p = GatherElements(x, i)  y = Mul(x, p) }"),
      PinnedOpenVino());
  ASSERT_TRUE(session.ok()) << session.status();
  EXPECT_THAT((*session)->device(), testing::StartsWith("openvino 2026."));
  EXPECT_THAT((*session)
                  ->Run({{Floats({3}, {1, 2, 3}), Ints({1}, {5})}})
                  .status()
                  .message(),
              AllOf(HasSubstr("OpenVINO: "), HasSubstr("pick")));
  const auto outputs = (*session)->Run({{Floats({2}, {1, 2}), Ints({1}, {1})}});
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_EQ((*outputs)[0], Floats({2}, {2, 4}));
}

TEST(OpenVinoDevice, HasNoObserver) {
  EXPECT_TRUE(absl::IsUnimplemented(
      RunModel("(float x) => (float y) { y = Neg(x) }", {Floats({}, {1})},
               PinnedOpenVino(), {[](const ExecutedNode&) { return true; }})
          .status()));
}

TEST(OpenVinoDevice, SaysWhyALibraryDoesNotLoad) {
  const std::string path = WriteModel("(float x) => (float y) { y = Neg(x) }");
  for (const auto& [library, why] : {std::pair{"/no/such.so", "/no/such.so"},
                                     {"libm.so.6", "has no function ov_"}}) {
    const absl::Status status =
        Session::Open(path, {.device = "openvino", .openvino_library = library})
            .status();
    EXPECT_TRUE(absl::IsUnavailable(status)) << status;
    EXPECT_THAT(status.message(),
                AllOf(HasSubstr(why), HasSubstr("FERRY_OPENVINO")));
  }
}

}  // namespace
}  // namespace ferry::runtime
