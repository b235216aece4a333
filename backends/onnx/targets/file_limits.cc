#include "ferry/backends/onnx/targets/file_limits.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/backends/onnx/targets/apply.h"

namespace ferry::onnx_backend {

Limit OpsetLimit(int first, int last, std::string seen_in) {
  return {"opsets", absl::StrCat("Opsets run from ", first, " to ", last),
          std::move(seen_in), [=](const FileFacts& file) {
            // A file that uses only other domains has none.
            return file.opset == 0 ||
                           (file.opset >= first && file.opset <= last)
                       ? ""
                       : absl::StrCat("opset ", file.opset);
          }};
}

Limit PortLimit(const std::vector<DType>& types, std::string seen_in) {
  return {
      "types-of-ports",
      absl::StrCat("Inputs and outputs are of ", absl::StrJoin(types, ", ")),
      std::move(seen_in), [=](const FileFacts& file) {
        std::vector<std::string> others;
        for (const auto& [name, dtype] : file.ports) {
          if (dtype != DType::kUnknown && std::ranges::count(types, dtype) == 0)
            others.push_back(absl::StrCat(name, " of ", dtype));
        }
        constexpr size_t kShown = 3;
        if (const size_t count = others.size(); count > kShown + 1) {
          others.resize(kShown);
          others.push_back(absl::StrCat("and ", count - kShown, " more"));
        }
        return absl::StrJoin(others, ", ");
      }};
}

FileFacts FactsOf(const OnnxProgram& model) {
  const Block& graph = model.program.graph;
  FileFacts facts = {.opset = model.opset};
  for (const auto& input : graph.params)
    facts.ports.push_back({"the input " + input->name, input->dtype()});
  const std::vector<std::string> names = OutputNames(model.program);
  for (size_t i = 0; i < names.size() && i < graph.results.size(); ++i)
    facts.ports.push_back(
        {"the output " + names[i], graph.results[i]->dtype()});
  return facts;
}

absl::Status CheckLimits(const Target& target, const FileFacts& facts) {
  for (const Limit& limit : target.limits) {
    if (const std::string excess = limit.excess(facts); !excess.empty())
      return Refusal(target, excess, limit.reason, limit.seen_in);
  }
  return absl::OkStatus();
}

}  // namespace ferry::onnx_backend
