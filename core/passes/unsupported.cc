#include "ferry/core/passes/unsupported.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/base/text.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/pin_layouts.h"
#include "ferry/core/passes/recorded_types.h"

namespace ferry {
namespace {

constexpr size_t kPlacesShown = 3;

struct OperatorUses {
  size_t count = 0;
  std::vector<std::string> places;
};

}  // namespace

bool IsSupported(const Node& node) {
  if (node.Is(kConstantOp) || node.Is(kIfOp) || node.Is(kLoopOp) ||
      node.Is(kAssumeOp) || node.Is(kLayoutOp))
    return true;
  return !ops::IsInternal(node.op) && !ops::FindOperator(node.op).rows.empty();
}

absl::Status CheckSupported(const Block& graph,
                            const std::function<bool(const Node&)>& handled) {
  std::map<std::string, OperatorUses> missing;
  Walk(graph, [&](const Node& node) {
    if (IsSupported(node) || (handled && handled(node))) return;
    OperatorUses& uses = missing[node.op];
    ++uses.count;
    const std::string place = Cite(node.location);
    if (uses.places.size() < kPlacesShown &&
        std::ranges::count(uses.places, place) == 0) {
      uses.places.push_back(place);
    }
  });
  if (missing.empty()) return absl::OkStatus();
  std::vector<std::string_view> names;
  std::string details;
  for (const auto& [name, uses] : missing) {
    names.push_back(name);
    absl::StrAppend(&details, "\n", name, ", ", Counted(uses.count, "use"),
                    absl::StrJoin(uses.places, ""));
  }
  return absl::UnimplementedError(
      absl::StrCat(Counted(names.size(), "unsupported operator"), ": ",
                   absl::StrJoin(names, ", "), details,
                   "\n`ferry ops` lists the supported ones.",
                   RecordsTypes(graph) ? " ExportedProgram.run_decompositions()"
                                         " replaces many others by them."
                                       : ""));
}

}  // namespace ferry
