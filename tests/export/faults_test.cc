// Plants faults in exports, and expects verification to catch and place each.

#include <filesystem>
#include <functional>

#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::ErrorOf;
using test::Mentions;
using test::NewPath;

using Model = std::function<Tensor(const Tensor&)>;
using Edit = std::function<void(Node&, Block&)>;

// `step` is exported between two sound nodes, and `edit` spoils its node
// `onnx_op`.
struct Fault {
  std::string name;
  Model step;
  std::string onnx_op;
  Edit edit;
};

Edit Becomes(const std::string& op) {
  return [=](Node& node, Block&) { node.op = op; };
}

Edit Sets(const std::string& name, const Arg& value) {
  return [=](Node& node, Block&) {
    std::erase_if(node.attrs, [&](const NamedArg& attribute) {
      return attribute.name == name;
    });
    node.attrs.push_back({name, value});
  };
}

Edit ChangesOperand(size_t index, const Model& change) {
  return [=](Node& node, Block& graph) {
    node.args[index] = graph.AppendConstant(
        change(Tensor(node.input(index)->constant()->Copy())).data().Copy());
    std::rotate(graph.nodes.begin(), graph.nodes.end() - 1, graph.nodes.end());
  };
}

Edit Replaces(size_t index, const Tensor& constant) {
  return ChangesOperand(index, [=](const Tensor&) { return constant; });
}

void SwapsOperands(Node& node, Block&) {
  std::swap(node.args[0], node.args[1]);
}

void Drops(Node& node, Block&) {
  node.op = "Identity";
  node.args.resize(1);
  node.attrs.clear();
}

Tensor Whole(const Tensor& x) { return (x * 9).to(DType::kI64); }

std::vector<Fault> Faults() {
  const Tensor weight = Randn({4, 4}), bias = Randn({4}),
               kernel = Randn({4, 4, 3});
  const Model linear = [=](const Tensor& x) {
    return x.sum(1).call("linear", {weight, bias});
  };
  const Model conv = [=](const Tensor& x) {
    return x.call("conv1d", {kernel, bias, 1, 1});
  };
  const auto call = [](const std::string& op,
                       const std::vector<Operand>& rest = {}) -> Model {
    return [=](const Tensor& x) { return nn::Function(op, rest).forward(x); };
  };
  return {
      {"SoftmaxAxis", call("softmax", {2}), "Softmax", Sets("axis", 1)},
      {"ReductionAxis", call("sum", {1}), "ReduceSum",
       Replaces(1, Ints({1}, {2}))},
      {"SumForMean", call("mean", {1}), "ReduceMean", Becomes("ReduceSum")},
      {"Permutation", call("transpose", {1, 2}), "Transpose",
       Sets("perm", Dims{0, 1, 2})},
      {"ExclusiveCumSum", call("cumsum", {1}), "CumSum", Sets("exclusive", 1)},
      {"LowerForUpper", call("triu"), "Trilu", Sets("upper", 0)},
      {"Slope", call("leaky_relu", {0.2}), "LeakyRelu", Sets("alpha", 0.01)},
      {"Epsilon", call("layer_norm", {Dims{4}}), "LayerNormalization",
       Sets("epsilon", 1e-2)},
      {"CeilForFloor", call("floor"), "Floor", Becomes("Ceil")},
      {"DroppedActivation", call("relu"), "Relu", Drops},
      {"PaddingMode", call("pad", {Dims{1, 1}, "reflect"}), "Pad",
       Sets("mode", "edge")},
      {"PaddingCounted", call("avg_pool1d", {3, 1, 1, false, false}),
       "AveragePool", Sets("count_include_pad", 1)},
      {"SliceStart", call("narrow", {2, 1, 2}), "Slice",
       [](Node& node, Block& graph) {
         Replaces(1, Ints({1}, {0}))(node, graph);
         Replaces(2, Ints({1}, {2}))(node, graph);
       }},
      {"SwappedOperands", [](const Tensor& x) { return x - x.cos(); }, "Sub",
       SwapsOperands},
      {"SwappedParts", [](const Tensor& x) { return Cat({x, x.cos()}, 1); },
       "Concat", SwapsOperands},
      {"StrictComparison", [](const Tensor& x) { return x * (x.round() < 0); },
       "Less", Becomes("LessOrEqual")},
      {"OneChangedWeight", linear, "Gemm",
       ChangesOperand(1,
                      [](const Tensor& w) {
                        w[{2, 1}] += 0.01;
                        return w;
                      })},
      {"UntransposedWeight", linear, "Gemm",
       ChangesOperand(1, [](const Tensor& w) { return w.t(); })},
      {"DroppedBias", conv, "Conv",
       [](Node& node, Block&) { node.args.pop_back(); }},
      {"PaddingOnOneSide", conv, "Conv", Sets("pads", Dims{2, 0})},
      {"WeightsInHalfPrecision", conv, "Conv",
       ChangesOperand(
           1,
           [](const Tensor& w) { return w.to(DType::kBF16).to(DType::kF32); })},
      {"SignOfRemainder", [](const Tensor& x) { return Whole(x) % 4; }, "Mod",
       Sets("fmod", 1)},
      {"TruncationForFloor",
       [](const Tensor& x) { return Whole(x).floor_divide(4); }, "Mod",
       Sets("fmod", 1)},
      {"BakedInBatchSize",
       [](const Tensor& x) { return x.reshape({x.size(0), 16}); }, "Reshape",
       Replaces(1, Ints({2}, {2, 16}))},
      {"BatchSizeAsANumber", [](const Tensor& x) { return x / x.size(0); },
       "Div",
       [](Node& node, Block& graph) {
         node.args[1] = graph.AppendConstant(Full({}, 2).data());
         std::rotate(graph.nodes.begin(), graph.nodes.end() - 1,
                     graph.nodes.end());
       }},
      {"DroppedInPlaceWrite",
       [](const Tensor& x) {
         x.mul_(3);
         return x;
       },
       "Mul", Drops},
      // A rule that takes x * y for x * x, as a careless match of
      // subexpressions would.
      {"BadOptimizerRule", [](const Tensor& x) { return x * x.cos(); }, "Mul",
       [](Node& node, Block&) { node.args[1] = node.args[0]; }},
      {"FaultInTheUntakenBranch",
       [](const Tensor& x) {
         return Cond(
             x.sum() > 0, [&] { return x.sin(); }, [&] { return x.cos(); });
       },
       "Cos", Becomes("Sin")},
  };
}

absl::StatusOr<Exported> Spoiled(const Fault& fault, Extensions& extensions,
                                 const VerifyOptions& verification = {}) {
  extensions.AddPass("plant", [&](OnnxProgram& onnx) {
    Node* target = nullptr;
    Walk(onnx.program.graph, [&](Node& node) {
      if (node.Is(fault.onnx_op)) target = &node;
    });
    if (target == nullptr)
      return absl::NotFoundError("the export has no " + fault.onnx_op);
    target->location =
        std::make_shared<Location>(Location{.module = "planted"});
    fault.edit(*target, onnx.program.graph);
    return absl::OkStatus();
  });
  ManualSeed(1);
  const auto model = [&](const Tensor& x) {
    return fault.step(x.call("sinh")).neg();
  };
  auto source = Trace(model, Inputs(Randn({2, 4, 4}) * 0.7 + 0.2),
                      Axes{{0, Dim("batch")}});
  if (!source.ok()) return source.status();
  return Exported::Convert(*std::move(source), {.extensions = &extensions,
                                                .verification = verification});
}

class PlantedFault : public testing::TestWithParam<int> {};

TEST_P(PlantedFault, IsCaughtAndPlaced) {
  const Fault fault = Faults()[GetParam()];
  Extensions extensions;
  auto exported = Spoiled(fault, extensions);
  ASSERT_OK(exported);
  const std::string path = NewPath();
  const absl::Status status = exported->Save(path).status();
  ASSERT_TRUE(IsDifference(status)) << status << exported->ToString();
  EXPECT_FALSE(std::filesystem::exists(path));
  const std::optional<Divergence>& divergence =
      exported->verification()->divergence;
  ASSERT_TRUE(divergence) << status;
  // A fault inside the nodes of one operator shows at the last of them.
  std::vector<std::string> blamed = divergence->other_onnx_nodes;
  blamed.push_back(divergence->onnx_node);
  EXPECT_THAT(blamed, testing::Contains(testing::StartsWith("planted/")))
      << status;
  EXPECT_NE(divergence->source_op, "aten::neg");
  EXPECT_NE(divergence->source_op, "aten::sinh");
  EXPECT_THAT(divergence->location.file, Mentions({"faults_test.cc"}));
}

INSTANTIATE_TEST_SUITE_P(Faults, PlantedFault,
                         testing::Range(0, static_cast<int>(Faults().size())),
                         [](const auto& info) {
                           return Faults()[info.param].name;
                         });

TEST(Verification, CutsOutTheNodeAtFault) {
  const Fault fault = Faults()[0];
  const std::string folder = NewPath("fault");
  Extensions extensions;
  auto exported = Spoiled(fault, extensions, {.cut_out = folder});
  ASSERT_OK(exported);
  EXPECT_THAT(
      ErrorOf(exported->Verify()),
      Mentions({"planted/Softmax", "aten::softmax", "faults_test.cc:"}));
  const test::Exit inspected = test::Ferry({"inspect", folder + "/model.onnx"});
  EXPECT_THAT(inspected.out,
              AllOf(Mentions({"Softmax"}), Not(Mentions({"Sinh"}))));
  const test::Exit run =
      test::Ferry({"run", folder + "/model.onnx", "--inputs",
                   folder + "/test_data_set_0", "-o", NewPath("out.npz")});
  EXPECT_EQ(run.code, 0) << run.err;
}

TEST(Verification, RandomResultsAreCheckedByShapeAndTypeOnly) {
  const auto model = [](const Tensor& x) {
    return Dict{{"noisy", x + Randn(x.sizes())}, {"plain", x * 2}};
  };
  const auto exported = Export(model, Inputs(Randn({3})), "");
  ASSERT_OK(exported);
  const Trial& trial = exported->verification()->trials.at(0);
  EXPECT_EQ(trial.outputs.at(0).outcome, Outcome::kNotChecked);
  EXPECT_EQ(trial.outputs.at(1).outcome, Outcome::kPassed);
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kNotChecked);
}

TEST(Verification, VariesSizesThatAreTiedToEachOther) {
  const auto exported = Export(test::Parse(R"(
      size a = 2
      size b = 2
      size c = 5
      guard c - a <= 3
      guard a + 3 <= c
      graph(%x: f32[a], %y: f32[b], %z: f32[c]) {
        %n = aten::sym_size(%x, 0)
        %rows = aten::arange(%n)
        %picked = aten::index_select(%y, 0, %rows)
        return %picked, %z
      })"),
                               "");
  ASSERT_OK(exported);
  EXPECT_THAT(exported->verification()->ToString(),
              AllOf(testing::ContainsRegex("a=3, b=5 +output.0 +passed"),
                    Not(Mentions({"at any size but"}))));
}

TEST(Verification, SaysWhichBranchItDidNotReach) {
  const auto model = [](const Tensor& x) {
    return Cond(
        x.sin().sum() > 99, [&] { return x + 1; }, [&] { return x - 1; });
  };
  const auto exported = Export(model, Inputs(Randn({3})), "");
  ASSERT_OK(exported);
  const BranchCoverage& branch = exported->verification()->branches.at(0);
  EXPECT_FALSE(branch.reached_then);
  EXPECT_TRUE(branch.reached_else);
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kNotChecked);
}

}  // namespace
}  // namespace ferry
