#include "ferry/core/frontends/input_spec.h"

#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ferry {
namespace {

TEST(InputSpec, ReadsEveryUsualSpelling) {
  const InputSpec expected = {
      "data",
      DType::kF32,
      {{true, "batch", 2}, {false, "", 3}, {true}, {true}}};
  for (const char* text :
       {"data=f32[batch=2,3,?,?]",
        " data = float32 [ batch = 2, 3, None, -1 ] ",
        "data=torch.float32(batch=2, 3, ?, ?)", "data:FP32[batch=2,3,*,null,]",
        "'data=np.float32[batch=2,3,?,?]'",
        "\"data\"=float[batch=2,3,'?',?]\r\n"}) {
    const absl::StatusOr<InputSpec> spec = InputSpec::Parse(text);
    ASSERT_TRUE(spec.ok()) << spec.status();
    EXPECT_EQ(*spec, expected) << text;
  }
}

TEST(InputSpec, LeavesOutWhatIsNotGiven) {
  EXPECT_EQ(*InputSpec::Parse("(3,)"), (InputSpec{.sizes = {{.value = 3}}}));
  EXPECT_EQ(*InputSpec::Parse("input:0=i64[]"),
            (InputSpec{"input:0", DType::kI64}));
  EXPECT_EQ(*InputSpec::Parse("x=[?=5]"),
            (InputSpec{.name = "x", .sizes = {{true, "", 5}}}));
}

TEST(InputSpec, NamesWhatItCannotRead) {
  for (const auto& [text, problem] :
       std::initializer_list<std::pair<const char*, const char*>>{
           {"x=f32", "does not end in a shape"},
           {"x=int[2]", "'int' is not a type"},
           {"x=f32[2,,3]", "'' is not a number"},
           {"x=f32[-2]", "'-2' is not a number"},
           {"x=f32[1.5]", "'1.5' is not a number"},
           {"x=f32[n=]", "'n=' is not a number"},
           {"x=f32[9999999999,9999999999]", "too large"}}) {
    EXPECT_THAT(InputSpec::Parse(text).status().message(),
                testing::HasSubstr(problem));
  }
}

}  // namespace
}  // namespace ferry
