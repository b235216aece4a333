#include "ferry/backends/onnx/quantize/build.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ferry/backends/onnx/quantize/floats.h"
#include "ferry/backends/onnx/quantize/smoothing.h"
#include "ferry/backends/onnx/quantize/static_values.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ops/builder.h"
#include "ferry/core/passes/builder_status.h"

namespace ferry::quantize {
namespace {

using ops::Val;

Dims OutliersOf(const Smoothing& smoothing) {
  Dims columns;
  for (int64_t i = 0; i < std::ssize(smoothing); ++i) {
    if (smoothing[i] == kOutlier) columns.push_back(i);
  }
  return columns;
}

class Rebuilder {
 public:
  Rebuilder(const Network& network, const Plan& plan, Program& result)
      : network_(network),
        plan_(plan),
        statics_(StaticValues::Of(network, plan)),
        b_(result) {
    for (size_t i = 0; i < plan.layers.size(); ++i) {
      if (plan.layers[i].format != Format()) Register(i);
    }
  }

  absl::Status Run() && {
    CopyBlock(network_.program().graph, b_.block());
    return StatusOf(b_);
  }

 private:
  struct QuantizedLayer {
    const Layer* layer;
    const LayerPlan* plan;
    Val codes, scales, zero_points;
  };
  struct QuantizedUse {
    const LayerUse* use;
    QuantizedLayer layer;
  };

  void Register(size_t index) {
    const Layer& layer = network_.layers()[index];
    const LayerPlan& plan = plan_.layers[index];
    QuantizedLayer quantized = {&layer, &plan};
    if (plan.format.is_integer()) {
      quantized.codes = b_.Constant(plan.codes, layer.name + ".codes");
      quantized.scales = b_.Constant(plan.scales, layer.name + ".scales");
      quantized.zero_points =
          b_.Constant(plan.zero_points, layer.name + ".zero_points");
    }
    // A runtime with only signed grids reads codes through DequantizeLinear.
    const bool is_whole_table =
        plan_.is_symmetric && layer.IsUsedAs(LayerUse::Kind::kLookup);
    for (const LayerUse& use : layer.uses) {
      if (!plan.smoothing.empty()) ++smoothed_uses_[use.input()];
      if (use.kind == LayerUse::Kind::kOther || !plan.format.is_integer() ||
          is_whole_table) {
        operands_[use.node].push_back({&use, quantized});
      } else {
        replaced_.insert(use.node);
        replacements_[use.last] = {&use, quantized};
      }
    }
  }

  Val New(const Value* old) { return {&b_, values_.at(old)}; }

  void CopyBlock(const Block& from, Block& to) {
    Block* outer = b_.SwitchTo(&to);
    const auto outer_inputs = prepared_inputs_;
    for (const auto& param : from.params)
      values_[param.get()] = to.AddParam(param->type, param->name);
    for (const auto& node : from.nodes) {
      b_.set_location(node->location);
      if (const auto use = replacements_.find(node.get());
          use != replacements_.end()) {
        b_.set_location(use->second.use->node->location);
        const Val y = Replace(use->second).To(node->output()->dtype());
        y.value()->name = node->output()->name;
        values_[node->output()] = y.value();
      } else if (!replaced_.contains(node.get())) {
        CopyNode(*node);
      }
      if (!node->outputs.empty() &&
          statics_.kept_rounded.contains(node->output()))
        values_[node->output()] = OnItsGrid(node->output()).value();
    }
    for (const Value* result : from.results)
      to.results.push_back(values_.at(result));
    prepared_inputs_ = outer_inputs;
    b_.SwitchTo(outer);
  }

  void CopyNode(const Node& node) {
    auto copy = std::make_unique<Node>(
        Node{.op = node.op, .args = node.args, .attrs = node.attrs});
    copy->location = node.location;
    copy->ReplaceOperands([&](Value* old) { return values_.at(old); });
    copy->regions.resize(node.regions.size());
    for (size_t i = 0; i < node.regions.size(); ++i)
      CopyBlock(node.regions[i], copy->regions[i]);
    for (const auto& output : node.outputs)
      values_[output.get()] = copy->AddOutput(output->type, output->name);
    bool in_half = false;
    for (const auto& [use, layer] : operands_[&node]) {
      in_half |= !layer.plan->format.is_integer();
      if (in_half) continue;
      const Value& weight = *node.input(use->operand);
      const bool is_transposed =
          use->kind == LayerUse::Kind::kProduct && node.Is("ferry::matmul");
      const Val matrix =
          Dequantized(layer, is_transposed ? Permuted(weight.shape(), {1, 0})
                                           : weight.shape());
      copy->args[use->operand] =
          (is_transposed ? matrix.Permute({1, 0}) : matrix).To(weight.dtype());
    }
    const auto halved = [&](Value* x) {
      return in_half && x->dtype() == DType::kF32
                 ? Val(&b_, x).To(DType::kF16).To(DType::kF32).value()
                 : x;
    };
    copy->ReplaceOperands(halved);
    b_.block().nodes.push_back(std::move(copy));
    for (const auto& output : node.outputs)
      values_[output.get()] = halved(values_[output.get()]);
  }

  Val Dequantized(const QuantizedLayer& q, const Shape& shape) {
    const Format& format = q.plan->format;
    const int64_t rows = q.layer->rows();
    if (format.block < q.layer->columns() || shape[0] != rows) {
      return b_
          .Call("ferry::dequantize",
                {q.codes, q.scales, q.zero_points, 1,
                 format.block < q.layer->columns() ? format.block : 0,
                 format.stored_bits()})
          .View(shape);
    }
    // With nothing between this and a convolution, a runtime can fuse them.
    Dims grid(shape.size(), 1);
    grid[0] = rows;
    const auto shaped = [&](const Val& stored, const Dims& dims) {
      return b_.Constant(stored.value()->constant()->Reshape(dims),
                         stored.value()->name);
    };
    return b_.Call("ferry::dequantize",
                   {shaped(q.codes, *StaticDims(shape)), shaped(q.scales, grid),
                    shaped(q.zero_points, grid), 0, 0, format.stored_bits()});
  }

  Val Replace(const QuantizedUse& quantized) {
    const auto& [use, q] = quantized;
    const Node& node = *use->node;
    const Format& format = q.plan->format;
    if (use->kind == LayerUse::Kind::kLookup) {
      return b_.Call("ferry::quantized_embedding",
                     {q.codes, q.scales, q.zero_points, New(use->input()),
                      format.stored_bits(), format.block,
                      q.layer->IsUsedAs(LayerUse::Kind::kProduct)});
    }
    const auto [x, unrounded] = InputOf(*use, *q.plan);
    const Val bias = BiasOf(*use, q);
    if (use->kind == LayerUse::Kind::kConvolution) {
      return b_.Call("ferry::conv",
                     {x, Dequantized(q, node.input(1)->shape()), bias,
                      node.arg(3), node.arg(4), node.arg(5), node.arg(6)});
    }
    Val y = b_.Call("ferry::quantized_linear",
                    {x, q.codes, q.scales, q.zero_points, format.stored_bits(),
                     format.block,
                     unrounded                                   ? "dynamic"
                     : format.activations == Activations::kFloat ? "float"
                                                                 : "blocks",
                     unrounded});
    if (const Dims columns = OutliersOf(q.plan->smoothing); !columns.empty())
      y = y + OutlierProduct(*use, *q.layer, columns);
    return bias ? y + bias : y;
  }

  Val OutlierProduct(const LayerUse& use, const Layer& layer,
                     const Dims& columns) {
    const int64_t count = std::ssize(columns);
    const HostTensor weight =
        HostTensor::Uninitialized(DType::kF32, {count, layer.rows()});
    for (int64_t i = 0; i < count; ++i) {
      const HostTensor column =
          layer.weight.Slice(1, columns[i], 1).Cast(DType::kF32).Copy();
      for (int64_t row = 0; row < layer.rows(); ++row) {
        RowOf(weight, i)[row] =
            FloatsOf(column)[row] *
            (layer.factors.empty() ? 1 : layer.factors[row]);
      }
    }
    layer.weight.bytes().Evict();
    const Val indices =
        b_.Constant(HostTensor::FromInts(DType::kI64, {count}, columns));
    return MatMul(New(use.input()).To(DType::kF32).Take(-1, indices),
                  b_.Constant(weight, layer.name + ".outliers"));
  }

  Val BiasOf(const LayerUse& use, const QuantizedLayer& q) {
    if (!use.bias) return {};
    const HostTensor& bias = q.plan->bias ? *q.plan->bias : *use.bias;
    const std::string name = q.layer->name + ".bias";
    if (q.plan->format.activations != Activations::kStatic ||
        plan_.is_symmetric)
      return b_.Constant(bias, name);
    // It is added to the integer sums, so it has their scale.
    std::vector<double> codes = bias.ToDoubles();
    const HostTensor scales = q.plan->scales.Reshape(bias.shape()).Copy();
    for (size_t i = 0; i < codes.size(); ++i) {
      const float scale = FloatsOf(scales)[i] *= GridOf(use.input()).scale;
      codes[i] = scale > 0 ? std::clamp<double>(std::round(codes[i] / scale),
                                                INT32_MIN, INT32_MAX)
                           : 0;
    }
    return b_.Call(
        "ferry::dequantize",
        {b_.Constant(HostTensor::FromDoubles(DType::kI32, bias.shape(), codes),
                     name),
         b_.Constant(scales, name + ".scales"), Arg(), 0, 0, 32});
  }

  // The second is set for a dynamic layer: it is the first before rounding.
  // Layers that share an input share both.
  std::pair<Val, Val> InputOf(const LayerUse& use, const LayerPlan& plan) {
    const Value* old = use.input();
    const auto once = [&](Activations step, const auto& make) {
      const auto key = std::tuple(old, !plan.smoothing.empty(), step);
      if (!prepared_inputs_.contains(key)) prepared_inputs_[key] = make();
      return prepared_inputs_[key];
    };
    const Activations activations = plan.format.activations;
    if (activations == Activations::kStatic &&
        !statics_.kept_rounded.contains(old))
      return {once(activations, [&] { return OnItsGrid(old); }), {}};
    const Val x = once(Activations::kFloat,
                       [&] { return Smoothed(old, plan.smoothing); });
    if (activations != Activations::kDynamic ||
        use.kind != LayerUse::Kind::kProduct)
      return {x, {}};
    return {once(activations, [&] { return OverItsRange(x); }), x};
  }

  Val Smoothed(const Value* old, const Smoothing& smoothing) {
    const Val x = New(old).To(DType::kF32);
    if (smoothing.empty()) return x;
    const auto divided = [&](HostTensor vector) {
      for (size_t i = 0; i < smoothing.size(); ++i)
        FloatsOf(vector)[i] *= InputFactor(smoothing[i]);
      return vector;
    };
    const std::vector<size_t> operands =
        OperandsToDivide(network_, old, smoothed_uses_[old]);
    if (operands.empty() || !OutliersOf(smoothing).empty()) {
      return x * b_.Constant(divided(
                     VectorOf(std::vector<float>(smoothing.size(), 1))));
    }
    std::vector<Arg> args = x.value()->producer->args;
    for (const size_t i : operands) {
      args[i] =
          b_.Constant(divided(*network_.KnownVector(old->producer->input(i),
                                                    std::ssize(smoothing))),
                      x.value()->name + ".smoothed");
    }
    Value* norm = b_.block()
                      .Append(old->producer->op, args, {old->type},
                              old->producer->location)
                      ->output();
    norm->name = old->name;
    return {&b_, norm};
  }

  Val Rounded(const Val& x, const Val& scale, const Val& zero_point) {
    const DType code = zero_point.dtype();
    const Val codes =
        b_.Call("ferry::quantize", {x, scale, zero_point, 0, 0,
                                    LowestInteger(code), HighestInteger(code)});
    return b_.Call("ferry::dequantize", {codes, scale, zero_point, 0, 0, 8});
  }

  // As ONNX's DynamicQuantizeLinear.
  Val OverItsRange(const Val& x) {
    constexpr double kTiny = 1e-37;  // For an input of zeros.
    const Val with_zero =
                  ops::Cat({x.Flatten(), b_.Full({1}, 0, DType::kF32)}, 0),
              lowest = with_zero.Reduce("min", {0}),
              range = with_zero.Reduce("max", {0}) - lowest,
              scale = range / 255 + kTiny;
    return Rounded(
        x, scale,
        b_.Call("ferry::quantize",
                {-lowest, scale, b_.Tensor(0, DType::kU8), 0, 0, 0, 255}));
  }

  // The maximum of bytes is the same as that of their values only on one grid.
  const ActivationGrid& GridOf(const Value* old) const {
    const Node* pool = old->DefinedBy("ferry::max_pool");
    return pool != nullptr && statics_.kept_rounded.contains(old)
               ? GridOf(pool->input())
               : plan_.grids.at(old);
  }

  Val OnItsGrid(const Value* old) {
    const ActivationGrid& grid = GridOf(old);
    return Rounded(New(old).To(DType::kF32),
                   b_.Tensor(static_cast<double>(grid.scale), DType::kF32),
                   b_.Tensor(grid.zero_point,
                             plan_.is_symmetric ? DType::kI8 : DType::kU8));
  }

  const Network& network_;
  const Plan& plan_;
  const StaticValues statics_;
  ops::Builder b_;
  absl::flat_hash_map<const Value*, Value*> values_;
  // A layer takes the place of its last node.
  absl::flat_hash_map<const Node*, QuantizedUse> replacements_;
  absl::flat_hash_set<const Node*> replaced_;
  // These nodes stay, and read other operands.
  absl::flat_hash_map<const Node*, std::vector<QuantizedUse>> operands_;
  absl::flat_hash_map<const Value*, int> smoothed_uses_;
  absl::flat_hash_map<std::tuple<const Value*, bool, Activations>, Val>
      prepared_inputs_;
};

}  // namespace

absl::StatusOr<Program> Build(const Network& network, const Plan& plan) {
  Program result = network.program().WithoutGraph();
  FERRY_RETURN_IF_ERROR(Rebuilder(network, plan, result).Run());
  RemoveDeadCode(result.graph, MustStay);
  return result;
}

}  // namespace ferry::quantize
