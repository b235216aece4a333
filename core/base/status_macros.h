#ifndef FERRY_CORE_BASE_STATUS_MACROS_H_
#define FERRY_CORE_BASE_STATUS_MACROS_H_

#include <utility>

#define FERRY_RETURN_IF_ERROR(expression)                           \
  do {                                                              \
    if (auto status_ = (expression); !status_.ok()) return status_; \
  } while (false)

// Assigns the value of a StatusOr to `target`, or returns its error.
#define FERRY_ASSIGN_OR_RETURN(target, expression) \
  FERRY_ASSIGN_OR_RETURN_AS(FERRY_JOIN(result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define FERRY_ASSIGN_OR_RETURN_AS(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define FERRY_JOIN(a, b) FERRY_JOIN_EXPANDED(a, b)
#define FERRY_JOIN_EXPANDED(a, b) a##b

#endif  // FERRY_CORE_BASE_STATUS_MACROS_H_
