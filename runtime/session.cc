#include "ferry/runtime/session.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/runtime/device_names.h"
#include "ferry/runtime/engine.h"
#include "ferry/runtime/interpreter/engine.h"
#include "ferry/runtime/onnxruntime/engine.h"
#include "ferry/runtime/openvino/engine.h"

namespace ferry::runtime {
namespace {

absl::Status Mismatch(const ValueInfo& info, std::string_view given) {
  return absl::InvalidArgumentError(absl::StrCat(
      "input '", info.name, "' must be ", TypeText(info), ", but is ", given));
}

absl::Status CheckTensor(const ValueInfo& info, const HostTensor& tensor) {
  const auto fits = [](const DeclaredDim& dim, int64_t size) {
    return dim.size.value_or(size) == size;
  };
  if ((info.dtype == tensor.dtype() || info.dtype == DType::kUnknown) &&
      (!info.dims || std::ranges::equal(*info.dims, tensor.shape(), fits))) {
    return absl::OkStatus();
  }
  return Mismatch(info, absl::StrCat(tensor.dtype(), "[",
                                     absl::StrJoin(tensor.shape(), ","), "]"));
}

absl::Status CheckInput(const ValueInfo& info, const HostValue& value) {
  if (const auto* tensor = std::get_if<HostTensor>(&value)) {
    return info.is_sequence ? Mismatch(info, "a tensor")
                            : CheckTensor(info, *tensor);
  }
  const auto* sequence = std::get_if<std::vector<HostTensor>>(&value);
  if (sequence == nullptr) {
    return info.is_optional ? absl::OkStatus() : Mismatch(info, "missing");
  }
  if (!info.is_sequence) return Mismatch(info, "a sequence");
  // The shapes in a sequence may differ, whatever it declares.
  ValueInfo any_shape = info;
  any_shape.dims.reset();
  for (const HostTensor& tensor : *sequence) {
    FERRY_RETURN_IF_ERROR(CheckTensor(any_shape, tensor));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(
    ModelFile model, const SessionOptions& options) {
  if (options.device == "onnxruntime") return OpenOnnxRuntime(model, options);
  if (options.device == "openvino") return OpenOpenVino(model, options);
  return OpenInterpreter(std::move(model), options);
}

}  // namespace

Session::Session() = default;
Session::~Session() = default;

absl::StatusOr<std::unique_ptr<Session>> Session::Open(
    const std::string& path, const SessionOptions& options) {
  if (!IsDeviceName(options.device)) {
    return absl::InvalidArgumentError(
        absl::StrCat("unknown device '", options.device, "'; choose one of ",
                     DeviceChoices()));
  }
  if (options.threads < 0 || options.threads > kMaxThreads) {
    return absl::InvalidArgumentError(
        absl::StrCat("threads must be from 0 to ", kMaxThreads));
  }
  FERRY_ASSIGN_OR_RETURN(ModelFile model, ModelFile::Open(path));
  std::unique_ptr<Session> session(new Session());
  session->inputs_ = model.inputs();
  session->outputs_ = model.outputs();
  FERRY_ASSIGN_OR_RETURN(session->engine_,
                         OpenEngine(std::move(model), options));
  return session;
}

std::string Session::device() const { return engine_->description(); }

absl::Status Session::CheckInputs(std::span<const HostValue> inputs) const {
  if (inputs.size() != inputs_.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the model takes ", Counted(inputs_.size(), "input"),
                     ", but was given ", inputs.size()));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    FERRY_RETURN_IF_ERROR(CheckInput(inputs_[i], inputs[i]));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<HostValue>> Session::RunValues(
    std::span<const HostValue> inputs, const RunOptions& options) {
  RunReport unwanted;
  RunReport& report = options.report != nullptr ? *options.report : unwanted;
  report = {};
  FERRY_RETURN_IF_ERROR(CheckInputs(inputs));
  const std::lock_guard lock(running_);
  return engine_->Run(inputs, options, report);
}

absl::StatusOr<std::vector<OperatorTime>> Session::Profile(
    std::span<const HostValue> inputs, int runs) {
  if (runs < 1) return absl::InvalidArgumentError("a profile needs a run");
  FERRY_RETURN_IF_ERROR(CheckInputs(inputs));
  const std::lock_guard lock(running_);
  FERRY_ASSIGN_OR_RETURN(const OperatorTotals totals,
                         engine_->Profile(inputs, runs));
  std::vector<OperatorTime> profile;
  profile.reserve(totals.by_type.size());
  for (const auto& [op_type, total] : totals.by_type) {
    profile.push_back(
        {op_type, total.nodes / totals.runs, total.seconds / totals.runs});
  }
  std::ranges::stable_sort(profile, std::greater(), &OperatorTime::seconds);
  return profile;
}

absl::StatusOr<std::vector<HostTensor>> Session::Run(
    std::span<const HostTensor> inputs, const RunOptions& options) {
  const std::vector<HostValue> given(inputs.begin(), inputs.end());
  FERRY_ASSIGN_OR_RETURN(std::vector<HostValue> values,
                         RunValues(given, options));
  std::vector<HostTensor> tensors;
  for (HostValue& value : values) {
    auto* tensor = std::get_if<HostTensor>(&value);
    if (tensor == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("output '", outputs_[tensors.size()].name,
                       "' is not a tensor; use RunValues"));
    }
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}

}  // namespace ferry::runtime
