#include "ferry/backends/choose.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "ferry/backends/onnx/convert.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {
namespace {

std::string Indented(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\n", "\n  "}});
}

}  // namespace

absl::Status CheckBackendName(
    std::string_view name,
    std::span<const std::shared_ptr<const Backend>> others) {
  std::vector<std::string_view> names = {"auto", "dynamo", "legacy"};
  for (const auto& other : others) {
    if (std::ranges::count(names, other->name()) > 0) {
      return absl::AlreadyExistsError(
          absl::StrCat("the backend name '", other->name(), "' is taken"));
    }
    names.push_back(other->name());
  }
  if (std::ranges::count(names, name) > 0) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("there is no backend '", name,
                   "'; the backends are: ", absl::StrJoin(names, ", ")));
}

absl::Status CheckOpset(std::string_view name, int opset) {
  if (name == "dynamo")
    return onnx_backend::CheckOpset(name, onnx_backend::kFirstDynamoOpset,
                                    opset);
  if (name != "legacy" && name != "auto") return absl::OkStatus();
  return onnx_backend::CheckOpset("legacy", onnx_backend::kFirstOpset, opset);
}

absl::StatusOr<OnnxProgram> ExportWith(
    std::string_view name,
    std::span<const std::shared_ptr<const Backend>> others,
    const Program& source, const BackendOptions& options,
    std::vector<Attempt>& attempts) {
  FERRY_RETURN_IF_ERROR(CheckBackendName(name, others));
  const auto attempt = [&](const Backend& backend, const BackendOptions& with) {
    absl::StatusOr<OnnxProgram> result = backend.Export(source, with);
    attempts.push_back({std::string(backend.name()), result.status()});
    return result;
  };
  for (const auto& other : others) {
    if (other->name() == name) return attempt(*other, options);
  }
  if (name == "legacy") return attempt(LegacyBackend(), options);

  absl::StatusOr<OnnxProgram> first = attempt(DynamoBackend(), options);
  if (first.ok() || name != "auto" ||
      absl::IsFailedPrecondition(first.status()))
    return first;
  BackendOptions fallback = options;
  fallback.is_fallback = true;
  absl::StatusOr<OnnxProgram> second = attempt(LegacyBackend(), fallback);
  const std::string_view reason = first.status().message();
  if (second.ok()) {
    second->warnings.insert(
        second->warnings.begin(),
        absl::StrCat("the legacy backend was used, since dynamo failed: ",
                     reason));
    return second;
  }
  if (second.status() == first.status()) return second;
  return absl::Status(
      second.status().code(),
      absl::StrCat(second.status().message(),
                   "\nThat is the legacy backend's error. Before it, "
                   "dynamo failed:\n  ",
                   Indented(reason)));
}

}  // namespace ferry
