#ifndef FERRY_API_REPORT_LAYERS_H_
#define FERRY_API_REPORT_LAYERS_H_

// Groups nodes and weights by the paths of their modules.

#include <string>
#include <string_view>
#include <vector>

#include "ferry/api/report/outline.h"

namespace ferry::reporting {

// "layers.3.mlp.up" is in the block "layers.3".
std::string BlockOf(std::string_view module);
// "layers.3.mlp.up" is one of "layers.*.mlp.up".
std::string KindOf(std::string_view module);
// "up.weight.scales" belongs to "up". Empty for a name that is no such path.
std::string_view ModuleOfWeight(std::string_view name);

// With `anywhere`, the point joins its block even if others have followed that.
void AddPoint(const std::string& block, Point point, bool anywhere,
              std::vector<Layer>& plot);
// Null for an empty plot.
const Point* WorstPoint(const std::vector<Layer>& plot);

}  // namespace ferry::reporting

#endif  // FERRY_API_REPORT_LAYERS_H_
