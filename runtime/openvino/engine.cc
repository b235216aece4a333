#include "ferry/runtime/openvino/engine.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/openvino/library.h"

namespace ferry::runtime {
namespace openvino {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The memory of one input, largest last. None is freed before the model, which
// may go on writing to the memory of an earlier run after an empty scatter.
using Buffers = std::vector<std::vector<char>>;

class OpenVino final : public Engine {
 public:
  OpenVino(Library library, const ModelFile& model, int threads)
      : api_(std::move(library)),
        path_(model.path()),
        threads_(absl::StrCat(threads)),
        inputs_(model.inputs()),
        output_count_(model.outputs().size()),
        buffers_(inputs_.size()) {}

  absl::Status Compile(bool profiled = false) {
    if (core_ == nullptr) {
      FERRY_ASSIGN_OR_RETURN(core_, Make(api_.core_create, api_.core_free));
    }
    // Left to itself, OpenVINO computes in bf16 where the processor has it.
    CompiledModel* model = nullptr;
    FERRY_RETURN_IF_ERROR(api_.Check(api_.core_compile_model_from_file(
        core_.get(), path_.c_str(), "CPU", 6, &model,
        "INFERENCE_PRECISION_HINT", "f32", "INFERENCE_NUM_THREADS",
        threads_.c_str(), "PERF_COUNT", profiled ? "YES" : "NO")));
    model_ = {model, api_.compiled_model_free};
    return CheckSignature();
  }

  std::string description() const override {
    return "openvino " + api_.version;
  }

  absl::StatusOr<std::vector<HostValue>> Run(std::span<const HostValue> inputs,
                                             const RunOptions& options,
                                             RunReport& /*report*/) override {
    if (options.observer) {
      return absl::UnimplementedError(
          "OpenVINO does not show its nodes to an observer");
    }
    if (model_ == nullptr) FERRY_RETURN_IF_ERROR(Compile());
    absl::StatusOr<std::vector<HostValue>> outputs = Infer(inputs);
    // After a failure, a compiled model gives outputs of stale shapes.
    if (!outputs.ok()) model_.reset();
    return outputs;
  }

  absl::StatusOr<OperatorTotals> Profile(std::span<const HostValue> inputs,
                                         int runs) override {
    model_.reset();
    const absl::Cleanup forget = [this] { model_.reset(); };
    FERRY_RETURN_IF_ERROR(Compile(/*profiled=*/true));
    OperatorTotals first, all;
    for (int i = 0; i <= runs; ++i) {
      OperatorTotals* const means = i == 0      ? &first
                                    : i == runs ? &all
                                                : nullptr;
      FERRY_RETURN_IF_ERROR(Infer(inputs, means).status());
    }
    // The means include the first run, which prepares each node.
    OperatorTotals totals = {runs};
    for (const auto& [type, mean] : all.by_type) {
      totals.Add(
          type, mean.nodes * runs,
          std::max(mean.seconds * (runs + 1) - first.by_type[type].seconds,
                   0.0));
    }
    return totals;
  }

 private:
  absl::Status AddMeans(const Request& request, OperatorTotals& means) const {
    NodeTimes times;
    FERRY_RETURN_IF_ERROR(
        api_.Check(api_.infer_request_get_profiling_info(&request, &times)));
    for (const NodeTime& node : std::span(times.items, times.size)) {
      if (node.status == NodeTime::kExecuted)
        means.Add(node.node_type, 1, static_cast<double>(node.real_time) / 1e6);
    }
    api_.profiling_info_list_free(&times);
    return absl::OkStatus();
  }

  // Calls a function that creates an object through its last argument.
  template <typename Create, typename T, typename... Args>
  absl::StatusOr<Owned<T>> Make(Create create, void (*release)(T*),
                                Args... args) const {
    T* object = nullptr;
    FERRY_RETURN_IF_ERROR(api_.Check(create(args..., &object)));
    return Owned<T>(object, release);
  }

  // OpenVINO drops the inputs that nothing reads.
  absl::Status CheckSignature() {
    is_read_.clear();
    for (const ValueInfo& input : inputs_) {
      is_read_.push_back(Make(api_.compiled_model_input_by_name,
                              api_.output_const_port_free, model_.get(),
                              input.name.c_str())
                             .ok());
    }
    size_t inputs = 0, outputs = 0;
    FERRY_RETURN_IF_ERROR(
        api_.Check(api_.compiled_model_inputs_size(model_.get(), &inputs)));
    FERRY_RETURN_IF_ERROR(
        api_.Check(api_.compiled_model_outputs_size(model_.get(), &outputs)));
    if (std::cmp_equal(inputs, std::ranges::count(is_read_, true)) &&
        outputs == output_count_)
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        "OpenVINO has renamed an input of the model, or dropped an output");
  }

  absl::StatusOr<std::vector<HostValue>> Infer(
      std::span<const HostValue> inputs, OperatorTotals* means = nullptr) {
    FERRY_ASSIGN_OR_RETURN(const Owned<Request> request,
                           Make(api_.compiled_model_create_infer_request,
                                api_.infer_request_free, model_.get()));
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!is_read_[i]) continue;
      FERRY_ASSIGN_OR_RETURN(const Owned<Tensor> tensor,
                             ToOpenVino(inputs[i], buffers_[i]));
      FERRY_RETURN_IF_ERROR(api_.Check(api_.infer_request_set_tensor(
          request.get(), inputs_[i].name.c_str(), tensor.get())));
    }
    // On one thread, the synchronous call discards every error.
    FERRY_RETURN_IF_ERROR(
        api_.Check(api_.infer_request_start_async(request.get())));
    FERRY_RETURN_IF_ERROR(api_.Check(api_.infer_request_wait(request.get())));
    if (means != nullptr) FERRY_RETURN_IF_ERROR(AddMeans(*request, *means));
    std::vector<HostValue> outputs(output_count_);
    for (size_t i = 0; i < outputs.size(); ++i) {
      FERRY_ASSIGN_OR_RETURN(const Owned<Tensor> tensor,
                             Make(api_.infer_request_get_output_tensor_by_index,
                                  api_.tensor_free, request.get(), i));
      FERRY_ASSIGN_OR_RETURN(outputs[i], FromOpenVino(tensor.get()));
    }
    return outputs;
  }

  absl::StatusOr<Owned<Tensor>> ToOpenVino(const HostValue& value,
                                           Buffers& buffers) const {
    const auto* given = std::get_if<HostTensor>(&value);
    if (given == nullptr)
      return absl::UnimplementedError("OpenVINO takes only tensors");
    const std::optional<ElementType> type = ElementTypeOf(given->dtype());
    if (!type) {
      return absl::UnimplementedError(absl::StrCat(
          given->dtype(), " tensors cannot be exchanged with OpenVINO"));
    }
    const auto size = static_cast<size_t>(given->byte_size());
    if (buffers.empty() || buffers.back().size() < size)
      buffers.emplace_back(std::bit_ceil(size));
    if (size > 0)
      std::memcpy(buffers.back().data(), given->Dense().bytes().data(), size);
    Dims dims = given->shape();
    return Make(api_.tensor_create_from_host_ptr, api_.tensor_free, *type,
                Shape{std::ssize(dims), dims.data()}, buffers.back().data());
  }

  absl::StatusOr<HostTensor> FromOpenVino(const Tensor* tensor) const {
    ElementType type = 0;
    FERRY_RETURN_IF_ERROR(
        api_.Check(api_.tensor_get_element_type(tensor, &type)));
    if (DTypeOf(type) == DType::kUnknown) {
      return absl::UnimplementedError(
          "an output has a type that cannot be exchanged with OpenVINO");
    }
    // The C API cannot describe a scalar, and calls it a wrong argument.
    Shape shape;
    if (const Code code = api_.tensor_get_shape(tensor, &shape);
        code != kWrongArgument)
      FERRY_RETURN_IF_ERROR(api_.Check(code));
    const Dims dims(shape.dims, shape.dims + shape.rank);
    api_.shape_free(&shape);
    HostTensor result = HostTensor::Uninitialized(DTypeOf(type), dims);
    if (result.numel() == 0) return result;
    void* data = nullptr;
    FERRY_RETURN_IF_ERROR(api_.Check(api_.tensor_data(tensor, &data)));
    std::memcpy(result.bytes().mutable_data(), data, result.byte_size());
    return result;
  }

  const Library api_;
  const std::string path_, threads_;
  const std::vector<ValueInfo> inputs_;
  const size_t output_count_;
  std::vector<Buffers> buffers_;
  std::vector<bool> is_read_;
  Owned<Core> core_ = {nullptr, nullptr};
  Owned<CompiledModel> model_ = {nullptr, nullptr};
};

}  // namespace
}  // namespace openvino

absl::StatusOr<std::unique_ptr<Engine>> OpenOpenVino(
    const ModelFile& model, const SessionOptions& options) {
  FERRY_ASSIGN_OR_RETURN(openvino::Library library,
                         openvino::Library::Load(options.openvino_library));
  auto engine = std::make_unique<openvino::OpenVino>(std::move(library), model,
                                                     options.threads);
  FERRY_RETURN_IF_ERROR(engine->Compile());
  return engine;
}

}  // namespace ferry::runtime
