#include "ferry/backends/onnx/quantize/calibration.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "ferry/backends/onnx/quantize/floats.h"
#include "ferry/backends/onnx/quantize/rounding.h"
#include "ferry/backends/onnx/quantize/side_by_side.h"
#include "ferry/backends/onnx/quantize/smoothing.h"
#include "ferry/backends/onnx/quantize/static_values.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::quantize {
namespace {

// A value at which the runs stop.
struct Station {
  const Value* value = nullptr;
  bool needs_grid = false;
  // The layers that read it.
  std::vector<size_t> products, tables, convolutions;
};

class Calibrator {
 public:
  Calibrator(const Network& network, const Scheme& scheme,
             const std::vector<Batch>& batches, const Progress& progress)
      : network_(network),
        scheme_(scheme),
        progress_(progress),
        runs_(network.program(), batches),
        has_batches_(!batches.empty()) {
    result_.plan.is_symmetric = scheme.support.symmetric_only;
    for (const Layer& layer : network.layers())
      result_.plan.layers.push_back({FormatsFor(layer, scheme)[0]});
    result_.noise.assign(network.layers().size(), 1);
  }

  absl::StatusOr<Calibration> Run() && {
    if (scheme_.bits == 16) return std::move(result_);
    for (const auto& [place, station] : Stations())
      FERRY_RETURN_IF_ERROR(StopAt(place.first, station));
    for (size_t i = 0; i < network_.layers().size(); ++i) {
      if (result_.plan.layers[i].codes.dtype() == DType::kUnknown)
        FERRY_RETURN_IF_ERROR(Round(i, {}));
    }
    return std::move(result_);
  }

 private:
  // How many nodes come before a value exists, and its rank among such values.
  using Place = std::pair<size_t, size_t>;

  std::map<Place, Station> Stations() const {
    using enum LayerUse::Kind;
    if (!has_batches_) return {};
    const Block& graph = network_.program().graph;
    absl::flat_hash_map<const Value*, Place> places;
    for (const auto& param : graph.params)
      places[param.get()] = Place(0, places.size());
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      for (const auto& output : graph.nodes[i]->outputs)
        places[output.get()] = Place(i + 1, places.size());
    }
    std::map<Place, Station> stations;
    const auto at = [&](const Value* value) -> Station& {
      Station& station = stations[places.at(value)];
      station.value = value;
      return station;
    };
    for (const Value* value : StaticValues::Of(network_, result_.plan).all)
      at(value).needs_grid = true;
    for (size_t i = 0; i < network_.layers().size(); ++i) {
      const Layer& layer = network_.layers()[i];
      if (layer.IsOnly(kProduct))
        at(layer.uses[0].input()).products.push_back(i);
      if (const LayerUse* product = layer.TiedProduct())
        at(product->input()).tables.push_back(i);
      if (layer.IsOnly(kConvolution) && scheme_.is_calibrated)
        at(layer.uses[0].input()).convolutions.push_back(i);
    }
    return stations;
  }

  absl::Status StopAt(size_t end, const Station& station) {
    const auto& layers = network_.layers();
    std::optional<InputStatistics> vectors;
    if (!station.products.empty() || !station.tables.empty()) {
      vectors.emplace(station.value->shape().back().offset(),
                      scheme_.compensates_errors);
    }
    // Each group of a convolution would need statistics of its own.
    std::map<size_t, InputStatistics> patches;
    for (const size_t i : station.convolutions) {
      if (layers[i].uses[0].node->arg(6).AsInt() == 1)
        patches.try_emplace(i, layers[i].columns(), true);
    }
    RangeFinder range;
    bool finite = true;
    uint64_t seed = 0;
    FERRY_RETURN_IF_ERROR(
        runs_.Visit(end, station.value, [&](const HostTensor& x) {
          finite = finite && AllFinite(FloatsOf(x));
          if (!finite || x.numel() == 0) return;
          const int64_t width = x.shape().back();
          if (vectors) vectors->Add(x.Reshape({x.numel() / width, width}));
          for (auto& [i, each] : patches)
            each.Add(SomePatches(*layers[i].uses[0].node, x, ++seed));
          if (station.needs_grid) range.Widen(FloatsOf(x));
        }));
    if (!finite && scheme_.is_calibrated) {
      const Node* producer = station.value->producer;
      return Invalid("on the calibration samples, the float model's value ",
                     station.value->name, " is not finite",
                     Cite(producer ? producer->location : nullptr));
    }
    if (station.needs_grid) {
      FERRY_RETURN_IF_ERROR(
          runs_.Visit(end, station.value,
                      [&](const HostTensor& x) { range.Count(FloatsOf(x)); }));
      result_.plan.grids[station.value] = range.Best(result_.plan.is_symmetric);
    }
    for (const size_t i : station.convolutions) {
      const auto own = patches.find(i);
      const bool seen = own != patches.end() && own->second.count > 0;
      FERRY_RETURN_IF_ERROR(Round(i, {seen ? &own->second : nullptr}));
    }
    if (!finite || !vectors || vectors->count == 0) return absl::OkStatus();
    for (const size_t i : station.tables)
      FERRY_RETURN_IF_ERROR(Round(i, {&*vectors}));
    return station.products.empty() ? absl::OkStatus()
                                    : RoundProducts(station, *vectors);
  }

  absl::Status RoundProducts(const Station& station,
                             const InputStatistics& inputs) {
    std::vector<const Layer*> layers;
    layers.reserve(station.products.size());
    for (const size_t i : station.products)
      layers.push_back(&network_.layers()[i]);
    const Format format = result_.plan.layers[station.products[0]].format;
    const bool is_free = !OperandsToDivide(network_, station.value,
                                           static_cast<int>(layers.size()))
                              .empty();
    const SmoothedInput smoothed =
        format.activations == Activations::kStatic
            ? SmoothedInput()
            : ChooseSmoothing(layers, format, inputs, is_free);
    for (const size_t i : station.products) {
      FERRY_RETURN_IF_ERROR(Round(i, {&inputs, smoothed.smoothing}));
      result_.noise[i] += smoothed.noise;
    }
    return absl::OkStatus();
  }

  absl::Status Round(size_t index, RoundingAids aids) {
    progress_(scheme_.is_calibrated ? "calibrating" : "quantizing", done_++,
              network_.layers().size());
    const Layer& layer = network_.layers()[index];
    LayerPlan& plan = result_.plan.layers[index];
    aids.corrects_bias = scheme_.is_calibrated;
    if (plan.format.activations == Activations::kStatic &&
        !result_.plan.is_symmetric)
      aids.input_scale = result_.plan.grids.at(layer.uses[0].input()).scale;
    FERRY_ASSIGN_OR_RETURN(RoundedLayer rounded,
                           RoundLayer(layer, plan.format, aids));
    plan = std::move(rounded.plan);
    result_.noise[index] = rounded.noise;
    return absl::OkStatus();
  }

  const Network& network_;
  const Scheme& scheme_;
  const Progress& progress_;
  SideBySide runs_;
  bool has_batches_;
  size_t done_ = 0;
  Calibration result_;
};

}  // namespace

absl::StatusOr<Calibration> Calibrate(const Network& network,
                                      const Scheme& scheme,
                                      const std::vector<Batch>& batches,
                                      const Progress& progress) {
  return Calibrator(network, scheme, batches, progress).Run();
}

}  // namespace ferry::quantize
