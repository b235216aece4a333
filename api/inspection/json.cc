// An inspection as JSON.

#include "nlohmann/json.hpp"

#include "ferry/api/inspection/inspection.h"
#include "ferry/core/base/version.h"

namespace ferry {
namespace {

using JsonValue = nlohmann::ordered_json;

JsonValue TextOrNull(std::string_view text) {
  return text.empty() ? JsonValue() : JsonValue(text);
}

JsonValue NodesAsJson(const std::vector<Inspection::FileNode>& nodes) {
  JsonValue array = JsonValue::array();
  for (const auto& [name, op, location] : nodes) {
    array.push_back(
        {{"name", name},
         {"op", op},
         {"location",
          {{"file", TextOrNull(location.file)},
           {"line", location.line > 0 ? JsonValue(location.line) : JsonValue()},
           {"code", TextOrNull(location.code)},
           {"module", TextOrNull(location.module)}}}});
  }
  return array;
}

}  // namespace

std::string Inspection::ToJson(const absl::Status& status,
                               int exit_code) const {
  constexpr std::string_view kRemedies[] = {"rewrite", "declare", "none",
                                            "unknown"};
  constexpr std::string_view kMissing[] = {"type", "rank", "size",
                                           "definition"};
  JsonValue json = {{"ferry", kVersion},
                    {"ok", status.ok()},
                    {"exit_code", exit_code},
                    {"error", TextOrNull(status.message())},
                    {"source", source},
                    {"target", target},
                    {"made_for", TextOrNull(made_for)},
                    {"opset", opset != 0 ? JsonValue(opset) : JsonValue()},
                    {"warning", TextOrNull(warning)},
                    {"obstacles", JsonValue::array()},
                    {"not_judged", JsonValue::array()}};
  for (const Obstacle& each : obstacles) {
    json["obstacles"].push_back(
        {{"row", each.row},
         {"reason", each.reason},
         {"seen_in", TextOrNull(each.seen_in)},
         {"remedy", kRemedies[static_cast<int>(each.remedy)]},
         {"excess", TextOrNull(each.excess)},
         {"count", each.nodes.size()},
         {"nodes", NodesAsJson(each.nodes)}});
  }
  for (const NotJudged& each : not_judged) {
    json["not_judged"].push_back(
        {{"missing", kMissing[static_cast<int>(each.missing)]},
         {"rows", each.rows},
         {"count", each.nodes.size()},
         {"nodes", NodesAsJson(each.nodes)}});
  }
  // A name from a model need not be UTF-8.
  return json.dump(-1, ' ', false, JsonValue::error_handler_t::replace) + "\n";
}

}  // namespace ferry
