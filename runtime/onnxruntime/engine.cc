#include "ferry/runtime/onnxruntime/engine.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "onnxruntime_c_api.h"

namespace ferry::runtime {
namespace {

// The oldest version with every function used here, so that the library may be
// older than the headers.
constexpr uint32_t kApiVersion = 11;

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
  OnnxRuntime(const OrtApiBase& base, const ModelFile& model)
      : api_(*base.GetApi(kApiVersion)),
        version_(base.GetVersionString()),
        inputs_(model.inputs()),
        outputs_(model.outputs()) {}

  absl::Status Load(const std::string& path, int threads) {
    FERRY_ASSIGN_OR_RETURN(env_, Make(api_.CreateEnv, api_.ReleaseEnv,
                                      ORT_LOGGING_LEVEL_FATAL, "ferry"));
    FERRY_ASSIGN_OR_RETURN(
        const auto options,
        Make(api_.CreateSessionOptions, api_.ReleaseSessionOptions));
    FERRY_RETURN_IF_ERROR(
        Check(api_.SetIntraOpNumThreads(options.get(), threads)));
    // Otherwise its threads go on spinning while another device computes.
    FERRY_RETURN_IF_ERROR(Check(api_.AddSessionConfigEntry(
        options.get(), "session.force_spinning_stop", "1")));
    FERRY_ASSIGN_OR_RETURN(
        session_, Make(api_.CreateSession, api_.ReleaseSession, env_.get(),
                       path.c_str(), options.get()));
    return Check(api_.GetAllocatorWithDefaultOptions(&allocator_));
  }

  std::string description() const override { return "onnxruntime " + version_; }

  absl::StatusOr<std::vector<HostValue>> Run(std::span<const HostValue> inputs,
                                             const Observer& observer,
                                             RunReport& /*report*/) override {
    if (observer) {
      return absl::UnimplementedError(
          "ONNX Runtime does not show its nodes to an observer");
    }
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
        session_.get(), nullptr, input_names.data(), given.data(), given.size(),
        output_names.data(), results.size(), results.data())));
    for (OrtValue* result : results)
      owned.emplace_back(result, api_.ReleaseValue);
    std::vector<HostValue> outputs(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      FERRY_ASSIGN_OR_RETURN(outputs[i], FromOrt(results[i]));
    }
    return outputs;
  }

 private:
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
    if (const auto* tensor = std::get_if<HostTensor>(&value))
      return TensorToOrt(*tensor);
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

  absl::StatusOr<HostTensor> TensorFromOrt(OrtValue* value) const {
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
    HostTensor tensor = HostTensor::Uninitialized(DTypeFromOnnx(type), shape);
    if (tensor.numel() > 0)
      std::memcpy(tensor.bytes().mutable_data(), data, tensor.byte_size());
    return tensor;
  }

  absl::StatusOr<HostValue> FromOrt(OrtValue* value) const {
    int present = 0;
    if (value != nullptr)
      FERRY_RETURN_IF_ERROR(Check(api_.HasValue(value, &present)));
    if (present == 0) return HostValue();
    ONNXType kind = {};
    FERRY_RETURN_IF_ERROR(Check(api_.GetValueType(value, &kind)));
    if (kind == ONNX_TYPE_TENSOR) return TensorFromOrt(value);
    size_t count = 0;
    FERRY_RETURN_IF_ERROR(Check(api_.GetValueCount(value, &count)));
    std::vector<HostTensor> items(count);
    for (size_t i = 0; i < count; ++i) {
      FERRY_ASSIGN_OR_RETURN(const auto item,
                             Make(api_.GetValue, api_.ReleaseValue, value,
                                  static_cast<int>(i), allocator_));
      FERRY_ASSIGN_OR_RETURN(items[i], TensorFromOrt(item.get()));
    }
    return items;
  }

  const OrtApi& api_;
  std::string version_;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  Owned<OrtEnv> env_ = {nullptr, nullptr};
  Owned<OrtSession> session_ = {nullptr, nullptr};
  OrtAllocator* allocator_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenOnnxRuntime(
    const ModelFile& model, const SessionOptions& options) {
  FERRY_ASSIGN_OR_RETURN(const OrtApiBase* base,
                         LoadLibrary(options.onnxruntime_library));
  auto engine = std::make_unique<OnnxRuntime>(*base, model);
  FERRY_RETURN_IF_ERROR(engine->Load(model.path(), options.threads));
  return engine;
}

}  // namespace ferry::runtime
