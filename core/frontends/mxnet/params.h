#ifndef FERRY_CORE_FRONTENDS_MXNET_PARAMS_H_
#define FERRY_CORE_FRONTENDS_MXNET_PARAMS_H_

// The weights of an MXNet model.

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/tensor/tensor.h"

namespace ferry::mxnet {

// By name, without `arg:` or `aux:`.
using Params = std::map<std::string, HostTensor, std::less<>>;

bool LooksLikeParams(std::string_view content);

// Reads any version of the binary format. The tensors are views of `content`.
absl::StatusOr<Params> ParseParams(const Bytes& content);
// The same for a file, which may also be an .npz, as MXNet 2 writes.
absl::StatusOr<Params> ReadParams(const std::string& path);

// The NAME-0000.params or NAME.params beside NAME-symbol.json; empty if there
// is none. Several are an error.
absl::StatusOr<std::string> FindParams(const std::string& symbol_path);

// kUnknown for a code that MXNet does not define.
DType DTypeOfCode(int64_t code);

}  // namespace ferry::mxnet

#endif  // FERRY_CORE_FRONTENDS_MXNET_PARAMS_H_
