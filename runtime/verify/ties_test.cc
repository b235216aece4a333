// Deep models that round their activations, on Ferry's devices and in runtimes
// that fuse them.

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "ferry/runtime/testing/openvino.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/runtime/verify/twins.h"
#include "gmock/gmock.h"

namespace ferry::verify {
namespace {

using absl::StrCat;
using absl::Substitute;
using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr int64_t kWidth = 48;
constexpr int kDepth = 8;

enum class Style : uint8_t {
  kStatic,
  kTransposed,
  kSpelledOut,
  kDynamic,
  kFloat8,
  kBlocks,
};

// Layer `i` takes h<i> and gives h<i + 1>.
void AddLayer(Style style, int i, std::mt19937& random, Twins& t) {
  const auto named = [&](std::string_view text) {
    return absl::StrReplaceAll(text, {{"#", StrCat(i)}, {"@", StrCat(i + 1)}});
  };
  const auto both = [&](const char* name, bool is_float, const Dims& shape,
                        const std::vector<double>& values) {
    t.InSource(named(name), is_float ? "f32" : "u8", shape, values);
    t.InExport(named(name), is_float ? "float" : "uint8", shape, values);
  };
  // Seven bits, so that no processor saturates.
  std::vector<double> codes(kWidth * kWidth), bias(kWidth);
  for (double& code : codes) code = random() % 127 + 1;
  for (double& value : bias) value = (random() % 64) / 128.0 - 0.25;
  both("w#", false, {kWidth, kWidth}, codes);
  both("ws#", true, {}, {1.0 / 256});
  both("wz#", false, {}, {64});
  both("b#", true, {kWidth}, bias);
  both("s#", true, {}, {0.0173});
  both("z#", false, {}, {121});

  if (style == Style::kDynamic) {
    t.source += DynamicRounding(named("h#"), named("r#"));
  } else if (style == Style::kFloat8) {
    t.source += named(R"(%q# = aten::to(%h#, f8e4m3fn)
                         %r# = aten::to(%q#, f32)
                         )");
  } else if (style == Style::kBlocks) {
    t.source += named("%r# = aten::mul(%h#, 1.0)\n");
  } else {
    t.source += named(R"(%q# = ferry::quantize(%h#, %s#, %z#, 0, 0, 0, 255)
                         %r# = ferry::dequantize(%q#, %s#, %z#, 0, 0, 8)
                         )");
  }
  t.source += named(R"(%d# = ferry::dequantize(%w#, %ws#, %wz#, 0, 0, 8)
                       %p# = aten::matmul(%r#, %d#)
                       %a# = aten::add(%p#, %b#)
                       %h@ = aten::tanh(%a#)
                       )");

  // The nudge stands for another order of sums, and crosses ties on any
  // processor. Nudges would add up where no fixed grid absorbs them.
  const bool nudges =
      style != Style::kBlocks && (style != Style::kDynamic || i == 0);
  t.nodes += named(nudges ? " n# = Mul(h#, nudge) " : " n# = Identity(h#) ");
  t.nodes += named(style == Style::kDynamic      ? R"(
          r#_codes, step#, zero# = DynamicQuantizeLinear(n#)
          sums# = MatMulInteger(r#_codes, w#, zero#, wz#)
          f# = Cast<to=1>(sums#)  both# = Mul(step#, ws#)  p# = Mul(f#, both#))"
                   : style == Style::kStatic     ? R"(
          q# = QuantizeLinear(n#, s#, z#)  r# = DequantizeLinear(q#, s#, z#))"
                   : style == Style::kTransposed ? R"(
          t# = Transpose(n#)  tq# = QuantizeLinear(t#, s#, z#)
          q# = Transpose(tq#)  r# = DequantizeLinear(q#, s#, z#))"
                   : style == Style::kSpelledOut ? R"(
          steps# = Div(n#, s#)  whole# = Round(steps#)
          level# = Clip(whole#, lowest, highest)  r# = Mul(level#, s#))"
                   : style == Style::kFloat8
                       ? "q# = Cast<to=17>(n#)  r# = Cast<to=1>(q#)"
                       : "r# = Identity(n#)");
  if (style == Style::kBlocks) {
    std::vector<double> rows;
    rows.reserve(kWidth * kWidth);
    for (int64_t j = 0; j < kWidth * kWidth; ++j)
      rows.push_back(codes[j % kWidth * kWidth + j / kWidth]);
    t.InExport(named("nw#"), "uint8", {kWidth, 3, 16}, rows);
    t.InExport(named("ns#"), "float", {kWidth, 3},
               std::vector<double>(3 * kWidth, 1.0 / 256));
    t.InExport(named("nz#"), "uint8", {kWidth, 3},
               std::vector<double>(3 * kWidth, 64));
    t.nodes += named(R"( p# = com.microsoft.MatMulNBits<K=48, N=48, bits=8,
        block_size=16, accuracy_level=4>(r#, nw#, ns#, nz#))");
  } else if (style != Style::kDynamic) {
    t.nodes +=
        named(" d# = DequantizeLinear(w#, ws#, wz#)  p# = MatMul(r#, d#)");
  }
  t.nodes += named(" a# = Add(p#, b#)  h@ = Tanh(a#) ");
}

Twins DeepTwins(Style style, int seed = 0) {
  std::mt19937 random(seed);
  Twins twins = {"%h0 = aten::mul(%x, 1.0)\n", "h0 = Identity(x)"};
  std::vector<double> nudge(kWidth, 1);
  for (int64_t i = 0; i < kWidth; i += 2) nudge[i] = 1.00001;
  twins.InExport("nudge", "float", {kWidth}, nudge);
  twins.InExport("lowest", "float", {}, {-121});
  twins.InExport("highest", "float", {}, {134});
  for (int i = 0; i < kDepth; ++i) AddLayer(style, i, random, twins);
  twins.source += Substitute("%y = aten::mul(%h$0, 1.0)", kDepth);
  twins.nodes += Substitute("y = Identity(h$0)", kDepth);
  return twins;
}

HostTensor Rows(int seed = 0) {
  return runtime::Noise(DType::kF32, {40, kWidth}, seed);
}

Twins Edited(Twins twins, std::string_view from, std::string_view to,
             const char* type, double wrong) {
  EXPECT_EQ(absl::StrReplaceAll({{from, to}}, &twins.nodes), 1);
  twins.InExport("wrong", type, {}, {wrong});
  return twins;
}

// Whether a plain comparison would fail.
bool CrossesTies(const Twins& twins, const HostTensor& example) {
  const auto source = eval::Evaluate(twins.Source(example), {&example, 1});
  const auto actual =
      (*runtime::Session::Open(twins.Export(example)))->Run({&example, 1});
  EXPECT_EQ(source.status(), absl::OkStatus());
  EXPECT_EQ(actual.status(), absl::OkStatus());
  return source.ok() && actual.ok() &&
         !Compare(source->outputs[0], (*actual)[0], {1e-3}, {}).agrees();
}

TEST(Ties, CorrectModelsPassAtTheFloatTolerance) {
  for (const Style style :
       {Style::kStatic, Style::kTransposed, Style::kSpelledOut, Style::kDynamic,
        Style::kFloat8}) {
    int crossing = 0;
    for (int seed = 0; seed < 8; ++seed) {
      SCOPED_TRACE(StrCat("style ", static_cast<int>(style), " seed ", seed));
      const Twins twins = DeepTwins(style, seed);
      const Verification verification = twins.Verify(
          Rows(seed), {.devices = {seed == 0 ? "cuda-emulated" : "cpu"}});
      EXPECT_PASSES(verification);
      for (const Trial& trial : verification.trials) {
        for (const OutputCheck& output : trial.outputs)
          EXPECT_LE(output.max_relative_error, 1e-4);
      }
      crossing += CrossesTies(twins, Rows(seed)) ? 1 : 0;
    }
    EXPECT_GT(crossing, 0) << static_cast<int>(style);
  }
}

TEST(Ties, AZeroPointMayBeATie) {
  // The range is symmetric, so the zero point is 127.5 but for the nudge.
  for (const double nudge : {0.99999, 1.00001}) {
    Twins twins = {DynamicRounding("x", "y"),
                   R"(n = Mul(x, nudge)  q, s, z = DynamicQuantizeLinear(n)
                      y = DequantizeLinear(q, s, z))"};
    twins.InExport("nudge", "float", {4}, {1, 1, nudge, 1});
    EXPECT_PASSES(twins.Verify(runtime::Floats({4}, {-1, 0.3, 1, 0.71})));
  }
}

TEST(Ties, AreFollowedInLoops) {
  Twins twins = {R"(
      %s = constant(f32[]{0.0173})
      %z = constant(u8[]{121})
      %y = prim::Loop(12, None, %x) region(%i, %h) {
        %go = python::eq(0, 0)
        %q = ferry::quantize(%h, %s, %z, 0, 0, 0, 255)
        %r = ferry::dequantize(%q, %s, %z, 0, 0, 8)
        %a = aten::add(%r, %x)
        %next = aten::sin(%a)
        return %go, %next
      })",
                 R"(
      y = Loop(trips, , x) <body = body(int64 i, bool go, float[] h)
                                   => (bool on, float[] next) {
        on = Identity(go)  n = Mul(h, nudge)  q = QuantizeLinear(n, s, z)
        r = DequantizeLinear(q, s, z)  a = Add(r, x)  next = Sin(a) }>)"};
  twins.InExport("trips", "int64", {}, {12});
  twins.InExport("s", "float", {}, {0.0173});
  twins.InExport("z", "uint8", {}, {121});
  twins.InExport("nudge", "float", {}, {1.00001});
  EXPECT_TRUE(CrossesTies(twins, Rows()));
  EXPECT_PASSES(twins.Verify(Rows()));
}

TEST(Ties, AreNoExcuseForFaults) {
  const Twins right = DeepTwins(Style::kStatic);
  const auto node_at_fault = [](const Twins& twins) {
    const Verification verification = twins.Verify(Rows());
    EXPECT_EQ(verification.outcome(), Outcome::kDiffers);
    return verification.divergence.value_or(Divergence()).onnx_node;
  };
  // In both nodes, a scale or a zero point changes only how it rounds.
  EXPECT_EQ(node_at_fault(Edited(right, "s3, z3)  r3 = DequantizeLinear(q3, s3",
                                 "wrong, z3)  r3 = DequantizeLinear(q3, wrong",
                                 "float", 0.01732)),
            "q3");
  EXPECT_EQ(node_at_fault(
                Edited(right, "(n5, s5, z5)", "(n5, s5, wrong)", "uint8", 122)),
            "q5");
  EXPECT_EQ(node_at_fault(
                Edited(right, "(q2, s2, z2)", "(q2, s2, wrong)", "uint8", 120)),
            "r2");
  // Far less than one crossed tie would cause.
  EXPECT_EQ(node_at_fault(Edited(right, "h8 = Tanh(a7)",
                                 "t = Tanh(a7)  h8 = Mul(t, wrong)", "float",
                                 1.0005)),
            "h8");
  EXPECT_EQ(node_at_fault(Edited(DeepTwins(Style::kDynamic), "(step4, ws4)",
                                 "(step4, wrong)", "float", 1.002 / 256)),
            "sums4");
  EXPECT_EQ(node_at_fault(Edited(
                DeepTwins(Style::kSpelledOut), "whole1 = Round(steps1)",
                "up = Add(steps1, wrong)  whole1 = Round(up)", "float", 0.02)),
            "r1");
}

TEST(Ties, DisturbedRerunsKeepChoicesThatWereMadeAtTheTolerance) {
  // Each value is above a tie by just less than the tolerance, and the export
  // takes it below. A rerun that lost such a choice would excuse the fault.
  Twins twins = {R"(%s = constant(f32[]{1})
                    %z = constant(u8[]{0})
                    %h = aten::mul(%x, 1.1)
                    %q = ferry::quantize(%h, %s, %z, 0, 0, 0, 255)
                    %y = ferry::dequantize(%q, %s, %z, 0, 0, 8))",
                 R"(h = Mul(x, factor)  q = QuantizeLinear(h, s, z)
                    y = DequantizeLinear(q, wrong, z))"};
  twins.InExport("factor", "float", {}, {1.09988});
  twins.InExport("s", "float", {}, {1});
  twins.InExport("z", "uint8", {}, {0});
  twins.InExport("wrong", "float", {}, {1.0005});
  std::vector<double> values;
  for (int level = 100; level < 164; ++level)
    values.push_back((level + 0.5) * (1 + 0.997e-4) / 1.1);
  EXPECT_THAT(twins.Verify(runtime::Floats({64}, values)).DescribeDifference(),
              AllOf(HasSubstr("the example"), HasSubstr("64 of 64 differ\n")));
}

VerifyOptions InRuntime(const std::string& device) {
  return {
      .devices = {device},
      .onnxruntime_library = runtime::PinnedOnnxRuntime().onnxruntime_library,
      .openvino_library = runtime::PinnedOpenVino().openvino_library};
}

TEST(FusedNoise, CorrectModelsPassInOtherRuntimes) {
  for (const char* device : {"onnxruntime", "openvino"}) {
    for (const Style style :
         {Style::kStatic, Style::kDynamic, Style::kBlocks}) {
      for (int seed = 0; seed < 3; ++seed) {
        SCOPED_TRACE(StrCat(device, " style ", static_cast<int>(style)));
        EXPECT_PASSES(
            DeepTwins(style, seed).Verify(Rows(seed), InRuntime(device)));
      }
    }
  }
}

TEST(FusedNoise, IsNoExcuseForAnErrorLikeSaturation) {
  for (const Style style : {Style::kStatic, Style::kDynamic, Style::kBlocks}) {
    const Verification verification =
        Edited(DeepTwins(style), "y = Identity(h8)", "y = Mul(h8, wrong)",
               "float", 0.87)
            .Verify(Rows(), InRuntime("onnxruntime"));
    EXPECT_THAT(verification.DescribeDifference(),
                HasSubstr("other rounding moves the source by"));
  }
}

TEST(FusedNoise, AnErrorThatOnlyLouderNoiseExplainsIsNotChecked) {
  // Noise of an eighth of a step moves one element in 16 by a step, so its root
  // mean square is 0.25 steps. Three times the noise gives 0.43.
  const auto outcome = [](double steps) {
    Twins twins = {R"(%s = constant(f32[]{0.02})
                      %z = constant(u8[]{128})
                      %q = ferry::quantize(%x, %s, %z, 0, 0, 0, 255)
                      %y = ferry::dequantize(%q, %s, %z, 0, 0, 8))",
                   R"(q = QuantizeLinear(x, s, z)  r = DequantizeLinear(q, s, z)
                      y = Add(r, error))"};
    twins.InExport("s", "float", {}, {0.02});
    twins.InExport("z", "uint8", {}, {128});
    twins.InExport("error", "float", {}, {0.02 * steps});
    return twins.Verify(Rows(), InRuntime("onnxruntime")).outcome();
  };
  EXPECT_EQ(outcome(0.4), Outcome::kPassed);
  EXPECT_EQ(outcome(0.7), Outcome::kNotChecked);
  EXPECT_EQ(outcome(1), Outcome::kDiffers);
}

// Gives the error of a product's blocks, plus `weight` times how far x lies
// outside the range from 0 to 10.
Twins NoiseAndSignal(double weight) {
  Twins twins = {"", R"(
      y1 = com.microsoft.MatMulNBits<K=48, N=48, bits=8, block_size=16,
                                     accuracy_level=4>(x, w, s)
      y2 = com.microsoft.MatMulNBits<K=48, N=48, bits=8, block_size=16>(x, w, s)
      noise = Sub(y1, y2)  inside = Clip(x, zero, ten)  outside = Sub(x, inside)
      signal = Mul(outside, weight)  y = Add(noise, signal))"};
  std::vector<double> codes(kWidth * kWidth), scales(3 * kWidth, 1.0 / 512);
  std::mt19937 random(0);
  for (double& code : codes) code = random() % 127 + 65;
  twins.InSource("w", "u8", {kWidth, kWidth}, codes);
  twins.InSource("s", "f32", {kWidth, 3}, scales);
  twins.InSource("z", "u8", {kWidth, 3}, std::vector<double>(3 * kWidth, 128));
  twins.source += Substitute(R"(
      %y1 = ferry::quantized_linear(%x, %w, %s, %z, 8, 16, "blocks")
      %y2 = ferry::quantized_linear(%x, %w, %s, %z, 8, 16, "float")
      %noise = aten::sub(%y1, %y2)
      %inside = aten::clamp(%x, 0.0, 10.0)
      %outside = aten::sub(%x, %inside)
      %signal = aten::mul(%outside, $0)
      %y = aten::add(%noise, %signal))",
                             weight);
  twins.InExport("w", "uint8", {kWidth, 3, 16}, codes);
  twins.InExport("s", "float", {kWidth, 3}, scales);
  twins.InExport("zero", "float", {}, {0});
  twins.InExport("ten", "float", {}, {10});
  twins.InExport("weight", "float", {}, {weight});
  return twins;
}

TEST(FusedNoise, AFewSwampedTrialsAreLeftToFerrysRuntime) {
  std::vector<double> values = Rows().ToDoubles();
  for (double& value : values) value = std::fabs(value);
  const HostTensor x = runtime::Floats(Rows().shape(), values);
  const auto session = runtime::Session::Open(NoiseAndSignal(0).Export(x),
                                              runtime::PinnedOnnxRuntime());
  if ((*session)->Run({&x, 1})->at(0).ToDoubles() ==
      std::vector<double>(values.size()))
    GTEST_SKIP() << "ONNX Runtime has no 8-bit blocks on this processor";
  VerifyOptions both = InRuntime("onnxruntime");
  both.devices.emplace_back("cpu");
  const Verification few = NoiseAndSignal(1).Verify(x, both);
  EXPECT_PASSES(few);
  EXPECT_THAT(few.ToString(), HasSubstr("rounding swamped"));
  EXPECT_EQ(NoiseAndSignal(1).Verify(x, InRuntime("onnxruntime")).outcome(),
            Outcome::kNotChecked);
  EXPECT_EQ(NoiseAndSignal(0).Verify(x, both).outcome(), Outcome::kNotChecked);
}

TEST(FusedNoise, OnlyTheSourceCanAllowIt) {
  for (const std::string activations : {"float", "blocks"}) {
    Twins twins = {"", R"(q, s, z = DynamicQuantizeLinear(x)
                          r = DequantizeLinear(q, s, z)  y = MatMul(r, w))"};
    const HostTensor codes = runtime::Noise(DType::kI8, {kWidth, kWidth});
    twins.InExport("w", "float", codes.shape(),
                   codes.Permute({1, 0}).ToDoubles());
    twins.InSource("w", "i8", codes.shape(), codes.ToDoubles());
    twins.InSource("s", "f32", {kWidth, 1}, std::vector<double>(kWidth, 1));
    twins.InSource("z", "i8", {kWidth, 1}, std::vector<double>(kWidth, 0));
    twins.source += Substitute(
        R"(%y = ferry::quantized_linear(%x, %w, %s, %z, 8, 48, "$0"))",
        activations);
    EXPECT_EQ(twins.Verify(Rows(), InRuntime("onnxruntime")).outcome(),
              activations == "blocks" ? Outcome::kPassed : Outcome::kDiffers);
    EXPECT_EQ(twins.Verify(Rows()).outcome(), Outcome::kDiffers);
  }
}

}  // namespace
}  // namespace ferry::verify
