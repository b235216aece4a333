// For tests: a source program and an ONNX model, written side by side.
#ifndef FERRY_RUNTIME_VERIFY_TWINS_H_
#define FERRY_RUNTIME_VERIFY_TWINS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "ferry/core/ir/parser.h"
#include "ferry/runtime/testing/models.h"
#include "ferry/runtime/verify/verify.h"
#include "gtest/gtest.h"

namespace ferry::verify {

struct Twins {
  void InSource(std::string_view name, std::string_view type, const Dims& shape,
                const std::vector<double>& values) {
    absl::StrAppend(&source, "%", name, " = constant(", type, "[",
                    absl::StrJoin(shape, ","), "]{", absl::StrJoin(values, ","),
                    "})\n");
  }
  void InExport(std::string_view name, std::string_view type, const Dims& shape,
                const std::vector<double>& values) {
    initializers.push_back(absl::StrCat(
        type, shape.empty() ? "" : "[" + absl::StrJoin(shape, ",") + "]", " ",
        name, " = {", absl::StrJoin(values, ","), "}"));
  }

  // Both take x and give y.
  Program Source(const HostTensor& example) const {
    auto program =
        ParseProgram(absl::StrCat("graph(%x: ", Type::Of(example).ToString(),
                                  ") {\n", source, "\nreturn %y }"));
    EXPECT_EQ(program.status(), absl::OkStatus());
    program->is_elaborated = true;
    program->examples = {example};
    return *std::move(program);
  }
  std::string Export(const HostTensor& example) const {
    return runtime::WriteModel(
        absl::StrCat("(", IsFloat(example.dtype()) ? "float[" : "int64[",
                     absl::StrJoin(example.shape(), ","),
                     "] x) => (float[] y) <", absl::StrJoin(initializers, ", "),
                     "> {", nodes, "}"),
        21);
  }
  Verification Verify(const HostTensor& example,
                      const VerifyOptions& options = {}) const {
    const auto result = VerifyExport(Source(example), Export(example), options);
    EXPECT_EQ(result.status(), absl::OkStatus());
    return result.value_or(Verification());
  }

  std::string source, nodes;
  std::vector<std::string> initializers;
};

// Lines of a source that round a value as DynamicQuantizeLinear does.
inline std::string DynamicRounding(std::string_view from, std::string_view to) {
  return absl::Substitute(R"(
      %$1_least = aten::min(%$0)
      %$1_most = aten::max(%$0)
      %$1_low = aten::clamp_max(%$1_least, 0.0)
      %$1_high = aten::clamp_min(%$1_most, 0.0)
      %$1_range = aten::sub(%$1_high, %$1_low)
      %$1_wide = aten::clamp_min(%$1_range, 1e-20)
      %$1_step = aten::div(%$1_wide, 255.0)
      %$1_depth = aten::neg(%$1_low)
      %$1_none = constant(u8[]{0})
      %$1_zero = ferry::quantize(%$1_depth, %$1_step, %$1_none, 0, 0, 0, 255)
      %$1_codes = ferry::quantize(%$0, %$1_step, %$1_zero, 0, 0, 0, 255)
      %$1 = ferry::dequantize(%$1_codes, %$1_step, %$1_zero, 0, 0, 8)
      )",
                          from, to);
}

#define EXPECT_PASSES(verification)                        \
  do {                                                     \
    const Verification& found = (verification);            \
    EXPECT_EQ(found.outcome(), Outcome::kPassed)           \
        << found.ToString() << found.DescribeDifference(); \
  } while (false)

}  // namespace ferry::verify

#endif  // FERRY_RUNTIME_VERIFY_TWINS_H_
