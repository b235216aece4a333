#ifndef FERRY_BACKENDS_REGISTRY_H_
#define FERRY_BACKENDS_REGISTRY_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/backends/backend.h"

namespace ferry {

// The backends that an export can choose from, by name.
class BackendRegistry {
 public:
  // One that holds Ferry's own backends.
  static BackendRegistry Builtin();

  // Fails if the name is taken.
  absl::Status Register(std::shared_ptr<const Backend> backend);
  // "auto" is the first backend registered.
  absl::StatusOr<const Backend*> Find(std::string_view name) const;

 private:
  std::vector<std::shared_ptr<const Backend>> backends_;
};

}  // namespace ferry

#endif  // FERRY_BACKENDS_REGISTRY_H_
