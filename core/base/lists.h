#ifndef FERRY_CORE_BASE_LISTS_H_
#define FERRY_CORE_BASE_LISTS_H_

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace ferry {

// For short lists that keep their order and hold nothing twice.
template <typename T>
void AddOnce(std::type_identity_t<T> item, std::vector<T>& list) {
  if (std::ranges::count(list, item) == 0) list.push_back(std::move(item));
}

inline bool IsOneOf(std::string_view name,
                    std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace ferry

#endif  // FERRY_CORE_BASE_LISTS_H_
