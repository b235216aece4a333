#include "ferry/backends/onnx/quantize/layers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/crc/crc32c.h"
#include "ferry/backends/onnx/quantize/floats.h"
#include "ferry/core/base/spill.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/eval/apply.h"
#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ir/unique_names.h"
#include "ferry/core/ops/builder.h"

namespace ferry::quantize {
namespace {

using Kind = LayerUse::Kind;

// A smaller weight would grow by its scales and their nodes.
constexpr int64_t kLeastElements = 128, kLeastColumns = 4;
// Tables of positions or of token types are small, and every value after them
// would carry their error.
constexpr double kLeastShareOfTable = 0.01;

// Without writes, a copy only stands between a layer and its weight.
void RemoveCopies(Block& block) {
  const auto original = [](Value* value) {
    while (value->DefinedBy("ferry::copy") != nullptr) {
      Value* before = value->producer->input();
      if (before->type != value->type) break;
      if (before->name.empty()) before->name = value->name;
      value = before;
    }
    return value;
  };
  for (const auto& node : block.nodes) {
    node->ReplaceOperands(original);
    for (Block& region : node->regions) RemoveCopies(region);
  }
  for (Value*& result : block.results) result = original(result);
}

bool IsFloatWeight(const Value& value) {
  return value.dtype() == DType::kF32 || IsHalf(value.dtype());
}

// Returns false if an element is not finite.
bool TakeFingerprint(Layer& layer) {
  const int64_t step = RowsPerPanel(layer.columns());
  absl::crc32c_t crc{0};
  bool finite = true;
  for (int64_t first = 0; finite && first < layer.rows(); first += step) {
    const HostTensor rows =
        layer.Rows(first, std::min(step, layer.rows() - first));
    finite = AllFinite(FloatsOf(rows));
    crc = absl::ExtendCrc32c(crc, rows.bytes().view());
  }
  layer.weight.bytes().Evict();
  layer.fingerprint = static_cast<uint32_t>(crc);
  return finite;
}

}  // namespace

bool MustStay(const Node& node) {
  bool stays = node.Is("ferry::define") || node.Is(kCheckOp) ||
               node.Is("ferry::boundary");
  for (const Block& region : node.regions)
    Walk(region, [&](const Node& inner) { stays |= inner.Is(kCheckOp); });
  return stays;
}

HostTensor Layer::Rows(int64_t first, int64_t count) const {
  const HostTensor stored = weight.Slice(0, first, count);
  HostTensor panel = (IsHalf(stored.dtype()) ? stored.Cast(DType::kF32).Dense()
                                             : stored.Copy())
                         .Reshape({count, columns()});
  for (int64_t row = 0; row < count && !factors.empty(); ++row) {
    for (float& element : RowOf(panel, row)) element *= factors[first + row];
  }
  return panel;
}

bool Layer::IsUsedAs(Kind kind) const {
  return std::ranges::count(uses, kind, &LayerUse::kind) > 0;
}

const LayerUse* Layer::TiedProduct() const {
  if (is_in_region || !IsUsedAs(Kind::kLookup) ||
      std::ranges::count(uses, Kind::kProduct, &LayerUse::kind) != 1)
    return nullptr;
  return &*std::ranges::find(uses, Kind::kProduct, &LayerUse::kind);
}

absl::StatusOr<std::unique_ptr<Network>> Network::Of(Program primitives) {
  RemoveCopies(primitives.graph);
  RemoveDeadCode(primitives.graph, MustStay);
  primitives.calls.clear();
  std::unique_ptr<Network> network(new Network(std::move(primitives)));
  FERRY_RETURN_IF_ERROR(network->Survey(network->program_.graph));
  network->FindLayers(network->program_.graph);
  std::vector<Layer>& layers = network->layers_;
  double total = 0;
  for (const Layer& layer : layers) total += layer.weight.numel();
  UniqueNames names;
  for (Layer& layer : std::exchange(layers, {})) {
    const bool is_small_table =
        layer.IsUsedAs(Kind::kLookup) && !layer.IsUsedAs(Kind::kProduct) &&
        layer.weight.numel() < kLeastShareOfTable * total;
    // One that holds infinities is a mask.
    if (is_small_table || !TakeFingerprint(layer)) continue;
    layer.name = names.Take(layer.name.empty() ? "weight" : layer.name);
    layers.push_back(std::move(layer));
  }
  return network;
}

int Network::CountUses(const Value* value) const {
  const auto found = users_.find(value);
  return found == users_.end() ? 0 : static_cast<int>(found->second.size());
}

const Node* Network::OnlyUser(const Value* value) const {
  return CountUses(value) == 1 ? users_.at(value)[0] : nullptr;
}

const HostTensor* Network::Known(const Value* value) const {
  const auto found = known_.find(value);
  return found == known_.end() ? nullptr : &found->second.elements;
}

std::optional<HostTensor> Network::KnownVector(const Value* value,
                                               int64_t size) const {
  const HostTensor* elements = Known(value);
  if (elements == nullptr || elements->shape() != Dims{size} ||
      !IsFloatWeight(*value))
    return std::nullopt;
  return elements->Cast(DType::kF32).Copy();
}

absl::Status Network::Survey(const Block& block) {
  for (const auto& param : block.params) from_inputs_.insert(param.get());
  for (const auto& node : block.nodes) {
    bool from_inputs = !node->regions.empty();
    node->ForEachOperand([&](const Value* operand) {
      users_[operand].push_back(node.get());
      from_inputs |= from_inputs_.contains(operand);
    });
    for (const auto& output : node->outputs) {
      if (from_inputs) from_inputs_.insert(output.get());
    }
    for (const Block& region : node->regions)
      FERRY_RETURN_IF_ERROR(Survey(region));
    FERRY_RETURN_IF_ERROR(Compute(*node));
  }
  for (const Value* result : block.results) users_[result].push_back(nullptr);
  return absl::OkStatus();
}

absl::Status Network::Compute(const Node& node) {
  if (node.Is(kConstantOp)) {
    const HostTensor& stored = *node.arg(0).tensor();
    known_[node.output()] = {stored, node.output()->name, stored.numel()};
    return absl::OkStatus();
  }
  // What the source has quantized is not known, so that it stays as it is.
  bool computable = node.regions.empty() && !MustStay(node) &&
                    !node.op.starts_with(kVerbatimPrefix) &&
                    node.op.find("quantize") == std::string::npos;
  KnownValue origin;
  int64_t largest = 0;
  node.ForEachLeaf([&](const Arg& leaf) {
    if (leaf.value() == nullptr) {
      computable &= !leaf.is_number() || leaf.AsDouble().has_value();
      return;
    }
    const auto known = known_.find(leaf.value());
    computable &= known != known_.end() &&
                  (IsFloatWeight(*leaf.value()) || node.Is("ferry::take"));
    if (!computable) return;
    origin.stored_elements += known->second.stored_elements;
    if (known->second.stored_elements <= largest) return;
    largest = known->second.stored_elements;
    origin.name = known->second.name;
  });
  // A result that is larger than what is stored is no weight, and nor is the
  // output of a layer.
  for (const auto& output : node.outputs) {
    const std::optional<Dims> shape = StaticDims(output->shape());
    computable &= shape && IsFloatWeight(*output) &&
                  CountElements(*shape) <= origin.stored_elements;
  }
  if (!computable || largest == 0) return absl::OkStatus();
  if (node.Is("ferry::cast") && node.output()->dtype() == DType::kF32) {
    origin.elements = *Known(node.input());
    known_[node.output()] = origin;
    return absl::OkStatus();
  }
  const bool is_view = ops::IsView(node);
  std::vector<Arg> args;
  args.reserve(node.args.size());
  for (const Arg& arg : node.args) {
    args.push_back(arg.MapLeaves([&](const Arg& leaf) -> Arg {
      if (leaf.value() == nullptr) return leaf;
      const HostTensor& elements = *Known(leaf.value());
      return is_view ? elements : elements.Cast(leaf.value()->dtype());
    }));
  }
  eval::Effects effects = {.may_call_primitives = true};
  const absl::StatusOr<Arg> result = eval::Apply(node.op, args, {}, effects);
  for (size_t i = 0; result.ok() && i < node.outputs.size(); ++i) {
    const HostTensor* elements =
        (result->is_list() ? result->items()[i] : *result).tensor();
    if (elements == nullptr) continue;
    FERRY_ASSIGN_OR_RETURN(origin.elements,
                           is_view ? *elements : Spill(*elements));
    known_[node.output(i)] = origin;
  }
  return absl::OkStatus();
}

void Network::FindLayers(const Block& block) {
  for (const auto& node : block.nodes) {
    for (const Block& region : node->regions) FindLayers(region);
    if (node->outputs.empty() || Known(node->output()) != nullptr) continue;
    const auto add = [&](Kind kind, size_t operand) {
      const HostTensor* weight = Known(node->input(operand));
      if (weight == nullptr || !IsFloatWeight(*node->input(operand)) ||
          weight->rank() < 2 || weight->numel() < kLeastElements)
        return;
      if (weight->rank() > 2 && kind != Kind::kConvolution) kind = Kind::kOther;
      const int64_t width = weight->shape().back();
      AddUse({kind, node.get(), operand, node.get()},
             kind == Kind::kProduct && node->Is("ferry::matmul")
                 ? weight->Permute({1, 0})
             : kind == Kind::kOther && !node->Is("ferry::conv_transpose")
                 ? weight->Reshape({weight->numel() / width, width})
                 : *weight,
             &block != &program_.graph);
    };
    if (node->Is("ferry::linear") || node->Is("ferry::matmul")) {
      add(Kind::kProduct, 1);
      add(Kind::kOther, 0);
    } else if (node->Is("ferry::conv")) {
      add(Kind::kConvolution, 1);
    } else if (node->Is("ferry::conv_transpose")) {
      add(Kind::kOther, 1);
    } else if (node->Is("ferry::recurrent")) {
      add(Kind::kOther, 2);
      add(Kind::kOther, 3);
    } else if (node->Is("ferry::take") && node->arg(1).AsInt() == 0 &&
               from_inputs_.contains(node->input(2))) {
      // The optimizer folds other lookups, or makes them slices.
      add(Kind::kLookup, 0);
    }
  }
}

void Network::AddUse(LayerUse use, HostTensor weight, bool is_in_region) {
  const int64_t rows = weight.shape()[0];
  if (weight.numel() / rows < kLeastColumns) return;
  const Node& node = *use.node;
  const Node* next = OnlyUser(node.output());
  std::vector<float> factors;
  if (use.kind == Kind::kProduct || use.kind == Kind::kConvolution) {
    use.bias = KnownVector(node.input(2), rows);
    if (node.input(2) != nullptr && !use.bias) {
      use.kind = Kind::kOther;
    } else if (!node.Is("ferry::matmul")) {
      factors = TakeInBatchNorm(use, rows);
    } else if (next != nullptr && next->Is("ferry::add") &&
               next->output()->type == node.output()->type) {
      use.bias = KnownVector(
          next->input(next->input(0) == node.output() ? 1 : 0), rows);
      if (use.bias) use.last = next;
    }
  }
  auto layer = std::ranges::find_if(layers_, [&](const Layer& other) {
    return other.weight.IsSameView(weight) && other.factors == factors;
  });
  if (layer == layers_.end()) {
    layer = layers_.insert(layer, {known_.at(node.input(use.operand)).name,
                                   std::move(weight), std::move(factors)});
  }
  layer->is_in_region |= is_in_region;
  layer->uses.push_back(std::move(use));
}

std::vector<float> Network::TakeInBatchNorm(LayerUse& use, int64_t rows) const {
  const Node* norm = OnlyUser(use.node->output());
  if (norm == nullptr || !norm->Is("ferry::batch_norm") ||
      CountUses(use.node->input(1)) != 1)
    return {};
  std::vector<double> scale, shift, mean, variance;
  size_t operand = 0;
  for (std::vector<double>* each : {&scale, &shift, &mean, &variance}) {
    const auto known = KnownVector(norm->input(++operand), rows);
    if (!known) return {};
    *each = known->ToDoubles();
  }
  const std::vector<double> bias =
      use.bias ? use.bias->ToDoubles() : std::vector<double>(rows);
  for (int64_t i = 0; i < rows; ++i) {
    scale[i] /= std::sqrt(variance[i] + *norm->arg(5).AsDouble());
    shift[i] += (bias[i] - mean[i]) * scale[i];
  }
  use.bias = HostTensor::FromDoubles(DType::kF32, {rows}, shift);
  use.last = norm;
  return {scale.begin(), scale.end()};
}

}  // namespace ferry::quantize
