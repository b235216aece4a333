// Dispatch, and the making of tensors. Sizes are in builder_sizes.cc.
#include "ferry/core/ops/builder.h"

#include <algorithm>
#include <memory>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/promotion.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/ops/unsigned_order.h"
#include "ferry/core/ops/vmap.h"

namespace ferry::ops {
namespace {

// More than any model has, and few enough that work on shapes stays quick.
constexpr int kMaxRank = 64;

bool StartsWithAny(std::string_view op,
                   std::initializer_list<std::string_view> prefixes) {
  op = absl::StripPrefix(op, "aten::");
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
    return op.starts_with(prefix);
  });
}

// PyTorch gives these results the strides that suit its kernel, also if the
// operands are contiguous.
bool ChoosesItsStrides(std::string_view op) {
  return StartsWithAny(
      op,
      {"_fft_", "_scaled_dot_product", "cholesky", "einsum", "fft_", "geqrf",
       "inverse", "linalg_", "lu_", "matrix_power", "orgqr", "ormqr", "qr",
       "rot90", "scaled_dot_product", "stft", "triangular_solve"});
}

// These return a view of their operand if they have nothing to compute.
bool GaveView(std::string_view op, const Arg& result,
              std::span<const std::unique_ptr<Node>> new_nodes) {
  return StartsWithAny(op, {"cartesian_prod", "conj_physical", "einsum",
                            "sum_to_size"}) &&
         result.value() != nullptr &&
         std::ranges::all_of(new_nodes,
                             [](const auto& node) { return IsView(*node); });
}

// The graph's inputs from which `operand` has its type.
std::vector<const Value*> InputsBehind(const Value& operand,
                                       const Block& graph) {
  // A reader may meet many failures, and each must stay cheap.
  constexpr size_t kMaxValues = 10'000;
  std::vector<const Value*> pending = {&operand}, inputs;
  absl::flat_hash_set<const Value*> seen = {&operand};
  while (!pending.empty() && seen.size() < kMaxValues) {
    const Node* producer = pending.back()->producer;
    pending.pop_back();
    if (producer == nullptr) continue;
    producer->ForEachOperand([&](const Value* each) {
      if (each->dtype() == operand.dtype() && seen.insert(each).second)
        pending.push_back(each);
    });
  }
  for (const auto& param : graph.params) {
    if (!param->name.empty() && seen.contains(param.get()))
      inputs.push_back(param.get());
  }
  return inputs;
}

// A call that PyTorch would refuse is often due to the type of an example. So
// this names the inputs that gave its tensors their types.
void NameInputTypes(std::span<const Arg> args, const Block& graph,
                    Failure& failure) {
  std::set<std::string> inputs;
  std::set<DType> all, others;
  for (const Arg& arg : args) {
    arg.ForEachLeaf([&](const Arg& leaf) {
      const Value* operand = leaf.value();
      if (operand == nullptr || operand->type.number) return;
      const std::vector<const Value*> behind = InputsBehind(*operand, graph);
      for (const Value* input : behind)
        inputs.insert(absl::StrCat(input->name, " is ", input->dtype()));
      if (behind.empty()) others.insert(operand->dtype());
      all.insert(operand->dtype());
    });
  }
  // Among tensors that are all f32, the fault is in a shape, or else one of
  // them is not meant to hold floats.
  if (inputs.empty() || (all == std::set{DType::kF32} &&
                         !absl::StrContains(failure.cause, "must be")))
    return;
  absl::StrAppend(&failure.cause, "; the input ",
                  absl::StrJoin(inputs, ", the input "),
                  others.empty() ? "" : ", and the other tensors are ",
                  absl::StrJoin(others, " and "));
  if (failure.remedy.empty() && all.contains(DType::kF64) &&
      all.contains(DType::kF32) && !others.contains(DType::kF64)) {
    failure.remedy =
        "NumPy makes f64 arrays by default; for an f32 model, save the example "
        "with .astype(numpy.float32).";
  }
}

}  // namespace

bool IsView(const Node& node) {
  const auto rows = FindOperator(node.op).rows;
  return !rows.empty() && rows[0]->def->is_view;
}

Arg Builder::Apply(std::string_view op, std::span<const Arg> args,
                   std::span<const NamedArg> keywords) {
  if (!ok()) return Placeholder();
  if (IsVmapped(keywords)) return ApplyVmapped(*this, op, args, keywords);
  const bool outermost = outermost_.empty();
  if (outermost) outermost_ = op;
  const Overloads overloads = FindOperator(op);
  std::vector<Arg> bound;
  std::string misfit;
  const auto row =
      std::ranges::find_if(overloads.rows, [&](const Operator* each) {
        misfit = each->schema.Bind(args, keywords, bound);
        return misfit.empty();
      });
  Arg result;
  if (overloads.rows.empty()) {
    Unsupported(op);
  } else if (row == overloads.rows.end()) {
    Unsupported(absl::StrCat("this form of ", op, " (", misfit, ")"));
  } else if (const OpDef& def = *(*row)->def;
             outermost && !def.is_view && def.infer == nullptr &&
             HasComplex(bound) && !TakesComplex(op)) {
    Unsupported("a complex operand");
  } else {
    const size_t first_new_node = block_->nodes.size();
    const Arg self = bound.empty() ? Arg() : bound[0];
    result = Run(**row, std::move(bound));
    if (overloads.copies) {
      result = result.MapLeaves([&](const Arg& view) -> Arg {
        return Result(view).Call("ferry::copy", {"contiguous"});
      });
    } else if (overloads.in_place && !def.is_view) {
      result = WriteBack(self, result);
    } else if (outermost && !def.is_view && def.infer == nullptr) {
      result = Unshared(result, first_new_node);
    }
  }
  if (outermost) outermost_ = {};
  if (outermost && !ok() && failure_->kind == Failure::Kind::kInvalid)
    NameInputTypes(args, program_.graph, *failure_);
  return ok() ? result : Placeholder();
}

Arg Builder::Run(const Operator& row, std::vector<Arg> args) {
  const DType narrow = PromoteOperands(*this, row, args);
  const std::string& name = row.schema.names()[0];
  if (row.def->infer != nullptr && name != "ferry::as_real" && ok() &&
      (HasComplex(args) ||
       (name == "ferry::cast" && IsComplex(args[1].dtype())))) {
    return OnParts(name, ops::Call(*this, row.schema, args));
  }
  if (row.def->infer != nullptr && ok() &&
      NeedsUnsignedOrder(name, ops::Call(*this, row.schema, args))) {
    return InUnsignedOrder(name, ops::Call(*this, row.schema, args));
  }
  Arg result = row.def->infer != nullptr
                   ? Emit(row, std::move(args))
                   : row.def->decompose(ops::Call(*this, row.schema, args));
  if (narrow == DType::kUnknown) return result;
  return result.MapLeaves([&](const Arg& leaf) {
    const bool widened = leaf.value() && leaf.value()->dtype() == DType::kF32;
    return widened ? Arg(Result(leaf).To(narrow)) : leaf;
  });
}

Arg Builder::Emit(const Operator& row, std::vector<Arg> args) {
  if (!ok()) return {};
  for (size_t i = 0; i < args.size(); ++i) {
    const Parameter& parameter = row.schema.parameters()[i];
    if (parameter.kind == Parameter::Kind::kTensor && args[i].is_number()) {
      args[i] = ValueOf(args[i]);
    }
  }
  std::vector<Type> types = row.def->infer(ops::Call(*this, row.schema, args));
  for (Type& type : types) {
    for (Expr& size : type.shape) {
      size = Simplify(size);
      Check(size.valid() && (!size.is_constant() || size.offset() >= 0),
            "a size of the result is negative or undefined");
    }
    const std::optional<Dims> dims = StaticDims(type.shape);
    Check(type.rank() <= kMaxRank && (!dims || CountElements(*dims)),
          "the result is too large");
  }
  if (!ok()) return {};
  const Node* node =
      block_->Append(row.schema.names()[0], std::move(args), types, location_);
  if (types.size() == 1) return node->output();
  std::vector<Arg> outputs;
  outputs.reserve(types.size());
  for (const auto& output : node->outputs) outputs.emplace_back(output.get());
  return outputs;
}

Arg Builder::WriteBack(const Arg& self, const Arg& result) {
  const Val target = Result(self), source = Result(result);
  if (!CanCastInPlace(source.dtype(), target.dtype())) {
    Fail(absl::StrCat("a result of type ", source.dtype(),
                      " cannot be written to a tensor of type ",
                      target.dtype()));
  }
  // An operator such as dropout in evaluation mode changes nothing.
  if (source.value() != target.value()) {
    target.Apply("ferry::write", {source.To(target.dtype())});
  }
  return self;
}

Arg Builder::Unshared(const Arg& results, size_t first_new_node) {
  const auto new_nodes = std::span(block_->nodes).subspan(first_new_node);
  if (GaveView(outermost_, results, new_nodes)) return results;
  const Node* last = new_nodes.empty() ? nullptr : new_nodes.back().get();
  const bool fresh =
      last != nullptr && !last->Is(kConstantOp) && !IsView(*last);
  return results.MapLeaves([&](const Arg& leaf) -> Arg {
    const Value* value = leaf.value();
    if (value == nullptr || value->type.number) return leaf;
    if (value->rank() > 1 && ChoosesItsStrides(outermost_))
      return Result(leaf).Call("ferry::copy", {"unknown"});
    if (fresh && value->producer == last && !results.is_list()) return leaf;
    return Result(leaf).Call("ferry::copy");
  });
}

Val Builder::Call(std::string_view op, std::initializer_list<Arg> args) {
  return Result(Apply(op, std::span(args.begin(), args.size())));
}

Val Builder::Result(const Arg& results, size_t index) {
  Value* value = index < results.items().size() ? results.items()[index].value()
                 : index == 0                   ? results.value()
                                                : nullptr;
  return value != nullptr ? Val(this, value) : Fail("a tensor is needed");
}

Val Builder::Constant(const HostTensor& tensor, std::string name) {
  return {this, block_->AppendConstant(tensor, std::move(name))};
}

Val Builder::Flag(const Condition& cond) {
  if (cond.is_test()) {
    const Val integer = Tensor(cond.expr(), DType::kI64);
    if (cond.kind() == Condition::Kind::kNonNegative) return integer >= 0;
    const Val zero = Equal(integer, 0);
    return cond.kind() == Condition::Kind::kZero ? zero : ~zero;
  }
  Val flag;
  for (const Condition& part : cond.parts()) {
    const Val next = Flag(part);
    flag = !flag                                  ? next
           : cond.kind() == Condition::Kind::kAnd ? flag & next
                                                  : flag | next;
  }
  return flag;
}

Val Builder::Tensor(const Arg& arg, DType dtype) {
  if (!arg.is_number()) return Result(arg).To(dtype);
  if (IsComplex(dtype)) return Tensor(arg, PartType(dtype)).To(dtype);
  if (!IsArithmetic(dtype)) {
    return Unsupported(absl::StrCat("arithmetic in ", dtype));
  }
  if (const std::optional<int64_t> integer = arg.AsInt()) {
    return Constant(HostTensor::FromInts(dtype, {}, {&*integer, 1}));
  }
  if (const std::optional<double> real = arg.AsDouble()) {
    return Constant(HostTensor::FromDoubles(dtype, {}, {&*real, 1}));
  }
  if (arg.kind() == Arg::Kind::kBool) return Flag(arg.cond()).To(dtype);
  return Call("ferry::size", {arg}).To(dtype);
}

Val Builder::ValueOf(const Arg& arg) {
  if (!arg.is_number()) return Result(arg);
  return Tensor(arg, NumberType(arg)).Call("ferry::number");
}

Val Builder::Full(const Shape& shape, const Arg& fill, DType dtype) {
  return Tensor(fill, dtype).Expand(shape);
}

Val Builder::Iota(const Expr& count, DType dtype) {
  return Call("ferry::iota", {count}).To(dtype);
}

bool Builder::Check(bool holds, std::string_view problem) {
  if (!holds) Fail(problem);
  return holds;
}

void Builder::Fail(Failure failure) {
  if (!ok()) return;
  const bool about_declaration = failure.kind == Failure::Kind::kDisproved;
  if (!outermost_.empty() && !about_declaration) {
    failure.cause = absl::StrCat(outermost_, ": ", failure.cause);
  }
  failure.location = location_;
  failure_ = std::move(failure);
}

Val Builder::Fail(std::string_view problem) {
  Fail(Failure{Failure::Kind::kInvalid, std::string(problem)});
  return Placeholder();
}

Val Builder::Unsupported(std::string_view variant) {
  Fail(Failure{Failure::Kind::kUnsupported,
               absl::StrCat(variant, " is not supported")});
  return Placeholder();
}

}  // namespace ferry::ops
