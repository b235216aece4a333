#include "ferry/backends/registry.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/backends/dynamo/dynamo.h"

namespace ferry {

BackendRegistry BackendRegistry::Builtin() {
  BackendRegistry registry;
  registry.backends_.push_back(std::make_shared<DynamoBackend>());
  return registry;
}

absl::Status BackendRegistry::Register(std::shared_ptr<const Backend> backend) {
  if (backend->name() == "auto" || Find(backend->name()).ok()) {
    return absl::AlreadyExistsError(
        absl::StrCat("the backend name '", backend->name(), "' is taken"));
  }
  backends_.push_back(std::move(backend));
  return absl::OkStatus();
}

absl::StatusOr<const Backend*> BackendRegistry::Find(
    std::string_view name) const {
  std::string names = "auto";
  for (const auto& backend : backends_) {
    if (name == "auto" || backend->name() == name) return backend.get();
    absl::StrAppend(&names, ", ", backend->name());
  }
  return absl::NotFoundError(absl::StrCat("there is no backend '", name,
                                          "'; the backends are: ", names));
}

}  // namespace ferry
