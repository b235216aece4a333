#ifndef FERRY_TOOLS_CLI_SUGGEST_H_
#define FERRY_TOOLS_CLI_SUGGEST_H_

#include <string>
#include <string_view>
#include <vector>

namespace ferry::cli {

// "; did you mean NAME?", for the name that `typed` is most likely a slip for
// or a part of. Empty if none is close.
std::string DidYouMean(std::string_view typed,
                       const std::vector<std::string>& names);

}  // namespace ferry::cli

#endif  // FERRY_TOOLS_CLI_SUGGEST_H_
