#include "ferry/core/ops/aten/advanced_index.h"

#include <algorithm>

#include "ferry/core/ops/builder.h"

namespace ferry::ops {

AdvancedIndex::AdvancedIndex(const Val& x, const std::vector<Val>& items)
    : x_(x) {
  Builder& b = x.builder();
  int64_t axis = 0;
  for (const Val& item : items) {
    if (!item) {
      ++axis;
    } else if (item.dtype() == DType::kBool || item.dtype() == DType::kU8) {
      if (item.rank() == 0) b.Unsupported("a 0-d mask");
      b.RequireEqual(item.shape(),
                     SubShape(x.shape(), axis, axis + item.rank()),
                     "the mask does not fit the tensor");
      const Val rows = item.Call("ferry::nonzero");
      for (int64_t i = 0; i < item.rank(); ++i) {
        indices_.push_back(rows.Select(0, i));
        order_.push_back(axis++);
      }
    } else {
      b.Check(IsInteger(item.dtype()), "an index must be integer or bool");
      indices_.push_back(item.To(DType::kI64));
      order_.push_back(axis++);
    }
  }
  if (!b.Check(axis <= x.rank(), "there are too many indices") ||
      !b.Check(!order_.empty(), "there is no index")) {
    indices_ = {b.Placeholder()};
    order_ = {0};
  }
  for (const Val& index : indices_) shape_ = b.Broadcast(shape_, index.shape());
  const bool adjacent = order_.back() - order_[0] + 1 == std::ssize(order_);
  if (adjacent) place_ = order_[0];
  for (const int64_t other : x.AllAxes()) {
    if (std::ranges::count(order_, other) == 0) order_.push_back(other);
  }
}

Val AdvancedIndex::Coordinates() const {
  std::vector<Val> columns = indices_;
  for (Val& column : columns) column = column.Expand(shape_);
  return Stack(columns, -1);
}

Dims AdvancedIndex::ResultOrder() const {
  const int64_t rank = std::ssize(shape_);
  Dims order = AxisRange(0, rank + std::ssize(order_) - std::ssize(indices_));
  std::rotate(order.begin(), order.begin() + rank,
              order.begin() + rank + place_);
  return order;
}

Val AdvancedIndex::Read() const {
  if (indices_.size() == 1) return x_.Take(order_[0], indices_[0]);
  return x_.Permute(order_)
      .Call("ferry::gather_nd", {Coordinates()})
      .Permute(ResultOrder());
}

Val AdvancedIndex::Written(const Val& values, bool accumulate) const {
  const Val base = x_.Permute(order_);
  const int64_t count = std::ssize(indices_);
  const Shape rest = SubShape(base.shape(), count);
  const Dims order = ResultOrder();
  const Val updates =
      x_.builder()
          .Full(Permuted(Joined(shape_, rest), order), 0, x_.dtype())
          .Call("copy", {values})
          .Permute(InversePermutation(order));
  if (!accumulate) {
    return base.Call("ferry::scatter_nd", {Coordinates(), updates})
        .Permute(InversePermutation(order_));
  }
  // ONNX Runtime's ScatterND races on repeated indices; ScatterElements does
  // not.
  Val row;
  for (int64_t i = 0; i < count; ++i) {
    const Val index =
        indices_[i] + (indices_[i] < 0).To(DType::kI64) * base.size(i);
    row = row ? row * base.size(i) + index : index;
  }
  const Shape rows = WithAxis(rest, 0, Product(shape_));
  return base.View(WithAxis(rest, 0, Product(SubShape(base.shape(), 0, count))))
      .Scatter(
          0,
          row.View({rows[0]}).WithTrailingAxes(std::ssize(rest)).Expand(rows),
          updates.View(rows), "add")
      .View(base.shape())
      .Permute(InversePermutation(order_));
}

}  // namespace ferry::ops
