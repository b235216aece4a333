
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::Pair;

template <typename Model>
std::map<std::string, int> Optimized(const Model& model,
                                     const Tensor& example) {
  const std::string path = test::NewPath();
  const auto exported = Export(model, Inputs(example), path,
                               {.dynamic_shapes = Axes{{0, kNone}}});
  EXPECT_OK(exported);
  test::ExpectRuns(path, model, Cat({example, example * 2}));
  return exported.ok() ? test::OperatorsOf(*exported)
                       : std::map<std::string, int>();
}

TEST(Optimizer, FoldsConstantsAndDropsDeadCode) {
  const auto model = [](const Tensor& x) {
    x.exp();
    return x + (Arange(4) * 2).sqrt();
  };
  EXPECT_THAT(Optimized(model, Randn({2, 4})), ElementsAre(Pair("Add", 1)));
}

TEST(Optimizer, ComputesARepeatedValueOnce) {
  const auto model = [](const Tensor& x) { return x.sin() * x.sin(); };
  EXPECT_THAT(Optimized(model, Randn({2})),
              ElementsAre(Pair("Mul", 1), Pair("Sin", 1)));
}

TEST(Optimizer, DropsCastsReshapesAndTransposesThatChangeNothing) {
  const auto model = [](const Tensor& x) {
    return x.t()
        .t()
        .to(DType::kF32)
        .view({x.size(0), 2, 2})
        .view(x.sizes())
        .relu();
  };
  EXPECT_THAT(Optimized(model, Randn({2, 4})), ElementsAre(Pair("Relu", 1)));
}

TEST(Optimizer, NeedsNoShapeArithmeticToKeepABatchAxis) {
  const auto model = [](const Tensor& x) {
    return x.view({x.size(0), x.size(1) * x.size(2)});
  };
  EXPECT_THAT(Optimized(model, Randn({2, 3, 4})),
              ElementsAre(Pair("Reshape", 1)));
}

TEST(Optimizer, FoldsBatchNormIntoConv) {
  const nn::Sequential model(nn::Conv2d(2, 3, 1), nn::BatchNorm(3));
  model.state_dict()["1.running_var"].add_(Rand({3}));
  EXPECT_THAT(Optimized(model, Randn({2, 2, 3, 3})),
              ElementsAre(Pair("Conv", 1)));
}

TEST(Optimizer, FoldsBatchNormIntoLinear) {
  const nn::Sequential model(nn::Linear(4, 3), nn::BatchNorm(3));
  model.state_dict()["1.running_var"].add_(Rand({3}));
  model.state_dict()["1.running_mean"].add_(Rand({3}));
  EXPECT_THAT(Optimized(model, Randn({2, 4})), ElementsAre(Pair("Gemm", 1)));
}

TEST(Optimizer, KeepsTheAxesOfAReductionInsteadOfAddingThem) {
  const auto model = [](const Tensor& x) {
    return Call("sum", {x, std::vector<int64_t>{1}}).unsqueeze(1);
  };
  EXPECT_THAT(Optimized(model, Randn({2, 3, 4})),
              ElementsAre(Pair("ReduceSum", 1)));
}

TEST(Optimizer, FindsAnL2Norm) {
  const auto model = [](const Tensor& x) { return Normalize(x); };
  const auto exported = Export(model, Inputs(Randn({2, 4})), test::NewPath(),
                               {.backend = "legacy", .opset = 17});
  ASSERT_OK(exported);
  EXPECT_THAT(
      test::OperatorsOf(*exported),
      ElementsAre(Pair("Clip", 1), Pair("Div", 1), Pair("ReduceL2", 1)));
  EXPECT_FALSE(Optimized(model, Randn({2, 4})).contains("ReduceL2"));
}

TEST(Optimizer, WritesRmsNormAsOnnxRuntimeFusesIt) {
  for (const Dims& shape : {Dims{4}, Dims{1}, Dims{}, Dims{3, 4}, Dims{3, 1}}) {
    const Tensor weight = Randn(SymInts(shape.begin(), shape.end()));
    const auto model = [&](const Tensor& x) {
      const Tensor mean =
          Call("mean", {x.pow(2), std::vector<int64_t>{-1}, true});
      return weight * (x * Call("rsqrt", {mean + 0.25}));
    };
    EXPECT_FALSE(Optimized(model, Randn({2, 3, 4})).contains("Reciprocal"));
  }
}

TEST(Optimizer, SelectsFromWhatWasStacked) {
  const auto model = [](const Tensor& x) {
    const Tensor stack = Stack({x.sin(), x.cos(), x.exp(), x.tanh()}, 1);
    return stack[{Slice(), Slice(1)}].select(1, -2);
  };
  EXPECT_THAT(Optimized(model, Randn({2, 4})), ElementsAre(Pair("Exp", 1)));
}

TEST(Optimizer, SelectsWithinOnePartOfAConcatenation) {
  const auto model = [](const Tensor& x) {
    return Cat({x.sin(), x.cos()}, 1).select(1, 6);
  };
  EXPECT_THAT(Optimized(model, Randn({2, 4})),
              ElementsAre(Pair("Cos", 1), Pair("Gather", 1)));
}

TEST(Optimizer, JoinsWhatIsStackedAndFlattened) {
  const auto model = [](const Tensor& x) {
    return Stack({x, x.sin()}, 1).view({x.size(0), 8});
  };
  EXPECT_THAT(Optimized(model, Randn({2, 4})),
              ElementsAre(Pair("Concat", 1), Pair("Sin", 1)));
}

TEST(Optimizer, IndexesAGridAxisByAxis) {
  const auto model = [](const Tensor& x) {
    const Tensor columns = Arange(x.size(0)) - 2;
    return x[{Arange(x.size(0)).unsqueeze(1), columns}];
  };
  const auto operators = Optimized(model, Randn({2, 64, 3}));
  EXPECT_FALSE(operators.contains("GatherND"));
  // One reads the batch size, and one the columns.
  EXPECT_THAT(operators, testing::Contains(Pair("Gather", 2)));
}

TEST(Optimizer, ReadsAMaskBackFromItsCondition) {
  const auto model = [](const Tensor& x) {
    const Tensor mask = Where(x < 0, 0.5, 2.0);
    return std::tuple(Call("eq", {mask, 0.5}), Call("eq", {mask, 2.0}));
  };
  EXPECT_THAT(Optimized(model, Randn({2, 4})),
              ElementsAre(Pair("Less", 1), Pair("Not", 1)));
}

TEST(Optimizer, NeedsNoGuardForRowsThatAFiniteMaskHides) {
  const auto attention = [](double hidden) {
    return [=](const Tensor& x) {
      const Tensor mask = Where(x.sum(-1).unsqueeze(2) > 0, 0.0, hidden);
      return Call("scaled_dot_product_attention", {x, x, x, mask});
    };
  };
  EXPECT_EQ(Optimized(attention(-1e4), Randn({2, 1, 3, 4})).at("Where"), 1);
  EXPECT_EQ(Optimized(attention(-INFINITY), Randn({2, 1, 3, 4})).at("Where"),
            2);
}

TEST(Optimizer, LeavesAntialiasedResizingToOnnx) {
  const auto model = [](const Tensor& x) {
    return Call("_upsample_bicubic2d_aa",
                {x, std::vector<int64_t>{3, 9}, false, {}});
  };
  EXPECT_THAT(Optimized(model, Randn({2, 2, 8, 5})),
              testing::Contains(Pair("Resize", 1)));
}

}  // namespace
}  // namespace ferry
