#ifndef FERRY_TESTS_OPERATORS_OPERATOR_LIST_H_
#define FERRY_TESTS_OPERATORS_OPERATOR_LIST_H_

#include <string>

namespace ferry::operator_tests {

// The section of docs/operators.md that lists the operators, with its heading.
std::string OperatorList();

}  // namespace ferry::operator_tests

#endif  // FERRY_TESTS_OPERATORS_OPERATOR_LIST_H_
