#ifndef FERRY_CORE_IO_TORCH_SAVE_H_
#define FERRY_CORE_IO_TORCH_SAVE_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ferry/core/io/pickle.h"

// Files that torch.save writes: a zip archive with a pickle and its storages.
namespace ferry {

// With `allows_calls`, a call of an allowed class or function is a record too.
absl::StatusOr<Pickle> ReadTorchSave(
    const Bytes& file,
    std::function<bool(std::string_view)> allows_class = nullptr,
    bool allows_calls = false);

// Whether it has the form of before PyTorch 1.6: pickles, and then storages.
bool IsLegacyTorchSave(std::string_view content);

// For a file of either form that holds a dict of tensors by name.
using TensorsByName = std::map<std::string, HostTensor, std::less<>>;
absl::StatusOr<TensorsByName> ReadStateDict(const Bytes& file);

}  // namespace ferry

#endif  // FERRY_CORE_IO_TORCH_SAVE_H_
