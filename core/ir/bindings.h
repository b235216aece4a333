#ifndef FERRY_CORE_IR_BINDINGS_H_
#define FERRY_CORE_IR_BINDINGS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "ferry/core/ir/program.h"

namespace ferry {

// Values for the symbols of a program's input sizes.
class Bindings {
 public:
  // Solves declared sizes for their symbols, given the actual ones. A size that
  // cannot be solved, or that disagrees, is passed over.
  static Bindings Solve(std::span<const std::pair<Expr, int64_t>> sizes);
  // The same for the tensors that a program is called with.
  static Bindings OfInputs(const Program& program,
                           std::span<const HostTensor> inputs);

  // Nothing if a symbol has no value.
  std::optional<int64_t> Of(const Expr& size) const;
  std::optional<bool> Of(const Condition& cond) const;
  // "batch=2, seq=7".
  std::string ToString() const;
  bool operator==(const Bindings&) const = default;

  std::map<std::string, int64_t> values;

 private:
  Expr Substituted(const Expr& size) const;
};

// Whether the input is a number that gives its value to the symbol of its name.
bool IsSizeInput(const Program& program, const Value& input);

}  // namespace ferry

#endif  // FERRY_CORE_IR_BINDINGS_H_
