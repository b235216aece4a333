#include "ferry/backends/onnx/writer/publish.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

absl::StatusOr<std::string> WithDataIn(const std::string& file,
                                       const std::string& data) {
  FERRY_ASSIGN_OR_RETURN(const Bytes bytes, MapFile(file));
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes.view()))
    return absl::InvalidArgumentError(file + " is not an ONNX file");
  for (auto& weight : *model.mutable_graph()->mutable_initializer()) {
    for (auto& entry : *weight.mutable_external_data()) {
      if (entry.key() == "location") entry.set_value(data);
    }
  }
  return model.SerializeAsString();
}

}  // namespace

absl::Status PublishWrittenModel(const std::string& from,
                                 const std::string& path) {
  const std::string name = std::filesystem::path(path).filename(),
                    data = name + ".data", interim = name + ".interim";
  FERRY_ASSIGN_OR_RETURN(const auto folder, StagingFolder::Beside(path));
  const auto take = [&](const std::string& file, const std::string& as) {
    return std::rename(file.c_str(), folder->PathOf(as).c_str()) == 0
               ? absl::OkStatus()
               : absl::ErrnoToStatus(errno, "cannot move " + file);
  };
  if (std::error_code ignored;
      !std::filesystem::exists(from + ".data", ignored)) {
    FERRY_RETURN_IF_ERROR(take(from, name));
    return folder->Publish({name});
  }
  FERRY_ASSIGN_OR_RETURN(const std::string stand_in,
                         WithDataIn(from, folder->SpareName(data)));
  OutputFile file(folder->PathOf(interim), path);
  file.WriteAt(0, stand_in);
  FERRY_RETURN_IF_ERROR(file.Close());
  FERRY_RETURN_IF_ERROR(take(from + ".data", data));
  FERRY_RETURN_IF_ERROR(take(from, name));
  return folder->PublishPair(name, data, interim);
}

}  // namespace ferry
