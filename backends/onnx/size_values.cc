#include "ferry/backends/onnx/size_values.h"

#include <algorithm>
#include <utility>

namespace ferry::onnx_backend {

void SizeValues::See(Value* tensor) {
  for (int64_t i = 0; i < tensor->rank(); ++i) {
    const Expr size = emitter_.sizes().Simplify(tensor->shape()[i]);
    if (size.is_constant()) continue;
    const auto [entry, added] = axes_.try_emplace(size, Axis{tensor, i});
    if (added && tensor->producer == nullptr)
      first_axes_.push_back(entry->second);
    // A parameter lives on anyway; of other tensors, the latest is kept alive
    // least.
    if (entry->second.tensor->producer != nullptr) entry->second = {tensor, i};
  }
}

void SizeValues::SeeFirst(Value* tensor) {
  vectors_.clear();
  std::erase_if(scalars_, [](const auto& entry) {
    return entry.second->DefinedBy(kSqueeze) != nullptr;
  });
  for (const Expr& size : tensor->shape())
    axes_.erase(emitter_.sizes().Simplify(size));
  See(tensor);
}

void SizeValues::SeeAs(Value* input, const Shape& sizes) {
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    if (!sizes[i].is_constant() &&
        axes_.try_emplace(sizes[i], Axis{input, i}).second)
      first_axes_.push_back({input, i});
  }
}

void SizeValues::Define(const std::string& symbol, Value* tensor,
                        int64_t axis) {
  if (axis < 0) {
    scalars_[Expr::Symbol(symbol)] = tensor;
  } else {
    axes_.try_emplace(Expr::Symbol(symbol), Axis{tensor, axis});
  }
}

Value* SizeValues::ShapeOf(Value* tensor, int64_t begin, int64_t end) {
  if (emitter_.opset() < 15) {
    Value* all = emitter_.Op(kShape, {tensor}, {DType::kI64, {tensor->rank()}});
    return end - begin == tensor->rank()
               ? all
               : emitter_.Slice(all, 0, begin, end, 1, end - begin);
  }
  Attributes range;
  if (begin > 0) range.push_back({"start", begin});
  if (end < tensor->rank()) range.push_back({"end", end});
  return emitter_.Op(kShape, {tensor}, {DType::kI64, {end - begin}}, range);
}

Value* SizeValues::Scalar(const Expr& size) {
  if (!scalars_.contains(size)) {
    Value* scalar = emitter_.Op(kSqueeze, {Of(size)}, {DType::kI64});
    scalars_[size] = scalar;
  }
  return scalars_[size];
}

Value* SizeValues::Vector(const Shape& sizes) {
  if (StaticDims(sizes)) return emitter_.Ints(sizes);
  if (sizes.size() == 1) return Of(sizes[0]);
  if (const auto known = vectors_.find(sizes); known != vectors_.end())
    return known->second;
  // Neighbouring numbers, and neighbouring axes of one tensor, are taken
  // together.
  std::vector<Arg> parts;
  for (int64_t begin = 0, end = 0; begin < std::ssize(sizes); begin = end) {
    const auto source = axes_.find(sizes[begin]);
    const auto continues = [&](int64_t i) {
      if (source == axes_.end())
        return sizes[begin].is_constant() && sizes[i].is_constant();
      const int64_t axis = source->second.index + i - begin;
      return axis < source->second.tensor->rank() &&
             source->second.tensor->shape()[axis] == sizes[i];
    };
    for (end = begin + 1; end < std::ssize(sizes) && continues(end);) ++end;
    const Shape run = SubShape(sizes, begin, end);
    if (run.size() == 1 || source == axes_.end() || vectors_.contains(run)) {
      parts.emplace_back(Vector(run));
    } else {
      const auto [tensor, axis] = source->second;
      parts.emplace_back(vectors_[run] =
                             ShapeOf(tensor, axis, axis + end - begin));
    }
  }
  if (parts.size() == 1) return parts[0].value();
  return vectors_[sizes] = emitter_.Multi(
             kConcat, parts, {{DType::kI64, {sizes.size()}}}, {{"axis", 0}})[0];
}

Value* SizeValues::Of(const Expr& size) {
  if (size.is_constant()) return emitter_.Ints({size});
  if (const auto known = vectors_.find({size}); known != vectors_.end())
    return known->second;
  Value* value = nullptr;
  if (const auto scalar = scalars_.find(size); scalar != scalars_.end()) {
    value =
        emitter_.WithAxes(kUnsqueeze, scalar->second, {0}, {DType::kI64, {1}});
  } else if (const auto axis = axes_.find(size); axis != axes_.end()) {
    value = ShapeOf(axis->second.tensor, axis->second.index,
                    axis->second.index + 1);
  } else {
    value =
        size.AsAtom() != nullptr ? OfAtom(*size.AsAtom()) : OfPolynomial(size);
  }
  return vectors_[{size}] = value;
}

Value* SizeValues::OfPolynomial(const Expr& size) {
  if (size.offset() != 0)
    return emitter_.Like(kAdd, {Of(size - size.offset()), Of(size.offset())});
  const Term& last = size.terms().back();
  const Expr term = Expr::FromTerms({last});
  if (size.terms().size() > 1) {
    const bool negative = last.coefficient < 0;
    return emitter_.Like(negative ? kSub : kAdd,
                         {Of(size - term), Of(negative ? -term : term)});
  }
  const Expr factor = last.coefficient != 1
                          ? last.coefficient
                          : Expr::FromAtom(last.factors.back());
  return emitter_.Like(
      kMul, {Of(DivideExactly(size, factor).value_or(1)), Of(factor)});
}

Value* SizeValues::OfAtom(const Atom& atom) {
  using Kind = Atom::Kind;
  if (atom.kind == Kind::kSymbol || atom.kind == Kind::kInvalid)
    return Solve(atom.name);
  Value* result = Of(atom.args[0]);
  for (size_t i = 1; i < atom.args.size(); ++i) {
    Value* other = Of(atom.args[i]);
    if (atom.kind == Kind::kBroadcast) {
      result =
          emitter_.Where(emitter_.Test(kEqual, {result, Of(1)}), other, result);
    } else if (atom.kind == Kind::kMod) {
      result = emitter_.Like(kMod, {result, other});
    } else if (atom.kind != Kind::kFloorDiv) {
      result = emitter_.Extreme(atom.kind == Kind::kMin ? kMin : kMax, result,
                                other);
    } else {
      // Div rounds towards zero, so a remainder of the other sign comes off
      // first.
      if (!emitter_.Knows(Ge(atom.args[0], 0) && Ge(atom.args[1], 0))) {
        result =
            emitter_.Like(kSub, {result, emitter_.Like(kMod, {result, other})});
      }
      result = emitter_.Like(kDiv, {result, other});
    }
  }
  return result;
}

// For a symbol that occurs only inside an input's size, as n does in 2 * n + 1.
Value* SizeValues::Solve(const std::string& symbol) {
  const Expr unknown = Expr::Symbol(symbol);
  for (const Axis& axis : first_axes_) {
    const Expr size =
        emitter_.sizes().Simplify(axis.tensor->shape()[axis.index]);
    for (const Term& term : size.terms()) {
      const Expr rest = size - term.coefficient * unknown;
      std::vector<std::string> others;
      CollectSymbols(rest, others);
      const bool solvable =
          std::ranges::all_of(others, [&](const std::string& name) {
            return name != symbol && axes_.contains(Expr::Symbol(name));
          });
      if (Expr::FromTerms({term}) != term.coefficient * unknown || !solvable)
        continue;
      return emitter_.Like(kDiv, {emitter_.Like(kSub, {Of(size), Of(rest)}),
                                  Of(term.coefficient)});
    }
  }
  if (missing_.empty()) missing_ = symbol.empty() ? "?" : symbol;
  return Of(0);
}

}  // namespace ferry::onnx_backend
