#include "ferry/backends/onnx/emitter.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/kernel_types.h"
#include "ferry/backends/onnx/sized_ops.h"

namespace ferry::onnx_backend {
namespace {

// Whether this input holds the operator's data, and not indices, sizes or
// flags.
bool IsData(std::string_view op, size_t input) {
  if (op == "Where") return input > 0;
  if (op == "Pad" || op == "ScatterElements") return input != 1;
  if (op == "RoiAlign") return input != 2;
  if (op == "LSTM" || op == "GRU" || op == "RNN") return input != 4;
  constexpr std::string_view kOnlyFirst[] = {"CumSum", "Resize", "Tile", "TopK",
                                             "Trilu"};
  return input == 0 ||
         !(op.starts_with("Reduce") || std::ranges::count(kOnlyFirst, op) > 0);
}

}  // namespace

Node* Emitter::Append(std::string_view op, std::vector<Arg> inputs,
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

std::vector<Value*> Emitter::Multi(std::string_view op, std::vector<Arg> inputs,
                                   std::vector<Type> types,
                                   Attributes attributes) {
  const DType given = inputs[op == "Where" ? 1 : 0].value()->dtype();
  const DType used = KernelType(op == kExpandOp ? "Expand" : op, given);
  for (size_t i = 0; used != given && i < inputs.size(); ++i) {
    if (inputs[i].value() && IsData(op, i))
      inputs[i] = Cast(inputs[i].value(), used);
  }
  if (used != given && IsFloat(used) && SizeOf(used) <= SizeOf(given))
    narrowed_.insert(absl::StrCat(op, " on ", given, " in ", used));
  const std::vector<Type> wanted = types;
  const bool gives_data = !op.starts_with("Arg") && !op.starts_with("Less") &&
                          op != "NonZero" && op != "Equal";
  for (size_t i = 0; i < types.size(); ++i) {
    const bool indices = i == 1 && (op == "TopK" || op == "MaxPool");
    if (gives_data && !indices && types[i].dtype == given)
      types[i].dtype = used;
  }
  const Node* node =
      Append(op, std::move(inputs), types, std::move(attributes));
  std::vector<Value*> outputs(types.size());
  for (size_t i = 0; i < types.size(); ++i)
    outputs[i] = Cast(node->output(i), wanted[i].dtype);
  return outputs;
}

Value* Emitter::Op(std::string_view op, Inputs inputs, const Type& type,
                   Attributes attributes) {
  return Multi(op, {inputs.begin(), inputs.end()}, {type},
               std::move(attributes))[0];
}

Value* Emitter::Like(std::string_view op, Inputs inputs,
                     Attributes attributes) {
  return Op(op, inputs, inputs.begin()->value()->type, std::move(attributes));
}

Value* Emitter::Test(std::string_view op, Inputs inputs) {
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

Value* Emitter::Zip(std::string_view op, Value* a, Value* b) {
  const bool compares = op == "Less" || op == "Equal";
  return Op(op, {a, b},
            {compares ? DType::kBool : a->dtype(),
             Broadcast(a->shape(), b->shape())});
}

Value* Emitter::Extreme(std::string_view op, Value* a, Value* b) {
  // Integers came with opset 12, and ONNX Runtime orders those of 64 bits
  // wrongly when they differ in bit 31.
  if (IsFloat(a->dtype()) ||
      (opset_ >= 12 && KernelType(op, a->dtype()) == DType::kI32))
    return Zip(op, a, b);
  Value* less = Zip("Less", a, b);
  return op == "Max" ? Where(less, b, a) : Where(less, a, b);
}

Value* Emitter::Where(Value* condition, Value* a, Value* b) {
  return Op("Where", {condition, a, b},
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

Value* Emitter::Apart(Value* x) { return Like("Concat", {x}, {{"axis", 0}}); }

Value* Emitter::Cast(Value* x, DType dtype) {
  if (x->dtype() == dtype) return x;
  return Append("Cast", {x}, {{dtype, x->shape()}}, {{"to", dtype}})->output();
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
  return Op("Transpose", {x}, {x->dtype(), Permuted(x->shape(), order)},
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
    return Op("Reshape", {x, vector(shape)}, type, {{"allowzero", 1}});
  // Before that, a 0 copies the input's size, which is right if that is 0 too.
  Dims open;
  bool copies = true;
  for (int64_t i = 0; i < type.rank(); ++i) {
    if (Knows(Gt(shape[i], 0))) continue;
    open.push_back(i);
    copies &= i < x->rank() && DivideExactly(x->shape()[i], shape[i]);
  }
  if (copies) return Op("Reshape", {x, vector(shape)}, type);
  if (open.size() == 1)
    return Op("Reshape", {x, vector(WithSize(shape, open[0], -1))}, type);
  // Otherwise, an empty input first gets a 0 on every axis. ONNX Runtime would
  // drop an Expand from 1 to 0.
  const Expr count = Product(shape);
  const Shape column(shape.size(), 1),
      zeros(shape.size(), sizes_.Simplify(Min(count, 1)));
  x = Op("Reshape", {x, vector(WithSize(column, 0, -1))},
         {x->dtype(), WithSize(column, 0, count)});
  x = Op("Tile", {x, vector(WithSize(zeros, 0, 1))},
         {x->dtype(), WithSize(zeros, 0, count)});
  return Op("Reshape", {x, vector(shape)}, type);
}

Value* Emitter::Range(const Expr& count, const Expr& step) {
  return Op("Range", {Int(0), Int(count * step), Int(step)},
            {DType::kI64, {count}});
}

Value* Emitter::WithAxes(std::string_view op, Value* x, const Dims& axes,
                         const Type& type, Attributes attributes) {
  if (opset_ >= (op.starts_with("Reduce") && op != "ReduceSum" ? 18 : 13)) {
    return Op(op, {x, Ints(ShapeOf(axes))}, type, std::move(attributes));
  }
  attributes.push_back({"axes", axes});
  return Op(op, {x}, type, std::move(attributes));
}

Value* Emitter::Reduce(std::string_view op, Value* x, const Dims& axes,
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
  return Op("Slice",
            {x, Ints({start}), Ints({end}), Ints({axis}),
             step == 1 ? nullptr : Ints({step})},
            {x->dtype(), WithSize(x->shape(), axis, count)});
}

}  // namespace ferry::onnx_backend
