#include "ferry/runtime/openvino/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace ferry::runtime::openvino {
namespace {

// Earlier releases number the element types differently.
constexpr int kFirstYear = 2026;

constexpr std::pair<DType, ElementType> kElementTypes[] = {
    {DType::kBool, 1}, {DType::kBF16, 2}, {DType::kF16, 3},  {DType::kF32, 4},
    {DType::kF64, 5},  {DType::kI8, 7},   {DType::kI16, 8},  {DType::kI32, 9},
    {DType::kI64, 10}, {DType::kU8, 16},  {DType::kU16, 17}, {DType::kU32, 18},
    {DType::kU64, 19}};

struct Version {
  const char* build = nullptr;  // "2026.5.1-23908-...".
  const char* description = nullptr;
};

// The library stays loaded, because its threads outlive every model.
void* OpenLibrary(const std::string& path) {
  // It looks for its plugins beside the path that it was opened by.
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  const bool is_path = !error && path.find('/') != std::string::npos;
  return dlopen((is_path ? real : path).c_str(), RTLD_NOW | RTLD_LOCAL);
}

absl::Status CannotLoad(std::string_view why) {
  return absl::UnavailableError(
      absl::StrCat("cannot load OpenVINO: ", why,
                   "; set FERRY_OPENVINO to the path of libopenvino_c.so"));
}

// Puts a message on one line, without the places in OpenVINO's source that it
// was passed through.
std::string OnOneLine(std::string_view message) {
  std::vector<std::string_view> lines;
  for (const std::string_view line :
       absl::StrSplit(message, '\n', absl::SkipWhitespace())) {
    if (!line.starts_with("Exception from "))
      lines.push_back(absl::StripAsciiWhitespace(line));
  }
  return absl::StrJoin(lines, " ");
}

}  // namespace

std::optional<ElementType> ElementTypeOf(DType dtype) {
  for (const auto& [ours, theirs] : kElementTypes) {
    if (ours == dtype) return theirs;
  }
  return std::nullopt;
}

DType DTypeOf(ElementType type) {
  for (const auto& [ours, theirs] : kElementTypes) {
    if (theirs == type) return ours;
  }
  return DType::kUnknown;
}

absl::StatusOr<Library> Library::Load(std::string path) {
  const char* const variable = std::getenv("FERRY_OPENVINO");
  if (path.empty() && variable != nullptr) path = variable;
  if (path.empty()) path = "libopenvino_c.so";
  void* const handle = OpenLibrary(path);
  if (handle == nullptr) return CannotLoad(dlerror());

  std::string missing;
  const auto find = [&]<typename F>(F*& function, const char* name) {
    function = reinterpret_cast<F*>(dlsym(handle, name));
    if (function == nullptr && missing.empty()) missing = name;
  };
  Code (*get_version)(Version*) = nullptr;
  void (*free_version)(Version*) = nullptr;
  find(get_version, "ov_get_openvino_version");
  find(free_version, "ov_version_free");
  Library library = {};
#define FERRY_FIND(name) find(library.name, "ov_" #name)
  FERRY_FIND(get_last_err_msg);
  FERRY_FIND(free);
  FERRY_FIND(core_create);
  FERRY_FIND(core_free);
  FERRY_FIND(core_compile_model_from_file);
  FERRY_FIND(compiled_model_inputs_size);
  FERRY_FIND(compiled_model_outputs_size);
  FERRY_FIND(compiled_model_input_by_name);
  FERRY_FIND(compiled_model_create_infer_request);
  FERRY_FIND(compiled_model_free);
  FERRY_FIND(output_const_port_free);
  FERRY_FIND(infer_request_set_tensor);
  FERRY_FIND(infer_request_start_async);
  FERRY_FIND(infer_request_wait);
  FERRY_FIND(infer_request_get_output_tensor_by_index);
  FERRY_FIND(infer_request_get_profiling_info);
  FERRY_FIND(profiling_info_list_free);
  FERRY_FIND(infer_request_free);
  FERRY_FIND(tensor_create_from_host_ptr);
  FERRY_FIND(tensor_get_element_type);
  FERRY_FIND(tensor_get_shape);
  FERRY_FIND(tensor_data);
  FERRY_FIND(tensor_free);
  FERRY_FIND(shape_free);
#undef FERRY_FIND
  if (!missing.empty())
    return CannotLoad(absl::StrCat(path, " has no function ", missing));

  Version version;
  if (get_version(&version) != 0)
    return CannotLoad(path + " does not tell its version");
  const std::string_view build = version.build;
  library.version = build.substr(0, build.find('-'));
  free_version(&version);
  int year = 0;
  if (!absl::SimpleAtoi(library.version.substr(0, 4), &year) ||
      year < kFirstYear) {
    return absl::UnavailableError(
        absl::StrCat(path, " is OpenVINO ", library.version, ", but ",
                     kFirstYear, " or later is needed"));
  }
  return library;
}

absl::Status Library::Check(Code code) const {
  if (code == 0) return absl::OkStatus();
  const char* const message = get_last_err_msg();
  const std::string text =
      message != nullptr ? OnOneLine(message) : absl::StrCat("error ", code);
  free(message);
  return absl::InvalidArgumentError("OpenVINO: " + text);
}

}  // namespace ferry::runtime::openvino
