#ifndef FERRY_CORE_IR_OP_NAME_H_
#define FERRY_CORE_IR_OP_NAME_H_

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace ferry {

class OpName;

namespace internal {
template <typename T>
concept Text =
    std::convertible_to<const T&, std::string_view> && !std::same_as<T, OpName>;
}  // namespace internal

// The name of an operator, interned: each distinct text is stored once, for the
// life of the process, and two names are told apart by one integer. A constant
// needs no table, so any file can define one:
//   constexpr OpName kRelu = "Relu";
// It also reads as a string, which is what `Node::op` was in the first release.
class OpName {
 public:
  constexpr OpName() : OpName("") {}
  // NOLINTBEGIN(google-explicit-constructor)
  template <internal::Text T>
  constexpr OpName(const T& text) : text_(text), hash_(HashOf(text_)) {
    if (!std::is_constant_evaluated()) text_ = Intern(text_);
  }
  constexpr operator std::string_view() const { return text_; }
  operator std::string() const { return std::string(text_); }
  // NOLINTEND(google-explicit-constructor)

  constexpr std::string_view text() const { return text_; }
  constexpr size_t hash() const { return hash_; }
  bool IsAnyOf(std::span<const OpName> names) const;

  friend constexpr bool operator==(const OpName& a, const OpName& b) {
    return a.hash_ == b.hash_ &&
           (a.text_.data() == b.text_.data() || a.text_ == b.text_);
  }
  template <internal::Text T>
  friend constexpr bool operator==(const OpName& a, const T& b) {
    return a.text_ == std::string_view(b);
  }
  friend constexpr auto operator<=>(const OpName& a, const OpName& b) {
    return a.text_ <=> b.text_;
  }
  template <typename H>
  friend H AbslHashValue(H state, const OpName& name) {
    return H::combine(static_cast<H&&>(state), name.hash_);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const OpName& name) {
    sink.Append(name.text_);
  }
  friend std::ostream& operator<<(std::ostream& out, const OpName& name);

  // As in std::string.
  const char* c_str() const { return text_.data(); }
  const char* data() const { return text_.data(); }
  const char* begin() const { return text_.data(); }
  const char* end() const { return text_.data() + text_.size(); }
  size_t size() const { return text_.size(); }
  size_t length() const { return text_.size(); }
  bool empty() const { return text_.empty(); }
  char operator[](size_t i) const { return text_.data()[i]; }
  int compare(std::string_view other) const { return text_.compare(other); }
  bool starts_with(const auto& part) const { return text_.starts_with(part); }
  bool ends_with(const auto& part) const { return text_.ends_with(part); }
  size_t find(const auto& part, size_t from = 0) const {
    return text_.find(part, from);
  }
  size_t rfind(const auto& part, size_t from = std::string::npos) const {
    return text_.rfind(part, from);
  }
  size_t find_first_of(const auto& set, size_t from = 0) const {
    return text_.find_first_of(set, from);
  }
  size_t find_last_of(const auto& set, size_t from = std::string::npos) const {
    return text_.find_last_of(set, from);
  }
  char front() const { return text_.front(); }
  char back() const { return text_.back(); }
  std::string substr(size_t from, size_t count = std::string::npos) const {
    return std::string(text_.substr(from, count));
  }
  OpName& operator+=(std::string_view tail);
  template <typename T>
    requires internal::Text<T> || std::same_as<T, char>
  friend std::string operator+(const OpName& a, const T& b) {
    return std::string(a.text_) += b;
  }
  template <internal::Text T>
  friend std::string operator+(const T& a, const OpName& b) {
    return std::string(a) += b.text_;
  }

 private:
  // FNV-1a, which can be computed at compile time.
  static constexpr uint64_t HashOf(std::string_view text) {
    uint64_t hash = 0xCBF29CE484222325;
    for (const char c : text)
      hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001B3;
    return hash;
  }
  static std::string_view Intern(std::string_view text);

  std::string_view text_;
  uint64_t hash_;
};

}  // namespace ferry

// Lets algorithms such as std::ranges::find compare a name with any text.
template <ferry::internal::Text T>
struct std::common_type<ferry::OpName, T> {
  using type = std::string_view;
};
template <ferry::internal::Text T>
struct std::common_type<T, ferry::OpName> {
  using type = std::string_view;
};

template <>
struct std::hash<ferry::OpName> {
  size_t operator()(const ferry::OpName& name) const { return name.hash(); }
};

#endif  // FERRY_CORE_IR_OP_NAME_H_
