#include "ferry/core/nn/module.h"

#include "ferry/core/trace/context.h"

namespace ferry::nn {

Tensor Module::AddParameter(std::string name, Tensor tensor) {
  if (!tensor.defined()) return tensor;
  tensor.traced()->is_parameter = true;
  Register(
      {std::move(name), nullptr, tensor, true, tensor.traced()->name.empty()});
  return tensor;
}

Tensor Module::AddBuffer(std::string name, Tensor tensor) {
  if (!tensor.defined()) return tensor;
  Register(
      {std::move(name), nullptr, tensor, false, tensor.traced()->name.empty()});
  return tensor;
}

void Module::Register(Entry entry) {
  Rename(entries_.emplace_back(std::move(entry)));
}

void Module::Rename(const Entry& entry) const {
  if (!entry.owned) return;
  std::string path = path_.empty() ? entry.name : path_ + "." + entry.name;
  if (entry.module == nullptr) {
    entry.tensor.traced()->name = std::move(path);
    return;
  }
  entry.module->path_ = std::move(path);
  for (const Entry& inner : entry.module->entries_) entry.module->Rename(inner);
}

Dict Module::Collect(bool parameters, bool buffers) const {
  Dict tensors;
  for (const Entry& entry : entries_) {
    if (entry.module == nullptr) {
      if (entry.is_parameter ? parameters : buffers)
        tensors.set(entry.name, entry.tensor);
      continue;
    }
    for (const auto& [name, tensor] :
         entry.module->Collect(parameters, buffers))
      tensors.set(entry.name + "." + name, tensor);
  }
  return tensors;
}

}  // namespace ferry::nn
