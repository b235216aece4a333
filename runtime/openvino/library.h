#ifndef FERRY_RUNTIME_OPENVINO_LIBRARY_H_
#define FERRY_RUNTIME_OPENVINO_LIBRARY_H_

// The part of OpenVINO's C API that Ferry calls. It is declared here, so that
// building Ferry needs nothing of OpenVINO.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/dtype.h"

namespace ferry::runtime::openvino {

struct Core;
struct CompiledModel;
struct Port;
struct Request;
struct Tensor;

struct Shape {
  int64_t rank = 0;
  int64_t* dims = nullptr;
};

struct NodeTime {
  static constexpr int kExecuted = 2;

  int status;
  int64_t real_time, cpu_time;  // Microseconds, as a mean of all runs so far.
  const char *node_name, *exec_type, *node_type;
};
struct NodeTimes {
  NodeTime* items = nullptr;
  size_t size = 0;
};

using Code = int;  // 0 for success.
inline constexpr Code kWrongArgument = -14;

using ElementType = int;

std::optional<ElementType> ElementTypeOf(DType dtype);
// kUnknown for a type that Ferry does not exchange with OpenVINO.
DType DTypeOf(ElementType type);

// Each function is OpenVINO's of the same name with the prefix `ov_`.
struct Library {
  // Loads libopenvino_c from `path`, or else from $FERRY_OPENVINO, or else from
  // the dynamic loader's search path. Its errors are kUnavailable.
  static absl::StatusOr<Library> Load(std::string path);

  // The outcome of the call that has just returned `code`.
  absl::Status Check(Code code) const;

  std::string version;  // "2026.5.1".

  const char* (*get_last_err_msg)();
  void (*free)(const char*);
  Code (*core_create)(Core**);
  void (*core_free)(Core*);
  // It takes `count` more strings: the names and values of properties.
  Code (*core_compile_model_from_file)(const Core*, const char* path,
                                       const char* device, size_t count,
                                       CompiledModel**, ...);
  Code (*compiled_model_inputs_size)(const CompiledModel*, size_t*);
  Code (*compiled_model_outputs_size)(const CompiledModel*, size_t*);
  Code (*compiled_model_input_by_name)(const CompiledModel*, const char*,
                                       Port**);
  Code (*compiled_model_create_infer_request)(const CompiledModel*, Request**);
  void (*compiled_model_free)(CompiledModel*);
  void (*output_const_port_free)(Port*);
  Code (*infer_request_set_tensor)(Request*, const char* name, const Tensor*);
  Code (*infer_request_start_async)(Request*);
  Code (*infer_request_wait)(Request*);
  Code (*infer_request_get_output_tensor_by_index)(const Request*, size_t,
                                                   Tensor**);
  Code (*infer_request_get_profiling_info)(const Request*, NodeTimes*);
  void (*profiling_info_list_free)(NodeTimes*);
  void (*infer_request_free)(Request*);
  Code (*tensor_create_from_host_ptr)(ElementType, Shape, void*, Tensor**);
  Code (*tensor_get_element_type)(const Tensor*, ElementType*);
  Code (*tensor_get_shape)(const Tensor*, Shape*);
  Code (*tensor_data)(const Tensor*, void**);
  void (*tensor_free)(Tensor*);
  Code (*shape_free)(Shape*);
};

}  // namespace ferry::runtime::openvino

#endif  // FERRY_RUNTIME_OPENVINO_LIBRARY_H_
