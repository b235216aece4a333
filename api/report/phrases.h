#ifndef FERRY_API_REPORT_PHRASES_H_
#define FERRY_API_REPORT_PHRASES_H_

// Puts members of a report's JSON into words.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/io/json.h"

namespace ferry {

// "1.5 MB".
std::string DescribeBytes(int64_t bytes);

namespace reporting {

struct NamedGraph {
  // Leads what is said of it: "encoder: ", or nothing if there is one graph.
  std::string prefix;
  Json report;
};
using Graphs = std::vector<NamedGraph>;
// The parts, and then the report itself.
Graphs GraphsOf(Json report);

inline std::string Text(Json json) { return std::string(json.text()); }
// Never negative, and small enough to be added up.
int64_t Count(Json json);
// JSON has null for an infinite error.
double ErrorOf(Json json);
std::string ErrorText(double error);
std::string OutcomeText(std::string_view outcome);
std::string Capitalized(std::string text);
// "net.py:7, in module encoder.0".
std::string Where(Json location);
// "mean KL divergence 0.0159"; empty if that was not measured.
std::string CostOf(Json quantization);
// The output that differs most, or else has the largest relative error.
Json WorstOutput(const std::vector<Json>& trials);

}  // namespace reporting
}  // namespace ferry

#endif  // FERRY_API_REPORT_PHRASES_H_
