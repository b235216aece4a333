// Each row of the targets tensorrt and web. Their runtimes are not at hand, so
// a rewrite is compared with its source in ONNX Runtime and in Ferry's runtime.

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "ferry/backends/onnx/targets/file_limits.h"
#include "ferry/core/frontends/onnx/typed_graph.h"
#include "ferry/tests/documented_targets/onnx_text.h"

namespace ferry::test {
namespace {

using Remedy = Inspection::Remedy;
using testing::Contains;
using testing::IsEmpty;
using testing::Pair;

std::vector<HostTensor> Literals(const std::vector<std::string>& texts) {
  std::vector<HostTensor> tensors;
  tensors.reserve(texts.size());
  for (const std::string& text : texts) {
    tensors.push_back(
        *Parse(absl::StrCat("graph() { %c = constant(", text, ") return %c }"))
             .graph.results[0]
             ->constant());
  }
  return tensors;
}

// A source whose portable export needs the row.
struct Source {
  std::string target, row;
  std::string parameters, body;  // The body defines %y.
  std::vector<std::string> example;
  int opset = 20;
};

std::vector<Source> Sources() {
  const std::vector<std::string> wide = {
      "i64[6]{-9223372036854775807,9223372036854775807,-1,0,123456789012345678,"
      "-77}",
      "i64[6]{-2,6148914691236517205,-6148914691236517206,5,-987654321987,-3}"};
  const std::vector<std::string> bytes = {"u8[5]{0,255,200,17,128}",
                                          "u8[5]{1,255,100,240,3}"};
  const auto spectrum = [](const std::string& type, const std::string& call) {
    return Source{"tensorrt", "dft", "%x: " + type,
                  call + " %y = aten::view_as_real(%z)"};
  };
  return {
      {"tensorrt", "bitwise", "%a: i64[6], %b: i64[6]",
       "%y = aten::bitwise_and(%a, %b)", wide},
      {"tensorrt", "bitwise", "%a: i64[6], %b: i64[6]",
       "%y = aten::bitwise_xor(%a, %b)", wide},
      {"tensorrt", "bitwise", "%a: i64[6], %b: i64[6]",
       "%m = aten::bitwise_and(%a, 255) %n = aten::bitwise_not(%b) %y = "
       "aten::bitwise_or(%m, %n)",
       wide},
      {"tensorrt", "bitwise", "%a: u8[5], %b: u8[5]",
       "%n = aten::bitwise_not(%a) %y = aten::bitwise_xor(%n, %b)", bytes},
      {"tensorrt",
       "bitwise",
       "%a: i32[n=2,1], %b: i32[3]",
       "%y = aten::bitwise_or(%a, %b)",
       {"i32[2,1]{-2147483648,6}", "i32[3]{2147483647,-1,9}"}},
      {"tensorrt", "pooling-indices", "%x: f32[n=2,3,h=7,6]",
       "%v, %y = aten::max_pool2d_with_indices(%x, [3, 2], [2, 1], [1, 0], [1, "
       "2], True)"},
      {"tensorrt",
       "pooling-indices",
       "%x: f32[1,1,2,4]",
       "%v, %y = aten::max_pool2d_with_indices(%x, [2, 2], [1, 1], [1, 1])",
       {"f32[1,1,2,4]{-inf,-inf,3,3,-inf,nan,3,inf}"}},
      {"tensorrt", "dilated-max-pooling", "%x: f32[2,2,5,n=7,6]",
       "%y = aten::max_pool3d(%x, [2, 3, 2], [1, 2, 2], [1, 1, 0], [2, 2, 1], "
       "True)"},
      {"tensorrt", "pooling-of-one-axis", "%x: f32[2,3,n=9]",
       "%m = aten::max_pool1d(%x, [3], [2], [1]) %y = aten::avg_pool1d(%m, "
       "[2], [1], [1])"},
      spectrum("f32[n=3,12]", "%z = aten::fft_rfft(%x)"),
      spectrum("f32[2,1030]", "%z = aten::fft_ifft(%x)"),
      spectrum("f32[5,7]", "%z = aten::fft_fft2(%x)"),
      {"tensorrt", "stft", "%x: f32[2,n=64], %w: f32[16]",
       "%z = aten::stft(%x, 16, 5, 16, %w, False, True, True) %y = "
       "aten::view_as_real(%z)"},
      // Rounding and the logarithm make ties, also of NaN and of -inf.
      {"tensorrt", "large-top-k", "%x: f32[7700,n=2]",
       "%r = aten::round(%x) %l = aten::log(%r) %v, %y = aten::sort(%l, "
       "stable=True, dim=0, descending=True)"},
      {"tensorrt", "large-top-k", "%x: f32[n=4000]",
       "%y, %i = aten::topk(%x, 3840, -1, False)"},
      {"tensorrt", "narrow-integers", "%y: u8[5]", "", {bytes[0]}},
      {"tensorrt", "negative-index", "%x: f32[2,n=3]",
       "%y = aten::select(%x, 1, -1)"},
      {"tensorrt",
       "attention-mask-rank",
       "%q: f32[1,2,3,4], %m: f32[3,3]",
       "%y = aten::scaled_dot_product_attention(%q, %q, %q, %m)",
       {},
       23},
      {"tensorrt", "filtered-resize", "%x: f32[1,2,h=9,w=8]",
       "%y = aten::_upsample_bicubic2d_aa(%x, [4, 11], False)"},
      {"tensorrt",
       "equal-of-bool",
       "%a: bool[2,1], %b: bool[2]",
       "%y = aten::eq(%a, %b)",
       {"bool[2,1]{0,1}", "bool[2]{0,1}"}},
      {"tensorrt",
       "types-of-non-zero",
       "%x: i64[4]",
       "%y = aten::nonzero(%x)",
       {"i64[4]{0,3,0,-1}"}},
      {"tensorrt",
       "product-of-integers",
       "%a: i64[2,1,2], %b: i64[2,3]",
       "%y = aten::matmul(%a, %b)",
       {"i64[2,1,2]{16777217,-3,5,7}", "i64[2,3]{16777219,2,3,4,-5,6}"}},
      {"tensorrt", "narrow-integers", "%a: u8[5], %b: u8[5]",
       "%s = aten::sub(%a, %b) %p = aten::mul(%s, %b) %f = aten::flip(%p, [0]) "
       "%y = aten::maximum(%f, %a)",
       bytes},
      {"tensorrt",
       "narrow-integers",
       "%x: i64[4]",
       "%b = aten::to(%x, i8) %n = aten::neg(%b) %h = aten::to(%n, i16) %p = "
       "aten::mul(%h, 1000) %y = aten::to(%p, f32)",
       {"i64[4]{128,-129,4294967423,5}"}},
      {"tensorrt", "doubles", "%x: f64[n=2,3], %i: i64[3]",
       "%s = aten::add(%x, %i) %t = aten::tanh(%s) %y = aten::mul(%t, 0.1)"},
      {"web", "convolution-of-volumes",
       "%x: f32[n=2,4,d=7,5,6], %w: f32[6,2,3,2,1], %b: f32[6]",
       "%y = aten::conv3d(%x, %w, %b, [2, 1, 2], [2, 1, 0], [2, 1, 1], 2)"},
      {"web", "convolution-of-volumes",
       "%x: f32[n=2,4,d=3,4,2], %w: f32[4,3,3,2,2], %b: f32[6]",
       "%y = aten::conv_transpose3d(%x, %w, %b, [3, 2, 1], [1, 0, 1], [2, 1, "
       "0], 2, [2, 1, 2])"},
      {"web", "shrinking-by-corners", "%x: f32[1,2,h=9,8]",
       "%y = aten::upsample_bilinear2d(%x, [4, 3], True)"},
  };
}

Program ProgramOf(std::string_view parameters, std::string_view body) {
  return Parse(
      absl::StrCat("graph(", parameters, ") { ", body, " return %y }"));
}

template <typename Witness>
std::string TestName(const testing::TestParamInfo<Witness>& info) {
  return absl::StrReplaceAll(
      absl::StrCat(info.param.target, "_", info.param.row, "_", info.index),
      {{"-", "_"}});
}

class Rewrite : public testing::TestWithParam<Source> {};

TEST_P(Rewrite, RemovesTheObstacleAndKeepsTheValues) {
  const Source& source = GetParam();
  const auto program = [&] {
    Program made = ProgramOf(source.parameters, source.body);
    made.examples = Literals(source.example);
    return made;
  };
  const std::string portable = NewPath(), path = NewPath();
  ASSERT_OK(
      Export(program(), portable, {.opset = source.opset, .verify = false}));
  EXPECT_THAT(ObstaclesIn(portable, source.target),
              Contains(Pair(source.row, Remedy::kRewrite)));
  for (const bool optimize : {true, false}) {
    const absl::StatusOr<Exported> exported =
        Export(program(), path,
               {.opset = source.opset,
                .optimize = optimize,
                .verification = {.devices = {"cpu", "onnxruntime"},
                                 .onnxruntime_library = OnnxRuntimeLibrary()},
                .target = source.target});
    ASSERT_OK(exported);
    EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed);
    EXPECT_THAT(ObstaclesIn(path, source.target), IsEmpty());
    // That row keeps the Cast before an output.
    if (source.row == "narrow-integers") continue;
    EXPECT_FALSE(ObstaclesIn(path, source.target, /*trusts_ferry=*/false)
                     .contains(source.row));
  }
}

INSTANTIATE_TEST_SUITE_P(Sources, Rewrite, testing::ValuesIn(Sources()),
                         TestName<Source>);

// An ONNX graph that needs the row.
struct Graph {
  std::string target, row, text;
  int opset = 20;
  std::vector<std::string> inputs;
};

// Ferry's lowerings write none of these forms, but a user's pass may.
std::vector<Graph> RewrittenGraphs() {
  const std::string heads = "f32[1,1,2,2]{1,2,-1,0.5}",
                    past = "f32[1,1,3,2]{1,0,2,-1,0.5,3}";
  const std::string cached =
      "(float[1,1,2,2] q, float[1,1,3,2] p, bool[2,5] m) => (float[1,1,2,2] y, "
      "float[1,1,5,2] k, float[1,1,5,2] v) { y, k, v = Attention";
  const std::vector<std::string> cache = {heads, past,
                                          "bool[2,5]{1,0,1,1,1,0,1,1,0,1}"};
  return {
      {"tensorrt",
       "reducing-scatter",
       R"((float[2,2,2] x, int64[3,2] i, float[3,2] u) => (float[2,2,2] y) {
            y = ScatterND<reduction="add">(x, i, u) })",
       20,
       {"f32[2,2,2]{1,2,3,4,5,6,7,8}", "i64[3,2]{1,0,0,-1,-1,0}",
        "f32[3,2]{10,20,30,40,50,60}"}},
      {"tensorrt",
       "unsorted-top-k",
       "(float[3] x) => (float[1] v, int64[1] i) <int64[1] k = {1}> { v, i = "
       "TopK<sorted=0>(x, k) }",
       20,
       {"f32[3]{1,3,2}"}},
      {"tensorrt", "attention-cache", cached + "(q, q, q, m, p, p) }", 23,
       cache},
      {"tensorrt", "attention-cache",
       cached + R"(<is_causal=1>(q, q, q, "", p, p) })", 23, cache},
      {"tensorrt",
       "dft",
       "(float[1,3,2,2] x) => (float[1,3,2,2] y) { y = DFT<axis=1, "
       "inverse=1>(x) }",
       17,
       {"f32[1,3,2,2]{1,2,3,4,5,6,7,8,-1,0,2,5}"}},
      {"tensorrt",
       "pooling-of-integers",
       "(uint8[1,1,2,2] x) => (uint8[1,1,3,3] y) { y = "
       "MaxPool<kernel_shape=[2,2], pads=[1,1,1,1]>(x) }",
       20,
       {"u8[1,1,2,2]{0,255,7,3}"}},
      {"tensorrt",
       "moves-of-bool",
       "(bool[2] x) => (bool[5] y) <int64[2] p = {1,2}> { y = Pad(x, p) }",
       20,
       {"bool[2]{1,0}"}},
      {"tensorrt",
       "clip-of-integers",
       "(int32[3] x) => (int32[3] y) <int32 a = {-1}, int32 b = {4}> { y = "
       "Clip(x, a, b) }",
       20,
       {"i32[3]{-5,2,9}"}},
      {"tensorrt",
       "layers-of-integers",
       "(int32[1,1,1,2] x) => (int32[1,1,1,4] y) <int64[4] s = {1,1,1,4}> { y "
       "= Resize(x, , , s) }",
       20,
       {"i32[1,1,1,2]{-5,2}"}},
  };
}

// Exports the graph of an ONNX file, which a pass puts in place of the
// source's.
absl::StatusOr<Exported> ExportGraphOf(const std::string& file,
                                       const Graph& graph,
                                       const std::string& path) {
  Extensions extensions;
  extensions.AddPass(
      "take-the-file",
      [&](OnnxProgram& model) -> absl::Status {
        FERRY_ASSIGN_OR_RETURN(ModelFile other, ModelFile::Open(file));
        FERRY_ASSIGN_OR_RETURN(TypedGraph typed, ReadTypedGraph(other));
        model.program = std::move(typed.program);
        return absl::OkStatus();
      },
      {.before = "settle-big-operators"});
  return Export(Parse("graph() { %y = aten::ones([1]) return %y }"), path,
                {.opset = graph.opset,
                 .extensions = &extensions,
                 .verify = false,
                 .target = graph.target});
}

class RewriteOfGraph : public testing::TestWithParam<Graph> {};

TEST_P(RewriteOfGraph, RemovesTheObstacleAndKeepsTheValues) {
  const Graph& graph = GetParam();
  const std::string file = OnnxFile(graph.text, graph.opset), path = NewPath();
  EXPECT_THAT(ObstaclesIn(file, graph.target),
              Contains(Pair(graph.row, Remedy::kRewrite)));
  ASSERT_OK(ExportGraphOf(file, graph, path));
  EXPECT_THAT(ObstaclesIn(path, graph.target), IsEmpty());
  const auto expected = RunInOnnxRuntime(file, Literals(graph.inputs)),
             actual = RunInOnnxRuntime(path, Literals(graph.inputs));
  ASSERT_OK(expected);
  ASSERT_OK(actual);
  ExpectClose(*actual, *expected);
}

INSTANTIATE_TEST_SUITE_P(Graphs, RewriteOfGraph,
                         testing::ValuesIn(RewrittenGraphs()), TestName<Graph>);

std::vector<Graph> RefusedGraphs() {
  const auto unary = [](const std::string& row, const std::string& type,
                        const std::string& nodes, int opset = 20,
                        const std::string& target = "tensorrt") {
    return Graph{target, row, absl::StrCat("(", type, " x) => (y) ", nodes),
                 opset};
  };
  const std::string branch =
      "(bool c, float[2] x) => (y) { y = If(c) <then_branch = a () => "
      "(float[2] r) { r = Relu(x) }, else_branch = b () => ";
  const std::string loop = "(int64 n, float[2] x) => (y) { ";
  return {
      unary("other-pooling", "float[1,1,5,5]",
            "{ y = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(x) }"),
      unary("other-dft", "float[1,n,1]", "{ y = DFT(x) }", 17),
      unary("other-dft", "float[1,2053,1]", "{ y = DFT(x) }", 17),
      {"tensorrt", "other-stft",
       "(float[1,64,1] x, float[n] w) => (float[1,n,n,2] y) <int64 s = {4}> { "
       "y = STFT(x, s, w) }"},
      {"tensorrt", "other-reducing-scatter",
       R"((float[2] x, int64[1,n] i, float[1] u) => (y) { y = ScatterND<reduction="max">(x, i, u) })"},
      unary("other-top-k", "float[600000]",
            "<int64[1] k = {491393}> { y, i = TopK(x, k) }"),
      unary("other-attention", "float[1,1,2,2]",
            "{ y = Attention<softcap=30.0>(x, x, x) }", 23),
      unary(
          "other-resize", "float[1,1,2,2]",
          R"(<int64[4] s = {1,1,3,3}> { y = Resize<coordinate_transformation_mode="half_pixel_symmetric">(x, , , s) })"),
      unary("other-types", "float[2]",
            "{ u = Cast<to=13>(x) y = Cast<to=1>(u) }"),
      unary("other-types", "float[2]",
            "<float s = {0.5}> { q = QuantizeLinear(x, s) y = "
            "DequantizeLinear(q, s) }"),
      unary("casts-of-f8", "float[2]",
            "{ u = Cast<to=17>(x) y = Cast<to=1>(u) }"),
      unary("missing-operators", "float[2,2]", "{ y = Det(x) }"),
      unary("containers", "float[2]",
            "{ s = SplitToSequence(x) y = SequenceLength(s) }"),
      unary("text", "string[2]", "{ y = StringConcat(x, x) }"),
      unary("integer-layers", "uint8[2,2]", "{ y = MatMulInteger(x, x) }"),
      unary("zero-points", "float[2]",
            "<float s = {0.5}, int8 z = {3}> { q = QuantizeLinear(x, s, z) y = "
            "DequantizeLinear(q, s, z) }"),
      unary("other-domains", "float[2]", "{ y = com.microsoft.FastGelu(x) }"),
      unary("computed-axes", "int64[1]", "{ y = ReduceSum(x, x) }"),
      unary("late-operands", "int64[1]", "{ y = Unsqueeze(x, x) }"),
      unary("static-sizes", "float[n,2]", "{ y = EyeLike(x) }"),
      unary("many-axes", "float[1,1,1,1,1,1,1,1,2]", "{ y = Relu(x) }"),
      unary("sampling-of-volumes", "float[1,1,2,2,3]",
            "{ y = GridSample(x, x) }"),
      {"tensorrt", "deformable-convolution",
       "(float[1,1,3,3] x, float[1,1,2,2] w, float[1,8,3,2] o) => (y) { y = "
       "DeformConv<pads=[1,0,0,0]>(x, w, o) }"},
      unary("cache-updates", "float[1,2,3]", "{ y = TensorScatter(x, x) }", 24),
      {"tensorrt", "recurrent-layers",
       "(float[1,1,2] x, float[1,4,2] w, float[1,4,1] r) => (y) { y = "
       "LSTM<hidden_size=1, layout=1>(x, w, r) }"},
      unary("training", "float[2]", "{ y, mean = LayerNormalization(x, x) }"),
      {"tensorrt", "names-of-branches",
       branch + "(float[2] r) { r = Neg(x) }> }"},
      {"tensorrt", "ranks-of-branches",
       branch + "(float[1,2] s) { s = Flatten<axis=0>(x) }> }"},
      {"tensorrt", "growing-loop-state",
       loop +
           "y = Loop(n, , x) <body = b (int64 i, bool c, float[2] s) => (bool "
           "d, float[4] t) { d = Identity(c) t = Concat<axis=0>(s, s) }> }"},
      {"tensorrt", "dynamic-loop-output",
       loop + "z, y = Loop(n, , x) <body = b (int64 i, bool c, float[2] s) => "
              "(bool d, float[2] t, float[2] u) { d = Identity(c) t = Neg(s) u "
              "= Relu(s) }> }"},
      unary("other-convolution-of-volumes", "float[1,1,2,2,2]",
            R"({ y = Conv<auto_pad="SAME_UPPER">(x, x) })", 20, "web"),
      unary(
          "other-shrinking-by-corners", "float[1,1,4,4]",
          R"(<int64[4] s = {1,1,3,3}> { y = Resize<coordinate_transformation_mode="align_corners">(x, , , s) })",
          20, "web"),
      unary("contrib-attention", "float[2]",
            "{ y = com.microsoft.Attention(x, x, x, x) }", 20, "web"),
      unary("other-domains", "float[2]", "{ y = local.Undefined(x) }", 20,
            "web"),
  };
}

class Refusal : public testing::TestWithParam<Graph> {};

TEST_P(Refusal, IsFound) {
  const Graph& graph = GetParam();
  EXPECT_THAT(ObstaclesIn(OnnxFile(graph.text, graph.opset), graph.target),
              Contains(Pair(graph.row, Remedy::kNone)));
}

INSTANTIATE_TEST_SUITE_P(Graphs, Refusal, testing::ValuesIn(RefusedGraphs()),
                         TestName<Graph>);

absl::StatusOr<Exported> ForTensorRt(std::string_view parameters,
                                     std::string_view body,
                                     ExportOptions options = {}) {
  options.verification.onnxruntime_library = OnnxRuntimeLibrary();
  options.target = "tensorrt";
  return Export(ProgramOf(parameters, body), NewPath(), options);
}

TEST(TensorRt, DeclaresThatADynamicSortIsShort) {
  const auto exported = ForTensorRt("%x: f32[n=5]", "%y, %i = aten::sort(%x)");
  ASSERT_OK(exported);
  EXPECT_THAT(DeclaredSizes(exported->onnx().program),
              Contains(Mentions({"n <= 3839"})));
}

TEST(TensorRt, RefusesALongDynamicSortWithItsSourceLine) {
  EXPECT_OK(ForTensorRt("%x: f32[n=3839]", "%y, %i = aten::sort(%x)"));
  EXPECT_THAT(
      ErrorOf(ForTensorRt("%x: f32[n=3840]",
                          R"(%y, %i = aten::sort(%x) loc("net.py":7))")),
      Mentions({"the target tensorrt refuses TopK", "3840", "net.py:7"}));
}

TEST(TensorRt, ComputesSamplingOfBFloat16InFloats) {
  const auto exported = ForTensorRt(
      "%x: bf16[1,1,2,2]", "%y = aten::grid_sampler_2d(%x, %x, 0, 0, False)");
  ASSERT_OK(exported);
  Walk(exported->onnx().program.graph, [](const Node& node) {
    EXPECT_TRUE(!node.Is("GridSample") ||
                node.output()->dtype() == DType::kF32);
  });
  EXPECT_THAT(
      ObstaclesIn(OnnxFile("(bfloat16[2] x) => (y) { y = Mish(x) }", 22),
                  "tensorrt"),
      Contains(Pair("layers-of-bf16", Remedy::kRewrite)));
}

// TensorRT's Gather gives 0 where ONNX Runtime's fails.
TEST(TensorRt, FailsAnAssertWithoutTheHelpOfGather) {
  const std::string path = NewPath();
  ASSERT_OK(
      Export(ProgramOf("%x: f32[n=2]",
                       "%second = aten::select(%x, 0, 1) %y = aten::neg(%x)"),
             path, {.runtime_asserts = true, .target = "tensorrt"}));
  EXPECT_THAT(ObstaclesIn(path, "tensorrt"), IsEmpty());
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(ReadFile(path)));
  int asserts = 0;
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
    if (node.op_type() != "Gather" || !node.name().starts_with("assert: "))
      continue;
    node.set_op_type("Mul");
    ++asserts;
  }
  ASSERT_GT(asserts, 0);
  const std::string silent = OnnxFile(model);
  EXPECT_OK(RunInOnnxRuntime(silent, Literals({"f32[2]{1,2}"})));
  EXPECT_THAT(ErrorOf(RunInOnnxRuntime(silent, Literals({"f32[1]{1}"}))),
              Mentions({"Reshape"}));
}

TEST(TensorRt, WarnsOfDoublesAndOfItsOwnSource) {
  const auto exported = ForTensorRt("%x: f64[2]", "%y = aten::exp(%x)");
  ASSERT_OK(exported);
  EXPECT_THAT(exported->warnings(),
              Contains(Mentions({"loses precision", "f64 in f32"})));
  EXPECT_THAT(exported->warnings(), Contains(Mentions({"documentation only"})));
}

TEST(TensorRt, NamesTheLossOfPrecisionThatCausesADifference) {
  EXPECT_THAT(
      ErrorOf(ForTensorRt("%x: f32[2]",
                          "%d = aten::to(%x, f64) %s = aten::add(%d, 1e9) %t = "
                          "aten::sub(%s, 1e9) %y = aten::to(%t, f32)")),
      Mentions({"differs", "f64 in f32"}));
}

TEST(TensorRt, RefusesAnOpsetOrAPortThatItLacks) {
  EXPECT_OK(ForTensorRt("%x: f32[2]", "%y = aten::exp(%x)", {.opset = 24}));
  EXPECT_THAT(
      ErrorOf(ForTensorRt("%x: f32[2]", "%y = aten::exp(%x)", {.opset = 25})),
      Mentions({"refuses opset 25", "9 to 24"}));
  EXPECT_THAT(ErrorOf(ForTensorRt("%x: i16[2]", "%y = aten::exp(%x)")),
              Mentions({"refuses the input x of i16"}));
}

TEST(TensorRt, LooksIntoTheFunctionsThatAUserSupplies) {
  const auto export_with = [](std::string_view op) {
    Extensions extensions;
    EXPECT_OK(extensions.AddFunctions(absl::StrCat(
        R"(<domain: "mylib", opset_import: ["": 20]> f (x) => (y) { y = )", op,
        "(x) }")));
    return ErrorOf(ForTensorRt("%x: f32[2]", "%y: f32[2] = mylib::f(%x)",
                               {.extensions = &extensions, .verify = false}));
  };
  EXPECT_EQ(export_with("Relu"), "OK");
  EXPECT_THAT(export_with("Bernoulli"),
              Mentions({"refuses Bernoulli", "missing"}));
}

TEST(Web, RefusesWhatABrowserCannotHold) {
  const auto check = [](const std::vector<int64_t>& bytes) {
    return ErrorOf(onnx_backend::CheckLimits(
        TargetNamed("web"), {.opset = 20, .file_bytes = bytes}));
  };
  EXPECT_EQ(check({0x7FE00000, 0x7FE00000}), "OK");
  EXPECT_THAT(check({100, 0x7FE00001}),
              Mentions({"a file of 2145386497 bytes", "Chrome"}));
  EXPECT_THAT(check({1 << 30, 1 << 30, 1 << 30, 1 << 30}),
              Mentions({"a model of 4294967296 bytes", "4 GiB"}));
}

TEST(Limits, SeeTheFilesBeforeTheyAreWrittenAndWhenTheyAreInspected) {
  onnx_backend::Target small = {.name = "small"};
  small.limits.push_back(
      {"size", "It is too large", "", [](const onnx_backend::FileFacts& file) {
         return std::ranges::count(file.file_bytes, 4096) > 0 ? "the data" : "";
       }});
  Extensions extensions;
  extensions.AddTarget(small);
  const auto program = [] {
    return ProgramOf("%x: f32[1024]",
                     "%w = aten::arange(1024, dtype=f32) %s = aten::sqrt(%w) "
                     "%y = aten::mul(%x, %s)");
  };
  const std::string path = NewPath();
  EXPECT_THAT(ErrorOf(Export(program(), path,
                             {.extensions = &extensions,
                              .external_data = true,
                              .target = "small"})),
              Mentions({"the target small refuses the data: It is too large"}));
  EXPECT_TRUE(
      std::filesystem::is_empty(std::filesystem::path(path).parent_path()));
  ASSERT_OK(Export(program(), path, {.external_data = true}));
  EXPECT_THAT(Ferry({"inspect", path, "--target=small"}, extensions).out,
              Mentions({"size: the data"}));
}

TEST(Rows, EachHasAWitness) {
  // These have tests of their own.
  std::set<std::string> tested = {"tensorrt dynamic-top-k",
                                  "tensorrt layers-of-bf16",
                                  "tensorrt silent-assert"};
  // tests/prequantized verifies these on PyTorch's models.
  tested.insert({"tensorrt asymmetric-activations", "tensorrt unsigned-weights",
                 "tensorrt computed-codes", "tensorrt product-of-bytes"});
  for (const Source& each : Sources())
    tested.insert(each.target + " " + each.row);
  for (const auto& graphs : {RewrittenGraphs(), RefusedGraphs()}) {
    for (const Graph& each : graphs)
      tested.insert(each.target + " " + each.row);
  }
  for (const std::string target : {"tensorrt", "web"}) {
    for (const onnx_backend::Workaround& row :
         TargetNamed(target).workarounds) {
      if (!absl::StrContains(row.seen_in, "documentation")) continue;
      EXPECT_THAT(tested, Contains(target + " " + row.name));
    }
  }
}

TEST(Rows, TheDocsListEachOne) {
  for (const std::string name : {"tensorrt", "web"}) {
    const std::string page = ReadFile("docs/targets/" + name + ".md");
    const auto expect_listed = [&](const auto& row) {
      const std::string line =
          absl::StrCat("| `", row.name, "` | ", row.reason, " |");
      EXPECT_TRUE(!absl::StrContains(row.seen_in, "documentation") ||
                  absl::StrContains(page, line))
          << line;
    };
    std::ranges::for_each(TargetNamed(name).workarounds, expect_listed);
    std::ranges::for_each(TargetNamed(name).limits, expect_listed);
  }
}

}  // namespace
}  // namespace ferry::test
