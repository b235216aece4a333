#ifndef FERRY_RUNTIME_DEVICE_NAMES_H_
#define FERRY_RUNTIME_DEVICE_NAMES_H_

#include <optional>
#include <string>
#include <string_view>

namespace ferry::runtime {

// 0 for "cuda", N for "cuda:N", and nothing for any other name.
std::optional<int> GpuOrdinal(std::string_view device);

bool IsDeviceName(std::string_view device);

// The valid names, for a message.
std::string DeviceChoices();

}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_DEVICE_NAMES_H_
