#include "ferry/core/trace/index.h"

#include <algorithm>

#include "ferry/core/trace/context.h"
#include "ferry/core/trace/functions.h"
#include "ferry/core/trace/tensor.h"

namespace ferry {
namespace {

// How many axes of the indexed tensor an entry stands for.
int64_t AxesOf(const Index& index) {
  if (index.mark) return 0;
  const Tensor tensor(index.tensor.traced());
  return tensor.dtype() == DType::kBool ? tensor.dim() : 1;
}

}  // namespace

Tensor Tensor::operator[](const Index& index) const {
  return (*this)[{index, {kEllipsis, index.here}}];
}

// As in PyTorch, the entries that give views come first, then all tensors at
// once.
Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  if (indices.size() == 0 || !status().ok()) return *this;
  const Here here = indices.begin()->here;
  int64_t skipped = dim();  // By the first ellipsis.
  for (const Index& index : indices) skipped -= AxesOf(index);
  if (skipped < 0) return Fail("there are more indices than axes", here);

  Tensor view = *this;
  int64_t axis = 0;
  std::vector<Operand> tensors;
  for (const Index& index : indices) {
    if (index.position.traced() != nullptr) {
      view = view.call("select", {axis, index.position}, here);
      continue;
    }
    if (index.mark == kNewAxis) view = view.unsqueeze(axis, here);
    if (const auto& slice = index.slice)
      view = view.call("slice", {axis, slice->start, slice->stop, slice->step},
                       here);
    if (!index.mark && !index.slice) {
      if (index.tensor.traced() == nullptr)
        return Fail("an index is an undefined tensor", here);
      tensors.push_back(index.tensor);
      axis += AxesOf(index);
      continue;
    }
    const int64_t kept =
        index.mark == kEllipsis ? std::exchange(skipped, 0) : 1;
    tensors.resize(tensors.size() + kept);
    axis += kept;
  }
  while (!tensors.empty() && tensors.back().traced() == nullptr)
    tensors.pop_back();
  if (tensors.empty()) return view;
  const Operand list = tensors;
  Tensor result = view.call("index", {list}, here);
  result.traced_->indexed = {view.traced_, list.traced()};
  return result;
}

void Tensor::UpdateIndexed(std::string_view op, const Operand& other,
                           Here here) const {
  const Tensor updated = call(op, {other}, here);
  if (defined() && !traced_->indexed.empty())
    Tensor(traced_->indexed[0])
        .call("index_put_", {Operand(traced_->indexed[1]), updated}, here);
}

// NOLINTBEGIN(misc-unconventional-assign-operator)
void Tensor::operator=(const At<Tensor>& values) && {
  if (!defined() || traced_->indexed.empty()) {
    copy_(values.value, values.here);
  } else {
    Tensor(traced_->indexed[0])
        .call("index_put_",
              {Operand(traced_->indexed[1]),
               values.value.to(dtype(), values.here)},
              values.here);
  }
}

void Tensor::operator=(const At<Number>& value) && {
  std::move(*this) =
      At<Tensor>(Full({}, value.value, dtype(), value.here), value.here);
}
// NOLINTEND(misc-unconventional-assign-operator)

}  // namespace ferry
