#ifndef FERRY_CORE_FRONTENDS_MXNET_JSON_TEXT_H_
#define FERRY_CORE_FRONTENDS_MXNET_JSON_TEXT_H_

// What the JSON parser does not tell about a symbol file's text.

#include <string>
#include <string_view>
#include <vector>

namespace ferry::mxnet {

// Without a byte-order mark. UTF-16, as Windows tools write, is converted.
std::string AsUtf8(std::string_view content);

struct JsonLines {
  // Where each item of the top-level array "nodes" starts.
  std::vector<int> nodes;
  // Where the text stops being JSON, or its last line.
  int end = 1;
};
JsonLines FindLines(std::string_view text);

}  // namespace ferry::mxnet

#endif  // FERRY_CORE_FRONTENDS_MXNET_JSON_TEXT_H_
