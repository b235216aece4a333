#ifndef FERRY_CORE_NN_CONTAINERS_H_
#define FERRY_CORE_NN_CONTAINERS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ferry/core/nn/module.h"

namespace ferry::nn {

// Applies modules in turn. They are named 0, 1, 2...
class Sequential : public Module {
 public:
  template <typename... Modules>
  explicit Sequential(Modules... modules) {
    (push_back(std::move(modules)), ...);
  }

  template <typename T>
  void push_back(T module) {
    steps_.emplace_back(Add(std::to_string(steps_.size()), std::move(module)));
  }

  Tensor forward(Tensor x, Here here = {}) const {
    for (const auto& step : steps_) x = step({x, here});
    return x;
  }

 private:
  std::vector<std::function<Tensor(const At<Tensor>&)>> steps_;
};

// Modules of one type, named 0, 1, 2...
template <typename T>
class ModuleList : public Module {
 public:
  ModuleList() = default;
  // `count` modules, each made from the same arguments.
  template <typename... Arguments>
  explicit ModuleList(int64_t count, const Arguments&... arguments) {
    for (int64_t i = 0; i < count; ++i) push_back(T(arguments...));
  }

  void push_back(T module) {
    items_.push_back(Add(std::to_string(items_.size()), std::move(module)));
  }

  size_t size() const { return items_.size(); }
  const Child<T>& operator[](size_t index) const { return items_[index]; }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  std::vector<Child<T>> items_;
};

// Modules of one type, by name.
template <typename T>
class ModuleDict : public Module {
 public:
  void insert(const std::string& name, T module) {
    items_.set(name, Add(name, std::move(module)));
  }

  bool contains(std::string_view name) const { return items_.contains(name); }
  // Calls the module of this name; a missing one gives a failed tensor.
  Tensor forward(std::string_view name, const Tensor& x, Here here = {}) const {
    if (!contains(name))
      return Fail("there is no module '" + std::string(name) + "'", here);
    return items_[name](At<Tensor>(x, here));
  }

 private:
  DictOf<Child<T>> items_;
};

}  // namespace ferry::nn

#endif  // FERRY_CORE_NN_CONTAINERS_H_
