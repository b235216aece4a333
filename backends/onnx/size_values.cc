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
    // A parameter lives on anyway, and so does a shape that has been read. Of
    // other tensors, the latest is kept alive least.
    const Value* source = entry->second.tensor;
    if (source->producer != nullptr && !shapes_.contains(source))
      entry->second = {tensor, i};
  }
}

void SizeValues::SeeFirst(Value* tensor) {
  vectors_.clear();
  scalars_.clear();
  shapes_.clear();
  picked_.clear();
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
  const Expr size = Expr::Symbol(symbol);
  if (axis >= 0) {
    axes_.try_emplace(size, Axis{tensor, axis});
    return;
  }
  defined_[size] = tensor;
  const Node* gather = tensor->DefinedBy(kGather);
  if (gather != nullptr && gather->input()->rank() == 1 &&
      gather->input(1)->constant() != nullptr) {
    elements_[size] = {gather->input(),
                       gather->input(1)->constant()->ToInts()[0]};
  }
}

// Shape is written without `start` and `end`, because the shape inference that
// ONNX Runtime's optimizer and quantizers run ignores them.
SizeValues::Element SizeValues::Find(const Expr& size) {
  if (const auto found = elements_.find(size); found != elements_.end())
    return found->second;
  const auto found = axes_.find(size);
  if (found == axes_.end() || defined_.contains(size)) return {};
  const auto [tensor, axis] = found->second;
  Value*& shape = shapes_[tensor];
  if (shape == nullptr)
    shape = emitter_.Op(kShape, {tensor}, {DType::kI64, {tensor->rank()}});
  return {shape, axis};
}

std::optional<int64_t> SizeValues::IndexBeside(const Expr& first,
                                               const Expr& size) const {
  if (const auto source = elements_.find(first); source != elements_.end()) {
    const auto found = elements_.find(size);
    if (found == elements_.end() ||
        found->second.vector != source->second.vector)
      return std::nullopt;
    return found->second.index;
  }
  const Value* tensor = axes_.at(first).tensor;
  const auto found = axes_.find(size);
  if (found != axes_.end() && found->second.tensor == tensor)
    return found->second.index;
  const auto place = std::ranges::find(tensor->shape(), size);
  if (place == tensor->shape().end()) return std::nullopt;
  return place - tensor->shape().begin();
}

Value* SizeValues::Pick(Value* vector, const Dims& indices) {
  if (vector->shape()[0] == std::ssize(indices) &&
      indices == AxisRange(0, std::ssize(indices)))
    return vector;
  Value*& picked = picked_[{vector, indices}];
  if (picked == nullptr) {
    picked = emitter_.Op(kGather, {vector, emitter_.Ints(ShapeOf(indices))},
                         {DType::kI64, {indices.size()}});
  }
  return picked;
}

Value* SizeValues::Scalar(const Expr& size) {
  if (const auto found = defined_.find(size); found != defined_.end())
    return found->second;
  if (!scalars_.contains(size)) {
    const auto [vector, index] = Find(size);
    Value* scalar =
        vector != nullptr
            ? emitter_.Op(kGather, {vector, emitter_.Int(index)}, {DType::kI64})
            : emitter_.Op(kSqueeze, {Of(size)}, {DType::kI64});
    scalars_[size] = scalar;
  }
  return scalars_[size];
}

Value* SizeValues::Vector(const Shape& sizes) {
  if (StaticDims(sizes)) return emitter_.Ints(sizes);
  if (sizes.size() == 1) return Of(sizes[0]);
  if (const auto known = vectors_.find(sizes); known != vectors_.end())
    return known->second;
  // Neighbouring numbers, and neighbours from one vector, are taken together.
  std::vector<Arg> parts;
  for (int64_t begin = 0, end = 0; begin < std::ssize(sizes); begin = end) {
    const auto [vector, index] = Find(sizes[begin]);
    Dims indices = {index};
    for (end = begin + 1; end < std::ssize(sizes); ++end) {
      if (vector == nullptr) {
        if (!sizes[begin].is_constant() || !sizes[end].is_constant()) break;
      } else if (const auto next = IndexBeside(sizes[begin], sizes[end]);
                 next &&
                 (!sizes[end].is_constant() || *next == indices.back() + 1)) {
        indices.push_back(*next);
      } else {
        break;
      }
    }
    parts.emplace_back(indices.size() > 1
                           ? Pick(vector, indices)
                           : Vector(SubShape(sizes, begin, end)));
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
  if (const auto [vector, index] = Find(size); vector != nullptr) {
    value = Pick(vector, {index});
  } else if (const auto scalar = defined_.find(size);
             scalar != defined_.end()) {
    value =
        emitter_.WithAxes(kUnsqueeze, scalar->second, {0}, {DType::kI64, {1}});
  } else {
    value =
        size.AsAtom() != nullptr ? OfAtom(*size.AsAtom()) : OfPolynomial(size);
  }
  return vectors_[{size}] = value;
}

// For a sum of several elements of one vector, as of the rows that each expert
// gets. Otherwise null.
Value* SizeValues::SumOfElements(const Expr& size) {
  if (size.terms().size() < 3) return nullptr;
  const Expr first = Expr::FromTerms({size.terms()[0]});
  if (!elements_.contains(first)) return nullptr;
  Dims indices;
  for (const Term& term : size.terms()) {
    const auto index = IndexBeside(first, Expr::FromTerms({term}));
    if (!index) return nullptr;
    indices.push_back(*index);
  }
  std::ranges::sort(indices);
  return emitter_.Reduce(kReduceSum, Pick(Find(first).vector, indices), {0},
                         true);
}

Value* SizeValues::OfPolynomial(const Expr& size) {
  std::vector<Term> negative;
  for (const Term& term : size.terms()) {
    if (term.coefficient < 0) negative.push_back(term);
  }
  const Expr taken = -Expr::FromTerms(negative), rest = size + taken;
  if (taken != 0 && rest != 0)
    return emitter_.Like(kSub, {Of(rest), Of(taken)});
  if (size.offset() != 0)
    return emitter_.Like(kAdd, {Of(size - size.offset()), Of(size.offset())});
  if (Value* sum = SumOfElements(size)) return sum;
  const Term& last = size.terms().back();
  const Expr term = Expr::FromTerms({last});
  if (size.terms().size() > 1)
    return emitter_.Like(kAdd, {Of(size - term), Of(term)});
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
