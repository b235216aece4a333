#include "ferry/runtime/verify/judge.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/runtime/verify/cut_out.h"
#include "ferry/runtime/verify/locate.h"
#include "ferry/runtime/verify/profile.h"
#include "ferry/runtime/verify/recording.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

bool CastsToFloat(const onnx::GraphProto& graph) {
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (CastsToFloat(attribute.g()) ||
          (node.op_type() == "Cast" && attribute.name() == "to" &&
           attribute.i() == onnx::TensorProto::FLOAT)) {
        return true;
      }
    }
  }
  return false;
}

// Whether the fault lies with the device, and says nothing about the export.
bool IsBeyondDevice(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsResourceExhausted(status);
}

}  // namespace

Judge::Judge(const Pairing& pairing, const VerifyOptions& options,
             Verification& verification)
    : pairing_(pairing),
      options_(options),
      verification_(verification),
      narrows_doubles_(CastsToFloat(pairing.file.proto().graph())) {}

absl::Status Judge::OpenDevices() {
  if (pairing_.half_precision)
    Note(
        "The export computes partly in f16, so the errors above are those of "
        "that type.");
  for (const std::string& name : options_.devices) {
    Device& device = devices_.emplace_back();
    device.options = {.device = name,
                      .onnxruntime_library = options_.onnxruntime_library};
    auto session = runtime::Session::Open(pairing_.file.path(), device.options);
    if (absl::IsUnavailable(session.status()) ||
        std::ranges::count(runtime::kDeviceNames, name) == 0) {
      return session.status();
    }
    device.refusal = session.status();
    if (session.ok()) device.session = *std::move(session);
    device.name = device.session ? device.session->device() : name;
  }
  return absl::OkStatus();
}

void Judge::Try(const std::string& label, const Inputs& inputs,
                const eval::Evaluation& expected) {
  for (const Device& device : devices_) {
    Trial trial = Run(device, inputs, expected);
    trial.inputs = label;
    trial.device = device.name;
    if (options_.profile && device.session && !profiled_difference_ &&
        (verification_.trials.empty() || trial.outcome == Outcome::kDiffers)) {
      profiled_difference_ = trial.outcome == Outcome::kDiffers;
      verification_.layers = Profile(
          pairing_, inputs,
          Recording::Of(pairing_.file, pairing_.Feed(inputs), device.options));
    }
    verification_.trials.push_back(std::move(trial));
  }
}

void Judge::Announce(const std::string& label) const {
  if (options_.progress) options_.progress(label);
}

void Judge::Skip(const std::string& label, const std::string& why) {
  for (const Device& device : devices_)
    verification_.trials.push_back(
        {label, device.name, Outcome::kNotChecked, why});
}

void Judge::Note(std::string note) {
  if (std::ranges::count(verification_.notes, note) == 0)
    verification_.notes.push_back(std::move(note));
}

Tolerance Judge::ToleranceFor(const eval::Fidelity& fidelity) {
  const bool narrowed = fidelity.coarsest == DType::kF64 && narrows_doubles_;
  Tolerance usual = Tolerance::For(narrowed ? DType::kF32 : fidelity.coarsest);
  // Its operands are rounded too, and not only its results.
  constexpr Tolerance kConverted = {2e-2, 1e-4};
  if (pairing_.half_precision && fidelity.coarsest != DType::kBF16)
    usual = kConverted;
  if (options_.rtol || options_.atol) {
    return {options_.rtol.value_or(usual.relative),
            options_.atol.value_or(usual.absolute), false};
  }
  if (narrowed)
    Note("The export computes partly in f32, so f64 has the tolerance of f32.");
  return usual;
}

Trial Judge::Run(const Device& device, const Inputs& inputs,
                 const eval::Evaluation& expected) {
  runtime::RunReport report;
  const auto actual =
      device.session
          ? device.session->Run(pairing_.Feed(inputs), {.report = &report})
          : device.refusal;
  if (!report.host_nodes.empty()) {
    Note(absl::StrCat(device.name, " left to the host: ",
                      absl::StrJoin(report.host_nodes, ", ")));
  }
  if (!actual.ok()) {
    // ONNX Runtime is what users deploy: what it cannot run is no export.
    if (IsBeyondDevice(actual.status()) &&
        device.options.device != "onnxruntime")
      return {.outcome = Outcome::kNotChecked,
              .detail = std::string(actual.status().message())};
    if (device.session && !verification_.divergence) FindFault(device, inputs);
    return {.outcome = Outcome::kDiffers,
            .detail =
                absl::StrCat("the export fails: ", actual.status().message())};
  }

  Trial trial;
  std::optional<bool> has_fault;
  for (size_t i = 0; i < actual->size(); ++i) {
    const size_t own = pairing_.outputs[i];
    const eval::Fidelity& fidelity = expected.fidelities[own];
    const Tolerance tolerance = ToleranceFor(fidelity);
    const auto compare = [&](const Tolerance& with) {
      return Compare(expected.outputs[own], (*actual)[i], with, fidelity);
    };
    // An absolute tolerance would pass any output that is small enough, so by
    // default it counts only after each node has been seen to agree.
    const bool by_default = tolerance.by_typical_size;
    const Comparison strict =
        compare(by_default ? Tolerance{tolerance.relative} : tolerance);
    OutputCheck check = {pairing_.file.outputs()[i].name, Outcome::kPassed,
                         strict.max_absolute, strict.max_relative};
    if (strict.agrees() && fidelity.random_values) {
      check.outcome = Outcome::kNotChecked;
      check.detail = "its values are random; its type and shape agree";
    } else if (!strict.agrees()) {
      if (!has_fault) has_fault = FindFault(device, inputs);
      if (*has_fault || !by_default) {
        check.outcome = Outcome::kDiffers;
        check.detail = strict.detail;
      } else if (!compare(tolerance).agrees()) {
        check.outcome = Outcome::kNotChecked;
        check.detail = absl::StrFormat(
            "each node agrees on equal operands, but the model amplifies "
            "rounding to an error of %.1e",
            strict.max_absolute);
      }
    }
    trial.outcome = std::max(trial.outcome, check.outcome);
    trial.outputs.push_back(std::move(check));
  }
  return trial;
}

bool Judge::FindFault(const Device& device, const Inputs& inputs) {
  const Recording recording =
      Recording::Of(pairing_.file, pairing_.Feed(inputs), device.options);
  const std::optional<Fault> fault = Locate(
      pairing_, inputs, recording,
      [&](const eval::Fidelity& fidelity) { return ToleranceFor(fidelity); });
  if (!fault || verification_.divergence) return fault.has_value();
  verification_.divergence = fault->divergence;
  if (options_.cut_out.empty()) return true;
  const absl::Status status =
      CutOut(pairing_.file, recording, *fault, options_.cut_out);
  if (status.ok()) {
    verification_.cut_out = options_.cut_out;
  } else {
    Note(absl::StrCat("The node was not cut out: ", status.message()));
  }
  return true;
}

}  // namespace ferry::verify
