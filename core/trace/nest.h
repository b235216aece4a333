#ifndef FERRY_CORE_TRACE_NEST_H_
#define FERRY_CORE_TRACE_NEST_H_

// Inputs, outputs and the state of control flow may be tensors nested in
// DictOf, std::map, vector, array, tuple, pair, optional and variant, and in
// any struct that lists its members:
//
//   struct Cache {
//     Tensor keys, values;
//     void Fields(auto&& field) { field("keys", keys), field("values", values);
//     }
//   };

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/core/ir/program.h"
#include "ferry/core/trace/functions.h"
#include "ferry/core/trace/tensor.h"

namespace ferry {

// A dict that keeps its order, as Python's does.
template <typename T>
class DictOf {
 public:
  using Entry = std::pair<std::string, T>;

  DictOf() = default;
  DictOf(std::initializer_list<Entry> entries) {
    for (const auto& [key, value] : entries) set(key, value);
  }

  bool contains(std::string_view key) const { return places_.contains(key); }
  // A missing key is an error, as `Fail` makes one.
  // NOLINTNEXTLINE(readability-const-return-type): dict["x"] = y must not
  // compile.
  const T operator[](const At<std::string_view>& key) const {
    const auto found = places_.find(key.value);
    if (found != places_.end()) return entries_[found->second].second;
    Tensor failed =
        Fail("the dict has no key '" + std::string(key.value) + "'", key.here);
    if constexpr (std::is_same_v<T, Tensor>) return failed;
    return T();
  }
  void set(std::string key, T value) {
    const auto [place, added] = places_.try_emplace(key, entries_.size());
    if (added) {
      entries_.emplace_back(std::move(key), std::move(value));
    } else {
      entries_[place->second].second = std::move(value);
    }
  }

  size_t size() const { return entries_.size(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
  std::map<std::string, size_t, std::less<>> places_;
};

using Dict = DictOf<Tensor>;

namespace trace {

template <typename T>
concept Keyed = requires(T& dict) { std::string(dict.begin()->first); };

// Calls `visit` on each Tensor, defined or not, and gives the nesting. Numbers
// and strings are allowed only with `kConstants`, since they cannot vary.
template <bool kConstants, typename T>
Tree VisitTensors(T& value, const std::function<void(Tensor&)>& visit) {
  Tree tree = {Tree::Kind::kSequence};
  const auto add = [&](auto& item, std::string_view key = "") {
    tree.children.push_back(VisitTensors<kConstants>(item, visit));
    tree.children.back().key = key;
  };
  [[maybe_unused]] const auto field = [&](std::string_view key, auto& item) {
    add(item, key);
  };
  if constexpr (std::is_same_v<T, Tensor>) {
    tree.kind = value.defined() ? Tree::Kind::kLeaf : Tree::Kind::kAbsent;
    visit(value);
  } else if constexpr (std::is_same_v<T, std::nullopt_t> ||
                       std::is_same_v<T, std::monostate>) {
    tree.kind = Tree::Kind::kAbsent;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                       std::is_convertible_v<T, std::string_view>) {
    static_assert(kConstants,
                  "a result must be a Tensor; make one with Full({}, number)");
    tree.kind = Tree::Kind::kAbsent;
  } else if constexpr (requires { value.Fields(field); }) {
    tree.kind = Tree::Kind::kDict;
    value.Fields(field);
  } else if constexpr (Keyed<T>) {
    tree.kind = Tree::Kind::kDict;
    for (auto& [key, item] : value) add(item, key);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? VisitTensors<kConstants>(*value, visit)
                 : Tree{Tree::Kind::kAbsent};
  } else if constexpr (requires { value.valueless_by_exception(); }) {
    return std::visit(
        [&](auto& item) { return VisitTensors<kConstants>(item, visit); },
        value);
  } else if constexpr (std::ranges::range<T>) {
    for (auto& item : value) add(item);
  } else {
    static_assert(
        requires { std::tuple_size<T>::value; },
        "this type cannot hold tensors; see ferry/core/trace/nest.h");
    std::apply([&](auto&... items) { (add(items), ...); }, value);
  }
  return tree;
}

struct Flat {
  Tree tree;
  Tensors tensors;  // One for each leaf.
};

template <bool kConstants = false, typename T>
Flat Flatten(T value) {
  Flat flat;
  flat.tree = VisitTensors<kConstants>(value, [&](Tensor& tensor) {
    if (tensor.defined()) flat.tensors.push_back(tensor);
  });
  return flat;
}

// A tensor with this error.
Tensor Failed(absl::Status status);

// `like` with other leaves, or with the error in every tensor.
template <typename T>
T Unflatten(T like, const absl::StatusOr<Tensors>& leaves) {
  size_t next = 0;
  VisitTensors<true>(like, [&](Tensor& tensor) {
    if (!leaves.ok()) {
      tensor = Failed(leaves.status());
    } else if (tensor.defined()) {
      tensor = (*leaves)[next++];
    }
  });
  return like;
}

}  // namespace trace
}  // namespace ferry

#endif  // FERRY_CORE_TRACE_NEST_H_
