#ifndef FERRY_CORE_MODELS_CONFIG_H_
#define FERRY_CORE_MODELS_CONFIG_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "nlohmann/json_fwd.hpp"

namespace ferry::models {

// A checkpoint's JSON file, or a value in it. A setting of the wrong kind gives
// the fallback, and the first such error sticks, so that a family's definition
// reads without a check after each setting.
class Config {
 public:
  static absl::StatusOr<Config> Read(const std::string& path);

  // The member with this key, or with the first of these spellings that is set.
  Config operator[](std::string_view key) const;
  Config Either(std::initializer_list<std::string_view> keys) const;
  // This value if it is set, and otherwise `other`.
  Config Or(const Config& other) const { return is_set() ? *this : other; }
  std::vector<Config> items() const;

  // False for null, for an empty object, and for what is missing.
  bool is_set() const;
  // As Python's `is None`, for a key that is there.
  bool is_null() const;
  const nlohmann::json& json() const;

  // Each gives its fallback unless the value is set.
  bool Flag(bool fallback) const;
  double Real(double fallback) const;
  std::string Text(std::string_view fallback = "") const;
  int64_t Integer(int64_t fallback) const;
  // An integer from 1 to `limit`.
  int64_t Size(int64_t fallback, int64_t limit = INT32_MAX) const;
  // For a setting that null turns off. The fallback is for a missing key.
  int64_t SizeOrZero(int64_t fallback) const {
    return is_null() ? 0 : is_set() ? Size(1) : fallback;
  }
  double RealOrZero(double fallback) const {
    return is_null() ? 0 : Real(fallback);
  }

  // Records that the value is wrong: "KEY `problem`".
  void Reject(std::string_view problem) const;
  // Records that Ferry does not implement this value, though transformers does.
  void Unsupported() const;
  const absl::Status& status() const;

 private:
  struct File;

  std::string Quoted() const;

  std::shared_ptr<File> file_;
  const nlohmann::json* value_ = nullptr;  // Null if missing.
  std::string path_;                       // Its dotted key.
};

}  // namespace ferry::models

#endif  // FERRY_CORE_MODELS_CONFIG_H_
