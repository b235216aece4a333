#include "ferry/tools/cli/describe.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/core/ir/declared_sizes.h"

namespace ferry::cli {

std::string DescribeSignature(const Program& program,
                              const std::vector<std::string>& output_names) {
  const Block& graph = program.graph;
  int width = 0;
  for (const auto& input : graph.params)
    width = std::max<int>(width, input->name.size());
  for (const std::string& name : output_names)
    width = std::max<int>(width, name.size());
  std::string text;
  for (const auto& input : graph.params) {
    absl::StrAppendFormat(&text, "  input   %-*s  %s\n", width, input->name,
                          input->type.ToString());
  }
  for (size_t i = 0; i < output_names.size() && i < graph.results.size(); ++i) {
    absl::StrAppendFormat(&text, "  output  %-*s  %s\n", width, output_names[i],
                          graph.results[i]->type.ToString());
  }
  if (const std::vector<std::string> conditions = DeclaredSizes(program);
      !conditions.empty()) {
    absl::StrAppend(&text, "  sizes   ", absl::StrJoin(conditions, "; "), "\n");
  }
  return text;
}

std::string DescribeBytes(int64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1000;
  const char* prefix = "kMGTPE";
  while (amount >= 999.95) {
    amount /= 1000;
    ++prefix;
  }
  return absl::StrFormat("%.1f %cB", amount, *prefix);
}

}  // namespace ferry::cli
