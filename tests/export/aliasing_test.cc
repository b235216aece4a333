// Random programs of views and writes, compared before and after export.

#include <random>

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

}  // namespace
}  // namespace ferry
