#include "ferry/tools/cli/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ferry::cli {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < b.size(); ++i) {
      const size_t replaced = diagonal + (letter == b[i] ? 0 : 1);
      diagonal = std::exchange(
          row[i + 1], std::min({replaced, row[i] + 1, row[i + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string DidYouMean(std::string_view typed,
                       const std::vector<std::string>& names) {
  constexpr size_t kSlips = 2, kShortestPart = 4;
  const std::string* best = nullptr;
  size_t least = SIZE_MAX;
  for (const std::string& name : names) {
    const size_t distance = EditDistance(typed, name);
    const bool is_part = typed.size() >= kShortestPart &&
                         (name.starts_with(typed) || typed.starts_with(name));
    if (distance >= least || (distance > kSlips && !is_part)) continue;
    best = &name;
    least = distance;
  }
  return best == nullptr ? "" : "; did you mean " + *best + "?";
}

}  // namespace ferry::cli
