// Copies, and changes of type or memory format. Devices play no part.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

std::string_view FormatOf(const Call& c, std::string_view fallback) {
  return c.has("memory_format") ? c.text("memory_format") : fallback;
}

Val CopyAs(const Call& c, DType dtype) {
  return c.self().To(dtype).Call("ferry::copy", {FormatOf(c, "preserve")});
}

Val Convert(const Call& c, DType dtype) {
  if (c.flag("copy") || dtype != c.self().dtype()) return CopyAs(c, dtype);
  const std::string_view format = FormatOf(c, "preserve");
  return format == "preserve" ? c.self()
                              : c.self().Call("ferry::contiguous", {format});
}

Val ToDType(const Call& c) { return Convert(c, c.dtype(c.self().dtype())); }
Val ToTypeOfOther(const Call& c) {
  return Convert(c, c.tensor("other").dtype());
}

// Assignment drops leading axes of size 1, and broadcasts what is left.
Val Assigned(const Val& target, Val source) {
  while (source.rank() > target.rank() && source.size(0) == 1)
    source = source.Squeeze(0);
  return source.To(target.dtype()).Expand(target.shape());
}

constexpr OpDef kConversionOps[] = {
    View("to(Tensor self, ScalarType dtype, bool non_blocking=False, "
         "bool copy=False, Any memory_format=None)",
         "f32[4], i64; i64[4], bool; f32[3], f16; f64[3], bf16; f32[3], bool",
         ToDType),
    View("to(Tensor self, Tensor other, bool non_blocking=False, "
         "bool copy=False, Any memory_format=None)",
         "i64[3], f32[2]", ToTypeOfOther),
    View("to(Tensor self, Any device, ScalarType dtype, "
         "bool non_blocking=False, bool copy=False, Any memory_format=None)",
         "i64[3], \"cpu\", f32", ToDType),
    View("to|cpu|cuda(Tensor self, *, ScalarType? dtype=None, "
         "bool copy=False, ...)",
         "i64[3], dtype=f64, copy=True", ToDType),
    View("type_as(Tensor self, Tensor other)", "bool[3], f32[1]",
         ToTypeOfOther),
    View("contiguous(Tensor self, *, Any memory_format=None)", "f32[2,3]",
         [](const Call& c) {
           return c.self().Call("ferry::contiguous",
                                {FormatOf(c, "contiguous")});
         }),
    Composite(
        "clone|_to_copy|lift_fresh_copy|alias_copy|detach_copy(Tensor self, "
        "*, ScalarType? dtype=None, ...)",
        "f32[2]; _to_copy: f32[3], dtype=i32",
        [](const Call& c) { return CopyAs(c, c.dtype(c.self().dtype())); }),
    Composite(
        "copy(Tensor self, Tensor src, bool non_blocking=False)",
        "f32[2,3], i64[3]",
        [](const Call& c) { return Assigned(c.self(), c.tensor("src")); }),
    Composite("fill(Tensor self, Tensor value)", "f32[2,3], 1.5; i64[2], f32[]",
              [](const Call& c) {
                return c.builder().Full(c.self().shape(), c.arg("value"),
                                        c.self().dtype());
              }),
    Composite("zero(Tensor self)", "f32[2,3]",
              [](const Call& c) { return c.self().Call("fill", {0}); }),
};

}  // namespace

std::span<const OpDef> ConversionOps() { return kConversionOps; }

}  // namespace ferry::ops
