#include "ferry/api/report/layers.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace ferry::reporting {
namespace {

bool IsIndex(std::string_view part) {
  return !part.empty() && std::ranges::all_of(part, absl::ascii_isdigit);
}

}  // namespace

std::string BlockOf(std::string_view module) {
  std::vector<std::string_view> parts = absl::StrSplit(module, '.');
  const auto index = std::ranges::find_if(parts, IsIndex);
  return absl::StrJoin(parts.begin(), index + (index != parts.end()), ".");
}

std::string KindOf(std::string_view module) {
  std::vector<std::string_view> parts = absl::StrSplit(module, '.');
  std::ranges::replace_if(parts, IsIndex, "*");
  return absl::StrJoin(parts, ".");
}

std::string_view ModuleOfWeight(std::string_view name) {
  const size_t end = std::min(name.find(".weight"), name.rfind('.'));
  return end == std::string_view::npos ? "" : name.substr(0, end);
}

void AddPoint(const std::string& block, Point point, bool anywhere,
              std::vector<Layer>& plot) {
  auto layer = anywhere ? std::ranges::find(plot, block, &Layer::name)
               : !plot.empty() && plot.back().name == block ? plot.end() - 1
                                                            : plot.end();
  if (layer == plot.end()) layer = plot.insert(layer, {block});
  layer->points.push_back(std::move(point));
}

const Point* WorstPoint(const std::vector<Layer>& plot) {
  const Point* worst = nullptr;
  for (const Layer& layer : plot) {
    for (const Point& point : layer.points) {
      if (worst == nullptr || point.error > worst->error) worst = &point;
    }
  }
  return worst;
}

}  // namespace ferry::reporting
