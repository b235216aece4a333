#ifndef FERRY_CORE_NN_MODULE_H_
#define FERRY_CORE_NN_MODULE_H_

#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ferry/core/trace/call_site.h"
#include "ferry/core/trace/nest.h"
#include "ferry/core/trace/tensor.h"

namespace ferry::nn {

template <typename T>
class Child;

// A part of a model, with parameters, buffers and other modules under the names
// that PyTorch would give them. A subclass defines `forward`, with any
// signature, and computes as a PyTorch module does in evaluation mode.
//
//   struct Block : nn::Module {
//     nn::Child<nn::Linear> fc = Add("fc", nn::Linear(4, 8));
//     Tensor forward(const Tensor& x) const { return fc(x).relu(); }
//   };
class Module {
 public:
  Module() = default;
  Module(Module&&) = default;
  Module& operator=(Module&&) = default;
  virtual ~Module() = default;

  // By dotted path. A tied tensor is listed under each of its names.
  Dict named_parameters() const { return Collect(true, false); }
  Dict named_buffers() const { return Collect(false, true); }
  Dict state_dict() const { return Collect(true, true); }

  // From the outermost module that this has been added to.
  const std::string& path() const { return path_; }

 protected:
  template <std::derived_from<Module> T>
  Child<T> Add(const std::string& name, T module) {
    auto owned = std::make_shared<T>(std::move(module));
    Register({.name = name, .module = owned, .owned = true});
    return Child<T>(std::move(owned));
  }
  // Shares a module that is part of another one.
  template <typename T>
  Child<T> Add(const std::string& name, const Child<T>& shared) {
    Register({.name = name, .module = shared.module_});
    return shared;
  }

  // Adding another module's tensor ties the two. An undefined one is left out.
  Tensor AddParameter(std::string name, Tensor tensor);
  // Unlike a parameter, a buffer may be written in `forward`.
  Tensor AddBuffer(std::string name, Tensor tensor);

 private:
  struct Entry {
    std::string name;
    std::shared_ptr<Module> module;
    Tensor tensor;
    bool is_parameter = false;
    bool owned = false;  // Whether its path goes through this module.
  };

  void Register(Entry entry);
  void Rename(const Entry& entry) const;
  Dict Collect(bool parameters, bool buffers) const;

  std::string path_;
  std::vector<Entry> entries_;
};

// A module inside another. Calling it calls `forward`, and gives the operations
// inside their module path.
template <typename T>
class Child {
 public:
  Child() = default;

  explicit operator bool() const { return module_ != nullptr; }
  T& operator*() const { return *module_; }
  T* operator->() const { return module_.get(); }

  template <typename... Rest>
  auto operator()(const At<Tensor>& first, Rest&&... rest) const {
    const trace::CallSite site(module_->path(), first.here);
    return module_->forward(first.value, std::forward<Rest>(rest)...);
  }
  template <typename First, typename... Rest>
    requires(!std::convertible_to<First, At<Tensor>>)
  auto operator()(First&& first, Rest&&... rest) const {
    const trace::CallSite site(module_->path(), {});
    return module_->forward(std::forward<First>(first),
                            std::forward<Rest>(rest)...);
  }

 private:
  friend class Module;

  explicit Child(std::shared_ptr<T> module) : module_(std::move(module)) {}

  std::shared_ptr<T> module_;
};

}  // namespace ferry::nn

#endif  // FERRY_CORE_NN_MODULE_H_
