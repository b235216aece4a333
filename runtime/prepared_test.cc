// What the CPU does to run a model faster: packed weights, fused nodes and
// reused buffers. None of it may change a result.

#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/substitute.h"
#include "ferry/runtime/cpu/device.h"
#include "ferry/runtime/testing/devices.h"
#include "ferry/runtime/testing/kernel_cases.h"
#include "ferry/runtime/testing/models.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "gmock/gmock.h"
#include "onnx/onnx_pb.h"

namespace ferry::runtime {
namespace {

using absl::Substitute;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

// Its inputs are noise, and those whose names start with w are stored.
struct ModelWithWeights {
  explicit ModelWithWeights(const std::string& graph)
      : path(WriteModel(graph)) {
    onnx::ModelProto model;
    std::ifstream file(path);
    EXPECT_TRUE(model.ParseFromIstream(&file));
    int seed = 0;
    for (const onnx::ValueInfoProto& input : model.graph().input()) {
      const auto& type = input.type().tensor_type();
      Dims shape;
      for (const auto& dim : type.shape().dim())
        shape.push_back(dim.dim_value());
      const HostTensor noise =
          Noise(DTypeFromOnnx(type.elem_type()), shape, seed++);
      if (!input.name().starts_with('w')) {
        inputs.push_back(noise);
        continue;
      }
      onnx::TensorProto& weight = *model.mutable_graph()->add_initializer();
      weight.set_name(input.name());
      weight.set_data_type(type.elem_type());
      weight.mutable_dims()->Add(shape.begin(), shape.end());
      weight.set_raw_data(noise.bytes().view());
    }
    std::ofstream(path) << model.SerializeAsString();
  }

  std::vector<std::string> Operators() const {
    const std::vector<HostValue> values(inputs.begin(), inputs.end());
    const auto profile = Session::Open(path).value()->Profile(values, 1);
    std::vector<std::string> names;
    for (const OperatorTime& row : profile.value())
      names.push_back(row.op_type);
    return names;
  }

  std::string path;
  std::vector<HostTensor> inputs;
};

// The first run reads the weights where they are, the second packs them, and
// the third finds them packed. An observer keeps every node on its own.
void ExpectAlwaysTheSameBits(const std::string& graph) {
  SCOPED_TRACE(graph);
  const ModelWithWeights model(graph);
  const auto want =
      Session::Open(model.path, PinnedOnnxRuntime()).value()->Run(model.inputs);
  for (const std::string& instructions : CpuInstructionSets()) {
    SCOPED_TRACE(instructions);
    setenv("FERRY_CPU", instructions.c_str(), 1);
    const auto plain =
        Session::Open(model.path, {.threads = 1, .max_packed_bytes = 0})
            .value()
            ->Run(model.inputs, {[](const ExecutedNode&) { return true; }});
    ASSERT_EQ(CaseDifference(plain, want), "");
    const auto session = Session::Open(model.path, {.threads = 3}).value();
    for (int run = 0; run < 3; ++run)
      EXPECT_TRUE(session->Run(model.inputs).value() == *plain) << run;
  }
  unsetenv("FERRY_CPU");
}

TEST(Prepared, ProductsOfEachHeight) {
  for (const int rows : {1, 2, 5, 8, 13, 100}) {
    for (const int columns : {3, 77, 1100}) {
      ExpectAlwaysTheSameBits(Substitute(
          R"((float[$0,300] x, float[300,$1] w, float[$1,300] wt, float[$1] wb,
              float[$0,$1] r) => (float[] y, float[] z) {
            p = MatMul(x, w)  b = Add(wb, p)  s = Add(b, r)  y = Gelu(s)
            q = Gemm<transB=1>(x, wt, wb)  t = Add(q, r)  z = Relu(t) })",
          rows, columns));
    }
  }
}

TEST(Prepared, ProductsOfOtherTypesAndLayouts) {
  for (
      const char* graph : {
          R"((double[3,270] x, double[270,37] w) => (double[] y)
              { p = MatMul(x, w)  y = Relu(p) })",
          R"((int64[14,270] x, int64[270,21] w) => (int64[] y)
              { y = MatMul(x, w) })",
          R"((float[40,2] x, float[40,50] w) => (float[] y)
              { y = Gemm<transA=1>(x, w) })",
          // One weight in three layouts.
          R"((float[1,48] x, float[1,24] v, float[48,48] w)
              => (float[] y, float[] z, float[] u) <int64[2] s = {24, 96}>
              { y = MatMul(x, w)  z = Gemm<transB=1>(x, w)
                r = Reshape(w, s)  u = MatMul(v, r) })",
          // A tied table, and keys that are transposed for their product.
          R"((float[2,30] x, float[30,70] w) => (float[] y, float[] z, float[] u)
              <int64[2] i = {29, -2}>
              { t = Transpose(w)  e = Gather(t, i)  z = Gather<axis=1>(t, i)
                y = MatMul(e, w)  u = MatMul(y, t) })",
          R"((float[2,3,5,20] q, float[2,3,37,20] k) => (float[] y)
              { t = Transpose<perm=[0,1,3,2]>(k)  y = MatMul(q, t) })",
          R"((float[2,3,37,70] k) => (float[] y)
              { y = Transpose<perm=[0,1,3,2]>(k) })",
      })
    ExpectAlwaysTheSameBits(graph);
}

// The sides leave each number of pixels after the last whole packet.
TEST(Prepared, ConvolutionsOfEachShape) {
  for (const int side : {1, 5, 7, 10, 14, 23}) {
    for (const char* how : {"pads=[1,1,1,1]", "pads=[1,2,2,1], strides=[2,2]",
                            "pads=[3,2,2,3], strides=[1,3], dilations=[2,2]"}) {
      ExpectAlwaysTheSameBits(Substitute(
          R"((float[2,31,$0,$0] x, float[14,31,3,3] w, float[14] wb,
              float[20,31,1,1] w1) => (float[] y, float[] z) {
            c = Conv<$1>(x, w)  d = Conv<$1>(x, w, wb)  s = Add(d, c)
            y = Relu(s)  p = Conv(x, w1)  z = HardSwish(p) })",
          side, how));
    }
  }
}

TEST(Prepared, DepthwiseConvolutions) {
  for (const int side : {1, 6, 19}) {
    for (const char* how : {"pads=[1,2,1,2]", "pads=[1,4,2,0], strides=[2,2]",
                            "pads=[3,9,2,3], strides=[3,4], dilations=[2,3]",
                            "pads=[40,40,40,40], strides=[1,9]"}) {
      ExpectAlwaysTheSameBits(Substitute(
          R"((float[2,5,$0,$0] x, float[5,1,3,4] w, float[5] wb)
             => (float[] y) {
            c = Conv<group=5, $1>(x, w)  d = Conv<group=5, $1>(x, w, wb)
            s = Add(d, c)  y = Sigmoid(s) })",
          side, how));
    }
  }
  ExpectAlwaysTheSameBits(R"((float[2,3,50] x, float[3,1,7] w) => (float[] y)
      { y = Conv<group=3, strides=[2]>(x, w) })");
}

TEST(Prepared, FusesWhatFitsTheProduct) {
  const auto fused = [](const std::string& rest, const std::string& nodes,
                        const std::vector<std::string>& expected,
                        const std::string& outputs = "float[] y") {
    const std::string graph = Substitute(
        "(float[2,4,6] x, float[6,4] w, $0) => ($1) { p = MatMul(x, w)  $2 }",
        rest, outputs, nodes);
    ExpectAlwaysTheSameBits(graph);
    EXPECT_THAT(ModelWithWeights(graph).Operators(),
                UnorderedElementsAreArray(expected))
        << graph;
  };
  fused("float[4] b, float[2,4,4] r",
        "s = Add(p, b)  t = Add(r, s)  y = Tanh(t)", {"MatMul+Add+Add+Tanh"});
  fused("float[4] b", "s = Add(p, b)  t = Add(s, b)  y = Add(t, b)",
        {"MatMul+Add+Add", "Add"});
  // A column, and an operand that adds an axis.
  fused("float[4,1] b", "s = Add(p, b)  y = Relu(s)",
        {"MatMul", "Add", "Relu"});
  fused("float[4] b, float[1,1,1,4] c", "s = Add(p, b)  y = Add(s, c)",
        {"MatMul+Add", "Add"});
  // The value between is needed.
  fused("float[4] b", "y = Add(p, p)", {"MatMul", "Add"});
  fused("float[4] b", "s = Sigmoid(p)  y = Mul(s, p)",
        {"MatMul", "Sigmoid", "Mul"});
  fused("float[4] b", "y = Relu(p)", {"MatMul", "Relu"},
        "float[] y, float[] p");
}

TEST(Prepared, OverwritesOnlyWhatNothingElseReads) {
  ExpectAlwaysTheSameBits(R"((float[3,4] x, float[3,4] w, float[4] v)
      => (float[] y, float[] z, float[] u, float[] o) <int64[1] s = {12}> {
    a = Neg(x)  z = Reshape(a, s)  b = Relu(a)  c = Neg(w)  d = Add(b, c)
    e = Mul(d, d)  y = Softmax(e)  f = Neg(v)  u = Sub(f, c)
    g = Exp(x)  t = Transpose(g)  h = Neg(g)  o = MatMul(h, t) })");
}

TEST(Prepared, ShowsAnObserverEachNodeUnlessItMayFuse) {
  const ModelWithWeights model(R"((float[2,3] x, float[3,3] w) => (float[] y)
      { p = MatMul(x, w)  r = Relu(p)  y = Abs(r) })");
  const auto seen = [&](bool may_fuse) {
    std::vector<std::string> nodes;
    const auto observer = [&](const ExecutedNode& node) {
      nodes.push_back(std::string(node.op_type()) +
                      (node.output(0) ? "" : "?"));
      return true;
    };
    EXPECT_TRUE(Session::Open(model.path)
                    .value()
                    ->Run(model.inputs, {.observer = observer,
                                         .fuse_when_observed = may_fuse})
                    .ok());
    return nodes;
  };
  EXPECT_THAT(seen(false), ElementsAre("MatMul", "Relu", "Abs"));
  EXPECT_THAT(seen(true), ElementsAre("MatMul?", "Abs"));
}

TEST(Prepared, DoesNotKeepAnInputForAWeight) {
  const auto session = Session::Open(WriteModel(
      "(float[1,2] x, float[2,1] m) => (float[1,1] y) { y = MatMul(x, m) }"));
  for (const double value : {1, 2, 3, 4}) {
    EXPECT_EQ((*session)
                  ->Run({{Floats({1, 2}, {1, 1}), Floats({2, 1}, {value, 10})}})
                  .value()[0],
              Floats({1, 1}, {value + 10}));
  }
}

TEST(Profile, CountsEachTripOfALoopOnEveryDevice) {
  const std::string path = WriteModel(R"((float[50000] x) => (float[] y)
      <int64 n = {3}, bool go = {1}> {
    y = Loop(n, go, x) <body = g (int64 i, bool c, float[50000] a)
        => (bool d, float[50000] b) { d = Identity(c)  b = Sin(a) }> })");
  std::vector<SessionOptions> devices = {PinnedOnnxRuntime()};
  for (const std::string& name : DevicesUnderTest())
    devices.push_back({.device = name});
  const std::vector<HostValue> inputs = {Noise(DType::kF32, {50000})};
  for (const SessionOptions& options : devices) {
    SCOPED_TRACE(options.device);
    const auto session = Session::Open(path, options).value();
    const auto before = session->RunValues(inputs);
    const std::vector<OperatorTime> profile =
        session->Profile(inputs, 2).value();
    const auto row = [](const char* op_type, double nodes) {
      return testing::Contains(
          testing::FieldsAre(op_type, nodes, testing::Ge(0)));
    };
    EXPECT_THAT(profile, testing::AllOf(row("Sin", 3), row("Loop", 1)));
    EXPECT_EQ(session->RunValues(inputs), before);
    EXPECT_THAT(session->Profile({}, 1).status().message(),
                testing::HasSubstr("takes 1 input"));
  }
}

}  // namespace
}  // namespace ferry::runtime
