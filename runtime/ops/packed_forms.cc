#include "ferry/runtime/ops/packed_forms.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "ferry/runtime/device/packed_weight.h"
#include "ferry/runtime/ops/deferred.h"

namespace ferry::runtime {

// Nodes may read the same bytes in other shapes, or with other scales.
struct PackedForm {
  Dims layout;
  std::vector<std::weak_ptr<Buffer>> parameters;
  PackedWeight weight;
};

PackedWeight* PackedWeightFor(const Tensor& weight,
                              const kernels::Product& product) {
  constexpr size_t kMaxForms = 4;
  const std::span<const Tensor> operands =
      product.quantized != nullptr
          ? std::span<const Tensor>(weight.buffer->deferred->operands)
          : std::span(&weight, 1);
  if (std::ranges::any_of(operands, [](const Tensor& x) {
        return x.present() && !x.buffer->is_stored;
      }))
    return nullptr;
  PackedForm wanted = {{static_cast<int64_t>(weight.dtype), product.depth}};
  if (!product.has_pixel_columns) {
    wanted.layout.insert(wanted.layout.end(),
                         {product.columns, product.b.column_stride});
  }
  if (const kernels::QuantizedMatrix* matrix = product.quantized) {
    wanted.layout.insert(
        wanted.layout.end(),
        {product.quantized_is_transposed ? 1 : 0, matrix->period,
         matrix->row_block, matrix->column_block});
    for (const kernels::Numbers* numbers :
         {&matrix->codes, &matrix->scales, &matrix->zeros}) {
      wanted.layout.insert(
          wanted.layout.end(),
          {static_cast<int64_t>(numbers->view.dtype), numbers->bits,
           numbers->sign, static_cast<int64_t>(numbers->if_absent),
           numbers->row_stride, numbers->column_stride});
    }
  }
  auto& forms = operands[0].buffer->packed_forms;
  for (const Tensor& parameter : operands.subspan(1))
    wanted.parameters.push_back(parameter.buffer);
  const auto same = [](const auto& x, const auto& y) {
    return !x.owner_before(y) && !y.owner_before(x);
  };
  for (const auto& form : forms) {
    if (form->layout == wanted.layout &&
        std::ranges::equal(form->parameters, wanted.parameters, same))
      return &form->weight;
  }
  if (forms.size() == kMaxForms) return nullptr;
  return &forms.emplace_back(std::make_shared<PackedForm>(std::move(wanted)))
              ->weight;
}

}  // namespace ferry::runtime
