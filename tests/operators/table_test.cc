// The operator table is complete, and the docs list what it holds.

#include "ferry/core/ops/table.h"

#include <fstream>
#include <sstream>

#include "ferry/backends/onnx/lowering/lower.h"
#include "ferry/core/eval/apply.h"
#include "ferry/tests/operators/operator_list.h"
#include "ferry/tests/operators/samples.h"
#include "gtest/gtest.h"

namespace ferry::operator_tests {
namespace {

TEST(OperatorTable, EveryRowParsesAndHasSamples) {
  for (const ops::Operator& row : ops::AllOperators()) {
    ASSERT_FALSE(row.schema.names().empty()) << row.def->schema;
    if (ops::IsInternal(row.schema.names()[0])) continue;
    EXPECT_FALSE(SamplesOf(row).empty()) << row.def->schema;
  }
}

TEST(OperatorTable, EveryPrimitiveHasAKernelAndALowering) {
  for (const ops::Operator& row : ops::AllOperators()) {
    if (row.def->infer == nullptr) continue;
    const std::string& name = row.schema.names().at(0);
    EXPECT_TRUE(eval::HasKernel(name)) << name;
    // Functionalization removes writes.
    EXPECT_EQ(onnx_backend::HasLowering(name), name != "ferry::write") << name;
  }
}

TEST(OperatorTable, KnowsWhichFormsWrite) {
  for (const char* name : {"add_", "__iand__", "normal_", "dropout_"})
    EXPECT_TRUE(ops::FindOperator(name).in_place) << name;
  for (const char* name : {"add", "__and__", "python::and_", "t_copy"})
    EXPECT_FALSE(ops::FindOperator(name).in_place) << name;
}

TEST(OperatorTable, TheDocsListIt) {
  std::stringstream page;
  page << std::ifstream("docs/operators.md").rdbuf();
  EXPECT_TRUE(page.str().ends_with(OperatorList()))
      << "Run tests/operators/update.py list.";
}

}  // namespace
}  // namespace ferry::operator_tests
