#ifndef FERRY_TESTS_OPERATORS_SKIPS_H_
#define FERRY_TESTS_OPERATORS_SKIPS_H_

// Everything that the sweep leaves out, and why. Any other error fails it.

#include <span>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "ferry/tests/operators/samples.h"
#include "gtest/gtest.h"

namespace ferry::operator_tests {

// Samples that a whole test leaves out.
struct Exclusion {
  std::string_view reason;
  bool (*applies)(const Sample&);
};

inline constexpr Exclusion kNotInPyTorch = {
    "none of PyTorch, torchao and torchvision has the operator, so there is no "
    "result to compare with",
    [](const Sample& s) {
      if (s.op.starts_with("quantized_decomposed::"))
        return absl::StrContains(s.op, "::embedding_");
      return !s.op.starts_with("torchao::") && !s.op.starts_with("aten::") &&
             !s.op.starts_with("python::") && !s.op.starts_with("torch_nn::") &&
             !s.op.starts_with("torch_attn::") &&
             !s.op.starts_with("torchvision::");
    }};
inline constexpr Exclusion kGivesNothing = {
    "a check has no result to export", [](const Sample& s) {
      return s.op.starts_with("aten::_assert") ||
             s.op.starts_with("aten::sym_constrain");
    }};
inline constexpr Exclusion kTakesNoTensor = {
    "without a tensor, no size can be dynamic",
    [](const Sample& s) { return !absl::StrContains(s.FullArguments(), '{'); }};
inline constexpr Exclusion kTakesNoF32 = {
    "there is no f32 tensor to give another type",
    [](const Sample& s) { return !absl::StrContains(s.arguments, "f32["); }};

// Runs that one test leaves out.
inline constexpr std::string_view kOpsetLacksIt =
    "the refusal names an opset nearer the default";
inline constexpr std::string_view kSameGraph =
    "the opset before gave the same graph, which was run";
inline constexpr std::string_view kSizeNotDeclared =
    "the export declares that this size is not 0";

// An error of the source, by a part of its message, and why it is the right
// answer.
struct ExpectedError {
  std::string_view message, reason;
};

inline constexpr ExpectedError kErrorsOnEmptyTensors[] = {
    {"is out of range for size 0",
     "the call picks an element, by its indices or as a median does, and there "
     "is none"},
    {"the range does not fit the axis", "the sample's range needs elements"},
    {"aten::embedding_bag: the index",
     "the sample's offsets name bags or indices that are gone"},
    {"aten::masked_scatter: the index",
     "the source has fewer elements than the mask selects"},
    {"results, but the graph expects",
     "an empty tensor has another number of chunks than the sample"},
    {"the data gives the size",
     "the sample's mask or offsets count elements that are gone"},
    {"sparse::uncompress: the index",
     "the sample's rows start at entries that are gone"},
    {"aten::lstm: the shapes", "the sample's states no longer fit its input"}};
inline constexpr ExpectedError kErrorsInOtherTypes[] = {
    {"a transform of 16-bit floats",
     "Ferry refuses it, since the result would be a complex type of 16-bit "
     "parts"},
    {"a complex type other than c64 and c128",
     "Ferry has no complex type of 16-bit parts"},
    {"a region of 16-bit floats",
     "Ferry refuses it, since their rounding moves the edges of bins"},
    {"aten::nextafter: a type other than f32 and f64",
     "Ferry refuses nextafter of 16-bit floats"}};
inline constexpr ExpectedError kErrorsUnderVmap[] = {
    {"that depends on the example",
     "examples cannot share a size or a Python number that their data decides"},
    {"to one shared tensor", "PyTorch refuses this write too"},
    {"a view by strides", "Ferry refuses as_strided of a batched tensor"}};

// The reason goes into the test's XML report.
inline void Skip(std::string_view reason) {
  testing::Test::RecordProperty("skipped_in_part", std::string(reason));
}

inline void SkipFor(const absl::Status& error,
                    std::span<const ExpectedError> expected) {
  for (const auto& [message, reason] : expected) {
    if (absl::StrContains(error.message(), message)) return Skip(reason);
  }
  ADD_FAILURE() << "skips.h has no reason for: " << error;
}

}  // namespace ferry::operator_tests

#endif  // FERRY_TESTS_OPERATORS_SKIPS_H_
