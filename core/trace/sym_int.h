#ifndef FERRY_CORE_TRACE_SYM_INT_H_
#define FERRY_CORE_TRACE_SYM_INT_H_

#include <concepts>
#include <cstdint>
#include <utility>
#include <vector>

#include "ferry/core/trace/operand.h"

namespace ferry {

// An integer that may depend on the sizes of the inputs. Division and remainder
// round down, as in Python.
class SymInt {
 public:
  template <std::integral T = int64_t>
  SymInt(T value = 0)  // NOLINT(google-explicit-constructor): a static size.
      : traced_(Operand(static_cast<int64_t>(value)).traced()) {}

  // The plain number. An export then needs the size to be static.
  int64_t value(Here here = {}) const;

  // For Ferry's own use.
  explicit SymInt(trace::TracedPtr traced) : traced_(std::move(traced)) {}
  const trace::TracedPtr& traced() const { return traced_; }

 private:
  trace::TracedPtr traced_;
};

using SymInts = std::vector<SymInt>;

// A condition on sizes.
class SymBool {
 public:
  // The export must prove this answer for the declared sizes, or assume it.
  explicit operator bool() const;

  // For a question whose answer only picks one of two ways to the same result.
  // Under SizeOblivious::kHalf it gives `fallback` unless the declared sizes
  // prove the opposite, and assumes nothing. Otherwise it is a plain `bool`.
  bool Or(bool fallback) const;

  // For Ferry's own use.
  explicit SymBool(trace::TracedPtr traced) : traced_(std::move(traced)) {}
  const trace::TracedPtr& traced() const { return traced_; }

 private:
  trace::TracedPtr traced_;
};

SymInt operator+(const At<SymInt>& a, const At<SymInt>& b);
SymInt operator-(const At<SymInt>& a, const At<SymInt>& b);
SymInt operator*(const At<SymInt>& a, const At<SymInt>& b);
SymInt operator/(const At<SymInt>& a, const At<SymInt>& b);
SymInt operator%(const At<SymInt>& a, const At<SymInt>& b);
SymInt operator-(const At<SymInt>& a);
SymInt Larger(const SymInt& a, const SymInt& b, Here here = {});
SymInt Smaller(const SymInt& a, const SymInt& b, Here here = {});

SymBool operator==(const At<SymInt>& a, const At<SymInt>& b);
SymBool operator!=(const At<SymInt>& a, const At<SymInt>& b);
SymBool operator<(const At<SymInt>& a, const At<SymInt>& b);
SymBool operator<=(const At<SymInt>& a, const At<SymInt>& b);
SymBool operator>(const At<SymInt>& a, const At<SymInt>& b);
SymBool operator>=(const At<SymInt>& a, const At<SymInt>& b);

// Unlike && and ||, these ask no question.
SymBool operator&(const At<SymBool>& a, const At<SymBool>& b);
SymBool operator|(const At<SymBool>& a, const At<SymBool>& b);
SymBool operator~(const At<SymBool>& a);

// States a condition without which the model has no result, as torch._check
// does. The export relies on it.
void Require(const SymBool& condition, Here here = {});

}  // namespace ferry

#endif  // FERRY_CORE_TRACE_SYM_INT_H_
