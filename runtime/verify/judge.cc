#include "ferry/runtime/verify/judge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/ops/builder.h"
#include "ferry/runtime/device_names.h"
#include "ferry/runtime/verify/cut_out.h"
#include "ferry/runtime/verify/levels.h"
#include "ferry/runtime/verify/locate.h"
#include "ferry/runtime/verify/onnx_graph.h"
#include "ferry/runtime/verify/profile.h"
#include "ferry/runtime/verify/rounding.h"
#include "ferry/runtime/verify/summary.h"
#include "ferry/runtime/verify/weights.h"
#include "ferry/runtime/verify/work.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

constexpr std::string_view kTooNoisy =
    "the source is as uncertain as the difference, because it amplifies the "
    "rounding of its activations";

bool IsOnlyTooNoisy(const Trial& trial) {
  return trial.outcome == Outcome::kNotChecked && !trial.outputs.empty() &&
         std::ranges::all_of(trial.outputs, [](const OutputCheck& output) {
           return output.outcome == Outcome::kPassed ||
                  output.detail == kTooNoisy;
         });
}

// Whether the fault lies with the device, and says nothing about the export.
bool IsBeyondDevice(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsResourceExhausted(status);
}

// With a larger error, an element that is uncertain has hardly been checked.
bool IsSmallError(const OutputCheck& check, DType dtype, DType coarsest) {
  return IsFloat(dtype) &&
         (check.max_relative_error <= (IsHalf(coarsest) ? 0.25 : 0.01) ||
          check.max_absolute_error <= Tolerance::For(coarsest).absolute);
}

int64_t CountWeights(const ModelFile& file) {
  int64_t count = 0;
  for (const onnx::TensorProto& weight : file.proto().graph().initializer())
    count += std::min(
        CountElements({weight.dims().begin(), weight.dims().end()}).value_or(0),
        kHugeWeights);
  return count;
}

bool MayRunBesideSource(const ModelFile& file) {
  // How far an abandoned run came would decide the random numbers of the next.
  bool draws = false;
  ForEachNode(file, [&](const onnx::NodeProto& node) {
    draws |= node.op_type().starts_with("Random") ||
             IsOneOf(node.op_type(), {"Bernoulli", "Dropout", "Multinomial"});
  });
  // Each side would hold such a layer, which keeps all cores busy by itself.
  const auto is_huge = [](const onnx::TensorProto& weight) {
    return CountElements({weight.dims().begin(), weight.dims().end()}) >=
           kHugeWeights;
  };
  return !draws &&
         std::ranges::none_of(file.proto().graph().initializer(), is_huge);
}

// NumPy has no bf16, so such an output is saved in a wider type.
HostTensor InTypeOf(const HostTensor& output, const HostTensor& expected) {
  return output.dtype() == DType::kBF16 && expected.dtype() == DType::kF32
             ? expected.Cast(DType::kBF16)
             : expected;
}

}  // namespace

Judge::Judge(const Pairing& pairing, const VerifyOptions& options,
             Thresholds& thresholds, Verification& verification)
    : pairing_(pairing),
      options_(options),
      thresholds_(thresholds),
      verification_(verification),
      narrowed_to_(options.precision != DType::kUnknown ? options.precision
                   : pairing.half_precision             ? DType::kF16
                                                        : DType::kF32),
      narrowed_(OutputsThrough(pairing.file, narrowed_to_)),
      definitions_(pairing.file),
      coarsest_(options.precision == DType::kF16 ? DType::kF16 : DType::kF32),
      evicts_weights_(CountWeights(pairing.file) >= kHugeWeights),
      may_start_early_(MayRunBesideSource(pairing.file)) {}

absl::Status Judge::OpenDevices() {
  for (const std::string& name : options_.devices) {
    Device& device = devices_.emplace_back();
    device.options = {.device = name,
                      .onnxruntime_library = options_.onnxruntime_library,
                      .openvino_library = options_.openvino_library};
    // Packed copies would hold all weights in memory, for a few runs.
    device.options.max_packed_bytes = 0;
    auto session = runtime::Session::Open(pairing_.file.path(), device.options);
    if (absl::IsUnavailable(session.status()) || !runtime::IsDeviceName(name)) {
      return session.status();
    }
    if (!session.ok()) FERRY_RETURN_IF_ERROR(CheckUndamaged(pairing_.file));
    device.refusal = session.status();
    if (session.ok()) device.session = *std::move(session);
    device.name = device.session ? device.session->device() : name;
  }
  return absl::OkStatus();
}

void Judge::SeePrimitive(const Node& primitive, const eval::Invocation& call) {
  has_ties_ = has_ties_ || Quantizes(primitive, call);
  is_fusable_ = is_fusable_ || FusedNoise::Affects(primitive, call);
  if (IsHalf(call.dtype) && IsCoarser(call.dtype, coarsest_) &&
      !ops::IsView(primitive))
    coarsest_ = call.dtype;
}

Judge::Result Judge::Try(const std::string& label, const Inputs& inputs,
                         const eval::Evaluation& source, Purpose purpose,
                         double max_work) {
  if (pairing_.on_trial) pairing_.on_trial(label, inputs);
  Evidence evidence = {source,
                       {pairing_, inputs, source, DType::kUnknown},
                       {pairing_, inputs, source, narrowed_to_}};
  FusedNoise fused_noise(pairing_, inputs, source, options_.precision);
  FusedNoise* const noise = is_fusable_ ? &fused_noise : nullptr;
  std::vector<HostTensor> expected;
  for (size_t i = 0;
       purpose == Purpose::kExample && i < options_.expected.size(); ++i)
    expected.push_back(InTypeOf(source.outputs[i], options_.expected[i]));
  std::vector<Trial> trials, witnessed;
  double loop_work = 0;
  int reruns = 0;
  for (const Device& device : devices_) {
    const ExportRun run = RunAndRecord(device, inputs, max_work - loop_work);
    const auto& actual = run.outputs;
    loop_work += run.loop_work;
    if (loop_work > max_work) return {.loop_work = INFINITY};
    if (!actual.ok() && purpose == Purpose::kUndeclared && has_run_) {
      Note("The export fails where a size is 0, which it does not declare.");
      return {};
    }
    const bool is_external = runtime::IsExternalDevice(device.options.device);
    evidence.noise = is_external ? noise : nullptr;
    trials.push_back(
        !actual.ok() ? Failed(device, actual.status())
        : is_external
            ? CheckAll(source.outputs, *actual, evidence)
            : CheckAcrossTies(inputs, run.choices, *actual, evidence, reruns));
    if (expected.empty() || !actual.ok()) continue;
    evidence.noise = noise;  // The framework has fused kernels too.
    Trial& trial =
        witnessed.emplace_back(CheckAll(expected, *actual, evidence));
    trial.inputs = kExpectedTrial;
    for (OutputCheck& output : trial.outputs)
      absl::StrReplaceAll({{"the source gives", "the framework gave"}},
                          &output.detail);
    trial.device = device.name;
  }
  bool is_checked = false;
  for (size_t i = 0; i < trials.size(); ++i) {
    is_checked |= trials[i].outcome == Outcome::kPassed &&
                  !runtime::IsExternalDevice(devices_[i].options.device);
  }
  const bool too_uncertain =
      (evidence.too_uncertain ||
       (!is_checked && std::ranges::any_of(trials, IsOnlyTooNoisy))) &&
      std::ranges::count(trials, Outcome::kDiffers, &Trial::outcome) == 0;
  const bool withdrawn = too_uncertain && purpose == Purpose::kTentative;
  for (size_t i = 0; i < trials.size() && !withdrawn; ++i) {
    Device& device = devices_[i];
    device.passed += trials[i].outcome == Outcome::kPassed ? 1 : 0;
    if (is_checked && IsOnlyTooNoisy(trials[i])) {
      device.too_noisy.push_back(
          {label, device.name, trials[i].outcome, "", trials[i].outputs});
    } else {
      Record(std::move(trials[i]), label, device, inputs);
    }
  }
  std::ranges::move(witnessed, std::back_inserter(verification_.trials));
  reruns += evidence.own.runs() + evidence.narrowed.runs() + fused_noise.runs();
  return {reruns, too_uncertain, loop_work};
}

void Judge::Finish() {
  for (Device& device : devices_) {
    const std::vector<Trial> noisy = std::exchange(device.too_noisy, {});
    if (std::ssize(noisy) >= device.passed) {
      std::ranges::copy(noisy, std::back_inserter(verification_.trials));
    } else if (!noisy.empty()) {
      Note(absl::StrCat("On ", device.name, ", rounding swamped ",
                        Counted(noisy.size(), "trial"), " such as ",
                        noisy.front().inputs,
                        "; only Ferry's runtime checked those."));
    }
  }
}

void Judge::Record(Trial trial, const std::string& label, const Device& device,
                   const Inputs& inputs) {
  trial.inputs = label;
  trial.device = device.name;
  const bool is_first_difference =
      trial.outcome == Outcome::kDiffers &&
      std::ranges::count(verification_.trials, Outcome::kDiffers,
                         &Trial::outcome) == 0;
  const bool profiles =
      options_.profile && (verification_.trials.empty() || is_first_difference);
  if (device.session && damage_.ok() && (profiles || is_first_difference)) {
    const Recording recording =
        Recording::Of(pairing_.file, pairing_.Feed(inputs), device.options);
    const TieChoices choices =
        has_ties_ ? TieChoices::Of(recording, pairing_.file) : TieChoices();
    const auto hook = [&] {
      return has_ties_ ? choices.Follower(TieTolerance()) : nullptr;
    };
    if (profiles)
      verification_.layers = Profile(pairing_, inputs, recording, hook());
    if (is_first_difference) FindFault(recording, inputs, hook());
  }
  verification_.trials.push_back(std::move(trial));
}

void Judge::Announce(const std::string& label) const {
  if (options_.progress) options_.progress(label);
}

void Judge::Skip(const std::string& label, const std::string& why) {
  for (const Device& device : devices_)
    verification_.trials.push_back(
        {label, device.name, Outcome::kNotChecked, why});
}

void Judge::Reject(const std::string& label, const Divergence& divergence) {
  for (const Device& device : devices_) {
    verification_.trials.push_back(
        {label, device.name, Outcome::kDiffers, divergence.detail});
  }
  verification_.divergence = divergence;
}

void Judge::Note(std::string note) {
  AddOnce(std::move(note), verification_.notes);
}

Tolerance Judge::ToleranceFor(DType coarsest) const {
  Tolerance tolerance = Tolerance::For(coarsest, options_);
  if (tolerance.by_typical_size) tolerance.absolute = Underflow(coarsest);
  return tolerance;
}

ExportRun Judge::NewRun() const {
  return {.sides = thresholds_.CopyExportSides(), .watches_ties = has_ties_};
}

void Judge::Run(const Device& device, const std::vector<HostTensor>& fed,
                double max_work, const std::atomic<bool>& stop,
                ExportRun& run) const {
  if (!device.session) {
    run.outputs = device.refusal;
    return;
  }
  // No observer here looks at a product's result or at an activation.
  runtime::RunOptions options = {.report = &run.report,
                                 .fuse_when_observed = true};
  // Other devices would have to copy each tensor that is looked at.
  const bool on_host = device.options.device == "cpu",
             evicts = evicts_weights_ && on_host;
  if (!runtime::IsExternalDevice(device.options.device)) {
    options.observer = [&](const runtime::ExecutedNode& node) {
      thresholds_.SeeExport(node, run.sides);
      if (run.watches_ties) run.choices.SeeExport(node, definitions_);
      if (evicts) node.EvictWeights();
      if (on_host && node.depth() > 0) run.loop_work += WorkOf(node);
      return run.loop_work <= max_work && !stop;
    };
  }
  run.outputs = device.session->Run(fed, options);
}

void Judge::StartEarly(const Inputs& inputs, double max_work) {
  early_.reset();
  const Device& device = devices_.front();
  // An external runtime cannot be stopped.
  if (!may_start_early_ || runtime::IsExternalDevice(device.options.device))
    return;
  early_.emplace(inputs, NewRun(),
                 [this, &device, fed = pairing_.Feed(inputs), max_work](
                     ExportRun& run, const std::atomic<bool>& stop) {
                   Run(device, fed, max_work, stop, run);
                 });
}

ExportRun Judge::RunAndRecord(const Device& device, const Inputs& inputs,
                              double max_work) {
  const bool has_started = early_ && early_->IsFor(inputs, has_ties_);
  ExportRun run = has_started ? std::move(*early_).Wait() : NewRun();
  early_.reset();
  if (!has_started) Run(device, pairing_.Feed(inputs), max_work, false, run);
  thresholds_.MergeExportSides(run.sides);
  has_run_ |= run.outputs.ok();
  if (!run.report.host_nodes.empty()) {
    Note(absl::StrCat(device.name,
                      " left to the host: ", Abridged(run.report.host_nodes)));
  }
  return run;
}

Trial Judge::Failed(const Device& device, const absl::Status& status) {
  // Users deploy an external runtime: what it cannot run is no export.
  if (IsBeyondDevice(status) &&
      !runtime::IsExternalDevice(device.options.device)) {
    return {.outcome = Outcome::kNotChecked,
            .detail = std::string(status.message())};
  }
  if (!has_run_) damage_.Update(CheckUndamaged(pairing_.file));
  return {.outcome = Outcome::kDiffers,
          .detail = absl::StrCat("the export fails: ", status.message())};
}

bool Judge::AgreesPlainly(const eval::Evaluation& source,
                          std::span<const HostTensor> actual) const {
  for (size_t i = 0; i < actual.size(); ++i) {
    const size_t own = pairing_.outputs[i];
    const eval::Fidelity& fidelity = source.fidelities[own];
    if (!Compare(source.outputs[own], actual[i],
                 ToleranceFor(fidelity.coarsest), fidelity)
             .agrees())
      return false;
  }
  return true;
}

Trial Judge::CheckAcrossTies(const Inputs& inputs, const TieChoices& choices,
                             std::span<const HostTensor> actual,
                             Evidence& evidence, int& reruns) {
  if (!has_ties_ || AgreesPlainly(evidence.source, actual))
    return CheckAll(evidence.source.outputs, actual, evidence);
  TieChoices own;
  ++reruns;
  const auto source = pairing_.Evaluate(
      inputs, {.on_restart = [&] { own = {}; },
               .hook = choices.Follower(TieTolerance(), nullptr, &own),
               .max_loop_trips = RerunTrips(evidence.source)});
  if (!source.ok()) return CheckAll(evidence.source.outputs, actual, evidence);
  // A disturbed run that fell across a tie would excuse a whole step. It must
  // reach further, as a choice may have been made at the very tolerance.
  const auto follow = [&](eval::KernelHook disturbed) {
    return own.Follower(2 * TieTolerance(), std::move(disturbed));
  };
  Evidence followed = {*source,
                       {pairing_, inputs, *source, DType::kUnknown, follow},
                       {pairing_, inputs, *source, narrowed_to_, follow}};
  Trial trial = CheckAll(source->outputs, actual, followed);
  evidence.too_uncertain |= followed.too_uncertain;
  reruns += followed.own.runs() + followed.narrowed.runs();
  return trial;
}

Trial Judge::CheckAll(std::span<const HostTensor> expected,
                      std::span<const HostTensor> actual, Evidence& evidence) {
  Trial trial;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (pairing_.outputs[i] >= expected.size()) continue;
    trial.outputs.push_back(
        Check(i, expected[pairing_.outputs[i]], actual[i], evidence));
    trial.outcome = std::max(trial.outcome, trial.outputs.back().outcome);
  }
  return trial;
}

OutputCheck Judge::Check(size_t output, const HostTensor& expected,
                         const HostTensor& actual, Evidence& evidence) {
  const size_t own = pairing_.outputs[output];
  const eval::Fidelity& fidelity = evidence.source.fidelities[own];
  const bool narrowed = narrowed_[output] &&
                        IsCoarser(narrowed_to_, fidelity.coarsest),
             as_asked = narrowed && options_.precision == narrowed_to_;
  const DType coarsest = as_asked ? narrowed_to_ : fidelity.coarsest;
  if (as_asked) {
    Note(absl::StrCat("The export computes partly in ", narrowed_to_,
                      ", so its errors are those of that type."));
  }
  const Tolerance tolerance = ToleranceFor(coarsest);
  Comparison result = Compare(expected, actual, tolerance, fidelity);
  OutputCheck check = {pairing_.file.outputs()[output].name, Outcome::kPassed,
                       result.max_absolute, result.max_relative};
  const auto ends = [&](Outcome outcome, std::string detail) {
    check.outcome = outcome;
    check.detail = std::move(detail);
    return check;
  };
  if (result.agrees()) {
    if (!fidelity.random_values) return check;
    return ends(Outcome::kNotChecked,
                "its values are random; its type and shape agree");
  }
  if (!tolerance.by_typical_size) return ends(Outcome::kDiffers, result.detail);

  using enum FusedNoise::Finding;
  switch (evidence.noise == nullptr
              ? kNoNoise
              : evidence.noise->Explain(own, expected, actual, result.detail)) {
    case kNoNoise:
      break;
    case kExplained:
      Note(
          "Fused integer kernels round in their own way, so they are held to "
          "what such rounding does to the source.");
      return check;
    case kUncertain:
      return ends(Outcome::kNotChecked, std::string(kTooNoisy));
    case kUnexplained:
      return ends(Outcome::kDiffers, result.detail);
  }

  Uncertainty& uncertainty = as_asked ? evidence.narrowed : evidence.own;
  result = uncertainty.Explain(own, expected, actual, tolerance, result);
  if (result.agrees()) {
    if (IsSmallError(check, expected.dtype(), coarsest) &&
        !uncertainty.ShapeVaries(own))
      return check;
    evidence.too_uncertain = true;
    return ends(Outcome::kNotChecked,
                evidence.source.undefined
                    ? "the source's result is undefined in places, as where "
                      "the indices of a scatter repeat"
                    : "the source is as uncertain as the difference, because "
                      "it amplifies rounding");
  }
  // The file may not choose its precision, but such a file is not wrong either.
  // The evidence is that of products, and a few roundings may follow the last.
  const Tolerance rounded = {
      tolerance.relative + 4 * UnitRoundoff(narrowed_to_),
      Underflow(narrowed_to_)};
  if (narrowed && !as_asked &&
      evidence.narrowed
          .Explain(own, expected, actual, rounded,
                   Compare(expected, actual, rounded, fidelity))
          .agrees()) {
    return ends(
        Outcome::kNotChecked,
        absl::StrCat("the export computes partly in ", narrowed_to_,
                     ", and agrees only as closely as that type allows; if "
                     "that is intended, give --precision fp",
                     8 * SizeOf(narrowed_to_)));
  }
  return ends(Outcome::kDiffers, result.detail);
}

void Judge::FindFault(const Recording& recording, const Inputs& inputs,
                      const eval::KernelHook& hook) {
  const bool narrows =
      pairing_.half_precision || options_.precision != DType::kUnknown;
  const std::optional<Fault> fault = Locate(
      pairing_, inputs, recording,
      [&](const eval::Fidelity& fidelity) {
        return ToleranceFor(narrows &&
                                    IsCoarser(narrowed_to_, fidelity.coarsest)
                                ? narrowed_to_
                                : fidelity.coarsest);
      },
      hook);
  if (!fault) return;
  verification_.divergence = fault->divergence;
  if (options_.cut_out.empty()) return;
  const absl::Status status =
      CutOut(pairing_.file, recording, *fault, options_.cut_out);
  if (status.ok()) {
    verification_.cut_out = options_.cut_out;
  } else {
    Note(absl::StrCat("The node was not cut out: ", status.message()));
  }
}

}  // namespace ferry::verify
