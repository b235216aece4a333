#ifndef FERRY_CORE_TRACE_OPERAND_H_
#define FERRY_CORE_TRACE_OPERAND_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ferry/core/tensor/dtype.h"

namespace ferry {

class SymBool;
class SymInt;
class Tensor;

namespace trace {
struct TracedValue;
using TracedPtr = std::shared_ptr<TracedValue>;
}  // namespace trace

// NOLINTBEGIN(google-explicit-constructor): model code passes operands bare.

// As a last parameter with the default `{}`, it is the caller's file and line.
struct Here {
  Here(std::source_location at = std::source_location::current())
      : file(at.file_name()), line(static_cast<int>(at.line())) {}

  const char* file;
  int line;
};

// An operand with the place where it was written. Overloaded operators cannot
// have a default argument, so they learn their line from this.
template <typename T>
struct At {
  template <std::convertible_to<T> U>
  At(U&& given, Here at = {}) : value(std::forward<U>(given)), here(at) {}

  T value;
  Here here;
};

// Any argument of an operator. None is `{}`, nullopt, or an undefined Tensor.
class Operand {
 public:
  Operand() = default;
  Operand(std::nullopt_t) {}
  Operand(const Tensor& tensor);
  Operand(const SymInt& size);
  Operand(const SymBool& flag);
  template <std::integral T>
  Operand(T integer) : Operand(Integer(integer, std::same_as<T, bool>)) {}
  Operand(double real);
  Operand(std::string_view text);
  Operand(const char* text) : Operand(std::string_view(text)) {}
  Operand(const std::string& text) : Operand(std::string_view(text)) {}
  Operand(DType dtype);
  template <typename T>
  Operand(const std::optional<T>& item)
      : Operand(item ? Operand(*item) : Operand()) {}
  template <typename T>
  Operand(const std::vector<T>& items)
      : Operand(List({items.begin(), items.end()})) {}

  static Operand List(const std::vector<Operand>& items);

  // For Ferry's own use. Null for None.
  explicit Operand(trace::TracedPtr traced) : traced_(std::move(traced)) {}
  const trace::TracedPtr& traced() const { return traced_; }

 private:
  static Operand Integer(int64_t integer, bool is_flag);

  trace::TracedPtr traced_;
};

// An operand that is a number. It promotes as a Python number does.
struct Number : Operand {
  template <typename T>
    requires std::is_arithmetic_v<T>
  Number(T number) : Operand(number) {}
  Number(const SymInt& size) : Operand(size) {}
};

// NOLINTEND(google-explicit-constructor)

struct Keyword {
  std::string name;
  Operand value;
};

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_OPERAND_H_
