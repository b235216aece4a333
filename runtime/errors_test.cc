// Bad models and bad inputs, each with the message that it gets.
#include "ferry/runtime/testing/devices.h"
#include "ferry/runtime/testing/models.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

// Every model takes x = f32[2,3] and i = [-1, 0, 7], and gives y.
constexpr struct {
  const char *nodes, *message;
} kCases[] = {
    {"[n] y = Gather(x, i) }",
     "node 'n' (Gather): index 7 is out of range for axis 0 of f32[2,3]"},
    {"y = ScatterElements<reduction=\"add\">(i, i, i) }",
     "(ScatterElements): index 7 is out of range"},
    // A GPU reports these late, after the faults of later nodes.
    {"[n] g = Gather(x, i)  d = Div(i, i)  y = MatMul(g, i) }",
     "node 'n' (Gather): index 7"},
    {"[n] g = Gather(i, i)  y = ConstantOfShape(g) }",
     "node 'n' (Gather): index 7"},
    {"y = Add(x, i) }", "(Add): input 1 (B) is i64, but must be f32"},
    {"y = Sqrt(i) }", "(Sqrt): input 0 (X) cannot be a tensor of i64"},
    {"y = MatMul(x, x) }", "(MatMul): cannot multiply f32[2,3] by f32[2,3]"},
    {"t = Transpose(x)  y = Mul(x, t) }",
     "(Mul): the shapes [2,3] and [3,2] do not broadcast"},
    {"y = Div(i, i) }", "(Div): an integer is divided by zero"},
    {"y = Reshape(x, i) }", "(Reshape): cannot reshape f32[2,3] to [-1,0,7]"},
    {"y = Softmax<axis=2>(x) }",
     "(Softmax): axis 2 is out of range for rank 2"},
    {"y = Transpose<perm=[1,1]>(x) }",
     "(Transpose): the axes [1,1] repeat one"},
    {"y = Conv(x, x) }", "(Conv): f32[2,3] has no spatial axes"},
    {"y = Gelu<approximate=\"fast\">(x) }",
     "(Gelu): approximate cannot be 'fast'"},
    {"y = ConstantOfShape(i) }",
     "(ConstantOfShape): the shape [-1,0,7] is impossible"},
    {"s = Constant<value_ints=[1000000,1000000,3]>()  y = ConstantOfShape(s) }",
     "(ConstantOfShape): out of memory for f32[1000000,1000000,3]"},
    {"s = Constant<value_ints=[0,1000000,1000000]>()  e = ConstantOfShape(s)  "
     "y = Relu(e) }",
     "(Relu): input 0 is empty, but the other axes of f32[0,1000000,1000000]"},
    {"n = Constant<value_ints=[65]>()  one = Constant<value_int=1>()  s = "
     "Expand(one, n)  e = ConstantOfShape(s)  y = Relu(e) }",
     "(Relu): input 0 has more than 64 axes"},
    {"s = Constant<value_ints=[1,1,0,0]>()  e = ConstantOfShape(s)  y = "
     "SpaceToDepth<blocksize=1000000>(e) }",
     "(SpaceToDepth): blocks of 1000000 do not fit f32[1,1,0,0]"},
    {"s = Constant<value_ints=[1,2,3]>()  e = Reshape(x, s)  y = "
     "MaxPool<kernel_shape=[1000000], auto_pad=\"SAME_UPPER\">(e) }",
     "(MaxPool): the window [1000000] is far larger than f32[1,2,3]"},
    {"s = SplitToSequence(x)  n = Size(x)  y = SequenceAt(s, n) }",
     "(SequenceAt): position 6 is out of range for a sequence of 2"},
    {"y = Relu(z) }", "(Relu): nothing defines the value 'z'"},
    {"y = Relu(x)  y = Neg(x) }", "(Neg): the value 'y' is defined twice"},
    {"y = Relu(x, x) }", "input size 2"},
    {"y = Reluu(x) }", "(Reluu): opset 23 has no such operator"},
    {"y = Cast<to=8>(x) }", "(Cast): string tensors are not supported"},
    {"y = Loop(, , x) <body = b (int64 n, bool go, float v) => (bool go, float "
     "v) {}> }",
     "(Loop): the run has passed its limit of 1000 loop trips"},
    {"[outer] y = Loop(, , x) <body = b (int64 n, bool go, float v) => (bool "
     "go, float w) { [inner] w = Gather(v, i) }> }",
     "node 'outer' (Loop): node 'inner' (Gather): index 7"},
    {R"(y = local.F(x) } <domain: "local", opset_import: ["local": 1]> F(x) => (y) { y = local.F(x) })",
     "local::F calls local::F"},
};

TEST(Errors, NameTheNodeAndTheCause) {
  for (const std::string& device : DevicesUnderTest()) {
    for (const auto& [nodes, message] : kCases) {
      const auto outputs = RunModel(
          std::string("(float[2,3] x, int64[3] i) => (float y) {") + nodes,
          {Noise(DType::kF32, {2, 3}), Ints({3}, {-1, 0, 7})},
          {.device = device, .max_loop_trips = 1000});
      EXPECT_THAT(outputs.status().message(), testing::HasSubstr(message))
          << device;
    }
  }
}

TEST(Errors, ABadIndexReachesNoObserverAndNoLaterRun) {
  const std::string path = WriteModel(
      "(float[2] x, int64[1] i) => (float y) { g = Gather(x, i)  y = Neg(g) }");
  for (const std::string& device : DevicesUnderTest()) {
    const auto session = Session::Open(path, {.device = device}).value();
    const auto run = [&](int64_t index, const Observer& observer) {
      return session->Run({{Noise(DType::kF32, {2}), Ints({1}, {index})}},
                          {.observer = observer});
    };
    const Observer reads = [](const ExecutedNode& node) {
      EXPECT_FALSE(node.output(0));
      return true;
    };
    const Observer stops = [](const ExecutedNode&) { return false; };
    for (const Observer& observer : {reads, stops}) {
      EXPECT_THAT(run(2, observer).status().message(),
                  testing::HasSubstr("(Gather): index 2 is out of range"));
      EXPECT_TRUE(run(1, nullptr).ok());
    }
  }
}

TEST(Errors, InputsMustBeAsDeclared) {
  const auto message = [](const std::vector<HostTensor>& inputs) {
    return std::string(
        RunModel("(float[n,3] x) => (float y) { y = Neg(x) }", inputs, {})
            .status()
            .message());
  };
  EXPECT_EQ(message({}), "the model takes 1 input, but was given 0");
  EXPECT_EQ(message({Noise(DType::kF64, {2, 3})}),
            "input 'x' must be f32[n,3], but is f64[2,3]");
  EXPECT_EQ(message({Noise(DType::kF32, {3, 2})}),
            "input 'x' must be f32[n,3], but is f32[3,2]");
}

TEST(Errors, AnOldOrUnknownOpsetIsUnsupported) {
  for (const int opset : {9, 99}) {
    EXPECT_TRUE(absl::IsUnimplemented(
        Session::Open(
            WriteModel("(float x) => (float y) { y = Softmax(x) }", opset))
            .status()));
  }
}

}  // namespace
}  // namespace ferry::runtime
