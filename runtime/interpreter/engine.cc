#include "ferry/runtime/interpreter/engine.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/cpu/device.h"
#include "ferry/runtime/cuda/devices.h"
#include "ferry/runtime/device/memory_pool.h"
#include "ferry/runtime/device_names.h"
#include "ferry/runtime/interpreter/executor.h"
#include "ferry/runtime/ops/fault_latch.h"

namespace ferry::runtime {
namespace {

// Applies `convert` to each tensor of a value.
template <typename To, typename From>
To ConvertValue(const From& value, const auto& convert) {
  if (const auto* tensor = std::get_if<1>(&value)) return convert(*tensor);
  if (value.index() == 0) return {};
  std::variant_alternative_t<2, To> items;
  for (const auto& item : std::get<2>(value)) items.push_back(convert(item));
  return items;
}

class Interpreter final : public Engine {
 public:
  Interpreter(ModelFile model, const SessionOptions& options,
              std::unique_ptr<Device> host, std::unique_ptr<Device> gpu)
      : host_(std::move(host)),
        gpu_(std::move(gpu)),
        planner_(std::move(model)),
        max_loop_trips_(options.max_loop_trips) {}

  absl::Status Plan() {
    FERRY_ASSIGN_OR_RETURN(main_, planner_.PlanModel());
    return absl::OkStatus();
  }

  std::string description() const override { return device().description(); }

  absl::StatusOr<std::vector<HostValue>> Run(std::span<const HostValue> inputs,
                                             const RunOptions& options,
                                             RunReport& report) override {
    if (gpu_ == nullptr) return RunOnce(inputs, options, report);
    const uint64_t draws = draws_;
    {
      FaultLatch latch(*gpu_);
      auto outputs = RunOnce(inputs, options, report);
      if (!latch.IsSet()) return outputs;
    }
    // Waiting for each kernel shows which node failed, and on what.
    draws_ = draws;
    report = {};
    absl::Status cause = RunOnce(inputs, {}, report).status();
    if (!cause.ok()) return cause;
    return absl::InvalidArgumentError(
        "an index was out of range or a divisor was zero, but not in a second "
        "run; the model may depend on the order of a scatter");
  }

  absl::StatusOr<OperatorTotals> Profile(std::span<const HostValue> inputs,
                                         int runs) override {
    OperatorTotals totals = {runs};
    Stopwatch stopwatch(device(), totals);
    const absl::Cleanup stop = [this] { stopwatch_ = nullptr; };
    // The second run packs the weights.
    for (int i = -2; i < runs; ++i) {
      if (i == 0) stopwatch_ = &stopwatch;
      RunReport report;
      FERRY_RETURN_IF_ERROR(Run(inputs, {}, report).status());
    }
    return totals;
  }

 private:
  absl::StatusOr<std::vector<HostValue>> RunOnce(
      std::span<const HostValue> inputs, const RunOptions& options,
      RunReport& report) {
    Compute c(device());
    Values arguments;
    for (const HostValue& input : inputs) {
      arguments.push_back(ConvertValue<Value>(input, [&](const HostTensor& x) {
        if (SizeOf(x.dtype()) == 0)
          c.Unsupported(x.dtype(), " tensors are not supported");
        return c.Resident(Tensor::FromHost(x));
      }));
    }
    FERRY_RETURN_IF_ERROR(StatusOf(c));
    const absl::StatusOr<Values> results =
        Executor({planner_, device(), *host_, max_loop_trips_, draws_, options,
                  report, stopwatch_})
            .RunRoutine(main_, std::move(arguments));
    std::vector<HostValue> outputs;
    if (report.stopped) return outputs;
    FERRY_RETURN_IF_ERROR(results.status());
    for (const Value& result : *results) {
      outputs.push_back(ConvertValue<HostValue>(
          result, [&](const Tensor& x) { return c.Fetch(x); }));
    }
    FERRY_RETURN_IF_ERROR(StatusOf(c));
    return outputs;
  }

  Device& device() const { return gpu_ != nullptr ? *gpu_ : *host_; }

  std::unique_ptr<Device> host_;
  std::unique_ptr<Device> gpu_;
  Planner planner_;
  Routine main_;
  int64_t max_loop_trips_;
  uint64_t draws_ = 0;
  Stopwatch* stopwatch_ = nullptr;  // During a profile.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenInterpreter(
    ModelFile model, const SessionOptions& options) {
  std::unique_ptr<Device> host, gpu;
  if (options.device == "cuda-emulated")
    gpu = MakeEmulatedCudaDevice(options.max_memory_bytes);
  if (const std::optional<int> ordinal = GpuOrdinal(options.device)) {
    if (const DeviceError error =
            OpenCudaDevice(*ordinal, options.max_memory_bytes, gpu)) {
      return absl::UnavailableError(
          "cannot use device " + options.device + ": " + *error +
          "; cuda-emulated runs the same kernels without a GPU");
    }
  }
  if (const DeviceError error = OpenCpuDevice(
          gpu != nullptr ? 1 : options.threads, options.max_memory_bytes,
          options.max_packed_bytes.value_or(HostMemoryBytes() / 4), host))
    return absl::UnavailableError(*error);
  auto engine = std::make_unique<Interpreter>(std::move(model), options,
                                              std::move(host), std::move(gpu));
  FERRY_RETURN_IF_ERROR(engine->Plan());
  return engine;
}

}  // namespace ferry::runtime
