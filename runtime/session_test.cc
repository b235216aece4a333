#include "ferry/runtime/session.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "ferry/runtime/testing/devices.h"
#include "ferry/runtime/testing/models.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr char kBranches[] = R"((float[n] x) => (float[n] y) {
  [total] total = ReduceSum<keepdims=0>(x)
  zero = Constant<value_float=0.0>()
  positive = Greater(total, zero)
  [choice] y = If(positive) <then_branch = a () => (float[n] up) { [double] up = Add(x, x) },
                             else_branch = b () => (float[n] down) { [mish] down = Mish(x) }>
})";

TEST(Session, DescribesItsModelAndDevice) {
  const auto session = Session::Open(
      WriteModel(
          "(float[batch,3,?] x, int64[1] w = {2}) => (float y) { y = Neg(x) }"),
      {.threads = 2});
  ASSERT_TRUE(session.ok()) << session.status();
  ASSERT_EQ((*session)->inputs().size(), 1);
  EXPECT_EQ(TypeText((*session)->inputs()[0]), "f32[batch,3,?]");
  EXPECT_THAT(
      (*session)->device(),
      testing::MatchesRegex(R"(cpu \((avx2|avx512|portable), 2 threads\))"));
}

TEST(Session, NeverStandsInForADevice) {
  const std::string path = WriteModel(kBranches);
  EXPECT_THAT(Session::Open(path, {.device = "gpu"}).status().message(),
              HasSubstr("choose one of cpu, cuda"));
  EXPECT_TRUE(absl::IsUnavailable(
      Session::Open(
          path, {.device = "onnxruntime", .onnxruntime_library = "/no/such.so"})
          .status()));
  for (const char* name : {"cuda:", "cuda:-1", "cuda:x", "cuda:99999999999"}) {
    EXPECT_THAT(Session::Open(path, {.device = name}).status().message(),
                HasSubstr("unknown device"));
  }
  EXPECT_THAT(Session::Open(path, {.device = "cuda:999"}).status().message(),
              HasSubstr("cannot use device cuda:999: "));
  if (const auto cuda = Session::Open(path, {.device = "cuda"}); cuda.ok()) {
    EXPECT_THAT((*cuda)->device(), testing::StartsWith("cuda ("));
  } else {
    EXPECT_THAT(cuda.status().message(), HasSubstr("cannot use device cuda: "));
  }
}

class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  static SessionOptions options() { return {.device = GetParam()}; }
};
INSTANTIATE_TEST_SUITE_P(Session, OnEachDevice,
                         testing::ValuesIn(DevicesUnderTest()));

TEST_P(OnEachDevice, ShowsEachNodeOfTheModelAndTheBranchTaken) {
  std::vector<std::string> seen;
  HostTensor total;
  RunReport report;
  const Observer observer = [&](const ExecutedNode& node) {
    seen.push_back(absl::StrCat(node.depth(), node.op_type()));
    if (node.name() == "total") total = *node.output(0);
    EXPECT_FALSE(node.output(1));
    return true;
  };
  ASSERT_TRUE(RunModel(kBranches, {Floats({2}, {1, -3})}, options(),
                       {observer, &report})
                  .ok());
  EXPECT_THAT(
      seen, ElementsAre("0ReduceSum", "0Constant", "0Greater", "1Mish", "0If"));
  EXPECT_THAT(total.ToDoubles(), ElementsAre(-2));
  EXPECT_THAT(report.branches, ElementsAre(FieldsAre("choice", 0, 1)));
  EXPECT_THAT(report.host_nodes, IsEmpty());
}

TEST_P(OnEachDevice, StopsWhenTheObserverSaysSo) {
  RunReport report;
  std::string last;
  const Observer observer = [&](const ExecutedNode& node) {
    last = node.name();
    return last != "double";
  };
  const auto outputs =
      RunModel(kBranches, {Floats({1}, {1})}, options(), {observer, &report});
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_THAT(*outputs, IsEmpty());
  EXPECT_TRUE(report.stopped);
  EXPECT_EQ(last, "double");
}

TEST_P(OnEachDevice, ReportsComputeNodesOnTheHostButNotSizeArithmetic) {
  RunReport report;
  const auto outputs =
      RunModel(R"((float[2,2] x) => (float[4] y) {
    shape = Shape(x)
    count = ReduceProd(shape)
    flat = Reshape(x, count)
    [volume] det = Det(x)
    y = Mul(flat, det)
  })",
               {Floats({2, 2}, {1, 2, 3, 4})}, options(), {.report = &report});
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_THAT((*outputs)[0].ToDoubles(), ElementsAre(-2, -4, -6, -8));
  EXPECT_EQ(report.host_nodes, GetParam() == "cpu"
                                   ? std::vector<std::string>()
                                   : std::vector<std::string>{"volume (Det)"});
}

TEST_P(OnEachDevice, RunsLocalFunctionsWithTheirAttributes) {
  const auto outputs = RunModel(R"((float[1] x) => (float[1] y) {
      a = local.Scale<by=3.0>(x)
      y = local.Scale(a)
    }
    <domain: "local", opset_import: ["": 23]>
    Scale<by: float = 2.0>(x) => (y) { k = Constant<value_float: float = @by>()  y = Mul(x, k) })",
                                {Floats({1}, {5})}, options());
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_THAT((*outputs)[0].ToDoubles(), ElementsAre(30));
}

TEST_P(OnEachDevice, RebuildsAFunctionBodyForNewSizes) {
  const auto session = Session::Open(
      WriteModel(R"((float[n,c,2] x, float[c] s) => (float[n,c,2] y) {
    y = GroupNormalization<num_groups=1>(x, s, s) })"),
      options());
  ASSERT_TRUE(session.ok()) << session.status();
  for (const int64_t channels : {2, 3}) {
    const auto outputs = (*session)->Run({{Noise(DType::kF32, {1, channels, 2}),
                                           Noise(DType::kF32, {channels})}});
    ASSERT_TRUE(outputs.ok()) << outputs.status();
    EXPECT_THAT((*outputs)[0].shape(), ElementsAre(1, channels, 2));
  }
}

TEST_P(OnEachDevice, RunsAFunctionBodyThatIsOlderThanTheModel) {
  const auto session =
      Session::Open(WriteModel("(float[2] x) => (float[2] y) { y = "
                               "MeanVarianceNormalization<axes=[0]>(x) }",
                               11),
                    options());
  ASSERT_TRUE(session.ok()) << session.status();
  const auto outputs = (*session)->Run({{Floats({2}, {1, 5})}});
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_THAT((*outputs)[0].ToDoubles(), ElementsAre(-1, 1));
}

TEST_P(OnEachDevice, ALoopWithoutTripsGivesEmptyOutputs) {
  const auto outputs =
      RunModel(R"((int64 n, float[3] x) => (float[3] last, float[?,3] all) {
    last, all = Loop(n, , x) <body = b (int64 i, bool go, float[3] v) => (bool go, float[3] w, float[3] v) { w = Add(v, x) }>
  })",
               {Ints({}, {0}), Floats({3}, {1, 2, 3})}, options());
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_THAT((*outputs)[0].ToDoubles(), ElementsAre(1, 2, 3));
  EXPECT_THAT((*outputs)[1].shape(), ElementsAre(0, 3));
}

TEST_P(OnEachDevice, FreesValuesAfterTheirLastUse) {
  std::string graph = "(float[1024] x0) => (float[1024] x100) {";
  for (int i = 0; i < 100; ++i)
    absl::StrAppend(&graph, " x", i + 1, " = Neg(x", i, ")");
  const HostTensor x = Noise(DType::kF32, {1024});
  const auto outputs =
      RunModel(graph + "}", {x},
               {.device = GetParam(), .max_memory_bytes = 3 * x.byte_size()});
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  EXPECT_EQ((*outputs)[0], x);
}

TEST_P(OnEachDevice, DrawsRandomNumbersOfTheRightDistribution) {
  const auto outputs = RunModel(
      R"(() => (float uniform, float normal, float square, float picks) {
    u = RandomUniform<shape=[20000], low=1.0, high=3.0>()
    n = RandomNormalLike<mean=-1.0, scale=2.0>(u)
    nn = Mul(n, n)
    logits = Constant<value=float[1,2] {0, 1.0986}>()
    p = Multinomial<sample_size=20000>(logits)
    f = Cast<to=1>(p)
    uniform = ReduceMean(u)  normal = ReduceMean(n)  square = ReduceMean(nn)  picks = ReduceMean(f)
  })",
      {}, options());
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  // Each bound is about five standard errors.
  EXPECT_NEAR((*outputs)[0].ToDoubles()[0], 2, 0.02);
  EXPECT_NEAR((*outputs)[1].ToDoubles()[0], -1, 0.07);
  EXPECT_NEAR((*outputs)[2].ToDoubles()[0], 5, 0.25);
  EXPECT_NEAR((*outputs)[3].ToDoubles()[0], 0.75, 0.015);
}

TEST_P(OnEachDevice, TakesRunsFromSeveralThreads) {
  const auto session = Session::Open(WriteModel(kBranches), options());
  ASSERT_TRUE(session.ok()) << session.status();
  const auto run = [&](double x) {
    for (int i = 0; i < 20; ++i)
      EXPECT_THAT((*session)->Run({{Floats({1}, {x})}})->at(0).ToDoubles(),
                  ElementsAre(2 * x));
  };
  const std::jthread other(run, 1);
  run(2);
}

}  // namespace
}  // namespace ferry::runtime
