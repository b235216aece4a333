#include "ferry/backends/onnx/targets/web/volumes.h"

#include <optional>

#include "ferry/backends/onnx/formula.h"

namespace ferry::onnx_backend::web {
namespace {

int64_t OfDepth(const Match& m, std::string_view list, int64_t fallback) {
  const Dims items = m.attr(list).ints();
  return items.empty() ? fallback : items[0];
}

// [output slices, kernel slices]: the input's slice that each pair reads, or
// `depth` if it reads none.
Value* SlicesRead(Emitter& e, const Match& m, const Expr& depth,
                  int64_t kernel) {
  const auto integer = [&](const Expr& n) { return Formula(e, e.Int(n)); };
  const Expr count = m.type().shape[2];
  const Formula outputs(e, e.Reshape(e.Range(count), {count, 1})),
      taps(e, e.Range(kernel, OfDepth(m, "dilations", 1))),
      stride = integer(OfDepth(m, "strides", 1)),
      pad = integer(OfDepth(m, "pads", 0)), none = integer(depth);
  Formula slices = outputs * stride + taps - pad;
  if (m.root().Is(kConvTranspose)) {
    const Formula spread = outputs + pad - taps;
    slices = Where(Equal(spread.Apply(kMod, stride), 0), spread / stride, none);
  }
  return Where((slices < 0).Apply(kOr, none < slices), none, slices).value();
}

Attributes WithoutDepth(Attributes attributes) {
  for (auto& [name, arg] : attributes) {
    Dims items = arg.ints();
    if (items.size() == 6) items.erase(items.begin() + 3);
    if (!items.empty()) arg = Dims(items.begin() + 1, items.end());
  }
  return attributes;
}

}  // namespace

Value* ConvolveSlices(Emitter& e, const Match& m) {
  Value *x = m.root().input(), *weight = m.root().input(1);
  if (x->rank() != 5 || weight->rank() != 5 ||
      !weight->shape()[2].is_constant() ||
      m.attr("auto_pad").text().starts_with("SAME") ||
      !m.attr("output_shape").is_none()) {
    return nullptr;
  }
  const Shape in = x->shape(), out = m.type().shape, filter = weight->shape();
  const int64_t kernel = filter[2].offset();
  const DType dtype = x->dtype();
  // One slice of zeros after the last stands for all padding.
  x = e.Op(kPad, {x, e.Ints(WithSize(Shape(10, 0), 7, 1))},
           {dtype, WithSize(in, 2, in[2] + 1)});
  x = e.Op(kGather, {x, SlicesRead(e, m, in[2], kernel)},
           {dtype, {in[0], in[1], out[2], kernel, in[3], in[4]}},
           {{"axis", 2}});
  x = e.Reshape(e.SwapAxes(x, 1, 2),
                {in[0] * out[2], in[1] * kernel, in[3], in[4]});
  weight =
      m.root().Is(kConv)
          ? e.Reshape(weight,
                      {filter[0], filter[1] * kernel, filter[3], filter[4]})
          : e.Reshape(e.SwapAxes(weight, 1, 2),
                      {filter[0] * kernel, filter[1], filter[3], filter[4]});
  Value* images = e.Op(m.root().op, {x, weight, m.root().input(2)},
                       {dtype, {in[0] * out[2], out[1], out[3], out[4]}},
                       WithoutDepth(m.root().attrs));
  return e.SwapAxes(e.Reshape(images, {in[0], out[2], out[1], out[3], out[4]}),
                    1, 2);
}

}  // namespace ferry::onnx_backend::web
