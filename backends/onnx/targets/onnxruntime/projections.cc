#include "ferry/backends/onnx/targets/onnxruntime/projections.h"

#include <algorithm>
#include <vector>

#include "ferry/backends/onnx/passes/rules.h"
#include "ferry/backends/onnx/targets/onnxruntime/views.h"

namespace ferry::onnx_backend::contrib {
namespace {

struct BiasedValue {
  Value *plain, *bias = nullptr;
};

BiasedValue WithoutBias(Value* x) {
  const Node* add = x->DefinedBy(kAdd);
  for (int i = 0; add != nullptr && i < 2; ++i) {
    Value *plain = add->input(i), *bias = add->input(1 - i);
    if (plain->shape() == x->shape() && StoredElements(bias) != nullptr &&
        bias->shape() == Shape{x->shape().back()})
      return {plain, bias};
  }
  return {x};
}

// Some columns of a linear layer's output.
struct LayerColumns {
  Value *input, *weight, *bias;
  bool transposed;  // The weight has a row for each column.
  Dims columns;
  bool sequence_first = false;  // The input is [position, batch, ...].
};

std::optional<LayerColumns> AsLayer(Value* output) {
  auto [plain, bias] = WithoutBias(output);
  const Node* product = plain->producer;
  if (product == nullptr || (!product->Is(kMatMul) && !product->Is(kGemm)) ||
      StoredElements(product->input(1)) == nullptr ||
      product->input(1)->rank() != 2 ||
      product->attr("transA").AsInt().value_or(0) != 0 ||
      !product->attr("alpha").is_none() || !product->attr("beta").is_none())
    return std::nullopt;
  if (Value* own = product->input(2)) {
    if (bias != nullptr || StoredElements(own) == nullptr ||
        own->shape() != Shape{output->shape().back()})
      return std::nullopt;
    bias = own;
  }
  return LayerColumns{product->input(0), product->input(1), bias,
                      product->attr("transB").AsInt().value_or(0) != 0};
}

std::optional<LayerColumns> ColumnsOf(Value* heads) {
  const StridedView view = ViewOf(heads);
  if (view.base->rank() < 2) return std::nullopt;
  std::optional<LayerColumns> layer = AsLayer(view.base);
  const Shape& shape = heads->shape();
  const std::optional<std::vector<Runs>> axes = ByAxis(view.runs, shape);
  const Expr width = view.base->shape().back();
  if (!layer || !axes ||
      std::ranges::any_of(*axes, [](const Runs& r) { return r.size() > 1; }) ||
      Product(view.base->shape()) != shape[0] * shape[2] * width)
    return std::nullopt;
  const auto stride = [&](int axis) {
    return shape[axis] == 1 ? 0 : (*axes)[axis][0].stride;
  };
  const auto rows_are = [&](int outer, int inner) {
    return (shape[outer] == 1 || stride(outer) == shape[inner] * width) &&
           (shape[inner] == 1 || stride(inner) == width);
  };
  const std::optional<Dims> place =
      StaticDims({view.offset, stride(1), stride(3)});
  layer->sequence_first = !rows_are(0, 2);
  if (!place || (layer->sequence_first && !rows_are(2, 0))) return std::nullopt;
  for (int64_t head = 0; head < shape[1].offset(); ++head) {
    for (int64_t i = 0; i < shape[3].offset(); ++i)
      layer->columns.push_back((*place)[0] + head * (*place)[1] +
                               i * (*place)[2]);
  }
  if (std::ranges::max(layer->columns) >= width.offset()) return std::nullopt;
  return layer;
}

// Along the last axis. What the optimizer does not fold of these nodes, ONNX
// Runtime folds as it loads the model.
Value* TakeColumns(Emitter& e, Value* x, const Dims& columns) {
  const int64_t last = x->rank() - 1, count = std::ssize(columns);
  if (columns == AxisRange(0, x->shape()[last].offset())) return x;
  if (columns == AxisRange(columns[0], columns[0] + count))
    return e.Slice(x, last, columns[0], columns[0] + count, 1, count);
  return e.Op(kGather, {x, e.Ints(ShapeOf(columns))},
              {x->dtype(), WithSize(x->shape(), last, count)},
              {{"axis", last}});
}

Value* JoinColumns(Emitter& e, const std::vector<Value*>& parts) {
  if (parts.size() == 1) return parts[0];
  const int64_t last = parts[0]->rank() - 1;
  Expr width = 0;
  for (const Value* part : parts) width = width + part->shape()[last];
  return e.Multi(kConcat, {parts.begin(), parts.end()},
                 {{DType::kF32, WithSize(parts[0]->shape(), last, width)}},
                 {{"axis", last}})[0];
}

Value* ZeroBias(Emitter& e, const Expr& width) {
  return e.Expand(e.Scalar(0, DType::kF32), {width});
}

}  // namespace

std::optional<Projections> FindProjections(Emitter& e,
                                           const QueryKeyValue& heads) {
  const auto weight_of = [&](const LayerColumns& layer) {
    return TakeColumns(
        e, layer.transposed ? e.SwapAxes(layer.weight, 0, 1) : layer.weight,
        layer.columns);
  };
  std::vector<LayerColumns> layers;
  Projections found = {};
  for (size_t i = 0; i < heads.size(); ++i) {
    Value* each = heads[i];
    std::optional<LayerColumns> layer = ColumnsOf(each);
    if (!layer || each->shape()[2] != heads[0]->shape()[2]) return std::nullopt;
    if (!layers.empty() && (layer->input != layers[0].input ||
                            layer->sequence_first != layers[0].sequence_first))
      return std::nullopt;
    found.weights[i] = weight_of(*layer);
    found.has_bias |= layer->bias != nullptr;
    if (!layers.empty() && layers.back().weight == layer->weight &&
        layers.back().bias == layer->bias &&
        layers.back().transposed == layer->transposed) {
      std::ranges::copy(layer->columns,
                        std::back_inserter(layers.back().columns));
    } else {
      layers.push_back(*layer);
    }
  }
  std::vector<Value*> weights, biases;
  for (const LayerColumns& layer : layers) {
    weights.push_back(weight_of(layer));
    biases.push_back(layer.bias != nullptr
                         ? TakeColumns(e, layer.bias, layer.columns)
                         : ZeroBias(e, layer.columns.size()));
  }
  const Shape& shape = heads[0]->shape();
  const Expr width = weights[0]->shape()[0];
  Value* input = layers[0].input;
  found.input =
      layers[0].sequence_first
          ? e.SwapAxes(e.Reshape(input, {shape[2], shape[0], width}), 0, 1)
          : e.Reshape(input, {shape[0], shape[2], width});
  found.joined_weights = JoinColumns(e, weights);
  found.joined_biases = JoinColumns(e, biases);
  return found;
}

Value* TakeOffBiases(Emitter& e, QueryKeyValue& rows) {
  std::vector<Value*> biases;
  bool found = false;
  for (Value*& each : rows) {
    const auto [plain, bias] = WithoutBias(each);
    found |= bias != nullptr;
    biases.push_back(bias != nullptr ? bias : ZeroBias(e, each->shape()[2]));
    each = plain;
  }
  return found ? JoinColumns(e, biases) : nullptr;
}

}  // namespace ferry::onnx_backend::contrib
