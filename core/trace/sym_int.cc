#include "ferry/core/trace/sym_int.h"

#include "ferry/core/trace/context.h"

namespace ferry {
namespace {

bool DecideCondition(const trace::TracedPtr& condition,
                     std::optional<bool> fallback) {
  trace::Context& context = trace::Context::Current();
  const absl::StatusOr<bool> answer = condition->status.ok()
                                          ? context.Branch(condition, fallback)
                                          : condition->status;
  context.Report(answer.status());
  return answer.value_or(false);
}

}  // namespace

int64_t SymInt::value(Here here) const {
  return trace::ExampleValueOf(traced_, here).AsInt().value_or(0);
}

SymBool::operator bool() const {
  return DecideCondition(traced_, std::nullopt);
}
bool SymBool::Or(bool fallback) const {
  return DecideCondition(traced_, fallback);
}

#define FERRY_BINARY(Result, function, Given, op)                      \
  Result function(const At<Given>& a, const At<Given>& b) {            \
    return Result(                                                     \
        trace::Invoke("python::" op, {a.value, b.value}, {}, a.here)); \
  }
FERRY_BINARY(SymInt, operator+, SymInt, "add")
FERRY_BINARY(SymInt, operator-, SymInt, "sub")
FERRY_BINARY(SymInt, operator*, SymInt, "mul")
FERRY_BINARY(SymInt, operator/, SymInt, "floordiv")
FERRY_BINARY(SymInt, operator%, SymInt, "mod")
FERRY_BINARY(SymBool, operator==, SymInt, "eq")
FERRY_BINARY(SymBool, operator!=, SymInt, "ne")
FERRY_BINARY(SymBool, operator<, SymInt, "lt")
FERRY_BINARY(SymBool, operator<=, SymInt, "le")
FERRY_BINARY(SymBool, operator>, SymInt, "gt")
FERRY_BINARY(SymBool, operator>=, SymInt, "ge")
FERRY_BINARY(SymBool, operator&, SymBool, "and_")
FERRY_BINARY(SymBool, operator|, SymBool, "or_")
#undef FERRY_BINARY

SymInt operator-(const At<SymInt>& a) {
  return SymInt(trace::Invoke("python::neg", {a.value}, {}, a.here));
}

SymBool operator~(const At<SymBool>& a) {
  return SymBool(trace::Invoke("python::sym_not", {a.value}, {}, a.here));
}

SymInt Larger(const SymInt& a, const SymInt& b, Here here) {
  return SymInt(trace::Invoke("python::sym_max", {a, b}, {}, here));
}

SymInt Smaller(const SymInt& a, const SymInt& b, Here here) {
  return SymInt(trace::Invoke("python::sym_min", {a, b}, {}, here));
}

void Require(const SymBool& condition, Here here) {
  trace::Invoke("_assert_scalar",
                {condition, "a required condition does not hold"}, {}, here);
}

}  // namespace ferry
