// Programs of views and writes, compared before and after export.

#include <random>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/printer.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

// Its choices depend on ranks alone, so one seed is one program at every size.
Tensors RandomProgram(int seed, const Tensor& input) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t bound) {
    return static_cast<int64_t>(random() % bound);
  };
  Tensors pool = {input, input * 2};
  for (int step = 0; step < 12; ++step) {
    const Tensor x = pool[below(std::ssize(pool))];
    const int64_t rank = x.dim(), axis = below(std::max<int64_t>(rank, 1));
    switch (below(rank == 0 ? 5 : 12)) {
      case 0:
        x.add_(step + 1);
        break;
      case 1:
        x.mul_(pool[below(std::ssize(pool))].amax().sin());
        break;
      case 2:
        x.masked_fill_(x > 1, -step);
        break;
      case 3:
        pool.push_back(x.cos());
        break;
      case 4:
        pool.push_back(x.unsqueeze(below(rank + 1)));
        break;
      case 5:
        pool.push_back(x.select(axis, -below(2)));
        break;
      case 6:
        pool.push_back(x.transpose(axis, below(rank)));
        break;
      case 7:
        pool.push_back(x.call("slice", {axis, 0, {}, 2}));
        break;
      case 8:
        pool.push_back(x.call("slice", {axis, -2}));
        break;
      case 9:
        pool.push_back(rank < 2 ? x.clone() : x.call("diagonal"));
        break;
      case 10:
        x.copy_(x.flip({axis}));
        break;
      default:
        pool.push_back(x.clone().contiguous().view({-1}));
    }
  }
  return pool;
}

TEST(Aliasing, RandomProgramsKeepTheirMeaning) {
  for (int seed = 0; seed < 120; ++seed) {
    const auto model = [&](const Tensor& x) { return RandomProgram(seed, x); };
    auto exported =
        Export(model, Inputs(Randn({3, 4, 5})), "",
               {.backend = "dynamo",
                .optimize = seed % 2 == 0,
                .dynamic_shapes = Sizes{Dim("n", 1), 4, Dim("m", 1)},
                .verify = false});
    ASSERT_OK(exported) << "seed " << seed;
    SCOPED_TRACE(Print(exported->source(), {.locations = false}));
    for (const Tensor& x : {Randn({1, 4, 6}), Randn({4, 4, 1})}) {
      const auto outputs = exported->Run({{x.data()}});
      ASSERT_OK(outputs);
      ASSERT_NO_FATAL_FAILURE(
          test::ExpectClose(*outputs, test::DataOf(model(x.clone()))));
    }
  }
}

// Each reshape is a view at some sizes and a copy at others.
Tensors Reshapes(int seed, const Tensor& input) {
  std::mt19937 random(seed);
  Tensors pool = {input * 2};
  for (int step = 0; step < 3; ++step) {
    Tensor x = pool[random() % pool.size()];
    const int64_t axis = static_cast<int64_t>(random() % x.dim());
    x = random() % 2 ? x.transpose(0, axis) : x.call("slice", {axis, 0, 2});
    pool.push_back(random() % 2 ? x.contiguous() : x.flatten());
    pool[random() % pool.size()].add_(step + 1);
  }
  return pool;
}

TEST(Aliasing, ViewOrCopyIsChosenAtRunTime) {
  for (int seed = 0; seed < 40; ++seed) {
    const auto model = [&](const Tensor& x) { return Reshapes(seed, x); };
    auto exported = Export(model, Inputs(Randn({3, 4, 5})), "",
                           {.backend = "dynamo",
                            .dynamic_shapes = Sizes{Dim("n"), 4, Dim("m")},
                            .verify = false});
    ASSERT_OK(exported) << "seed " << seed;
    SCOPED_TRACE(Print(exported->source(), {.locations = false}));
    for (const int64_t n : {0, 1, 2, 3}) {
      for (const int64_t m : {1, 2, 5}) {
        const Tensor x = Randn({n, 4, m});
        const auto outputs = exported->Run({{x.data()}});
        ASSERT_OK(outputs);
        ASSERT_NO_FATAL_FAILURE(
            test::ExpectClose(*outputs, test::DataOf(model(x))));
      }
    }
  }
}

TEST(Aliasing, ATransposedExampleKeepsItsStrides) {
  const auto model = [](const Tensor& x) {
    x.flatten().add_(1);
    x.transpose(0, 1).flatten().mul_(2);
    return x + 0;
  };
  const Tensor x = Ones({3, 2}).transpose(0, 1);
  auto exported = Export(model, Inputs(x), "", {.verify = false});
  ASSERT_OK(exported);
  test::ExpectClose(exported->Run({{x.data()}}).value(),
                    test::DataOf({Full({2, 3}, 2.0)}));
}

// The result for [[0, 1, 2, 3]], or the error.
absl::StatusOr<std::vector<double>> AfterWrite(const std::string& body) {
  FERRY_ASSIGN_OR_RETURN(
      Exported exported,
      Exported::Convert(test::Parse("graph(%x: f32[n=3, 4]) { %y = "
                                    "aten::clone(%x) " +
                                    body + " return %y }"),
                        {}));
  const double row[] = {0, 1, 2, 3};
  FERRY_ASSIGN_OR_RETURN(
      const std::vector<HostTensor> outputs,
      exported.Run({{HostTensor::FromDoubles(DType::kF32, {1, 4}, row)}}));
  return outputs[0].ToDoubles();
}

TEST(Aliasing, AWriteToOverlappingElementsIsRefused) {
  for (const std::string view :
       {"%v = aten::unfold(%y, 1, 2, 1)",
        "%v = aten::as_strided(%y, [2, 2], [1, 1])",
        "%v = aten::expand(%y, [2, n, 4])",
        "%c = aten::slice(%y, 1, 0, 1) %e = aten::expand(%c, [n, 3]) "
        "%v = aten::flatten(%e)"}) {
    EXPECT_THAT(test::ErrorOf(AfterWrite(view + " %w = aten::add_(%v, 3)")),
                test::Mentions({"may overlap in memory"}))
        << view;
  }
  EXPECT_THAT(test::ErrorOf(AfterWrite(
                  "%v = aten::ones([2, 2]) "
                  "%w = aten::as_strided_scatter(%y, %v, [2, 2], [1, 1])")),
              test::Mentions({"may overlap in memory"}));
}

TEST(Aliasing, AWriteToADistinctPartOfOverlappingElementsIsKept) {
  using testing::ElementsAre;
  EXPECT_THAT(AfterWrite("%v = aten::unfold(%y, 1, 2, 1) "
                         "%p = aten::select(%v, 2, 1) %w = aten::add_(%p, 3) "
                         "%q = aten::select(%v, 1, 0) %u = aten::mul_(%q, 2)")
                  .value(),
              ElementsAre(0, 8, 5, 6));
  EXPECT_THAT(AfterWrite("%v = aten::expand(%y, [2, n, 4]) "
                         "%p = aten::select(%v, 0, 1) %w = aten::add_(%p, 3)")
                  .value(),
              ElementsAre(3, 4, 5, 6));
  EXPECT_THAT(
      AfterWrite("%v = aten::unfold(%y, 1, 3, 2) %w = aten::fill_(%v, 9)")
          .value(),
      ElementsAre(9, 9, 9, 3));
}

TEST(Aliasing, OneNumberMayBeWrittenToSomeOverlappingElements) {
  using testing::ElementsAre;
  EXPECT_THAT(AfterWrite("%v = aten::expand(%y, [2, n, 4]) "
                         "%w = aten::tril_(%v, 1)")
                  .value(),
              ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(AfterWrite("%v = aten::unfold(%y, 1, 2, 1) "
                         "%m = constant(bool[3, 2]{0, 1, 0, 0, 0, 0}) "
                         "%w = aten::masked_fill_(%v, %m, 9) "
                         "%p = aten::select(%v, 1, 1) %s = aten::sum(%p) "
                         "%u = aten::add_(%y, %s)")
                  .value(),
              ElementsAre(11, 20, 13, 14));
}

TEST(Aliasing, StridesThatOnlyPyTorchKnowsAreNotGuessed) {
  for (const std::string made :
       {"%z = aten::empty_strided([2, 3], [1, 4])",
        "%e = aten::eye(3) %z = aten::linalg_inv(%e)"}) {
    EXPECT_THAT(test::ErrorOf(AfterWrite(made + " %f = aten::flatten(%z) "
                                                "%w = aten::add_(%f, 1) "
                                                "%s = aten::sum(%z)")),
                test::Mentions({"may or may not have changed"}))
        << made;
    EXPECT_THAT(test::ErrorOf(AfterWrite(made + " %s = aten::stride(%z, 0)")),
                test::Mentions({"place in memory is not known", "clone"}))
        << made;
  }
}

}  // namespace
}  // namespace ferry
