#include "ferry/core/ir/bindings.h"

#include "absl/strings/str_join.h"
#include "ferry/shapes/atoms.h"

namespace ferry {

Bindings Bindings::Solve(std::span<const std::pair<Expr, int64_t>> sizes) {
  Bindings bindings;
  for (bool found = true; found;) {
    found = false;
    for (const auto& [declared, actual] : sizes) {
      const Expr rest = bindings.Substituted(declared) - actual;
      if (rest.terms().size() != 1) continue;
      const Term& term = rest.terms()[0];
      const Atom& unknown = *term.factors[0];
      if (term.factors.size() != 1 || unknown.kind != Atom::Kind::kSymbol)
        continue;
      // As expressions, since these can overflow.
      const Expr value = FloorDiv(-Expr(rest.offset()), term.coefficient);
      if (value * term.coefficient + rest.offset() != 0) continue;
      bindings.values[unknown.name] = value.offset();
      found = true;
    }
  }
  return bindings;
}

Bindings Bindings::OfInputs(const Program& program,
                            std::span<const HostTensor> inputs) {
  std::vector<std::pair<Expr, int64_t>> sizes;
  const auto add = [&](const Expr& size, int64_t actual) {
    sizes.emplace_back(size, actual);
    sizes.emplace_back(program.sizes.Simplify(size), actual);
  };
  const auto& params = program.graph.params;
  for (size_t i = 0; i < params.size() && i < inputs.size(); ++i) {
    if (IsSizeInput(program, *params[i]) && inputs[i].numel() == 1 &&
        IsArithmetic(inputs[i].dtype())) {
      add(Expr::Symbol(params[i]->name), inputs[i].ToInts()[0]);
    }
    for (int axis = 0; axis < std::min(params[i]->rank(), inputs[i].rank());
         ++axis) {
      add(params[i]->shape()[axis], inputs[i].shape()[axis]);
    }
  }
  Bindings bindings = Solve(sizes);
  for (const SymbolInfo& symbol : program.sizes.symbols()) {
    if (!symbol.replacement) continue;
    if (const auto value =
            bindings.Of(program.sizes.Simplify(*symbol.replacement)))
      bindings.values.try_emplace(symbol.name, *value);
  }
  return bindings;
}

Expr Bindings::Substituted(const Expr& size) const {
  return Substitute(size, [&](const std::string& name) {
    const auto found = values.find(name);
    return found == values.end() ? std::optional<Expr>() : found->second;
  });
}

std::optional<int64_t> Bindings::Of(const Expr& size) const {
  return Substituted(size).AsInt();
}

std::optional<bool> Bindings::Of(const Condition& cond) const {
  return cond.Map([&](const Expr& size) { return Substituted(size); }).AsBool();
}

std::string Bindings::ToString() const {
  return absl::StrJoin(values, ", ", absl::PairFormatter("="));
}

bool IsSizeInput(const Program& program, const Value& input) {
  return input.type.number && program.sizes.Find(input.name) != nullptr;
}

}  // namespace ferry
