#ifndef FERRY_CORE_IO_ONNX_FILE_H_
#define FERRY_CORE_IO_ONNX_FILE_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"
#include "ferry/core/tensor/value_info.h"

namespace onnx {
class ModelProto;
class TensorProto;
class ValueInfoProto;
}  // namespace onnx

namespace ferry {

// Whether the content starts as an ONNX model does. Reads a few bytes.
bool LooksLikeOnnx(std::string_view content);

ValueInfo DescribeValue(const onnx::ValueInfoProto& value);

// An ONNX file whose large weights stay in the mapping. In `proto()` they
// appear as external data that is located in the model's own file. Include
// "onnx/onnx_pb.h" to look inside it.
class ModelFile {
 public:
  static absl::StatusOr<ModelFile> Open(const std::string& path);
  // For content that is already at hand. External data is found beside `path`.
  static absl::StatusOr<ModelFile> Parse(const Bytes& content,
                                         const std::string& path);

  const std::string& path() const { return path_; }
  const onnx::ModelProto& proto() const { return *proto_; }
  // Without the inputs that an initializer supplies.
  const std::vector<ValueInfo>& inputs() const { return inputs_; }
  const std::vector<ValueInfo>& outputs() const { return outputs_; }

  // The elements of a tensor of this model, wherever they are stored. External
  // data is mapped on first use, and must lie inside the model's folder.
  absl::StatusOr<HostTensor> Tensor(const onnx::TensorProto& tensor);

 private:
  ModelFile() = default;
  absl::StatusOr<Bytes> MapLocation(const std::string& location);
  absl::StatusOr<HostTensor> ExternalTensor(const onnx::TensorProto& tensor);

  std::string path_;
  std::shared_ptr<const onnx::ModelProto> proto_;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  std::map<std::string, Bytes> mappings_;  // By location.
};

}  // namespace ferry

#endif  // FERRY_CORE_IO_ONNX_FILE_H_
