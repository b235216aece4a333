#include "ferry/core/frontends/example_sizes.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/ir/bindings.h"

namespace ferry {
namespace {

constexpr int64_t kLargestTried = 4096;

struct UnknownSize {
  std::string name;
  bool leading = false;  // Probably the batch, which should stay small.
  int64_t preferred = 0;
};

std::vector<UnknownSize> OpenSizes(const Program& program) {
  std::vector<UnknownSize> open;
  for (const auto& input : program.graph.params) {
    for (int axis = 0; axis < input->rank(); ++axis) {
      std::vector<std::string> names;
      CollectSymbols(input->shape()[axis], names);
      for (const std::string& name : names) {
        if (program.sizes.Find(name)->example ||
            std::ranges::count(open, name, &UnknownSize::name) > 0) {
          continue;
        }
        const bool pixels = input->rank() == 4 && axis >= 2;
        open.push_back({name, axis == 0, axis == 0 ? 2 : pixels ? 64 : 8});
      }
    }
  }
  return open;
}

}  // namespace

absl::Status ChooseExampleSizes(const ShapeEnv& needs, Program& program) {
  const std::vector<UnknownSize> open = OpenSizes(program);
  if (open.empty()) return absl::OkStatus();
  std::set<std::string> constrained;
  for (const Condition& fact : needs.facts()) {
    for (const std::string& name : fact.Symbols()) constrained.insert(name);
  }
  Bindings bindings;
  for (const SymbolInfo& symbol : program.sizes.symbols()) {
    if (symbol.example) bindings.values[symbol.name] = *symbol.example;
  }
  // A trial value of 0 stands for the preferred one.
  const auto fits = [&](int64_t leading, int64_t other) {
    for (const UnknownSize& size : open) {
      const int64_t trial = size.leading ? leading : other;
      const Range range = needs.Find(size.name)->range;
      bindings.values[size.name] =
          std::min(std::max(trial > 0 && constrained.contains(size.name)
                                ? trial
                                : size.preferred,
                            range.min),
                   range.max);
    }
    return std::ranges::none_of(needs.facts(), [&](const Condition& fact) {
      return bindings.Of(fact) == false;
    });
  };
  for (int64_t trial = 0; trial <= kLargestTried; ++trial) {
    if (trial == 1 ||
        !(fits(0, trial) || fits(trial, 0) || fits(trial, trial))) {
      continue;
    }
    for (const UnknownSize& size : open) {
      const Expr value = needs.Simplify(Expr::Symbol(size.name));
      program.sizes.SetExample(
          size.name, bindings.Of(value).value_or(bindings.values[size.name]));
    }
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "no example was found for the sizes ", absl::StrJoin(constrained, ", "),
      "\n  Give each one in --input, as in f32[batch=2,3,height=224,?=224]."));
}

}  // namespace ferry
