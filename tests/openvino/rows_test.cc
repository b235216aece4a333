// Each row of the openvino target, against the real OpenVINO.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <numbers>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/export.h"
#include "ferry/api/extensions.h"
#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/parser.h"
#include "ferry/runtime/testing/openvino.h"
#include "ferry/runtime/testing/processor.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/shapes/parse.h"
#include "ferry/tests/operators/samples.h"
#include "gtest/gtest.h"

namespace ferry {
namespace {

using onnx_backend::OpenVinoTarget;
using onnx_backend::Workaround;

// How a row keeps the promise on its witness.
enum class Remedy : uint8_t { kRewrites, kRefuses, kDeclares, kFailsTheRun };

// A program on which OpenVINO shows the defect of one row.
struct Witness {
  std::string row;
  std::string parameters, body;  // The body defines %y.
  std::string inputs;
  Remedy remedy = Remedy::kRewrites;
  std::string earlier_inputs;  // Of a run that leaves its results in memory.
};

Witness Unary(const std::string& row, const std::string& type,
              const std::string& elements, const std::string& call,
              Remedy remedy = Remedy::kRewrites) {
  return {row, "%x: " + type, "%y = aten::" + call, type + elements, remedy};
}

// Defines %w, a wave of this many elements, from the input %x.
std::string Wave(int count) {
  return absl::StrCat("%t = aten::arange(", count,
                      ") %s = aten::mul(%t, %x) %w = aten::sin(%s) ");
}

std::vector<Witness> LayerWitnesses() {
  using enum Remedy;
  return {
      Unary("antialiased-resize", "f32[1,1,1,6]", "{1,9,2,7,3,5}",
            "_upsample_bicubic2d_aa(%x, [1, 2], False)"),
      {"sampling-of-volumes", "%x: f32[1,1,1,1,2], %g: f32[1,1,1,1,3]",
       "%y = aten::grid_sampler(%x, %g, 0, 0, False)",
       "f32[1,1,1,1,2]{1,2}, f32[1,1,1,1,3]{0,0,0}", kRefuses},
      {"overlap-at-threshold", "%b: f32[2,4], %s: f32[2]",
       "%y = torchvision::nms(%b, %s, 0.5)",
       "f32[2,4]{0,0,4,4,0,0,4,2}, f32[2]{2,1}"},
      {"empty-regions", "%x: f32[1,1,2,2], %b: f32[3,5]",
       "%y = torchvision::roi_align(%x, %b, 1.0, 1, 1, -1, True)",
       "f32[1,1,2,2]{1,2,3,4}, f32[3,5]{0,1,1,1,1, 0,0,0,2,2, 0,4,0,1,2}"},
      {"dynamic-weights", "%x: f32[1,1,3], %w: f32[n=2,1,2]",
       "%y = aten::conv1d(%x, %w)", "f32[1,1,3]{1,2,3}, f32[2,1,2]{1,2,3,4}",
       kRefuses},
      {"empty-layer", "%x: f32[1,n=2,2]", "%y = aten::avg_pool1d(%x, [2])",
       "f32[1,0,2]{}", kDeclares},
      {"empty-padding", "%x: f32[n=2,3]",
       "%y = aten::reflection_pad1d(%x, [1, 1])", "f32[0,3]{}", kDeclares},
      {"empty-flatten", "%x: f32[a=2,b=3,a]", "%y = aten::flatten(%x, 0, 1)",
       "f32[3,0,3]{}", kDeclares},
      Unary("determinant", "f32[2,2]", "{1,2,3,4}", "linalg_det(%x)", kRefuses),
      {"dft", "%x: f32[1], %like: f32[n=3]",
       "%k = aten::sym_size(%like, 0) %c = python::mul(%k, 301) "
       "%t = aten::arange(%c) %s = aten::mul(%t, %x) %w = aten::sin(%s) "
       "%z = aten::fft_fft(%w) %r = aten::fft_ifft(%z) "
       "%y = aten::view_as_real(%r)",
       "f32[1]{0.5}, f32[3]{0,0,0}"},
  };
}

std::vector<Witness> TypeWitnesses() {
  using enum Remedy;
  return {
      Unary("types-of-layers", "bf16[2]", "{1,2}", "tan(%x)"),
      Unary("types-of-functions", "bf16[2]", "{1,2}", "sin(%x)"),
      Unary("types-of-arithmetic", "u8[2]", "{200,7}", "add(%x, %x)"),
      {"types-of-accumulation", "%x: i8[2]",
       "%y = aten::cumsum(%x, 0, dtype=i8)", "i8[2]{100,7}"},
      Unary("constants-beyond-f32", "f64[1]", "{1e-30}", "mul(%x, 1e50)",
            kRefuses),
      {"sizes-from-f64", "%x: f32[1]",
       "%n = aten::item(%x) %k = python::mul(%n, 0.7) %c = python::trunc(%k) "
       "%y = aten::arange(%c)",
       "f32[1]{90}", kRefuses},
      {"convergence-in-f64", "%a: f32[7], %x: f32[7]",
       "%y = aten::igamma(%a, %x)",
       "f32[7]{0.5,3,3,0,2,-1,inf}, f32[7]{2,1,9,1,0,1,2}", kRefuses},
      Unary("f64", "f64[1]", "{50.1}", "exp(%x)"),
      Unary("constants-beyond-i32", "i64[1]", "{1}", "add(%x, 1099511627776)",
            kRefuses),
      Unary("large-divisors", "i64[1]", "{-1}", "remainder(%x, 1000000007)",
            kRefuses),
  };
}

std::vector<Witness> IndexingWitnesses() {
  using enum Remedy;
  const std::string square = "f32[3,3]{1,2,3,4,5,6,7,8,9}, i64[2,2]{2,0,1,1}";
  return {
      {"unstable-sort", "%x: f32[1]",
       Wave(50) + "%r = aten::round(%w) %v, %y = aten::topk(%r, 20)",
       "f32[1]{0.7}"},
      {"gather-from-larger", "%x: f32[3,3], %i: i64[2,2]",
       "%y = aten::gather(%x, 1, %i)", square},
      {"slice-before-gather", "%x: f32[3,3], %i: i64[2,2]",
       "%s = aten::slice(%x, 0, 0, 2) %y = aten::gather(%s, 1, %i)", square},
      {"gather-from-nothing", "%x: i64[0]", "%y, %a, %b = aten::_unique2(%x)",
       "i64[0]{}"},
      {"nothing-to-suppress", "%b: f32[0,4], %s: f32[0]",
       "%y = torchvision::nms(%b, %s, 0.5)", "f32[0,4]{}, f32[0]{}", kRefuses},
      {"silent-assert", "%x: f32[n=3,2]", "%y = aten::select(%x, 0, 2)",
       "f32[1,2]{1,2}", kFailsTheRun},
      {"dropped-assert", "%x: f32[n=3], %z: f32[m=3]",
       "%k = aten::sym_size(%x, 0) %p = aten::narrow(%z, 0, 0, %k) "
       "%y = aten::neg(%p)",
       "f32[3]{1,2,3}, f32[2]{1,2}", kFailsTheRun},
  };
}

std::vector<Witness> ArithmeticWitnesses() {
  using enum Remedy;
  const std::string pair = "%a: f32[3], %b: f32[3]";
  return {
      Unary("power-of-integers", "i32[1]", "{127}", "pow(%x, 4)"),
      {"remainder-of-floats", "%a: f32[6], %b: f32[6]",
       "%y = aten::fmod(%a, %b)",
       "f32[6]{1,-7.5,3,100000,6,inf}, f32[6]{0.1,2,inf,-0.37,3,2}"},
      Unary("softplus-of-negatives", "f32[3]", "{-20,-30,-25}", "softplus(%x)"),
      {"attention-to-nothing", "%q: f32[1,1,3,2], %k: f32[1,1,n=4,2]",
       "%a = aten::scaled_dot_product_attention(%q, %k, %k) "
       "%y = aten::cumsum(%a, 2)",
       "f32[1,1,3,2]{1,2,3,4,5,6}, f32[1,1,0,2]{}", kDeclares,
       "f32[1,1,3,2]{1,2,3,4,5,6}, f32[1,1,1,2]{7,8}"},
      Unary("exp-of-nan", "f32[2]", "{nan,1}", "exp(%x)"),
      {"extremes-of-nan", pair, "%y = aten::maximum(%a, %b)",
       "f32[3]{nan,1,2}, f32[3]{1,nan,3}"},
      Unary("clip-of-nan", "f32[2]", "{nan,3}", "clamp(%x, -1, 1)"),
      Unary("truth-of-nan", "f32[3]", "{nan,0,2}", "to(%x, bool)"),
      Unary("reduced-infinities", "f32[2,2]", "{-inf,-inf,1,-inf}",
            "amax(%x, [1])"),
  };
}

std::vector<Witness> FusionWitnesses() {
  const auto select_by = [](const std::string& row, const std::string& test) {
    return Witness{row, "%a: f32[3], %b: f32[3]",
                   "%s = aten::add(%a, %b) %f = aten::" + test +
                       "(%s) %y = aten::where(%f, %a, %s)",
                   "f32[3]{1,2,3}, f32[3]{4,inf,nan}"};
  };
  return {
      select_by("fused-is-inf", "isinf"),
      select_by("fused-is-nan", "isnan"),
      {"quotient-of-reduction", "%x: i64[2]",
       "%s = aten::sum(%x) %y = aten::div(%s, 2, rounding_mode=\"trunc\")",
       "i64[2]{1,2}"},
      {"reduction-before-constants", "%x: f32[1]",
       Wave(120) + "%v = aten::view(%w, [8, 5, 3]) %r = aten::sum(%v, [2]) "
                   "%c = constant(f32[5]{2,3,4,5,6}) %y = aten::div(%r, %c)",
       "f32[1]{0.7}"},
      {"long-formula", "%s: f32[1], %q: f32[3]",
       "%y = aten::special_zeta(%s, %q)", "f32[1]{2.5}, f32[3]{1,2,3}"},
      {"scalar-around-attention", "%x: f32[1], %m: bool[2,1,2,2]",
       Wave(32) + "%q = aten::view(%w, [2, 2, 2, 4]) "
                  "%y = aten::scaled_dot_product_attention(%q, %q, %q, %m)",
       "f32[1]{0.7}, bool[2,1,2,2]{1,0,0,0,1,1,0,1}"},
  };
}

std::vector<Witness> QuantizationWitnesses() {
  std::string codes = "%q = constant(i8[16,64]{127";
  for (int i = 1; i < 16 * 64; ++i)
    absl::StrAppend(&codes, ",", 127 - i * i % 31);
  const std::string layer =
      codes +
      "}) %d = quantized_decomposed::dequantize_per_tensor(%q, 0.5, 0, -128, "
      "127, i8) " +
      Wave(128) + "%v = aten::view(%w, [2, 64]) ";
  return {
      Unary("short-blocks", "i8[1,3]", "{90,-45,7}", "deg2rad(%x)"),
      {"computed-scales", "%x: f32[n=2,3], %s: f32[n], %z: i8[n]",
       "%y = quantized_decomposed::quantize_per_channel(%x, %s, %z, 0, -128, "
       "127, i8)",
       "f32[2,3]{1,2,3,4,5,6}, f32[2]{0.25,0.125}, i8[2]{1,-3}"},
      {"casts-to-f8", "%x: f32[6]",
       "%z = aten::to(%x, f8e4m3fn) %y = aten::to(%z, f32)",
       "f32[6]{1.0626,1.0625,1000,-0.003,0,-inf}"},
      {"f8-without-signed-zero", "%x: f32[2]",
       "%z = aten::to(%x, f8e4m3fnuz) %y = aten::to(%z, f32)", "f32[2]{1,2}",
       Remedy::kRefuses},
      {"rounded-activations", "%x: f32[1]", layer + "%y = aten::linear(%v, %d)",
       "f32[1]{0.7}"},
      {"saturating-layers", "%x: f32[1]",
       layer + "%a = aten::fake_quantize_per_tensor_affine(%v, 0.0078125, 128, "
               "0, 255) %y = aten::linear(%a, %d)",
       "f32[1]{0.7}"},
  };
}

std::optional<Witness> WitnessOf(const std::string& row) {
  for (const auto list :
       {LayerWitnesses, TypeWitnesses, IndexingWitnesses, ArithmeticWitnesses,
        FusionWitnesses, QuantizationWitnesses}) {
    for (const Witness& witness : list()) {
      if (witness.row == row) return witness;
    }
  }
  return std::nullopt;
}

// Ferry itself never writes Det.
Tensors LowerToDet(const OperatorCall& call) {
  const Tensor x = call.tensor(0);
  return OnnxOp("Det", {x}, /*like=*/{x.sum()});
}

// Of Ferry's own passes, only quantization leaves a short block.
Tensors LowerToShortBlocks(const OperatorCall& call) {
  return OnnxOp("DequantizeLinear",
                {call.tensor(0), Full({1, 2}, std::numbers::pi / 180)},
                call.builtin(), {{"axis", 1}, {"block_size", 2}});
}

bool IsDeclared(const Exported& exported, std::span<const HostTensor> inputs) {
  const Bindings sizes = Bindings::OfInputs(exported.source(), inputs);
  return std::ranges::none_of(
      DeclaredSizes(exported.onnx().program), [&](const std::string& text) {
        return sizes.Of(ParseCond(text).value()) == false;
      });
}

// How the export keeps the promise in OpenVINO, or else what goes wrong.
absl::StatusOr<Remedy> TryWitness(const Witness& witness, bool with_row) {
  onnx_backend::Target target = OpenVinoTarget();
  target.name = "tested";
  // One refuses the asserts that are asked for. The rows serve those that the
  // fallback to the legacy backend makes.
  target.passes.clear();
  std::erase_if(target.workarounds, [&](const Workaround& row) {
    return !with_row && row.name == witness.row;
  });
  Extensions extensions;
  extensions.AddTarget(target);
  extensions.ReplaceLowering("aten::linalg_det", LowerToDet);
  extensions.ReplaceLowering("aten::deg2rad", LowerToShortBlocks);
  const bool asserts = witness.remedy == Remedy::kFailsTheRun;
  absl::StatusOr<Exported> exported = Exported::Convert(
      ParseProgram(absl::StrCat("graph(", witness.parameters, ") {",
                                witness.body, " return %y }"))
          .value(),
      {.backend = "dynamo",
       .opset = witness.row == "short-blocks" ? 21 : 20,
       .runtime_asserts = asserts,
       .extensions = &extensions,
       .verification = {.openvino_library =
                            runtime::PinnedOpenVino().openvino_library},
       .target = target.name});
  if (absl::StrContains(exported.status().message(), "target tested refuses"))
    return Remedy::kRefuses;
  if (!exported.ok()) return exported.status();

  const std::vector<HostTensor> inputs =
      operator_tests::ParseTensors(witness.inputs).value();
  if (!asserts && !IsDeclared(*exported, inputs)) return Remedy::kDeclares;
  if (!witness.earlier_inputs.empty()) {
    const auto earlier = exported->Run(
        operator_tests::ParseTensors(witness.earlier_inputs).value(),
        "openvino");
    if (!earlier.ok()) return earlier.status();
  }
  const auto actual = exported->Run(inputs, "openvino");
  if (absl::StrContains(actual.status().message(), "assert: "))
    return Remedy::kFailsTheRun;
  if (!actual.ok()) return actual.status();
  const auto expected = eval::Evaluate(exported->source(), inputs);
  if (!expected.ok()) return expected.status();
  const eval::Fidelity& fidelity = expected->fidelities[0];
  const verify::Comparison comparison = verify::Compare(
      expected->outputs[0], (*actual)[0],
      verify::Tolerance::For(
          exported->onnx().loses_precision ? DType::kF32 : fidelity.coarsest),
      fidelity);
  if (!comparison.agrees()) return absl::DataLossError(comparison.detail);
  return Remedy::kRewrites;
}

// Some of the defects are crashes or hangs, so this gets a process of its own.
[[noreturn]] void ExitWithoutRow(const Witness& witness) {
  constexpr int kPatienceInSeconds = 10;
  if (witness.row == "convergence-in-f64") alarm(kPatienceInSeconds);
  const absl::Status status = TryWitness(witness, /*with_row=*/false).status();
  std::_Exit(status.ok() ? 0 : 1);
}

class OpenVinoRow : public testing::TestWithParam<size_t> {};

TEST_P(OpenVinoRow, IsNeededAndIsEnough) {
  const std::optional<Witness> witness =
      WitnessOf(OpenVinoTarget().workarounds[GetParam()].name);
  ASSERT_TRUE(witness) << "every row needs a witness";
  const absl::StatusOr<Remedy> remedy = TryWitness(*witness, /*with_row=*/true);
  ASSERT_TRUE(remedy.ok()) << remedy.status();
  EXPECT_EQ(*remedy, witness->remedy);
  if (witness->row == "rounded-activations" && runtime::IsX86WithoutVnni()) {
    EXPECT_TRUE(TryWitness(*witness, /*with_row=*/false).ok());
    return;
  }
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // Some defects are only in the code for AVX2. This process has already chosen
  // its instructions, so the limit holds for the new one alone.
  setenv("ONEDNN_MAX_CPU_ISA", "AVX2", /*overwrite=*/1);
  EXPECT_DEATH(ExitWithoutRow(*witness), "");
  unsetenv("ONEDNN_MAX_CPU_ISA");
}

INSTANTIATE_TEST_SUITE_P(
    Each, OpenVinoRow,
    testing::Range<size_t>(0, OpenVinoTarget().workarounds.size()),
    [](const testing::TestParamInfo<size_t>& info) {
      return absl::StrReplaceAll(OpenVinoTarget().workarounds[info.param].name,
                                 {{"-", "_"}});
    });

TEST(OpenVinoRows, AreAllInTheDocs) {
  std::stringstream page;
  page << std::ifstream("docs/targets/openvino.md").rdbuf();
  for (const Workaround& row : OpenVinoTarget().workarounds) {
    const std::string line =
        absl::StrCat("| `", row.name, "` | ", row.reason, " |");
    EXPECT_TRUE(absl::StrContains(page.str(), line)) << line;
    EXPECT_TRUE(absl::StrContains(page.str(), row.seen_in)) << row.name;
  }
}

}  // namespace
}  // namespace ferry
