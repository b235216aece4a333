#include <thread>

#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::Elements;
using test::ErrorOf;
using test::ExpectRuns;
using test::Mentions;
using test::NewPath;
using testing::ElementsAre;

Tensor Grid() { return Arange(6).view({2, 3}).to(DType::kF32); }

std::string LineAbove(Here here = {}) {
  return "tensor_test.cc:" + std::to_string(here.line - 1);
}

// Exports at 3 rows, and compares at others.
template <typename Model>
void ExpectExports(const Model& model) {
  const std::string path = NewPath();
  const auto exported =
      Export(model, Inputs(Randn({3, 4})), path,
             {.backend = "dynamo", .dynamic_shapes = Sizes{Dim("n", 1), 4}});
  ASSERT_OK(exported);
  EXPECT_EQ(exported->verification()->outcome(), Outcome::kPassed)
      << exported->verification()->ToString();
  for (const int rows : {1, 2, 6}) ExpectRuns(path, model, Randn({rows, 4}));
}

TEST(Tensor, NumbersPromoteAsInPython) {
  const Tensor ints = Ints({2}, {7, -7});
  EXPECT_EQ((ints * 2).dtype(), DType::kI64);
  EXPECT_THAT(Elements(ints / 2), ElementsAre(3.5, -3.5));
  EXPECT_THAT(Elements(ints % 3), ElementsAre(1, 2));
  EXPECT_THAT(Elements(1 - ints), ElementsAre(-6, 8));
  EXPECT_THAT(Elements(14 / ints), ElementsAre(2, -2));
  EXPECT_THAT(Elements(0 < ints), ElementsAre(1, 0));
  EXPECT_EQ((0.5 * ints.to(DType::kF16)).dtype(), DType::kF16);
  EXPECT_EQ((SymInt(-7) / 2).value(), -4);
}

TEST(Tensor, IndexesAsInPython) {
  const Tensor x = Grid();
  EXPECT_THAT(Elements(x[-1]), ElementsAre(3, 4, 5));
  EXPECT_THAT(Elements(x[{kEllipsis, 1}]), ElementsAre(1, 4));
  EXPECT_THAT(Elements(x[{0, Slice({}, {}, 2)}]), ElementsAre(0, 2));
  EXPECT_THAT((x[{Slice(), kNewAxis, Slice(1)}].data().shape()),
              ElementsAre(2, 1, 2));
  EXPECT_THAT(Elements(x[x > 3]), ElementsAre(4, 5));
  EXPECT_THAT(Elements(x[{Slice(), Ints({2}, {2, 0})}]),
              ElementsAre(2, 0, 5, 3));
  EXPECT_THAT(ErrorOf(x[{0, 0, 0}]), Mentions({"more indices than axes"}));
}

TEST(Tensor, WritesThroughViewsAndIndices) {
  Tensor x = Grid();
  x[0] = 9;
  x[{1, Slice(1)}] += Floats({2}, {10, 20});
  x[x == 3] = -1;
  x[Ints({1}, {0})] *= 2;
  EXPECT_THAT(Elements(x), ElementsAre(18, 18, 18, -1, 14, 25));

  const Tensor copy = x[x > 0];
  copy += 1;
  EXPECT_THAT(Elements(x), ElementsAre(18, 18, 18, -1, 14, 25));
}

TEST(Tensor, ErrorSticksAndCitesItsLine) {
  const Tensor bad = Grid() + Zeros({4});
  const std::string line = LineAbove();
  EXPECT_THAT(ErrorOf(bad.relu().chunk(2)[1] * bad.size(0)),
              Mentions({"do not broadcast", line}));

  const Tensor target = Grid();
  target.add_(Zeros({4}));
  EXPECT_THAT(ErrorOf(target), Mentions({"do not broadcast"}));
  EXPECT_THAT(ErrorOf(Dict()["x"]), Mentions({"no key 'x'"}));
  EXPECT_THAT(ErrorOf(Call("no_such_operator", {Grid()})),
              Mentions({"no_such_operator"}));
}

TEST(Trace, FailsOnAnErrorThatTheModelDropped) {
  const auto model = [](const Tensor& x) {
    x.view({5});
    return x;
  };
  EXPECT_THAT(ErrorOf(Trace(model, Inputs(Grid()))),
              Mentions({"aten::view", "tensor_test.cc:"}));
}

TEST(Trace, SizesStayDynamic) {
  ExpectExports([](const Tensor& x) {
    const SymInt half = (x.size(0) + 1) / 2;
    return std::tuple(x.view({x.size(0) * 2, -1}) / x.size(0),
                      x[Slice({}, Smaller(half, 2))]);
  });
}

TEST(Trace, WritesThroughViewsAreKept) {
  ExpectExports([](const Tensor& x) {
    const Tensor y = x.clone(), row = y[-1];
    y[{Slice(), 0}] = 1;
    y[y < 0] = 0;
    y.t()[2] *= y.sum(1);
    return std::pair(y, row + 0);
  });
}

TEST(Trace, SizeMayComeFromTheData) {
  ExpectExports([](const Tensor& x) {
    const SymInt count = (x > 0).sum().as_size();
    Require(count >= 0);
    return Ones({count, 2}) * x.sum();
  });
}

TEST(Trace, CondOnSizesBecomesIf) {
  ExpectExports([](const Tensor& x) {
    return Cond(
        x.size(0) > 2, [&] { return Dict{{"y", x.sum(0)}}; },
        [&] { return Dict{{"y", x[0] * 3}}; });
  });
}

TEST(Trace, WhileBecomesLoop) {
  const Tensor growth = Floats({4}, {2, 3, 4, 5});
  ExpectExports([&](const Tensor& x) {
    using State = std::pair<Tensor, Tensor>;
    return While(
        [](const State& s) { return s.second.abs().sum() < 50; },
        [&](const State& s) { return State(s.first + 1, s.second * growth); },
        State(Zeros({}, DType::kI64), x));
  });
}

TEST(Trace, ScanBecomesLoop) {
  const auto model = [](const Tensor& x) {
    return Scan(
        [](const Tensor& total, const Tensor& row) {
          return std::pair(total + row, total * 2);
        },
        ZerosLike(x[0]), x);
  };
  EXPECT_THAT(Elements(model(Grid()).second), ElementsAre(0, 0, 0, 0, 2, 4));
  ExpectExports(model);
}

TEST(Trace, ValueMayLeaveABranchOnlyAsItsResult) {
  const auto model = [](const Tensor& x) {
    Tensor leaked;
    Cond(x.sum() > 0, [&] { return leaked = x * 2; }, [&] { return x; });
    return leaked + 1;
  };
  EXPECT_THAT(ErrorOf(Trace(model, Inputs(Grid()))),
              Mentions({"has left a Cond"}));
}

TEST(Trace, BranchesMustNestAlike) {
  const auto model = [](const Tensor& x) {
    return Cond(
        x.sum() > 0, [&] { return Tensors{x}; }, [&] { return Tensors{x, x}; });
  };
  EXPECT_THAT(ErrorOf(Trace(model, Inputs(Grid()))),
              Mentions({"nested differently"}));
}

TEST(Trace, ReadingAValueIsNeverSilent) {
  const auto model = [](const Tensor& x) { return x * x.sum().item(); };
  EXPECT_THAT(ErrorOf(Export(model, Inputs(Grid()), "", {.backend = "dynamo"})),
              Mentions({"reads that value", "tensor_test.cc:"}));
}

TEST(Trace, WorkOnAnotherThreadIsAnError) {
  const auto model = [](const Tensor& x) {
    Tensor y;
    std::thread([&] { y = x * 2; }).join();
    return y;
  };
  EXPECT_THAT(ErrorOf(Trace(model, Inputs(Grid()))),
              Mentions({"another thread"}));
}

struct Stateful : nn::Module {
  Tensor count = AddBuffer("count", Floats({1}, {0}));
  Tensor weight = AddParameter("weight", Floats({1}, {2}));

  Tensor forward(const Tensor& x, bool write_weight) const {
    (write_weight ? weight : count) += 1;
    x *= weight;
    return x + count;
  }
};

TEST(Trace, ChangesNeitherTheExampleNorTheModel) {
  const Stateful model;
  const Tensor x = Floats({1}, {5});
  auto exported = Export(model, Inputs(x, false), "");
  ASSERT_OK(exported);
  EXPECT_THAT(Elements(x), ElementsAre(5));
  EXPECT_THAT(Elements(model.count), ElementsAre(0));
  EXPECT_THAT(exported->Run({{x.data()}})->at(0).ToDoubles(), ElementsAre(11));
  EXPECT_THAT(ErrorOf(Trace(model, Inputs(x, true))),
              Mentions({"writes to a parameter"}));
}

TEST(Trace, WriteToAViewThatWasTakenOutsideIsRefused) {
  const Tensor whole = Grid(), row = whole[0];
  const auto model = [&](const Tensor& x) {
    row += 1;
    return x + whole;
  };
  EXPECT_THAT(ErrorOf(Trace(model, Inputs(Grid()))),
              Mentions({"shares memory"}));
}

struct Batch {
  void Fields(auto&& field) {
    field("ids", ids), field("mask", mask), field("layers", layers);
  }

  Tensor ids;
  std::optional<Tensor> mask;
  std::vector<std::pair<Tensor, Tensor>> layers;
};

TEST(Trace, InputsAndOutputsNestFreely) {
  const Tensor x = Grid();
  const auto model = [](const Tensor& first, const Batch& batch,
                        const std::map<std::string, Tensor>& extra,
                        double scale) {
    return DictOf<Tensors>{
        {"sums", {first + batch.ids, batch.layers[0].second * scale}},
        {"rest", {extra.at("b")}}};
  };
  const auto source = Trace(
      model,
      Inputs(x, Batch{x, std::nullopt, {{x, x}}},
             Named("extra", std::map<std::string, Tensor>{{"b", x}}), 0.5));
  ASSERT_OK(source);
  EXPECT_THAT(
      source->inputs.LeafPaths(),
      ElementsAre("input0", "ids", "layers.0.0", "layers.0.1", "extra.b"));
  EXPECT_THAT(OutputNames(*source), ElementsAre("sums.0", "sums.1", "rest.0"));
}

TEST(Trace, ExportsRunOnSeveralThreads) {
  const nn::TransformerEncoderLayer model(8, 2, {.dim_feedforward = 8});
  std::vector<std::string> files(4);
  std::vector<std::jthread> threads;
  threads.reserve(files.size());
  for (std::string& file : files) {
    threads.emplace_back([&] {
      const std::string path = NewPath();
      EXPECT_OK(Export(model, Inputs(Randn({2, 3, 8})), path,
                       {.dynamic_shapes = Sizes{kNone, kNone, 8}}));
      file = test::ReadFile(path);
    });
  }
  threads.clear();
  EXPECT_THAT(files, testing::Each(files[0]));
}

}  // namespace
}  // namespace ferry
