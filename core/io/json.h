#ifndef FERRY_CORE_IO_JSON_H_
#define FERRY_CORE_IO_JSON_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace ferry {

// A value inside a JsonDocument, which must outlive it. Asking for what is not
// there gives an empty answer, so that a path can be followed and checked once.
class Json {
 public:
  Json() = default;

  // False for null and for what is missing.
  explicit operator bool() const;
  // These take time in proportion to the size of the object or the index.
  Json operator[](std::string_view key) const;
  Json at(size_t index) const;

  std::optional<int64_t> AsInt() const;
  std::optional<double> AsDouble() const;
  std::optional<bool> AsBool() const;
  bool is_string() const;
  std::string_view text() const;
  std::vector<Json> items() const;
  std::vector<std::pair<std::string_view, Json>> members() const;
  // The first member of an object, which is how a tagged union is written.
  std::pair<std::string_view, Json> tagged() const;

 private:
  friend struct JsonAccess;

  // The parser's own handle. Hiding its type keeps its header out of this one.
  uint64_t handle_[2] = {};
  bool exists_ = false;
};

class JsonDocument {
 public:
  // Accepts a byte-order mark. Python's bare NaN, Infinity and -Infinity become
  // strings. An error gives the line.
  static absl::StatusOr<JsonDocument> Parse(std::string_view text);
  Json root() const { return root_; }

 private:
  std::shared_ptr<const void> storage_;
  Json root_;
};

// The line on which each item starts, of the array that is the member `key` of
// the object in `text`.
std::vector<int> LinesOfJsonItems(std::string_view text, std::string_view key);

}  // namespace ferry

#endif  // FERRY_CORE_IO_JSON_H_
