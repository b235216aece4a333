#include "ferry/api/quantizer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "ferry/api/precision.h"
#include "ferry/backends/onnx/quantize/build.h"
#include "ferry/backends/onnx/quantize/rounding.h"
#include "ferry/backends/onnx/quantize/sensitivity.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/runtime/session.h"
#include "ferry/runtime/verify/work.h"

namespace ferry {
namespace {

// How many runs on this batch the measurement of sensitivities gets. As in
// verification, work is counted, so that no machine's speed changes a file.
absl::StatusOr<size_t> CountProbes(const Program& program,
                                   const quantize::Batch& batch,
                                   bool is_thorough) {
  constexpr double kWorkPerNode = 2e4, kFewProbes = 12;
  double work = 1;
  const auto count = [&](const Node& primitive, eval::Invocation& call,
                         Arg (*kernel)(const eval::Invocation&)) {
    work += verify::WorkOf(primitive, call) + kWorkPerNode;
    return kernel(call);
  };
  FERRY_RETURN_IF_ERROR(
      eval::Evaluate(program, batch.Load(program), {.hook = count}).status());
  return static_cast<size_t>(
      std::max((is_thorough ? 120e9 : 25e9) / work, kFewProbes));
}

absl::Status CheckEvaluable(const Program& primitives) {
  absl::Status status;
  Walk(primitives.graph, [&](const Node& node) {
    if (!node.op.starts_with(kVerbatimPrefix)) return;
    status.Update(absl::UnimplementedError(absl::StrCat(
        "measuring what a precision costs runs the model, and Ferry cannot run "
        "the custom operator ",
        node.op.substr(kVerbatimPrefix.size()), Cite(node.location))));
  });
  return status;
}

}  // namespace

bool MeasuresPrecision(const ExportOptions& options) {
  return IsQuantized(options.precision) || options.max_error ||
         options.calibration;
}

absl::StatusOr<std::unique_ptr<Quantizer>> Quantizer::Prepare(
    const Program& source, const ExportOptions& options,
    const Overrides& overrides, const SourceFacts& facts) {
  std::unique_ptr<Quantizer> self(
      new Quantizer(options, *overrides.FindTarget(options.target)));
  FERRY_ASSIGN_OR_RETURN(Program primitives,
                         PrimitivesOf(source, options, overrides));
  FERRY_RETURN_IF_ERROR(CheckEvaluable(primitives));
  FERRY_ASSIGN_OR_RETURN(QuantizerSamples samples,
                         ChooseSamples(primitives, options, facts));
  FERRY_ASSIGN_OR_RETURN(self->network_,
                         quantize::Network::Of(std::move(primitives)));
  self->scheme_ = {options.precision == Precision::kInt4   ? 4
                   : options.precision == Precision::kInt8 ? 8
                                                           : 16,
                   self->target_.quantization, options.calibration.has_value(),
                   samples.are_many};
  self->warnings_ = samples.warnings;
  if (self->network_->layers().empty() && IsQuantized(options.precision)) {
    self->warnings_.emplace_back(
        "nothing is quantized: the model has no float weight of 128 elements "
        "or more in a product, convolution or lookup");
  }
  const auto metric =
      quantize::Metric::For(self->primitives(), facts.is_checkpoint);
  self->summary_ = {.precision = std::string(NameOf(options.precision)),
                    .metric = std::string(metric.name()),
                    .max_error = options.max_error,
                    .measured_on = samples.measured_on,
                    .calibration_samples = samples.given};
  self->Show("running the float model", 0, 0);
  absl::StatusOr<quantize::ErrorMeter> meter =
      quantize::ErrorMeter::Of(source, metric, samples.held_out);
  if (!meter.ok()) {
    return WithContext(
        meter.status(),
        absl::StrCat("the float model fails on ", samples.measured_on,
                     options.calibration ? ""
                                         : " (--inputs or --calibration gives "
                                           "other samples)"));
  }
  self->meter_ = *std::move(meter);
  FERRY_RETURN_IF_ERROR(self->Calibrate(samples, metric));
  return self;
}

void Quantizer::Show(std::string_view stage, size_t done, size_t all) const {
  constexpr size_t kWidth = 20;
  if (!options_.progress) return;
  if (all == 0) return options_.progress(stage);
  const size_t full = kWidth * done / all;
  options_.progress(absl::StrCat(stage, " [", std::string(full, '#'),
                                 std::string(kWidth - full, '.'), "] ", done,
                                 "/", all));
}

absl::Status Quantizer::Calibrate(const QuantizerSamples& samples,
                                  const quantize::Metric& metric) {
  const quantize::Progress progress = std::bind_front(&Quantizer::Show, this);
  if (scheme_.is_calibrated && scheme_.bits == 8) {
    Show("equalizing channels", 0, 0);
    FERRY_ASSIGN_OR_RETURN(rewrites_.equalization,
                           ChooseEqualization(*network_, samples.taken));
  }
  // Only these operators read a tied table of 4 bits.
  rewrites_.splits_tables = scheme_.bits == 4 && scheme_.support.packs_blocks;
  FERRY_ASSIGN_OR_RETURN(network_, rewrites_.Apply(std::move(network_)));
  FERRY_ASSIGN_OR_RETURN(
      calibration_,
      quantize::Calibrate(*network_, scheme_, samples.taken, progress));
  // On the samples that it has learned from, a layer seems better than it is.
  const quantize::Batch& batch = samples.held_out[0];
  FERRY_ASSIGN_OR_RETURN(
      const size_t probes,
      CountProbes(primitives(), batch,
                  options_.calibration || options_.max_error));
  FERRY_ASSIGN_OR_RETURN(std::vector<double> sensitivities,
                         MeasureSensitivities(*network_, calibration_, metric,
                                              batch, probes, progress));
  mixes_.emplace(*network_, scheme_, metric, std::move(sensitivities));
  upgraded_.resize(network_->layers().size());
  return absl::OkStatus();
}

absl::StatusOr<PrecisionPlan> Quantizer::PlanFor(const quantize::Mix& mix) {
  PrecisionPlan result = {network_.get(), calibration_.plan};
  for (size_t i = 0; i < mix.size(); ++i) {
    quantize::LayerPlan& layer = result.plan.layers[i];
    const quantize::Format& format = mixes_->FormatOf(i, mix);
    if (mix[i] == 0) continue;
    if (format.is_integer() && !upgraded_[i]) {
      // The factors stay, so that layers which share an input still do.
      FERRY_ASSIGN_OR_RETURN(quantize::RoundedLayer rounded,
                             RoundLayer(network_->layers()[i], format,
                                        {.smoothing = layer.smoothing}));
      upgraded_[i] = std::move(rounded.plan);
    }
    layer = format.is_integer() ? *upgraded_[i] : quantize::LayerPlan();
  }
  return result;
}

absl::Status Quantizer::Choose(
    const std::function<absl::StatusOr<double>(const PrecisionPlan&)>&
        measure) {
  quantize::Mix mix = mixes_->Default();
  if (options_.max_error) {
    int tries = 0;
    const auto try_mix = [&](const quantize::Mix& tried) {
      Show(absl::StrCat("trying mix ", ++tries), 0, 0);
      const absl::StatusOr<PrecisionPlan> plan = PlanFor(tried);
      return plan.ok() ? measure(*plan) : plan.status();
    };
    FERRY_ASSIGN_OR_RETURN(const auto found,
                           mixes_->Search(*options_.max_error, try_mix));
    mix = found.mix;
    summary_.error = found.error;
  }
  Summarize(mix);
  if (summary_.misses_budget()) return BudgetMissed();
  FERRY_ASSIGN_OR_RETURN(plan_, PlanFor(mix));
  if (!IsQuantized(options_.precision)) return absl::OkStatus();
  plan_.recipe = WriteRecipe(rewrites_, *network_, plan_.plan);
  FERRY_ASSIGN_OR_RETURN(rounded_, Build(*network_, plan_.plan));
  return absl::OkStatus();
}

void Quantizer::Summarize(const quantize::Mix& mix) {
  constexpr const char* kActivations[] = {"float", "blocks", "dynamic",
                                          "static"};
  for (size_t i = 0; i < mix.size(); ++i) {
    const quantize::Layer& layer = network_->layers()[i];
    const quantize::Format& format = mixes_->FormatOf(i, mix);
    const int64_t weights = layer.weight.numel(),
                  bytes = StoredBytes(layer, format);
    summary_.layers.push_back(
        {layer.name,
         format.is_integer() ? format.bits
                             : static_cast<int>(8 * bytes / weights),
         format.block < layer.columns() ? format.block : 0,
         kActivations[static_cast<int>(format.activations)], weights, bytes,
         mixes_->ErrorOf(i, mix)});
  }
}

absl::Status Quantizer::BudgetMissed() const {
  constexpr size_t kBlamed = 5;
  std::string message = absl::StrFormat(
      "%s cannot meet the error budget of %.3g: the best %s reached is %.3g, "
      "on %s",
      summary_.precision, *summary_.max_error, summary_.metric, *summary_.error,
      summary_.measured_on);
  std::vector<Quantization::Layer> layers = summary_.layers;
  std::ranges::stable_sort(layers, std::greater(), &Quantization::Layer::error);
  for (size_t i = 0; i < std::min(kBlamed, layers.size()); ++i) {
    if (layers[i].error == 0) break;
    absl::StrAppendFormat(&message, "\n  blame   %s, at %d bits: about %.2g",
                          layers[i].name, layers[i].bits, layers[i].error);
  }
  return absl::DataLossError(absl::StrCat(
      message,
      "\nAt most half of the weights may stay as they are. Allow more error, "
      "or choose a higher precision."));
}

bool Quantizer::IsTooLargeForOtherRuntimes() const {
  constexpr int64_t kMostBytes = 1'000'000'000;
  int64_t bytes = 0;
  for (const quantize::Layer& layer : network_->layers())
    bytes += StoredBytes(layer, FormatsFor(layer, scheme_)[0]);
  return IsQuantized(options_.precision) && bytes > kMostBytes;
}

absl::StatusOr<double> Quantizer::Measure(const std::string& path) {
  const VerifyOptions& settings = options_.verification;
  std::vector<std::string> devices = settings.devices;
  if (options_.verify && settings.in_target_runtime &&
      !IsTooLargeForOtherRuntimes() && !target_.device.empty() &&
      devices == VerifyOptions().devices)
    devices.push_back(target_.device);
  absl::StatusOr<double> error = Invalid("there is no device");
  for (; !devices.empty() && !error.ok(); devices.pop_back()) {
    const auto session = runtime::Session::Open(
        path, {.device = devices.back(),
               .onnxruntime_library = settings.onnxruntime_library,
               .openvino_library = settings.openvino_library,
               .max_packed_bytes = 0});
    runtime::RunOptions sparing = {.fuse_when_observed = true};
    if (!runtime::IsExternalDevice(devices.back())) {
      sparing.observer = [](auto& node) {
        node.EvictWeights();
        return true;
      };
    }
    error = !session.ok()
                ? session.status()
                : meter_->Measure([&](std::span<const HostTensor> inputs) {
                    return (*session)->Run(inputs, sparing);
                  });
    if (!error.ok()) continue;
    summary_.device = devices.back();
    summary_.error = *error;
  }
  if (error.ok()) return error;
  return WithContext(error.status(),
                     "cannot measure the error on " + summary_.measured_on);
}

}  // namespace ferry
