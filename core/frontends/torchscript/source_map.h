#ifndef FERRY_CORE_FRONTENDS_TORCHSCRIPT_SOURCE_MAP_H_
#define FERRY_CORE_FRONTENDS_TORCHSCRIPT_SOURCE_MAP_H_

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/core/ir/graph.h"

namespace ferry::torchscript {

// Finds the line of the author's Python behind each place in a file of code.
class SourceMap {
 public:
  // `debug` is the file's .debug_pkl. Where that is empty, unreadable or
  // silent, places are given as lines of `text`, which must outlive the map.
  SourceMap(std::string file, std::string_view text, std::string_view debug);

  struct Place {
    Location location;
    // Whether the line is in one of PyTorch's own files.
    bool in_library = false;
    bool in_stock_layer = false;  // The same for the files of torch.nn.
    // Whether it asks about gradients just before it may nest a tensor.
    bool decides_nesting = false;
  };
  Place At(size_t offset) const;
  // Whether `debug` has the form that PyTorch wrote before 1.12.
  bool predates_string_table() const { return predates_string_table_; }

 private:
  void ReadDebugInfo(std::string_view debug);

  std::string file_;
  std::string_view text_;
  std::vector<size_t> line_starts_;
  std::set<size_t> nesting_lines_;     // By the offsets of their starts.
  std::map<size_t, Location> ranges_;  // By the offset at which each starts.
  bool predates_string_table_ = false;
};

}  // namespace ferry::torchscript

#endif  // FERRY_CORE_FRONTENDS_TORCHSCRIPT_SOURCE_MAP_H_
