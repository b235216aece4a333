#include "ferry/backends/onnx/emitter.h"

#include <algorithm>

#include "ferry/core/base/lists.h"

namespace ferry::onnx_backend {

Attributes WithAttribute(Attributes attributes, std::string name, Arg value) {
  const auto found = std::ranges::find(attributes, name, &NamedArg::name);
  if (found != attributes.end()) {
    found->arg = std::move(value);
  } else {
    attributes.push_back({std::move(name), std::move(value)});
  }
  std::erase_if(attributes,
                [](const NamedArg& each) { return each.arg.is_none(); });
  return attributes;
}

bool Emitter::DeclareNotEmpty(const Shape& sizes) {
  bool all = true;
  for (const Expr& size : sizes) {
    const Condition positive = sizes_.Simplify(Gt(size, 0));
    if (Knows(positive)) continue;
    if (sizes_.Example(positive) == false || sizes_.DependsOnData(positive)) {
      all = false;
    } else {
      AddOnce(positive, declared_);
    }
  }
  return all;
}

Node* Emitter::Append(const OpName& op, std::vector<Arg> inputs,
                      const std::vector<Type>& types, Attributes attributes) {
  while (!inputs.empty() && inputs.back().is_none()) inputs.pop_back();
  Node* node = block_->Append(op, std::move(inputs), types, location_);
  node->attrs = std::move(attributes);
  for (const auto& output : node->outputs) {
    output->type.number = false;
    for (Expr& size : output->type.shape) size = sizes_.Simplify(size);
  }
  return node;
}

std::vector<Value*> Emitter::Multi(const OpName& op, std::vector<Arg> inputs,
                                   const std::vector<Type>& types,
                                   Attributes attributes) {
  std::vector<Value*> outputs;
  for (const auto& output :
       Append(op, std::move(inputs), types, std::move(attributes))->outputs)
    outputs.push_back(output.get());
  return outputs;
}

Value* Emitter::Op(const OpName& op, Inputs inputs, const Type& type,
                   Attributes attributes) {
  return Append(op, inputs, {type}, std::move(attributes))->output();
}

Value* Emitter::Like(const OpName& op, Inputs inputs, Attributes attributes) {
  return Op(op, inputs, inputs.begin()->value()->type, std::move(attributes));
}

Value* Emitter::Test(const OpName& op, Inputs inputs) {
  return Op(op, inputs, {DType::kBool, inputs.begin()->value()->shape()});
}

Shape Emitter::Broadcast(const Shape& a, const Shape& b) const {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape shape = a;
  for (int64_t axis = -std::ssize(b); axis < 0; ++axis) {
    Expr& size = shape.end()[axis];
    size = sizes_.Simplify(ferry::Broadcast(sizes_.Simplify(size),
                                            sizes_.Simplify(b.end()[axis])));
  }
  return shape;
}

Value* Emitter::Zip(const OpName& op, Value* a, Value* b) {
  const bool compares = op == kLess || op == kEqual;
  return Op(op, {a, b},
            {compares ? DType::kBool : a->dtype(),
             Broadcast(a->shape(), b->shape())});
}

Value* Emitter::Extreme(const OpName& op, Value* a, Value* b) {
  // Integers came with opset 12.
  return IsFloat(a->dtype()) || opset_ >= 12 ? Zip(op, a, b)
                                             : ExtremeByComparing(op, a, b);
}

Value* Emitter::ExtremeByComparing(const OpName& op, Value* a, Value* b) {
  Value* less = Zip(kLess, a, b);
  return op == kMax ? Where(less, b, a) : Where(less, a, b);
}

Value* Emitter::Where(Value* condition, Value* a, Value* b) {
  return Op(kWhere, {condition, a, b},
            {a->dtype(),
             Broadcast(condition->shape(), Broadcast(a->shape(), b->shape()))});
}

Value* Emitter::Constant(const HostTensor& tensor) {
  return block_->AppendConstant(tensor);
}

Value* Emitter::Scalar(double value, DType dtype) {
  return Constant(HostTensor::FromDoubles(dtype, {}, {&value, 1}));
}

Value* Emitter::Int(const Expr& value) {
  const Expr simple = sizes_.Simplify(value);
  if (const std::optional<int64_t> known = simple.AsInt()) {
    return Constant(HostTensor::FromInts(DType::kI64, {}, {&*known, 1}));
  }
  return Append(kSizesOp, {simple}, {{DType::kI64}})->output();
}

Value* Emitter::Ints(const Shape& values) {
  Shape simple = values;
  for (Expr& value : simple) value = sizes_.Simplify(value);
  if (const std::optional<Dims> known = StaticDims(simple)) {
    return Constant(
        HostTensor::FromInts(DType::kI64, {std::ssize(*known)}, *known));
  }
  return Append(kSizesOp, std::vector<Arg>(1, simple),
                {{DType::kI64, {simple.size()}}})
      ->output();
}

Value* Emitter::Apart(Value* x) { return Like(kConcat, {x}, {{"axis", 0}}); }

Value* Emitter::Cast(Value* x, DType dtype) {
  if (x->dtype() == dtype) return x;
  return Append(kCast, {x}, {{dtype, x->shape()}}, {{"to", dtype}})->output();
}

Value* Emitter::Reshape(Value* x, const Shape& shape) {
  return x->shape() == shape
             ? x
             : Append(kReshapeOp, {x}, {{x->dtype(), shape}})->output();
}

Value* Emitter::Expand(Value* x, const Shape& shape) {
  return x->shape() == shape ? x : Op(kExpandOp, {x}, {x->dtype(), shape});
}

Value* Emitter::Transpose(Value* x, const Dims& order) {
  if (std::ranges::is_sorted(order)) return x;
  return Op(kTranspose, {x}, {x->dtype(), Permuted(x->shape(), order)},
            {{"perm", order}});
}

Value* Emitter::SwapAxes(Value* x, int64_t a, int64_t b) {
  Dims order = AxisRange(0, x->rank());
  std::swap(order[a], order[b]);
  return Transpose(x, order);
}

Value* Emitter::ReshapeNode(Value* x, const Shape& shape,
                            const std::function<Value*(const Shape&)>& vector) {
  const Type type = {x->dtype(), shape};
  if (opset_ >= 14)
    return Op(kReshape, {x, vector(shape)}, type, {{"allowzero", 1}});
  // Before that, a 0 copies the input's size, which is right if that is 0 too.
  Dims open;
  bool copies = true;
  for (int64_t i = 0; i < type.rank(); ++i) {
    if (Knows(Gt(shape[i], 0))) continue;
    open.push_back(i);
    copies &= i < x->rank() && DivideExactly(x->shape()[i], shape[i]);
  }
  if (copies) return Op(kReshape, {x, vector(shape)}, type);
  if (open.size() == 1)
    return Op(kReshape, {x, vector(WithSize(shape, open[0], -1))}, type);
  // Otherwise, an empty input first gets a 0 on every axis.
  const Expr count = Product(shape);
  const Shape column(shape.size(), 1),
      zeros(shape.size(), sizes_.Simplify(Min(count, 1)));
  x = Op(kReshape, {x, vector(WithSize(column, 0, -1))},
         {x->dtype(), WithSize(column, 0, count)});
  x = Op(kTile, {x, vector(WithSize(zeros, 0, 1))},
         {x->dtype(), WithSize(zeros, 0, count)});
  return Op(kReshape, {x, vector(shape)}, type);
}

Value* Emitter::Range(const Expr& count, const Expr& step) {
  return Op(kRange, {Int(0), Int(count * step), Int(step)},
            {DType::kI64, {count}});
}

Value* Emitter::WithAxes(const OpName& op, Value* x, const Dims& axes,
                         const Type& type, Attributes attributes) {
  if (opset_ >= (op.starts_with("Reduce") && op != kReduceSum ? 18 : 13)) {
    return Op(op, {x, Ints(ShapeOf(axes))}, type, std::move(attributes));
  }
  attributes.push_back({"axes", axes});
  return Op(op, {x}, type, std::move(attributes));
}

Value* Emitter::Reduce(const OpName& op, Value* x, const Dims& axes,
                       bool keep) {
  Shape shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    if (keep || !reduced) shape.push_back(reduced ? 1 : x->shape()[axis]);
  }
  return WithAxes(op, x, axes, {x->dtype(), shape}, {{"keepdims", keep}});
}

Value* Emitter::Slice(Value* x, int64_t axis, const Expr& start,
                      const Expr& end, const Expr& step, const Expr& count) {
  return Op(kSlice,
            {x, Ints({start}), Ints({end}), Ints({axis}),
             step == 1 ? nullptr : Ints({step})},
            {x->dtype(), WithSize(x->shape(), axis, count)});
}

std::vector<Value*> Emitter::Split(Value* x, int64_t axis, const Shape& sizes) {
  if (sizes.size() == 1) return {x};
  std::vector<Type> types;
  types.reserve(sizes.size());
  for (const Expr& size : sizes)
    types.push_back({x->dtype(), WithSize(x->shape(), axis, size)});
  if (opset_ >= 13)
    return Multi(kSplit, {x, Ints(sizes)}, types, {{"axis", axis}});
  if (StaticDims(sizes))
    return Multi(kSplit, {x}, types, {{"axis", axis}, {"split", sizes}});
  std::vector<Value*> parts;
  Expr start = 0;
  for (const Expr& size : sizes) {
    parts.push_back(Slice(x, axis, start, start + size, 1, size));
    start = start + size;
  }
  return parts;
}

}  // namespace ferry::onnx_backend
