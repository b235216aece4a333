// Fourier transforms. OpenVINO's DFT computes its angles in f32, unless the
// length is a power of two or the transform is one-sided.

#include <bit>
#include <vector>

#include "ferry/backends/onnx/formula.h"
#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"

namespace ferry::onnx_backend::openvino {
namespace {

// Ferry writes transforms of [rows, length, parts] along the middle axis.
bool IsInaccurate(const Emitter& e, const Match& m) {
  constexpr int64_t kShort = 16;
  if (m["x"]->rank() != 3 || m.attr("onesided").AsInt() == 1) return false;
  const Expr length = e.sizes().Simplify(m["x"]->shape()[1]);
  return !e.Knows(Le(length, kShort)) &&
         !std::has_single_bit(
             static_cast<uint64_t>(length.AsInt().value_or(0)));
}

// A factor for the real and one for the imaginary part.
Formula ByPart(const Formula& like, double real, double imaginary) {
  Emitter& e = like.emitter();
  return {e, e.Constant(HostTensor::FromDoubles(like.value()->dtype(), {2},
                                                std::vector{real, imaginary}))};
}

// The upper half of a real signal's spectrum mirrors the lower, conjugated.
Formula SpectrumOfReal(Emitter& e, Value* x) {
  const Expr rows = x->shape()[0], length = x->shape()[1];
  Value* half =
      e.Op(kDFT, {x}, {x->dtype(), {rows, FloorDiv(length, 2) + 1, 2}},
           {{"onesided", 1}});
  // OpenVINO gives this one an extra axis.
  half = e.Like(kReshape, {half, e.Ints({0, 0, 2})});
  const Formula k(e, e.Range(length)), mirrored = Formula(e, e.Int(length)) - k,
                                       is_upper = mirrored < k;
  const Formula y(e, e.Op(kGather, {half, Where(is_upper, mirrored, k).value()},
                          {x->dtype(), {rows, length, 2}}, {{"axis", 1}}));
  return y * Where(Formula(e, e.Reshape(is_upper.value(), {length, 1})),
                   ByPart(y, 1, -1), y.Number(1));
}

Value* TransformEachPart(Emitter& e, const Match& m) {
  Value* x = m["x"];
  const Expr parts = x->shape()[2];
  if (m.root().args.size() > 1 || !parts.is_constant() ||
      m.attr("axis").AsInt().value_or(1) != 1)
    return nullptr;
  const bool inverse = m.attr("inverse").AsInt() == 1;
  const auto transformed = [&](int64_t part) {
    const Formula y =
        SpectrumOfReal(e, parts == 1 ? x : e.Slice(x, 2, part, part + 1, 1, 1));
    return inverse ? y * ByPart(y, 1, -1) : y;
  };
  Formula y = transformed(0);
  if (parts == 2) {
    const Formula swapped(
        e, e.Like(kGather, {transformed(1).value(), e.Ints({1, 0})},
                  {{"axis", 2}}));
    y = y + swapped * ByPart(y, -1, 1);
  }
  return (inverse ? y / Formula(e, e.Int(x->shape()[1])).To(x->dtype()) : y)
      .value();
}

}  // namespace

Rows SignalRows() {
  Workaround row = SharedRow(
      "dft", "DFT loses three digits unless the length is a power of two",
      TensorRtTarget());
  row.when = IsInaccurate;
  // TensorRT's products are faster, but need a static length.
  row.rewrite = [by_products = row.rewrite](Emitter& e, const Match& m) {
    Replacement products = by_products(e, m);
    return products.values.empty() || products.values[0] == nullptr
               ? TransformEachPart(e, m)
               : products;
  };
  return {row};
}

}  // namespace ferry::onnx_backend::openvino
