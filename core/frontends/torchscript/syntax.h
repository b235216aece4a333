#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_SYNTAX_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_SYNTAX_H_

// The Python-like code of a TorchScript archive. PyTorch prints it from its
// graph, so it has no operators, no comprehensions and no early exits.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/arg.h"

namespace ferry::torchscript {

// Type annotations are expressions too.
struct Expression {
  enum class Kind : uint8_t {
    kLiteral,
    kLocal,
    kGlobal,     // `name` is dotted: torch.add, CONSTANTS.c0.
    kAttribute,  // `name` of the operand.
    kSubscript,  // The operands are the container, then the indices.
    kCall,       // The operands are the function, then the arguments.
    kTuple,
    kList,
    kDict,  // The operands alternate keys and values.
  };

  bool IsGlobal(std::string_view wanted) const {
    return kind == Kind::kGlobal && name == wanted;
  }

  Kind kind = Kind::kLiteral;
  size_t offset = 0;  // In the file.
  Arg literal;
  std::string name;
  size_t slot = 0;      // Of a local variable.
  std::string keyword;  // Set on a keyword argument.
  std::vector<Expression> operands;
};

// For List[int], List[float] and List[bool]; unknown for any other type.
DType DeclaredItemType(const Expression& type);

struct Statement {
  enum class Kind : uint8_t {
    kEvaluate,
    kAssign,  // `target` may be a tuple.
    kIf,
    kWhile,
    kFor,  // `value` is the number of trips.
    kWith,
  };

  Kind kind = Kind::kEvaluate;
  std::optional<Expression> target;
  Expression value;
  std::vector<Statement> body, otherwise;
  // The variables that it is the first to assign are [first_slot, end_slot).
  size_t first_slot = 0, end_slot = 0;
  size_t end_offset = 0;
};

struct Function {
  struct Parameter {
    std::string name;
    Expression type;
    std::optional<Expression> fallback;
  };

  std::string name;
  // They have the first slots.
  std::vector<Parameter> parameters;
  std::vector<Statement> body;
  Expression result;
  // For each slot, the offset of its last use.
  std::vector<size_t> last_uses;
  // A function that cannot be read is only an error if it is called.
  absl::Status status;
};

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

struct Class {
  std::string base;  // Module, NamedTuple, Enum, or empty.
  std::vector<Function::Parameter> fields;
  ByName<Expression> constants;
  ByName<Function> methods;
};

struct Code {
  ByName<Class> classes;
  ByName<Function> functions;
};

// Errors give `file` and the line.
absl::StatusOr<Code> ParseCode(std::string_view text, std::string_view file);

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_SYNTAX_H_
