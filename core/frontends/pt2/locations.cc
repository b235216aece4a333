#include "ferry/core/frontends/pt2/locations.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace ferry::pt2 {
namespace {

// Entries are `key,path,class`, from the root inwards.
std::string_view InnermostModule(std::string_view stack) {
  const std::vector<std::string_view> fields =
      absl::StrSplit(stack.substr(stack.rfind(';') + 1), ',');
  return fields.size() == 3 && !fields[1].starts_with("_empty_nn_module")
             ? fields[1]
             : "";
}

}  // namespace

// A frame is `File "net.py", line 7, in forward`, then the line's text.
Location FromStackTrace(std::string_view trace) {
  Location best;
  bool best_is_authors = false;
  for (const std::string_view frame :
       absl::StrSplit(trace, "File \"", absl::SkipWhitespace())) {
    using Pair = std::pair<std::string_view, std::string_view>;
    const auto [file, rest] = Pair(absl::StrSplit(frame, "\", line "));
    const bool authors = !absl::StrContains(file, "/torch/") &&
                         !absl::StrContains(file, "\\torch\\") &&
                         !file.starts_with("torch/") && !file.starts_with('<');
    int line = 0;
    if ((best_is_authors && !authors) ||
        !absl::SimpleAtoi(rest.substr(0, rest.find(',')), &line)) {
      continue;
    }
    const std::string_view code = Pair(absl::StrSplit(rest, '\n')).second;
    best = {std::string(file), line,
            std::string(absl::StripAsciiWhitespace(code))};
    best_is_authors = authors;
  }
  return best;
}

LocationPtr Locations::Of(const Json& metadata) {
  const std::string_view trace = metadata["stack_trace"].text();
  const std::string_view module =
      InnermostModule(metadata["nn_module_stack"].text());
  if (trace.empty() && module.empty()) return nullptr;
  LocationPtr& known = known_[{trace, module}];
  if (known == nullptr) {
    Location location = FromStackTrace(trace);
    location.module = module;
    known = std::make_shared<const Location>(std::move(location));
  }
  return known;
}

}  // namespace ferry::pt2
