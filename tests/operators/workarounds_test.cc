// Each row of the portable target, against the real ONNX Runtime.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/api/export.h"
#include "ferry/api/extensions.h"
#include "ferry/backends/onnx/targets/target.h"
#include "ferry/core/eval/evaluate.h"
#include "ferry/core/ir/bindings.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/parser.h"
#include "ferry/runtime/session.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "ferry/runtime/testing/processor.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/shapes/parse.h"
#include "ferry/tests/operators/samples.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ferry::operator_tests {
namespace {

using onnx_backend::PortableTarget;
using onnx_backend::Workaround;

// A program on which ONNX Runtime shows the defect of one row.
struct Witness {
  std::string row;
  std::string parameters, body;  // The body defines %y.
  std::string inputs;
  int opset = 20;
};

// Integers around 0, of which there are `levels`.
std::string Scattered(int count, int levels) {
  std::string text;
  for (int i = 0; i < count; ++i)
    absl::StrAppend(&text, i > 0 ? "," : "", i * i * 37 % levels - levels / 2);
  return text;
}

// Defines %q, a matrix of i8.
std::string Codes(int rows, int columns, int levels = 255) {
  return absl::StrCat("%q = constant(i8[", rows, ",", columns, "]{",
                      Scattered(rows * columns, levels), "}) ");
}

std::vector<Witness> Witnesses() {
  const std::string
      wide = "i64[8]{1,2147483648,4294967295,-2147483649,5,3000000000,7,0}",
      other = "i64[8]{2147483648,1,1,-1,3000000000,5,4294967295,2147483648}";
  const std::string heads = "%q: f32[1,1,2,2], %k: f32[1,1,3,2]",
                    values =
                        "f32[1,1,2,2]{1,2,3,4}, f32[1,1,3,2]{1,0,2,-1,0.5,3}";
  const auto through_grid = [](const std::string& to, const std::string& from,
                               const std::string& grid) {
    const std::string rest = absl::StrCat(", ", grid, ", 0, 255, u8) ");
    return absl::StrCat(
        to, "_codes = quantized_decomposed::quantize_per_tensor(", from, rest,
        to, " = quantized_decomposed::dequantize_per_tensor(", to, "_codes",
        rest);
  };
  // `step` makes %v from the dequantized %d, and `grid` rounds that.
  const auto on_grid = [&](const std::string& row, const std::string& type,
                           const std::string& elements, const std::string& step,
                           const std::string& grid) {
    return Witness{row, "%x: " + type,
                   absl::StrCat(through_grid("%d", "%x", "0.0371, 101"), step,
                                " ", through_grid("%y", "%v", grid)),
                   type + elements};
  };
  const auto unary = [](const std::string& row, const std::string& type,
                        const std::string& elements, const std::string& call,
                        int opset = 20) {
    return Witness{row, "%x: " + type, "%y = aten::" + call, type + elements,
                   opset};
  };
  return {
      {"extremes-of-i64", "%a: i64[8], %b: i64[8]",
       "%y = aten::maximum(%a, %b)", wide + "," + other},
      unary("reduced-extremes-of-i64", "i64[8]", wide.substr(6),
            "amax(%x, [0])"),
      unary("sign-of-i64", "i64[8]", wide.substr(6), "sign(%x)"),
      unary("power-of-integers", "i64[1]", "{3}", "pow(%x, 39)"),
      {"remainder-of-integers", "%x: i64[1]",
       "%big = aten::mul(%x, %x) %y = aten::fmod(%big, 10)",
       "i64[1]{3000000001}"},
      unary("erf-of-nan", "f32[8]", "{nan,0,1,2,nan,0,1,2}", "erf(%x)"),
      {"dft-of-f32", "%x: f32[1]",
       "%t = aten::arange(1000) %s = aten::mul(%t, %x) %w = aten::sin(%s) %z = "
       "aten::fft_fft(%w) %y = aten::view_as_real(%z)",
       "f32[1]{0.7}"},
      {"stft-of-f32", "%x: f32[1]",
       "%t = aten::arange(1000) %s = aten::mul(%t, %x) %w = aten::sin(%s) %y = "
       "aten::stft(%w, 1000, return_complex=False, center=False)",
       "f32[1]{0.7}"},
      unary("random-from-opset-22", "f32[2]", "{1,2}", "rand_like(%x)", 22),
      unary("attention-of-f64", "f64[1,1,2,2]", "{1,2,3,4}",
            "scaled_dot_product_attention(%x, %x, %x)", 23),
      {"rotary-of-bf16", "%x: bf16[1,1,1,4], %a: bf16[1,2]",
       "%c = aten::cat([%a, %a], 1) %front = aten::slice(%x, 3, 0, 2) %back = "
       "aten::slice(%x, 3, 2) %n = aten::neg(%back) "
       "%r = aten::cat([%n, %front], 3) %p = aten::mul(%x, %c) %q = "
       "aten::mul(%r, %c) %y = aten::add(%p, %q)",
       "bf16[1,1,1,4]{1,2,3,4}, bf16[1,2]{1,2}", 23},
      unary("layer-norm-of-short-rows", "f32[1,2]", "{100.01,100.04}",
            "layer_norm(%x, [2])"),
      {"one-causal-query", "%q: f32[1,1,1,2], %k: f32[1,1,3,2]",
       "%y = aten::scaled_dot_product_attention(%q, %k, %k, is_causal=True)",
       "f32[1,1,1,2]{1,2}, f32[1,1,3,2]{1,0,2,-1,0.5,3}", 23},
      {"attention-mask", heads + ", %m: f32[1,3]",
       "%y = aten::scaled_dot_product_attention(%q, %k, %k, %m)",
       values + ", f32[1,3]{0,-5,2}", 23},
      // A run-time assert reshapes %x to a computed shape.
      {"merged-reshapes", "%x: f32[2,3], %z: f32[n=2]",
       "%one = aten::select(%z, 0, 1) %y = aten::view(%x, [6])",
       "f32[2,3]{1,2,3,4,5,6}, f32[2]{1,2}"},
      {"missing-zero-point", "%x: f32[2,2]",
       "%q = constant(i8[2,2]{-5,3,7,-100}) %s = constant(f32[2]{0.5,0.25}) "
       "%w = quantized_decomposed::dequantize_per_channel(%q, %s, None, 0, "
       "-127, 127, i8) %t = aten::t(%w) %y = aten::add(%x, %t)",
       "f32[2,2]{1,2,3,4}"},
      // A weight of one row would be reshaped, and then not fused.
      {"saturating-layers", "%x: f32[1,1,2]",
       "%q = constant(i8[2,2]{127,126,125,124}) %w = "
       "quantized_decomposed::dequantize_per_tensor(%q, 0.5, 0, -128, 127, i8) "
       "%a = aten::fake_quantize_per_tensor_affine(%x, 1.0, 0, 0, 255) %y = "
       "aten::linear(%a, %w)",
       "f32[1,1,2]{255,254}"},
      {"saturating-products", "%x: u8[1,2]",
       "%q = constant(i8[2,1]{127,126}) %y = aten::_int_mm(%x, %q)",
       "u8[1,2]{255,254}"},
      {"overflow-of-f8e5m2", "%x: f32[2]",
       "%z = aten::to(%x, f8e5m2) %y = aten::to(%z, f32)", "f32[2]{61440,3}"},
      {"rounded-activations", "%x: f32[1,1,32]",
       Codes(2, 32) +
           "%w = quantized_decomposed::dequantize_per_tensor(%q, 0.5, 3, -128, "
           "127, i8) %y = aten::linear(%x, %w)",
       "f32[1,1,32]{" + Scattered(32, 1000) + "}"},
      {"empty-blocks", "%x: f32[3,n=4], %s: f32[3,m=2], %z: i8[3,m]",
       "%y = torchao::quantize_affine(%x, [1, 2], %s, %z, i8)",
       "f32[3,0]{}, f32[3,0]{}, i8[3,0]{}", 21},
      {"rounded-weights", "%x: f32[1,1,2]",
       "%w = constant(f32[1,1,2]{100,0.3}) %a = "
       "aten::fake_quantize_per_tensor_affine(%x, 1.0, 0, 0, 255) %c = "
       "aten::conv1d(%a, %w) %y = aten::fake_quantize_per_tensor_affine(%c, "
       "1.0, 0, 0, 255)",
       "f32[1,1,2]{0,200}"},
      // Without the product by 1, the weight would be stored transposed.
      {"large-blocks", "%x: f32[1,1024]",
       Codes(1024, 2, 15) +
           "%s = constant(f32[2,2]{0.5,0.25,1,2}) %d = "
           "torchao::dequantize_affine(%q, [512, 1], %s, None, i8, -8, 7) %w = "
           "aten::mul(%d, 1) %y = aten::mm(%x, %w)",
       "f32[1,1024]{" + Scattered(1024, 9) + "}"},
      unary("large-output-padding", "f32[1,1,2,2]", "{1,2,3,4}",
            "conv_transpose2d(%x, %x, output_padding=[1, 1], dilation=[2, 2])"),
      unary("unequal-pads", "f32[1,1,2,3]", "{1,2,3,4,5,6}",
            "avg_pool2d(%x, [3, 3], [1, 1], [1, 0])"),
      {"large-pool-padding", "%x: f32[2,1,6]",
       "%v, %y = aten::max_pool1d_with_indices(%x, [2], [3], [1], [3], True)",
       "f32[2,1,6]{1,7,3,9,5,2,4,0,8,1,6,3}"},
      {"zeros-before-pooling", "%x: f32[1,1,2]",
       "%p = aten::pad(%x, [1, 1]) %y = aten::max_pool1d(%p, [2])",
       "f32[1,1,2]{-1,-2}"},
      {"cubic-between-transposes", "%x: f32[1,2,3,2]",
       "%p = aten::permute(%x, [0, 3, 1, 2]) %r = aten::upsample_bicubic2d(%p, "
       "[3, 2], False) %y = aten::permute(%r, [0, 2, 3, 1])",
       "f32[1,2,3,2]{1,7,3,9,5,2,4,0,8,1,6,3}"},
      {"roi-align-from-opset-22", "%x: f32[1,1,2,2], %b: f32[1,5]",
       "%y = torchvision::roi_align(%x, %b, 1.0, 1, 1, 1, False)",
       "f32[1,1,2,2]{1,2,3,4}, f32[1,5]{0,0,0,1,1}", 22},
      on_grid("merged-quantizers", "f32[4]", "{0.3,-0.7,1.1,2.4}",
              "%v = aten::alias(%d)", "0.05, 20"),
      on_grid("quantized-softmax", "f32[1,2]", "{0,4}",
              "%v = aten::softmax(%d, 1)", "0.1005, 0"),
      on_grid("quantized-interpolation", "f32[1,1,2,2]", "{0,0.2,0.5,1.9}",
              "%v = aten::upsample_bilinear2d(%d, [6, 6], False)",
              "0.0371, 101"),
      {"float-bias-of-quantized-product", "%x: f32[2,1,3]",
       absl::StrCat("%m = aten::amax(%x) %s = aten::div(%m, 127) ",
                    through_grid("%d", "%x", "%s, 101"),
                    "%c = constant(i8[3,2]{50,-3,17,60,-41,9}) %b = "
                    "constant(f32[2]{0.3,-0.1}) "
                    "%w = quantized_decomposed::dequantize_per_tensor(%c, "
                    "0.02, 0, -128, 127, i8) "
                    "%p = aten::matmul(%d, %w) %y = aten::add(%p, %b)"),
       "f32[2,1,3]{0.3,-0.7,1.1,2.4,0.5,-1.3}"},
      unary("activations-of-f64", "f64[2]", "{-0.3,0.7}", "elu(%x)"),
      unary("functions-of-f64", "f64[2]", "{-0.3,0.7}", "atan(%x)"),
      unary("sigmoid-of-f64", "f64[2]", "{-0.3,0.7}", "silu(%x)"),
      unary("clip-of-f64", "f64[2]", "{-0.3,0.7}", "clamp(%x, 0, 0.5)", 11),
      unary("log-softmax-of-f64", "f64[3]", "{1,nan,2}", "log_softmax(%x, 0)"),
      unary("layers-of-f64", "f64[1,1,1,3]", "{0.1,0.2,0.7}",
            "mean(%x, [2, 3], True)"),
      {"epsilon-of-fused-norm", "%x: f64[1,5], %w: f64[5]",
       "%y = aten::layer_norm(%x, [5], %w, %w, 0.25)",
       "f64[1,5]{1,2,3,4,6}, f64[5]{1,2,3,4,5}"},
      {"product-of-f64", "%x: f64[2,3]",
       "%t = aten::t(%x) %y = aten::mm(%t, %x)", "f64[2,3]{1,2,3,4,5,6}"},
      {"empty-product", "%a: f32[1,2,2], %b: f32[n=3,2,2]",
       "%y = aten::matmul(%a, %b)", "f32[1,2,2]{1,2,3,4}, f32[0,2,2]{}"},
      {"empty-layer", "%x: f32[n=2,1,2,2]",
       "%y = aten::scaled_dot_product_attention(%x, %x, %x)", "f32[0,1,2,2]{}",
       23},
      {"empty-rows", "%x: f32[2,n=3], %b: f32[n]",
       "%a = aten::add(%x, %b) %y = aten::gelu(%a)", "f32[2,0]{}, f32[0]{}"},
      {"empty-expansion", "%x: f32[2,2], %v: f32[1,2]",
       "%m = constant(bool[2]{0,0}) %w = aten::neg(%v) %y = "
       "aten::index_put(%x, [%m], %w)",
       "f32[2,2]{1,2,3,4}, f32[1,2]{5,6}"},
      {"empty-sort", "%x: f32[n=2,3]", "%v, %y = aten::topk(%x, 2)",
       "f32[0,3]{}"},
      unary("types-of-layers", "f64[1,1,2]", "{1,2}", "conv1d(%x, %x)"),
      unary("types-of-functions", "bf16[2]", "{1,2}", "exp(%x)"),
      unary("types-without-f16", "f16[2]", "{1,inf}", "isinf(%x)", 18),
      unary("types-of-arithmetic", "i16[2]", "{1,2}", "argmax(%x)"),
      {"types-of-accumulation", "%x: f16[2], %i: i64[2]",
       "%y = aten::scatter_add(%x, 0, %i, %x)", "f16[2]{1,2}, i64[2]{1,1}"},
      unary("types-of-equal", "bf16[2]", "{1,2}", "eq(%x, 2)"),
      unary("types-of-trilu", "i16[2,2]", "{1,2,3,4}", "triu(%x)"),
      unary("types-of-repeats", "bf16[2]", "{1,2}", "expand(%x, [2, 2])"),
      {"types-of-final-repeats", "%x: bf16[a=1,b=2]",
       "%y = aten::view(%x, [1, 1, b, a])", "bf16[1,2]{1,2}", 13},
  };
}

// Whether the export is right in ONNX Runtime, or else says that it cannot be.
bool KeepsThePromise(const Witness& witness, bool with_row) {
  onnx_backend::Target target = PortableTarget();
  target.name = "tested";
  if (!with_row)
    std::erase_if(target.workarounds, [&](const Workaround& row) {
      return row.name == witness.row;
    });
  Extensions extensions;
  extensions.AddTarget(target);
  const std::vector<HostTensor> inputs = ParseTensors(witness.inputs).value();
  absl::StatusOr<Exported> exported = Exported::Convert(
      ParseProgram(absl::StrCat("graph(", witness.parameters, ") {",
                                witness.body, " return %y }"))
          .value(),
      {.opset = witness.opset,
       .runtime_asserts = witness.row == "merged-reshapes",
       .extensions = &extensions,
       .verification = {.onnxruntime_library =
                            runtime::PinnedOnnxRuntime().onnxruntime_library},
       .target = target.name});
  if (!exported.ok())
    return absl::StrContains(exported.status().message(),
                             "the target tested refuses");
  const Bindings sizes = Bindings::OfInputs(exported->source(), inputs);
  for (const std::string& declared : DeclaredSizes(exported->onnx().program)) {
    if (sizes.Of(ParseCond(declared).value()) == false) return true;
  }
  const eval::Evaluation expected =
      eval::Evaluate(exported->source(), inputs).value();
  const auto actual = exported->Run(inputs, "onnxruntime");
  // Only one row exists to trade precision for a kernel.
  const bool narrows = witness.row == "types-of-layers";
  if (exported->onnx().loses_precision && !narrows) return false;
  const DType type = narrows ? DType::kF32 : expected.fidelities[0].coarsest;
  return actual.ok() &&
         verify::Compare(expected.outputs[0], (*actual)[0],
                         verify::Tolerance::For(type), expected.fidelities[0])
             .agrees();
}

std::string OnnxRuntimeVersion() {
  const std::string path = testing::TempDir() + "/version.onnx";
  EXPECT_TRUE(Export(ParseProgram("graph(%x: f32[1]) { return %x }").value(),
                     path, {.verify = false})
                  .ok());
  const std::string device =
      runtime::Session::Open(path, runtime::PinnedOnnxRuntime())
          .value()
          ->device();
  return device.substr(device.find(' ') + 1);
}

class Row : public testing::TestWithParam<size_t> {};

// Some of the defects are crashes, so the run without the row has its own
// process.
TEST_P(Row, IsNeededInJustTheVersionsThatItNamesAndIsEnough) {
  const Workaround& row = PortableTarget().workarounds[GetParam()];
  const std::vector<Witness> witnesses = Witnesses();
  const auto witness = std::ranges::find(witnesses, row.name, &Witness::row);
  ASSERT_NE(witness, witnesses.end()) << "every row needs a witness";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const bool seen =
      absl::StrContains(row.seen_in, OnnxRuntimeVersion()) &&
      (!row.name.starts_with("saturating-") || runtime::IsX86WithoutVnni());
  const auto as_recorded = [&](int status) { return (status != 0) == seen; };
  EXPECT_EXIT(std::_Exit(KeepsThePromise(*witness, /*with_row=*/false) ? 0 : 1),
              as_recorded, "");
  EXPECT_TRUE(KeepsThePromise(*witness, /*with_row=*/true));
}

INSTANTIATE_TEST_SUITE_P(
    Portable, Row,
    testing::Range<size_t>(0, PortableTarget().workarounds.size()),
    [](const testing::TestParamInfo<size_t>& info) {
      return absl::StrReplaceAll(PortableTarget().workarounds[info.param].name,
                                 {{"-", "_"}});
    });

TEST(Portable, TheDocsListEveryRow) {
  std::stringstream page;
  page << std::ifstream("docs/targets.md").rdbuf();
  for (const Workaround& row : PortableTarget().workarounds) {
    const std::string line = absl::StrCat(
        "| `", row.name, "` | ", row.reason, " | ",
        absl::StrReplaceAll(row.seen_in, {{"ONNX Runtime ", ""}}), " |");
    EXPECT_TRUE(absl::StrContains(page.str(), line)) << line;
  }
}

}  // namespace
}  // namespace ferry::operator_tests
