// Operators that make complex tensors or take them apart.

#include <numbers>

#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Val Angle(const Call& c) {
  const Val z = c.self();
  if (IsComplex(z.dtype()))
    return ImaginaryPart(z).Call("atan2", {RealPart(z)});
  return Where(IsNaN(z), z, (z < 0).To(z.dtype()) * std::numbers::pi);
}

Val Polar(const Call& c) {
  const Val size = c.self(), angle = c.tensor("angle");
  const Val real = size * angle.Call("cos");
  return Complex(real, size * angle.Call("sin"));
}

Val IsReal(const Call& c) {
  const Val z = c.self();
  return IsComplex(z.dtype()) ? Equal(ImaginaryPart(z), 0)
                              : c.builder().Full(z.shape(), true, DType::kBool);
}

constexpr OpDef kComplexOps[] = {
    View("view_as_real(Tensor self)", "c64[2,3]",
         [](const Call& c) { return Parts(c.self()); }),
    View("view_as_complex(Tensor self)", "f32[3,2]; f64[2]",
         [](const Call& c) { return FromParts(c.self()); }),
    View("real(Tensor self)", "c64[3]; f32[2]",
         [](const Call& c) { return RealPart(c.self()); }),
    View("imag(Tensor self)", "c128[3]",
         [](const Call& c) { return ImaginaryPart(c.self()); }),
    View("conj|_conj(Tensor self)", "c64[3]; f32[2]",
         [](const Call& c) { return Conjugate(c.self()); }),
    Composite("conj_physical|_conj_physical(Tensor self)", "c64[3]; i64[2]",
              [](const Call& c) { return Conjugate(c.self()); }),
    Composite("complex(Tensor real, Tensor imag)", "f32[2,3], f32[3]",
              [](const Call& c) { return Complex(c.self(), c.tensor(1)); }),
    Composite("polar(Tensor abs, Tensor angle)", "f32[2,3], f32[3]", Polar),
    Arithmetic(Promote::kFloat, "angle(Tensor self)",
               "c64[5]; f32[3]{-1,nan,2}; i64[3]", Angle),
    Composite("isreal(Tensor self)", "c64[2]{1,0,1,2}; f32[2]", IsReal),
};

}  // namespace

std::span<const OpDef> ComplexOps() { return kComplexOps; }

}  // namespace ferry::ops
