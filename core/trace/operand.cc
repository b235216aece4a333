#include "ferry/core/trace/operand.h"

#include "ferry/core/trace/context.h"

namespace ferry {

Operand::Operand(const Tensor& tensor) : cell_(tensor.cell()) {}
Operand::Operand(const SymInt& size) : cell_(size.cell()) {}
Operand::Operand(const SymBool& flag) : cell_(flag.cell()) {}
Operand::Operand(double real) : cell_(trace::CellOf(real)) {}
Operand::Operand(std::string_view text) : cell_(trace::CellOf(text)) {}
Operand::Operand(DType dtype) : cell_(trace::CellOf(dtype)) {}

Operand Operand::Integer(int64_t integer, bool is_flag) {
  return Operand(trace::CellOf(is_flag ? Arg(integer != 0) : Arg(integer)));
}

Operand Operand::List(const std::vector<Operand>& items) {
  trace::Cells cells;
  for (const Operand& item : items) cells.push_back(item.cell());
  return Operand(trace::ListOf(std::move(cells)));
}

}  // namespace ferry
