#ifndef FERRY_CORE_IR_ARG_H_
#define FERRY_CORE_IR_ARG_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/tensor/tensor.h"
#include "ferry/shapes/cond.h"
#include "ferry/shapes/expr.h"

namespace ferry {

struct Value;

// An argument of a node: a value of the graph, a literal, or a list of them.
// Integers and booleans may be symbolic, so sizes need no nodes to compute
// them. An accessor for another kind returns an empty answer.
class Arg {
 public:
  enum class Kind : uint8_t {
    kNone,
    kValue,
    kInt,
    kBool,
    kFloat,
    kString,
    kDType,
    kTensor,
    kList,
  };

  // NOLINTBEGIN(google-explicit-constructor): calls list their arguments bare.
  Arg() = default;
  Arg(Value* value)
      : kind_(value ? Kind::kValue : Kind::kNone), value_(value) {}
  Arg(Expr integer) : kind_(Kind::kInt), integer_(std::move(integer)) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Arg(T integer) : Arg(Expr(integer)) {}
  Arg(const Condition& cond);
  template <std::same_as<bool> T>
  Arg(T flag) : kind_(Kind::kBool), integer_(flag ? 1 : 0) {}
  Arg(double real) : kind_(Kind::kFloat), real_(real) {}
  Arg(std::string_view text);
  Arg(const std::string& text) : Arg(std::string_view(text)) {}
  Arg(const char* text) : Arg(std::string_view(text)) {}
  Arg(DType dtype) : kind_(Kind::kDType), integer_(static_cast<int>(dtype)) {}
  Arg(HostTensor tensor);
  Arg(std::vector<Arg> items);
  template <typename T>
  Arg(const std::vector<T>& items)
      : Arg(std::vector<Arg>(items.begin(), items.end())) {}
  // NOLINTEND(google-explicit-constructor)

  Arg(const Arg&);
  Arg(Arg&&) noexcept;
  Arg& operator=(const Arg&);
  Arg& operator=(Arg&&) noexcept;
  ~Arg();

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }
  bool is_list() const { return kind_ == Kind::kList; }
  // Whether this is a Python number, literal or symbolic, but not a value.
  bool is_number() const {
    return kind_ == Kind::kInt || kind_ == Kind::kBool || kind_ == Kind::kFloat;
  }

  Value* value() const { return value_; }
  const Expr& expr() const { return integer_; }
  Condition cond() const;
  std::string_view text() const;
  DType dtype() const;
  const HostTensor* tensor() const;
  std::span<const Arg> items() const;
  // The number, if it is not symbolic. Booleans count as 0 and 1.
  std::optional<int64_t> AsInt() const;
  std::optional<double> AsDouble() const;
  // The items of a list of integers. `ints` reads symbolic ones as 0.
  std::vector<Expr> exprs() const;
  Dims ints() const;

  // Calls `visit` on this argument, or on each item of a list at any depth.
  template <typename Visitor>
  void ForEachLeaf(const Visitor& visit) const {
    if (!is_list()) visit(*this);
    for (const Arg& item : items()) item.ForEachLeaf(visit);
  }
  // A copy in which each leaf is `change(leaf)`.
  template <typename Change>
  Arg MapLeaves(const Change& change) const {
    if (!is_list()) return change(*this);
    std::vector<Arg> changed;
    changed.reserve(items().size());
    for (const Arg& item : items()) changed.push_back(item.MapLeaves(change));
    return changed;
  }

  // Floats and tensors compare by their bits.
  bool operator==(const Arg& other) const;

 private:
  template <typename T>
  const T* Boxed(Kind kind) const {
    return kind_ == kind ? static_cast<const T*>(boxed_.get()) : nullptr;
  }

  Kind kind_ = Kind::kNone;
  Value* value_ = nullptr;
  double real_ = 0;
  Expr integer_;
  std::shared_ptr<const void> boxed_;
};

struct NamedArg {
  bool operator==(const NamedArg&) const = default;

  std::string name;
  Arg arg;
};

}  // namespace ferry

#endif  // FERRY_CORE_IR_ARG_H_
