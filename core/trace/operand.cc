#include "ferry/core/trace/operand.h"

#include "ferry/core/trace/context.h"

namespace ferry {

Operand::Operand(const Tensor& tensor) : traced_(tensor.traced()) {}
Operand::Operand(const SymInt& size) : traced_(size.traced()) {}
Operand::Operand(const SymBool& flag) : traced_(flag.traced()) {}
Operand::Operand(double real) : traced_(trace::TracedOf(real)) {}
Operand::Operand(std::string_view text) : traced_(trace::TracedOf(text)) {}
Operand::Operand(DType dtype) : traced_(trace::TracedOf(dtype)) {}

Operand Operand::Integer(int64_t integer, bool is_flag) {
  return Operand(trace::TracedOf(is_flag ? Arg(integer != 0) : Arg(integer)));
}

Operand Operand::List(const std::vector<Operand>& items) {
  trace::TracedValues traced_values;
  for (const Operand& item : items) traced_values.push_back(item.traced());
  return Operand(trace::ListOf(std::move(traced_values)));
}

}  // namespace ferry
