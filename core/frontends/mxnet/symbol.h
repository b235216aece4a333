#ifndef FERRY_CORE_FRONTENDS_MXNET_SYMBOL_H_
#define FERRY_CORE_FRONTENDS_MXNET_SYMBOL_H_

// The graph in a NAME-symbol.json, in one form for every version of MXNet.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/graph.h"

namespace ferry::mxnet {

struct Symbol {
  // One output of a node.
  struct Entry {
    size_t node = 0;
    size_t output = 0;
  };

  struct Node {
    bool is_variable() const { return op == "null"; }

    std::string op;
    std::string name;
    std::map<std::string, std::string, std::less<>> attributes;
    std::vector<Entry> inputs;  // Variables, or nodes that come earlier.
    LocationPtr location;
  };

  std::vector<Node> nodes;
  std::vector<Entry> heads;
  // Whether an array may have no axes, and a size of 0 is not "unknown".
  bool numpy_shapes = false;
  int64_t version = -1;  // 10901 for 1.9.1. The oldest files have none.
};

bool LooksLikeSymbol(std::string_view content);

// Errors give the line. `file` is what the nodes' locations call the file.
absl::StatusOr<Symbol> ParseSymbol(std::string_view content,
                                   const std::string& file);

}  // namespace ferry::mxnet

#endif  // FERRY_CORE_FRONTENDS_MXNET_SYMBOL_H_
