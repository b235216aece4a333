#include "ferry/core/io/json.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/text.h"
#include "nlohmann/json.hpp"

namespace ferry {

namespace dom = simdjson::dom;

struct JsonAccess {
  static Json Wrap(const dom::element& element) {
    static_assert(sizeof element == sizeof Json::handle_);
    Json json;
    std::memcpy(json.handle_, &element, sizeof element);
    json.exists_ = true;
    return json;
  }

  template <typename T>
  static std::optional<T> As(const Json& json) {
    T value{};
    if (!json.exists_ || std::bit_cast<dom::element>(json.handle_).get(value))
      return std::nullopt;
    return value;
  }

  static bool HoldsValue(const Json& json) {
    return json.exists_ && !std::bit_cast<dom::element>(json.handle_).is_null();
  }
};

namespace {

std::string QuoteBareWords(std::string_view text) {
  std::string quoted;
  bool in_string = false;
  while (!text.empty()) {
    size_t length = in_string && text[0] == '\\' ? 2 : 1;
    std::string_view quote;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !text.starts_with(word)) continue;
      length = word.size();
      quote = "\"";
    }
    if (text[0] == '"') in_string = !in_string;
    quoted.append(quote).append(text.substr(0, length)).append(quote);
    text.remove_prefix(std::min(length, text.size()));
  }
  return quoted;
}

int LineBreaksIn(std::string_view text) {
  return static_cast<int>(
      std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r')));
}

// simdjson is fast, but does not tell where an error is.
std::string LineOfError(std::string_view text) {
  try {
    std::ignore =
        nlohmann::json::parse(text, [](int, auto, auto&) { return false; });
  } catch (const nlohmann::json::parse_error& error) {
    return absl::StrCat("line ",
                        1 + LineBreaksIn(text.substr(0, error.byte - 1)), ": ");
  } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch):
                                                // a number is too large.
  }
  return "";
}

}  // namespace

Json::operator bool() const { return JsonAccess::HoldsValue(*this); }

Json Json::operator[](std::string_view key) const {
  const std::optional<dom::object> object = JsonAccess::As<dom::object>(*this);
  dom::element member;
  return object && !object->at_key(key).get(member) ? JsonAccess::Wrap(member)
                                                    : Json();
}

Json Json::at(size_t index) const {
  const std::optional<dom::array> array = JsonAccess::As<dom::array>(*this);
  dom::element item;
  return array && !array->at(index).get(item) ? JsonAccess::Wrap(item) : Json();
}

std::optional<int64_t> Json::AsInt() const {
  return JsonAccess::As<int64_t>(*this);
}
std::optional<double> Json::AsDouble() const {
  return JsonAccess::As<double>(*this);
}
std::optional<bool> Json::AsBool() const { return JsonAccess::As<bool>(*this); }
bool Json::is_string() const {
  return JsonAccess::As<std::string_view>(*this).has_value();
}
std::string_view Json::text() const {
  return JsonAccess::As<std::string_view>(*this).value_or("");
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (const std::optional<dom::array> array =
          JsonAccess::As<dom::array>(*this)) {
    items.reserve(array->size());
    for (const dom::element item : *array)
      items.push_back(JsonAccess::Wrap(item));
  }
  return items;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> members;
  if (const std::optional<dom::object> object =
          JsonAccess::As<dom::object>(*this)) {
    for (const auto [key, value] : *object)
      members.emplace_back(key, JsonAccess::Wrap(value));
  }
  return members;
}

std::pair<std::string_view, Json> Json::tagged() const {
  const std::optional<dom::object> object = JsonAccess::As<dom::object>(*this);
  if (!object || object->size() == 0) return {};
  return {object->begin().key(), JsonAccess::Wrap(object->begin().value())};
}

absl::StatusOr<JsonDocument> JsonDocument::Parse(std::string_view text) {
  text = WithoutByteOrderMark(text);
  auto storage = std::make_shared<dom::document>();
  dom::parser parser;
  dom::element root;
  simdjson::error_code error =
      parser.parse_into_document(*storage, text.data(), text.size()).get(root);
  if (error) {
    const std::string quoted = QuoteBareWords(text);
    error = parser.parse_into_document(*storage, quoted).get(root);
    if (error) {
      return absl::InvalidArgumentError(absl::StrCat(
          error == simdjson::DEPTH_ERROR ? "" : LineOfError(quoted),
          "not valid JSON: ", simdjson::error_message(error)));
    }
  }
  JsonDocument document;
  document.storage_ = std::move(storage);
  document.root_ = JsonAccess::Wrap(root);
  return document;
}

std::vector<int> LinesOfJsonItems(std::string_view text, std::string_view key) {
  const simdjson::padded_string padded(text);
  simdjson::ondemand::parser parser;
  auto document = parser.iterate(padded);
  std::vector<int> lines;
  size_t counted = 0;
  simdjson::ondemand::array items;
  if (document[key].get(items)) return lines;
  for (auto item : items) {
    std::string_view token;
    if (item.raw_json_token().get(token)) break;
    const size_t start = token.data() - padded.data();
    lines.push_back((lines.empty() ? 1 : lines.back()) +
                    LineBreaksIn(text.substr(counted, start - counted)));
    counted = start;
  }
  return lines;
}

}  // namespace ferry
