#include <algorithm>

#include "ferry/backends/onnx/dialect.h"
#include "ferry/backends/onnx/passes/folding.h"
#include "ferry/backends/onnx/passes/rules.h"

namespace ferry::onnx_backend {

std::vector<HostTensor> FoldView(const Node& node) {
  const HostTensor& x = *StoredElements(node.input());
  const Dims shape = StaticDims(node.output()->shape()).value_or(Dims());
  const auto ints = [&](size_t i) {
    return node.input(i)->constant()->ToInts();
  };
  const int64_t axis = AxisOf(node);
  if (node.Is(kTranspose)) return {x.Permute(node.attr("perm").ints())};
  if (node.Is(kExpandOp)) return {x.Expand(shape)};
  if (node.Is(kReshapeOp) && x.CanViewAs(shape)) return {x.Reshape(shape)};
  if (node.Is(kSlice) && node.input(3) != nullptr &&
      node.input(3)->constant()->numel() == 1) {
    const int64_t along = ints(3)[0], size = x.shape()[along],
                  start = ints(1)[0];
    const int64_t step = node.input(4) != nullptr ? ints(4)[0] : 1;
    if (step <= 0 || shape[along] == 0) return {};
    return {x.Slice(along,
                    std::max<int64_t>(start < 0 ? start + size : start, 0),
                    shape[along], shape[along] > 1 ? step : 1)};
  }
  if (node.Is(kGather) && node.input(1)->rank() == 0) {
    const int64_t size = x.shape()[axis], index = ints(1)[0];
    if (index < -size || index >= size) return {};
    return {x.Slice(axis, index < 0 ? index + size : index, 1).Reshape(shape)};
  }
  std::vector<HostTensor> parts;
  if (node.Is(kSplit)) {
    int64_t start = 0;
    for (const auto& part : node.outputs) {
      const int64_t count = part->shape()[axis].offset();
      parts.push_back(x.Slice(axis, count == 0 ? 0 : start, count));
      start += count;
    }
  }
  return parts;
}

}  // namespace ferry::onnx_backend
