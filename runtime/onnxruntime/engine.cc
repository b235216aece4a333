#include "ferry/runtime/onnxruntime/engine.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/onnxruntime/trace.h"
#include "onnxruntime_c_api.h"

namespace ferry::runtime {
namespace {

// The oldest version with every function used here, so that the library may be
// older than the headers.
constexpr uint32_t kApiVersion = 11;
// Larger tensors are not copied on their way in and out. With a decoder's
// cache, the copies would take as long as the run.
constexpr int64_t kLeastSharedBytes = 4096;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The library stays loaded, because it does not survive being unloaded.
absl::StatusOr<const OrtApiBase*> LoadLibrary(std::string path) {
  const char* const variable = std::getenv("FERRY_ONNXRUNTIME");
  if (path.empty() && variable != nullptr) path = variable;
  void* library = nullptr;
  if (path.empty()) {
    path = "libonnxruntime.so";
    library = dlopen("libonnxruntime.so.1", RTLD_NOW | RTLD_LOCAL);
  }
  if (library == nullptr) library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry =
      library != nullptr ? dlsym(library, "OrtGetApiBase") : nullptr;
  if (entry == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        "cannot load ONNX Runtime: ", dlerror(),
        "; set FERRY_ONNXRUNTIME to the path of libonnxruntime.so"));
  }
  const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
  if (base->GetApi(kApiVersion) == nullptr) {
    return absl::UnavailableError(
        absl::StrCat(path, " is ONNX Runtime ", base->GetVersionString(),
                     ", but 1.", kApiVersion, " or later is needed"));
  }
  return base;
}

class OnnxRuntime final : public Engine {
 public:
  OnnxRuntime(const OrtApiBase& base, const ModelFile& model, int threads)
      : api_(*base.GetApi(kApiVersion)),
        version_(base.GetVersionString()),
        path_(model.path()),
        threads_(threads),
        inputs_(model.inputs()),
        outputs_(model.outputs()) {}

  absl::Status Load() {
    FERRY_ASSIGN_OR_RETURN(env_, Make(api_.CreateEnv, api_.ReleaseEnv,
                                      ORT_LOGGING_LEVEL_FATAL, "ferry"));
    FERRY_ASSIGN_OR_RETURN(
        host_memory_, Make(api_.CreateCpuMemoryInfo, api_.ReleaseMemoryInfo,
                           OrtDeviceAllocator, OrtMemTypeDefault));
    FERRY_ASSIGN_OR_RETURN(session_, NewSession(""));
    return Check(api_.GetAllocatorWithDefaultOptions(&allocator_));
  }

  std::string description() const override { return "onnxruntime " + version_; }

  absl::StatusOr<std::vector<HostValue>> Run(std::span<const HostValue> inputs,
                                             const RunOptions& options,
                                             RunReport& /*report*/) override {
    if (options.observer) {
      return absl::UnimplementedError(
          "ONNX Runtime does not show its nodes to an observer");
    }
    if (session_ == nullptr) {
      FERRY_ASSIGN_OR_RETURN(session_, NewSession(""));
    }
    return RunIn(*session_, inputs);
  }

  // Only a new session can be profiled, and two would hold the weights twice.
  absl::StatusOr<OperatorTotals> Profile(std::span<const HostValue> inputs,
                                         int runs) override {
    session_.reset();
    std::error_code ignored;
    FERRY_ASSIGN_OR_RETURN(
        const auto folder,
        StagingFolder::Beside(std::filesystem::temp_directory_path(ignored) /
                              "ferry"));
    FERRY_ASSIGN_OR_RETURN(const Owned<OrtSession> session,
                           NewSession(folder->PathOf("profile")));
    for (int i = -1; i < runs; ++i)
      FERRY_RETURN_IF_ERROR(RunIn(*session, inputs).status());
    char* name = nullptr;
    FERRY_RETURN_IF_ERROR(
        Check(api_.SessionEndProfiling(session.get(), allocator_, &name)));
    const absl::StatusOr<Bytes> trace = MapFile(name);
    allocator_->Free(allocator_, name);
    FERRY_RETURN_IF_ERROR(trace.status());
    FERRY_ASSIGN_OR_RETURN(OperatorTotals totals, ReadTrace(trace->view()));
    if (totals.runs == runs) return totals;
    return absl::ResourceExhaustedError(
        "the runs have more nodes than ONNX Runtime's profiler records");
  }

 private:
  // It is profiled if `trace_prefix` is not empty.
  absl::StatusOr<Owned<OrtSession>> NewSession(
      const std::string& trace_prefix) const {
    FERRY_ASSIGN_OR_RETURN(
        const auto options,
        Make(api_.CreateSessionOptions, api_.ReleaseSessionOptions));
    FERRY_RETURN_IF_ERROR(
        Check(api_.SetIntraOpNumThreads(options.get(), threads_)));
    // Otherwise its threads go on spinning while another device computes.
    FERRY_RETURN_IF_ERROR(Check(api_.AddSessionConfigEntry(
        options.get(), "session.force_spinning_stop", "1")));
    if (!trace_prefix.empty()) {
      FERRY_RETURN_IF_ERROR(
          Check(api_.EnableProfiling(options.get(), trace_prefix.c_str())));
    }
    return Make(api_.CreateSession, api_.ReleaseSession, env_.get(),
                path_.c_str(), options.get());
  }

  absl::StatusOr<std::vector<HostValue>> RunIn(
      OrtSession& session, std::span<const HostValue> inputs) const {
    std::vector<Owned<OrtValue>> owned;
    std::vector<const char*> input_names, output_names;
    std::vector<const OrtValue*> given;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (std::holds_alternative<std::monostate>(inputs[i])) continue;
      FERRY_ASSIGN_OR_RETURN(Owned<OrtValue> value, ToOrt(inputs[i]));
      input_names.push_back(inputs_[i].name.c_str());
      given.push_back(value.get());
      owned.push_back(std::move(value));
    }
    output_names.reserve(outputs_.size());
    for (const ValueInfo& info : outputs_)
      output_names.push_back(info.name.c_str());
    std::vector<OrtValue*> results(outputs_.size());
    FERRY_RETURN_IF_ERROR(Check(api_.Run(
        &session, nullptr, input_names.data(), given.data(), given.size(),
        output_names.data(), results.size(), results.data())));
    std::vector<Owned<OrtValue>> taken;
    taken.reserve(results.size());
    for (OrtValue* result : results)
      taken.emplace_back(result, api_.ReleaseValue);
    std::vector<HostValue> outputs(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      FERRY_ASSIGN_OR_RETURN(outputs[i], FromOrt(std::move(taken[i]), inputs));
    }
    return outputs;
  }

  absl::Status Check(OrtStatus* status) const {
    if (status == nullptr) return absl::OkStatus();
    const Owned<OrtStatus> owned(status, api_.ReleaseStatus);
    return {api_.GetErrorCode(status) == ORT_NOT_IMPLEMENTED
                ? absl::StatusCode::kUnimplemented
                : absl::StatusCode::kInvalidArgument,
            absl::StrCat("ONNX Runtime: ", absl::StripAsciiWhitespace(
                                               api_.GetErrorMessage(status)))};
  }

  // Calls a function that creates an object through its last argument.
  template <typename Create, typename T, typename... Args>
  absl::StatusOr<Owned<T>> Make(Create create, void (*release)(T*),
                                Args... args) const {
    T* object = nullptr;
    FERRY_RETURN_IF_ERROR(Check(create(args..., &object)));
    return Owned<T>(object, release);
  }

  static absl::Status CheckPassable(DType dtype) {
    if (BitsOf(dtype) >= 8) return absl::OkStatus();
    return absl::UnimplementedError(
        absl::StrCat(dtype, " tensors cannot be exchanged with ONNX Runtime"));
  }

  absl::StatusOr<Owned<OrtValue>> TensorToOrt(const HostTensor& tensor) const {
    FERRY_RETURN_IF_ERROR(CheckPassable(tensor.dtype()));
    FERRY_ASSIGN_OR_RETURN(
        Owned<OrtValue> value,
        Make(api_.CreateTensorAsOrtValue, api_.ReleaseValue, allocator_,
             tensor.shape().data(), tensor.shape().size(),
             static_cast<ONNXTensorElementDataType>(tensor.dtype())));
    void* data = nullptr;
    FERRY_RETURN_IF_ERROR(Check(api_.GetTensorMutableData(value.get(), &data)));
    if (tensor.numel() > 0)
      std::memcpy(data, tensor.Dense().bytes().data(), tensor.byte_size());
    return value;
  }

  absl::StatusOr<Owned<OrtValue>> ToOrt(const HostValue& value) const {
    if (const auto* tensor = std::get_if<HostTensor>(&value)) {
      char* const data = tensor->bytes().mutable_data();
      if (tensor->byte_size() < kLeastSharedBytes || !tensor->is_dense() ||
          reinterpret_cast<uintptr_t>(data) % alignof(std::max_align_t) != 0)
        return TensorToOrt(*tensor);
      FERRY_RETURN_IF_ERROR(CheckPassable(tensor->dtype()));
      return Make(api_.CreateTensorWithDataAsOrtValue, api_.ReleaseValue,
                  host_memory_.get(), data, tensor->byte_size(),
                  tensor->shape().data(), tensor->shape().size(),
                  static_cast<ONNXTensorElementDataType>(tensor->dtype()));
    }
    std::vector<Owned<OrtValue>> owned;
    std::vector<const OrtValue*> items;
    for (const HostTensor& tensor : std::get<std::vector<HostTensor>>(value)) {
      FERRY_ASSIGN_OR_RETURN(Owned<OrtValue> item, TensorToOrt(tensor));
      items.push_back(item.get());
      owned.push_back(std::move(item));
    }
    return Make(api_.CreateValue, api_.ReleaseValue, items.data(), items.size(),
                ONNX_TYPE_SEQUENCE);
  }

  absl::StatusOr<HostTensor> TensorFromOrt(
      Owned<OrtValue> owned, std::span<const HostValue> inputs) const {
    OrtValue* const value = owned.get();
    FERRY_ASSIGN_OR_RETURN(const auto info,
                           Make(api_.GetTensorTypeAndShape,
                                api_.ReleaseTensorTypeAndShapeInfo, value));
    ONNXTensorElementDataType type = {};
    size_t rank = 0;
    FERRY_RETURN_IF_ERROR(Check(api_.GetTensorElementType(info.get(), &type)));
    FERRY_RETURN_IF_ERROR(CheckPassable(DTypeFromOnnx(type)));
    FERRY_RETURN_IF_ERROR(Check(api_.GetDimensionsCount(info.get(), &rank)));
    Dims shape(rank);
    FERRY_RETURN_IF_ERROR(
        Check(api_.GetDimensions(info.get(), shape.data(), rank)));
    void* data = nullptr;
    FERRY_RETURN_IF_ERROR(Check(api_.GetTensorMutableData(value, &data)));
    const DType dtype = DTypeFromOnnx(type);
    const int64_t size = CountElements(shape).value_or(0) * SizeOf(dtype);
    if (size == 0) return HostTensor::Uninitialized(dtype, shape);
    auto release = [env = env_,
                    kept = std::shared_ptr<OrtValue>(std::move(owned))](
                       char* /*data*/) mutable { kept.reset(); };
    const HostTensor tensor = *HostTensor::View(
        dtype, shape, DenseStrides(shape), 0,
        Bytes::Share({static_cast<char*>(data), std::move(release)}, size));
    // An output that is an input has only borrowed its memory.
    const bool is_borrowed =
        std::ranges::any_of(inputs, [&](const HostValue& input) {
          const auto* given = std::get_if<HostTensor>(&input);
          return given != nullptr && given->Overlaps(tensor);
        });
    return size < kLeastSharedBytes || is_borrowed ? tensor.Copy() : tensor;
  }

  absl::StatusOr<HostValue> FromOrt(Owned<OrtValue> owned,
                                    std::span<const HostValue> inputs) const {
    OrtValue* const value = owned.get();
    int present = 0;
    if (value != nullptr)
      FERRY_RETURN_IF_ERROR(Check(api_.HasValue(value, &present)));
    if (present == 0) return HostValue();
    ONNXType kind = {};
    FERRY_RETURN_IF_ERROR(Check(api_.GetValueType(value, &kind)));
    if (kind == ONNX_TYPE_TENSOR)
      return TensorFromOrt(std::move(owned), inputs);
    size_t count = 0;
    FERRY_RETURN_IF_ERROR(Check(api_.GetValueCount(value, &count)));
    std::vector<HostTensor> items(count);
    for (size_t i = 0; i < count; ++i) {
      FERRY_ASSIGN_OR_RETURN(auto item,
                             Make(api_.GetValue, api_.ReleaseValue, value,
                                  static_cast<int>(i), allocator_));
      FERRY_ASSIGN_OR_RETURN(items[i], TensorFromOrt(std::move(item), inputs));
    }
    return items;
  }

  const OrtApi& api_;
  std::string version_, path_;
  int threads_;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  std::shared_ptr<OrtEnv> env_;  // Outputs may outlive this.
  Owned<OrtMemoryInfo> host_memory_ = {nullptr, nullptr};
  Owned<OrtSession> session_ = {nullptr, nullptr};
  OrtAllocator* allocator_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenOnnxRuntime(
    const ModelFile& model, const SessionOptions& options) {
  FERRY_ASSIGN_OR_RETURN(const OrtApiBase* base,
                         LoadLibrary(options.onnxruntime_library));
  auto engine = std::make_unique<OnnxRuntime>(*base, model, options.threads);
  FERRY_RETURN_IF_ERROR(engine->Load());
  return engine;
}

}  // namespace ferry::runtime
