// Quantized operators, against ONNX Runtime itself. Their weights are stored in
// the model, as only those stay packed.

#include <cstdlib>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "ferry/runtime/cpu/device.h"
#include "ferry/runtime/testing/devices.h"
#include "ferry/runtime/testing/kernel_cases.h"
#include "ferry/runtime/testing/models.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

using absl::StrCat;
using absl::Substitute;
using ::testing::HasSubstr;

// An initializer in ONNX's text syntax, where 4-bit numbers come in pairs.
std::string RandomInitializer(std::string_view type, const Dims& shape,
                              std::string_view name, double scale = 0.01) {
  std::mt19937 random(name[0]);
  const int64_t count = *CountElements(shape);
  std::vector<double> values(type.ends_with('4') ? (count + 1) / 2 : count);
  for (double& value : values) {
    const int byte = static_cast<int>(random() % 256);
    value = type == "float"  ? scale * (byte + 64) / 256
            : type == "int8" ? byte - 128
                             : byte;
  }
  return StrCat(type, shape.empty() ? "" : "[", absl::StrJoin(shape, ","),
                shape.empty() ? " " : "] ", name, " = {",
                absl::StrJoin(values, ","), "}");
}

void ExpectSameResults(const std::string& graph,
                       const absl::StatusOr<std::vector<HostTensor>>& want) {
  const std::string label =
      graph.substr(0, graph.find('<')) + graph.substr(graph.rfind('{'));
  for (const std::string& device : DevicesUnderTest()) {
    for (const std::string& instructions : CpuInstructionSets()) {
      setenv("FERRY_CPU", instructions.c_str(), 1);
      EXPECT_EQ(CaseDifference(RunKernelCase(graph.c_str(), {.device = device}),
                               want),
                "")
          << device << " " << instructions << label;
      if (device != "cpu") break;
    }
  }
  unsetenv("FERRY_CPU");
}

void ExpectAsOnnxRuntime(const std::string& graph) {
  ExpectSameResults(graph, RunKernelCase(graph.c_str(), PinnedOnnxRuntime()));
}

struct NBitsCase {
  std::string Graph(int accuracy_level = 0) const {
    const int64_t blocks = (k + block - 1) / block;
    return Substitute(
        "(float[$0,$1] x) => (float[] y) <$2, $3, $4, $5> { y = "
        "com.microsoft.MatMulNBits<K=$1, N=$6, $7>(x, w, s, $8) }",
        rows, k, RandomInitializer("uint8", {n, blocks, block * bits / 8}, "w"),
        RandomInitializer("float", {n, blocks}, "s", 0.1 / (1 << bits)),
        zeros == "float"
            ? RandomInitializer(zeros, {n, blocks}, "z", 9)
            : RandomInitializer("uint8", {n, (blocks * bits + 7) / 8}, "z"),
        RandomInitializer("float", {n}, "b", 1), n,
        StrCat("bits=", bits, ", block_size=", block,
               ", accuracy_level=", accuracy_level),
        StrCat(zeros.empty() ? "" : "z", ", , b"));
  }

  int64_t rows, k, n, bits, block;
  std::string zeros;
};

TEST(Quantized, MatMulNBitsAgreesWithOnnxRuntime) {
  for (const int bits : {2, 4, 8}) {
    for (const char* zeros : {"", "uint8"}) {
      ExpectAsOnnxRuntime(NBitsCase{1, 96, 21, bits, 32, zeros}.Graph());
      ExpectAsOnnxRuntime(NBitsCase{7, 301, 150, bits, 16, zeros}.Graph());
      ExpectAsOnnxRuntime(NBitsCase{2, 528, 70, bits, 64, zeros}.Graph());
      ExpectAsOnnxRuntime(NBitsCase{3, 640, 5, bits, 256, zeros}.Graph());
    }
  }
  ExpectAsOnnxRuntime(NBitsCase{40, 100, 33, 4, 32, "float"}.Graph());
}

TEST(Quantized, MatMulNBitsIsExactAtAnyAccuracyLevel) {
  const NBitsCase product = {4, 64, 8, 4, 32, "uint8"};
  ExpectSameResults(product.Graph(4), RunKernelCase(product.Graph().c_str(),
                                                    PinnedOnnxRuntime()));
}

TEST(Quantized, GatherBlockQuantizedAgreesWithOnnxRuntime) {
  const auto graph = [](const std::string& stored, const std::string& how,
                        const char* zeros) {
    return Substitute(
        "() => (float[] y) <int64[2,2] i = {4, 0, -1, 2}, $0> { y = "
        "com.microsoft.GatherBlockQuantized<block_size=16, $1>(w, i, s$2) }",
        stored, how, zeros);
  };
  for (const char* zeros : {"", ", z"}) {
    for (const int bits : {4, 8}) {
      ExpectAsOnnxRuntime(
          graph(StrCat(RandomInitializer("uint8", {6, 8 * bits}, "w"), ",",
                       RandomInitializer("float", {6, 4}, "s"), ",",
                       RandomInitializer("uint8", {6, bits / 2}, "z")),
                StrCat("bits=", bits), zeros));
    }
    for (const char* type : {"int4", "uint4"}) {
      const auto stored = [&](const Dims& shape, const Dims& blocks) {
        return StrCat(RandomInitializer(type, shape, "w"), ",",
                      RandomInitializer("float", blocks, "s", 1), ",",
                      RandomInitializer(type, blocks, "z"));
      };
      ExpectAsOnnxRuntime(graph(stored({5, 41}, {5, 3}), "bits=4", zeros));
      ExpectAsOnnxRuntime(
          graph(stored({19, 7}, {2, 7}), "quantize_axis=0", zeros));
      ExpectAsOnnxRuntime(
          graph(stored({2, 20, 5}, {2, 2, 5}), "gather_axis=2", zeros));
    }
  }
}

TEST(Quantized, ReadsDequantizedWeightsInEveryLayout) {
  struct Layout {
    const char* attributes;
    Dims parameters;
  };
  for (const int64_t n : {160, 37}) {
    const Layout layouts[] = {{"axis=0", {}},
                              {"axis=0", {288}},
                              {"axis=1", {n}},
                              {"axis=0, block_size=32", {9, n}},
                              {"axis=1, block_size=16", {288, (n + 15) / 16}},
                              {"axis=1, block_size=5", {288, (n + 4) / 5}}};
    for (const Layout& layout : layouts) {
      for (const char* type : {"int8", "uint8", "int4", "uint4"}) {
        const auto graph = [&](const char* weight) {
          return Substitute(
              R"((float[3,288] x, float[2,$0] u) => (float[] d, float[] t,
                float[] a, float[] b, float[] c, float[] e)
               <$1, $2, $3, int64[3] i = {287, -2, 0}>
               { r = DequantizeLinear<$4>(w, s, z)  d = $5  t = Transpose(d)
                 a = MatMul(x, d)  b = MatMul(u, t)  c = Gemm<transB=1>(u, d)
                 e = Gather(d, i) })",
              n, RandomInitializer(type, {288, n}, "w"),
              RandomInitializer("float", layout.parameters, "s", 0.002),
              RandomInitializer(type, layout.parameters, "z"),
              layout.attributes, weight);
        };
        // The Max keeps ONNX Runtime from fusing, which would round x.
        ExpectSameResults(
            graph("Identity(r)"),
            RunKernelCase(graph("Max(r, r)").c_str(), PinnedOnnxRuntime()));
      }
    }
  }
}

TEST(Quantized, IntegerProductsAreExactBeyondTheDigitsOfAFloat) {
  // Unsigned weights, whose products do not saturate on any processor.
  for (const Dims& zeros : {Dims{}, Dims{140}}) {
    ExpectAsOnnxRuntime(Substitute(
        R"((float[2,15,700] x) => (int32[] y, uint8[] q, float[] s, uint8[] p)
           <$0, $1>
           { q, s, p = DynamicQuantizeLinear(x)  y = MatMulInteger(q, w, p, z) })",
        RandomInitializer("uint8", {700, 140}, "w"),
        RandomInitializer("uint8", zeros, "z")));
  }
  const std::string all = absl::StrJoin(Dims(1001, 255), ",");
  const auto sum = RunModel(
      Substitute("() => (int32[] y) <uint8[1,1001] x = {$0}, uint8[1001,1] w = "
                 "{$0}> { y = MatMulInteger(x, w) }",
                 all),
      {}, {});
  ASSERT_TRUE(sum.ok()) << sum.status();
  EXPECT_EQ((*sum)[0].ToInts(), Dims{1001 * 255 * 255});
}

TEST(Quantized, RoundsActivationsAsOnnxRuntimeDoes) {
  for (const char* type : {"uint8", "int8"}) {
    for (const auto& [axis, size] :
         {std::pair(0, 1), std::pair(1, 5), std::pair(2, 531)}) {
      ExpectAsOnnxRuntime(Substitute(
          R"((float[2,5,531] x) => ($0[] q, float[] y) <$1, $2>
             { q = QuantizeLinear<axis=$3>(x, s, z)
               y = DequantizeLinear<axis=$3>(q, s, z) })",
          type, RandomInitializer("float", {size}, "s"),
          RandomInitializer(type, {size}, "z"), axis));
    }
  }
  ExpectAsOnnxRuntime(R"(() => (uint8[] q, float[] s, uint8[] z)
      <float[3] x = {0, 0, 0}> { q, s, z = DynamicQuantizeLinear(x) })");
}

TEST(Quantized, ProductsNeverHoldTheWholeWeight) {
  const SessionOptions small = {.max_memory_bytes = 16 << 10};
  for (const std::string& graph :
       {NBitsCase{2, 256, 256, 4, 32, "uint8"}.Graph(),
        Substitute(R"((float[2,256] x) => (float[] y) <$0, float s = {0.5}>
                      { d = DequantizeLinear(w, s)  t = Transpose(d)
                        y = MatMul(x, t) })",
                   RandomInitializer("int4", {256, 256}, "w")),
        Substitute(R"((float[2,256] x) => (int32[] y) <$0>
                      { q, s, z = DynamicQuantizeLinear(x)
                        y = MatMulInteger(q, w, z) })",
                   RandomInitializer("int8", {256, 256}, "w"))}) {
    EXPECT_EQ(RunKernelCase(graph.c_str(), small).status(), absl::OkStatus());
  }
}

TEST(Quantized, NamesWhatIsMalformed) {
  const auto product = [](const char* attributes, const char* inputs) {
    return Substitute(
        "(float[2,32] x, uint8[3,2,8] w, float[3,2] s, uint8[3,2] z, float[4] "
        "b) => (float[] y) { y = com.microsoft.MatMulNBits<$0>(x, w, $1) }",
        attributes, inputs);
  };
  const auto lookup = [](const char* attributes, int index) {
    return Substitute(
        "(uint8[3,16] w, float[3,2] s) => (float[] y) <int64 i = {$1}> { y = "
        "com.microsoft.GatherBlockQuantized<$0>(w, i, s) }",
        attributes, index);
  };
  const std::pair<std::string, std::string> cases[] = {
      {product("K=32, N=3, block_size=16, bits=3", "s"), "2, 4 or 8, not 3"},
      {product("K=32, N=3, block_size=0", "s"), "block_size must be"},
      {product("K=32, N=3, block_size=24", "s"), "block_size must be"},
      {product("K=32, N=-3, block_size=16", "s"), "K and N cannot be"},
      {product("K=31, N=3, block_size=16", "s"), "is not K"},
      {product("K=32, N=4, block_size=16", "s"), "the codes are u8[3,2,8]"},
      {product("K=32, N=3, block_size=32", "s"), "the scales are f32[3,2]"},
      {product("K=32, N=3, block_size=16", "s, z"), "the zero points are"},
      {product("K=32, N=3, block_size=16", "s, , , b"), "the bias f32[4]"},
      {product("K=32, N=3, block_size=16", "z"), "cannot be a tensor of u8"},
      {lookup("block_size=16", 3), "index 3 is out of range"},
      {lookup("block_size=32", 0), "the scales are f32[3,2]"},
      {lookup("block_size=16, gather_axis=1", 0), "gather_axis must be"},
      {lookup("block_size=16, quantize_axis=2", 0), "axis 2 is out of range"},
  };
  for (const auto& [graph, cause] : cases) {
    for (const std::string& device : DevicesUnderTest()) {
      EXPECT_THAT(
          RunKernelCase(graph.c_str(), {.device = device}).status().message(),
          HasSubstr(cause));
    }
  }
}

}  // namespace
}  // namespace ferry::runtime
