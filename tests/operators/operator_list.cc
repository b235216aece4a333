#include "ferry/tests/operators/operator_list.h"

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ferry/backends/backend.h"
#include "ferry/tests/operators/samples.h"

namespace ferry::operator_tests {
namespace {

constexpr int kFirstOpset = 11;

int FirstOpsetOf(const Sample& sample) {
  const absl::StatusOr<Program> program = sample.ToProgram();
  int opset = kFirstOpset;
  while (program.ok()) {
    const int named = OpsetNamedBy(
        LegacyBackend().Export(*program, {.opset = opset}).status());
    if (named <= opset) break;
    opset = named;
  }
  return opset;
}

// " (16)" if all samples need that opset, and " (11, 16)" if only some do.
std::string Needs(const std::set<int>& opsets) {
  if (opsets.empty() || *opsets.rbegin() == kFirstOpset) return "";
  return absl::StrCat(" (", absl::StrJoin(opsets, ", "), ")");
}

}  // namespace

std::string OperatorList() {
  std::map<std::string_view, std::set<std::string>> families;
  std::map<std::string, std::set<int>> opsets;
  for (const ops::Operator& row : ops::AllOperators()) {
    if (ops::IsInternal(row.schema.names().at(0))) continue;
    std::set<int> needed;
    for (const Sample& sample : SamplesOf(row)) {
      // That type's own need is the same for all operators.
      if (sample.arguments.find("bf16") == std::string::npos)
        needed.insert(FirstOpsetOf(sample));
    }
    for (const std::string_view full : row.schema.names()) {
      const std::string name(absl::StripPrefix(full, "aten::"));
      if (!opsets.contains(name)) families[row.family].insert(name);
      opsets[name].insert(needed.begin(), needed.end());
    }
  }
  std::string text = absl::StrCat(
      "## List of operators\n\n", opsets.size(),
      " operators, without their in-place and `_copy` forms. Numbers in\n"
      "parentheses are the first opsets that the operator's variants export "
      "to.\n"
      "The others export to every opset.\n\n| Family | Operators |\n| --- | "
      "--- |\n");
  for (const auto& [family, names] : families) {
    const auto entry = [&](std::string* out, const std::string& name) {
      absl::StrAppend(out, "`", name, "`", Needs(opsets[name]));
    };
    absl::StrAppend(&text, "| ", family, " | ",
                    absl::StrJoin(names, ", ", entry), " |\n");
  }
  return text;
}

}  // namespace ferry::operator_tests
