#include "ferry/core/models/config.h"

#include <cmath>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/base/text.h"
#include "ferry/core/io/json.h"
#include "ferry/core/io/weight_files.h"
#include "nlohmann/json.hpp"

namespace ferry::models {

struct Config::File {
  std::string path;
  nlohmann::json root;
  absl::Status status;
};

absl::StatusOr<Config> Config::Read(const std::string& path) {
  constexpr size_t kMaxBytes = 64 << 20;
  FERRY_ASSIGN_OR_RETURN(const Bytes content, MapDownloadedFile(path));
  if (content.size() > kMaxBytes)
    return Invalid(path, " is larger than 64 MiB");
  const std::string text = AsUtf8(content.view());
  // This names the line of an error, and bounds the nesting.
  FERRY_RETURN_IF_ERROR(WithContext(JsonDocument::Parse(text).status(), path));
  Config config;
  config.file_ =
      std::make_shared<File>(path, nlohmann::json::parse(text, nullptr, false));
  config.value_ = &config.file_->root;
  if (config.value_->is_discarded())
    return Invalid(path, " has a bare NaN or Infinity, which is not JSON");
  if (!config.value_->is_structured())
    return Invalid(path, " holds no settings");
  return config;
}

Config Config::operator[](std::string_view key) const {
  Config member = *this;
  member.path_ = absl::StrCat(path_, path_.empty() ? "" : ".", key);
  if (is_set() && !json().is_object()) Reject("must be an object");
  const auto found = json().find(key);
  member.value_ = found != json().end() ? &*found : nullptr;
  return member;
}

Config Config::Either(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if ((*this)[key].is_set()) return (*this)[key];
  }
  return (*this)[*keys.begin()];
}

std::vector<Config> Config::items() const {
  std::vector<Config> items;
  if (is_set() && !json().is_array()) Reject("must be a list");
  for (size_t i = 0; json().is_array() && i < json().size(); ++i) {
    Config& item = items.emplace_back(*this);
    item.value_ = &json()[i];
    absl::StrAppend(&item.path_, "[", i, "]");
  }
  return items;
}

const nlohmann::json& Config::json() const {
  static const absl::NoDestructor<nlohmann::json> missing;
  return value_ != nullptr ? *value_ : *missing;
}

bool Config::is_set() const { return json().is_array() || !json().empty(); }
bool Config::is_null() const { return value_ != nullptr && value_->is_null(); }

bool Config::Flag(bool fallback) const {
  if (json().is_boolean()) return json().get<bool>();
  if (json() == 0 || json() == 1) return json() == 1;
  if (is_set()) Reject("must be true or false");
  return fallback;
}

double Config::Real(double fallback) const {
  if (json().is_number()) return json().get<double>();
  if (is_set()) Reject("must be a number");
  return fallback;
}

std::string Config::Text(std::string_view fallback) const {
  if (json().is_string()) return json().get<std::string>();
  if (is_set()) Reject("must be a string");
  return std::string(fallback);
}

int64_t Config::Integer(int64_t fallback) const {
  const double number = json().is_number() ? json().get<double>() : NAN;
  if (number == std::floor(number) && std::fabs(number) < 0x1p53)
    return static_cast<int64_t>(number);
  if (is_set()) Reject("must be a whole number");
  return fallback;
}

int64_t Config::Size(int64_t fallback, int64_t limit) const {
  const int64_t size = Integer(fallback);
  if (size >= 1 && size <= limit) return size;
  Reject(absl::StrCat("must be from 1 to ", limit));
  return 1;
}

std::string Config::Quoted() const {
  constexpr size_t kMaxLength = 100;
  const std::string text = json().dump(-1, ' ', true);
  return text.size() <= kMaxLength ? text : text.substr(0, kMaxLength) + "...";
}

void Config::Reject(std::string_view problem) const {
  file_->status.Update(Invalid(
      file_->path, ": ", path_.empty() ? "the content" : path_, " ", problem,
      value_ != nullptr ? absl::StrCat(", but it is ", Quoted())
                        : ", but it is missing"));
}

void Config::Unsupported() const {
  file_->status.Update(WithCause(
      absl::UnimplementedError(absl::StrCat(
          file_->path, ": Ferry does not implement ", path_, " = ", Quoted())),
      Cause::kNeedsCapture));
}

const absl::Status& Config::status() const { return file_->status; }

}  // namespace ferry::models
