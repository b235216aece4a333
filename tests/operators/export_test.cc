// What the sweep cannot see: which nodes an export has, what is refused, and
// operators in combination.

#include "ferry/api/export.h"

#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/ir/parser.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "ferry/tests/operators/samples.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "onnx/onnx_pb.h"

namespace ferry::operator_tests {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

absl::StatusOr<Exported> Convert(std::string_view text, int opset) {
  absl::StatusOr<Program> program = ParseProgram(text);
  if (!program.ok()) return program.status();
  return Exported::Convert(
      *std::move(program),
      {.backend = opset < 18 ? "legacy" : "dynamo",
       .opset = opset,
       .verification = {.devices = {"cpu", "onnxruntime"},
                        .onnxruntime_library =
                            runtime::PinnedOnnxRuntime().onnxruntime_library}});
}

// The operators of an export that both runtimes have been seen to run right.
std::vector<std::string> VerifiedOperators(std::string_view text, int opset) {
  absl::StatusOr<Exported> exported = Convert(text, opset);
  const absl::Status status =
      exported.ok() ? exported->Verify() : exported.status();
  EXPECT_TRUE(status.ok()) << status;
  std::vector<std::string> names;
  if (!status.ok()) return names;
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed)
      << exported->verification()->ToString();
  Walk(exported->onnx().program.graph, [&](const Node& node) {
    if (!node.Is(kConstantOp)) names.push_back(node.op);
  });
  return names;
}

std::string Refusal(std::string_view text, int opset = 20) {
  return std::string(Convert(text, opset).status().message());
}

// The first output, for inputs in the notation of samples.
HostTensor Output(std::string_view text, int opset, std::string_view inputs,
                  const std::string& device) {
  auto outputs =
      Convert(text, opset).value().Run(ParseTensors(inputs).value(), device);
  EXPECT_TRUE(outputs.ok()) << outputs.status();
  return outputs.value()[0];
}

TEST(Opsets, EachHasItsIrVersion) {
  const std::map<int, int> expected = {{11, 6},  {12, 7},  {14, 7},  {15, 8},
                                       {18, 8},  {19, 9},  {20, 9},  {21, 10},
                                       {22, 10}, {23, 11}, {24, 12}, {25, 13}};
  const std::string path = testing::TempDir() + "/opset.onnx";
  for (const auto& [opset, version] : expected) {
    ASSERT_TRUE(
        Convert("graph(%x: f32[2]) { %y = aten::relu(%x) return %y }", opset)
            .value()
            .Save(path)
            .ok());
    const auto file = ModelFile::Open(path);
    EXPECT_EQ(file.value().proto().ir_version(), version) << opset;
    EXPECT_EQ(file.value().proto().opset_import(0).version(), opset);
  }
}

TEST(Opsets, ARefusalNamesTheOpsetAndTheLine) {
  EXPECT_THAT(
      Refusal(R"(graph(%x: f32[3], %i: i64[3]) {
                %y = aten::scatter_add(%x, 0, %i, %x) loc("net.py":7)
                return %y })",
              15),
      AllOf(HasSubstr("needs opset 16 or later"), HasSubstr("net.py:7")));
  EXPECT_THAT(
      Refusal("graph(%x: f32[3]) { %y = aten::to(%x, bf16) return %y }", 12),
      HasSubstr("bf16 needs opset 13"));
}

TEST(Opsets, GeluIsWholeFromOpset20) {
  constexpr std::string_view kText =
      "graph(%x: f32[n=5]) { %y = aten::gelu(%x) return %y }";
  EXPECT_THAT(VerifiedOperators(kText, 19), Contains("Erf"));
  EXPECT_THAT(VerifiedOperators(kText, 20), ElementsAre("Gelu"));
}

TEST(Opsets, CausalGroupedAttentionIsWholeFromOpset23) {
  constexpr std::string_view kText = R"(
    graph(%q: f32[b=2, 4, n=3, 2], %k: f32[b, 2, n, 2]) {
      %y = aten::scaled_dot_product_attention(%q, %k, %k, is_causal=True, enable_gqa=True)
      return %y })";
  EXPECT_THAT(VerifiedOperators(kText, 22), Contains("Softmax"));
  EXPECT_THAT(VerifiedOperators(kText, 23), ElementsAre("Attention"));
}

TEST(Opsets, ASingleCausalQuerySeesOnlyTheFirstKey) {
  EXPECT_THAT(VerifiedOperators(R"(
    graph(%q: f32[1, 2, n=3, 2], %k: f32[1, 2, m=5, 2]) {
      %y = aten::scaled_dot_product_attention(%q, %k, %k, is_causal=True)
      return %y })",
                                23),
              Contains("Attention"));
}

TEST(Opsets, RmsNormIsWholeFromOpset23AlsoIfSpelledOut) {
  for (const char* body : {"%y = aten::rms_norm(%x, [4], %w)",
                           R"(%square = aten::pow(%x, 2)
                              %mean = aten::mean(%square, [-1], True)
                              %sum = aten::add(%mean, 0.25)
                              %factor = aten::rsqrt(%sum)
                              %unit = aten::mul(%x, %factor)
                              %y = aten::mul(%w, %unit))"}) {
    const std::string text = absl::StrCat(
        "graph(%x: f32[n=3, 4], %w: f32[4]) {", body, " return %y }");
    EXPECT_THAT(VerifiedOperators(text, 22), Contains("ReduceMean"));
    EXPECT_THAT(VerifiedOperators(text, 23), ElementsAre("RMSNormalization"));
  }
}

TEST(Opsets, RotaryEmbeddingNeedsTheSameAnglesInBothHalves) {
  constexpr std::string_view kText = R"(
    graph(%x: f32[b=2, 3, n=5, 4], %a: f32[1, n, 2], %other: f32[1, n, 2]) {
      %angles = aten::cat([%a, SECOND], -1)
      %heads = aten::unsqueeze(%angles, 1)
      %cos = aten::cos(%heads)
      %sin = aten::sin(%heads)
      %front = aten::slice(%x, 3, 0, 2)
      %back = aten::slice(%x, 3, 2)
      %negated = aten::neg(%back)
      %turned = aten::cat([%negated, %front], -1)
      %p = aten::mul(%x, %cos)
      %q = aten::mul(%turned, %sin)
      %y = aten::add(%p, %q)
      return %y })";
  const std::string same = absl::StrReplaceAll(kText, {{"SECOND", "%a"}});
  EXPECT_THAT(VerifiedOperators(same, 23),
              AllOf(Contains("RotaryEmbedding"), Not(Contains("Neg"))));
  EXPECT_THAT(VerifiedOperators(same, 22), Not(Contains("RotaryEmbedding")));
  EXPECT_THAT(
      VerifiedOperators(absl::StrReplaceAll(kText, {{"SECOND", "%other"}}), 23),
      Not(Contains("RotaryEmbedding")));
}

TEST(Types, AConvolutionOfDoublesWarnsThatItRunsInF32) {
  EXPECT_THAT(
      Convert("graph(%x: f64[1, 1, 3]) { %y = aten::conv1d(%x, %x) return %y }",
              20)
          .value()
          .warnings(),
      ElementsAre(HasSubstr("Conv on f64 in f32")));
  EXPECT_THAT(Convert("graph(%x: f64[3]) { %y = aten::atan(%x) return %y }", 20)
                  .value()
                  .warnings(),
              ElementsAre());
}

TEST(Types, LayersOfIntegersAreRefusedByName) {
  EXPECT_THAT(
      Refusal(
          "graph(%x: i64[1, 1, 3]) { %y = aten::conv1d(%x, %x) return %y }"),
      HasSubstr("convolving integers is not supported"));
  EXPECT_THAT(Refusal("graph(%x: i64[1, 1, 3]) { %y = aten::avg_pool1d(%x, "
                      "[2]) return %y }"),
              HasSubstr("averaging integers is not supported"));
}

TEST(EmptyTensors, AReshapeTakesZeroAsASizeBeforeAllowzeroExists) {
  constexpr std::string_view kText = R"(
    graph(%x: f32[a=2, b=3, 6]) {
      %y = aten::view(%x, [2, b, 3, a])
      return %y })";
  for (const char* device : {"cpu", "onnxruntime"}) {
    EXPECT_THAT(Output(kText, 11, "f32[0,3,6]{}", device).shape(),
                ElementsAre(2, 3, 3, 0));
    EXPECT_THAT(Output(kText, 11, "f32[5,0,6]{}", device).shape(),
                ElementsAre(2, 0, 3, 5));
  }
  EXPECT_THAT(VerifiedOperators(kText, 11), Contains("Reshape"));
}

TEST(EmptyTensors, NoRowsToSortDoNotCrashOnnxRuntime) {
  EXPECT_THAT(
      Output("graph(%x: f32[n=2, 3]) { %v, %i = aten::topk(%x, 2) return %i }",
             20, "f32[0,3]{}", "onnxruntime")
          .shape(),
      ElementsAre(0, 2));
}

TEST(Complex, AWriteToAPartReachesTheTensor) {
  constexpr std::string_view kText = R"(
    graph(%x: f32[n=2, 2]) {
      %z = aten::view_as_complex(%x)
      %square = aten::mul(%z, %z)
      %part = aten::imag(%square)
      %doubled = aten::mul_(%part, 2)
      %sum = aten::add_(%square, %z)
      %y = aten::view_as_real(%square)
      return %y })";
  EXPECT_THAT(Output(kText, 20, "f32[1,2]{1,2}", "cpu").ToDoubles(),
              ElementsAre(-2, 10));
  EXPECT_THAT(VerifiedOperators(kText, 11), Contains("Mul"));
}

TEST(Complex, WhatCannotBeExpressedIsRefusedByName) {
  const auto refusal = [](std::string_view call) {
    return Refusal(absl::StrCat(
        "graph(%x: f32[3, 2]) { %z = aten::view_as_complex(%x) %y = ", call,
        " return %y }"));
  };
  EXPECT_THAT(refusal("aten::neg(%z)"), HasSubstr("a complex input or output"));
  EXPECT_THAT(refusal("aten::var(%z)"),
              HasSubstr("aten::var: a complex operand"));
  EXPECT_THAT(refusal("aten::tanh(%z)"),
              HasSubstr("aten::tanh: a complex operand"));
}

TEST(AsStrided, AWriteReachesTheTensor) {
  EXPECT_THAT(Output(R"(graph(%x: f32[2, 2]) {
                %y = aten::clone(%x)
                %diagonal = aten::as_strided(%y, [2], [3])
                %zeroed = aten::zero_(%diagonal)
                return %y })",
                     20, "f32[2,2]{1,2,3,4}", "cpu")
                  .ToDoubles(),
              ElementsAre(0, 2, 3, 0));
}

TEST(Complex, ATransformMayHaveALargePrimeLength) {
  EXPECT_THAT(VerifiedOperators(R"(graph(%x: f32[257]) {
                %z = aten::fft_fft(%x)
                %y = aten::view_as_real(%z)
                return %y })",
                                20),
              Contains("DFT"));
}

TEST(BadArguments, AreRefusedByName) {
  constexpr std::pair<const char*, const char*> kCalls[] = {
      {"as_strided(%row, [3], [9223372036854775807])", "overflow"},
      {"max_pool1d(%signal, [4611686018427387904])", "out of range"},
      {"conv1d(%signal, %signal, groups=1152921504606846976)", "overflow"},
      {"take_along_dim(%scalar, %index, 0)", "out of range for rank 0"},
      {"upsample_nearest2d(%image, [4], [2.0])", "needs a size or a scale"},
      {"trapezoid(%signal, %row, dim=5)", "out of range for rank 3"},
      {"scaled_dot_product_attention(%image, %image, %image, %empty)",
       "do not broadcast"},
  };
  for (const auto& [call, cause] : kCalls) {
    EXPECT_THAT(Refusal(absl::StrCat(
                    R"(graph(%scalar: f32[], %index: i64[], %row: f32[2],
                             %empty: f32[1, 0], %signal: f32[1, 16, 2],
                             %image: f32[1, 1, 2, 2]) { %y = aten::)",
                    call, " return %y }")),
                HasSubstr(cause));
  }
}

TEST(Sizes, CompareRightWhereTheirDifferenceOverflows) {
  EXPECT_THAT(Output(R"(graph(%x: f32[1]) {
                %y = python::ne(9223372036854775807, -1)
                return %y })",
                     20, "f32[1]{0}", "cpu")
                  .ToDoubles(),
              ElementsAre(1));
}

struct Distribution {
  std::string_view call;  // %x is f32[20000], and %p is [1, 0, 3].
  double mean;
  double deviation;
};

// At the tolerance of six standard errors, chance fails this once in 10^7 runs.
TEST(Random, DrawsHaveTheirDistribution) {
  constexpr Distribution kDistributions[] = {
      {"uniform(%x, 1.0, 3.0)", 2, 0.57735},
      {"normal_functional(%x, 1.0, 2.0)", 1, 2},
      {"bernoulli(%x, 0.2)", 0.2, 0.4},
      {"randint_like(%x, 2, 5)", 3, 0.8165},
      {"exponential(%x, 2.0)", 0.5, 0.5},
      {"geometric(%x, 0.5)", 2, 1.41421},
      {"log_normal(%x, 0.0, 0.25)", 1.03174, 0.26202},
      {"multinomial(%p, 20000, True)", 1.5, 0.86603},
      {"dropout(%x, 0.2, True)", 1, 0.5},
  };
  const std::vector<double> ones(20000, 1);
  const HostTensor inputs[] = {
      HostTensor::FromDoubles(DType::kF32, {std::ssize(ones)}, ones),
      ParseTensors("f32[3]{1,0,3}").value()[0]};
  for (const auto& [call, mean, deviation] : kDistributions) {
    for (const int opset : {20, 22}) {
      for (const char* device : {"cpu", "onnxruntime"}) {
        SCOPED_TRACE(absl::StrCat(call, " at opset ", opset, " on ", device));
        const std::string text = absl::StrCat(
            "graph(%x: f32[20000], %p: f32[3]) { %a = aten::", call,
            " %b = aten::", call, " return %a, %b }");
        const auto outputs = Convert(text, opset).value().Run(inputs, device);
        ASSERT_TRUE(outputs.ok()) << outputs.status();
        EXPECT_NE((*outputs)[0], (*outputs)[1]);
        double sum = 0, squares = 0;
        for (const double x : (*outputs)[0].ToDoubles()) {
          sum += x;
          squares += (x - mean) * (x - mean);
        }
        const double count = ones.size(),
                     error = 6 * deviation / std::sqrt(count);
        EXPECT_NEAR(sum / count, mean, error);
        // Long tails make the deviation up to twice as uncertain.
        EXPECT_NEAR(std::sqrt(squares / count), deviation, 2 * error);
      }
    }
  }
}

}  // namespace
}  // namespace ferry::operator_tests
