// Operators that see a tensor's memory. These rules take their operand for a
// whole row-major storage; core/passes/layout_readers.h reduces every other
// tensor to that.
#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/families.h"
#include "ferry/core/ops/slicing.h"

namespace ferry::ops {
namespace {

// The summands of `rest` that are multiples of `unit`, divided by it. They are
// taken out of `rest`.
Expr TakeMultiples(Expr& rest, const Expr& unit) {
  Expr count = unit.is_constant() ? FloorDiv(rest.offset(), unit) : 0;
  for (const Term& term : rest.terms())
    count = count + DivideExactly(Expr::FromTerms({term}), unit).value_or(0);
  rest = rest - count * unit;
  return count;
}

// A view whose strides divide each other is a box, cut from the memory in the
// shape that those strides give it. That needs no index for each element.
std::optional<Val> AsBox(const Val& memory, const Shape& shape, Shape strides,
                         Expr offset) {
  Builder& b = memory.builder();
  // Only an empty view is possible of empty memory, so any strides serve there.
  ShapeEnv filled = b.sizes();
  for (const Expr& size : memory.shape()) filled.Assume(Ge(size, 1));
  offset = filled.Simplify(offset);
  Dims axes;
  Shape kept(shape.size(), 1);
  for (size_t i = 0; i < shape.size(); ++i) {
    strides[i] = filled.Simplify(strides[i]);
    if (!b.Knows(Ge(shape[i], 0))) return std::nullopt;
    if (shape[i] == 1 || strides[i] == 0) continue;
    if (!filled.Proves(Ge(strides[i], 1))) return std::nullopt;
    axes.push_back(static_cast<int64_t>(i));
    kept[i] = shape[i];
  }
  if (axes.empty()) return std::nullopt;
  Dims order;  // Of `axes`, by falling strides.
  for (int64_t next = 0; next < std::ssize(axes); ++next) {
    order.insert(std::ranges::find_if(order,
                                      [&](int64_t outer) {
                                        return !DivideExactly(
                                            strides[axes[outer]],
                                            strides[axes[next]]);
                                      }),
                 next);
  }
  Shape whole, starts, steps, counts;
  Expr left = b.Simplify(memory.numel());
  for (const int64_t i : order) {
    const Expr &stride = strides[axes[i]], &count = shape[axes[i]];
    const Expr unit = i == order.back() ? 1 : stride,
               step = i == order.back() ? stride : 1;
    const std::optional<Expr> size = DivideExactly(left, unit);
    if (!size) return std::nullopt;
    const Expr start = TakeMultiples(offset, unit);
    if (!b.Knows(Ge(*size, 0) && Ge(start, 0) && Ge(step, 1)) ||
        !b.Knows(Eq(
            ExtentOfSlice(b.sizes(), *size, start, start + count * step, step)
                .count,
            count))) {
      return std::nullopt;
    }
    whole.push_back(*size);
    starts.push_back(start);
    steps.push_back(step);
    counts.push_back(count);
    left = unit;
  }
  Val box = memory.View(whole);
  for (int64_t i = 0; i < std::ssize(whole); ++i)
    box = box.Slice(i, starts[i], starts[i] + counts[i] * steps[i], steps[i]);
  return box.Permute(InversePermutation(order)).View(kept).Expand(shape);
}

Val AsStrided(const Call& c, const Val& memory) {
  const Shape shape = c.sizes("size"), strides = c.sizes("stride");
  const Expr offset = c.size("storage_offset");
  if (c.Check(shape.size() == strides.size(), "each axis needs a stride") &&
      Product(shape) != 0 && memory.numel() != 0) {
    if (const auto box = AsBox(memory, shape, strides, offset)) return *box;
  }
  return memory.Flatten().Call("ferry::strided", {shape, strides, offset});
}

Val AsStridedScatter(const Call& c) {
  Builder& b = c.builder();
  const Val places = AsStrided(c, b.Iota(c.self().numel()));
  if (b.ok() &&
      !b.Knows(Eq(places.numel(), 0) ||
               HasNoOverlap(b.sizes(), c.sizes("size"), c.sizes("stride")))) {
    return b.Unsupported("a view whose elements may overlap in memory");
  }
  return c.self().Call("put", {places, c.tensor("src")});
}

Arg RowMajorStrides(const Call& c) {
  Shape strides(c.self().rank(), 1);
  for (int64_t i = c.self().rank() - 1; i > 0; --i)
    strides[i - 1] = strides[i] * Max(c.self().size(i), 1);
  if (!c.has("dim")) return strides;
  const int64_t axis = c.builder().Axis(c.integer("dim"), c.self().rank());
  return strides.empty() ? 0 : strides[axis];
}

Arg RowMajorIsContiguous(const Call& c) {
  const Val x = c.self();
  if (c.text("memory_format") != "channels_last") return true;
  if (x.rank() != 4 && x.rank() != 5) return false;
  return Eq(x.size(1), 1) || Eq(Product(SubShape(x.shape(), 2)), 1);
}

Val ViewAsType(const Call& c) {
  Val x = c.self();
  const DType dtype = c.dtype(x.dtype());
  if (dtype == x.dtype()) return x;
  // Bits that only pass through a float type must not be computed with.
  if (const Node* earlier = x.value()->DefinedBy("ferry::bitcast"))
    return c.builder().Result(earlier->arg(0)).Call("view", {dtype});
  if (!c.Check(x.rank() > 0 || SizeOf(dtype) == SizeOf(x.dtype()),
               "a 0-d tensor cannot be viewed in a type of another size"))
    return x;
  if (!IsComplex(dtype) && !IsComplex(x.dtype()))
    return x.Call("ferry::bitcast", {dtype});
  // The parts of a complex number lie side by side along the last axis.
  const Shape outer = SubShape(x.shape(), 0, x.rank() - 1);
  const Expr bytes = x.size(-1) * SizeOf(x.dtype());
  c.builder().Require(Eq(Mod(bytes, SizeOf(dtype)), 0),
                      "the last axis does not hold a whole number of elements");
  const Shape shape =
      x.rank() == 0 ? outer : Joined(outer, {FloorDiv(bytes, SizeOf(dtype))});
  if (IsComplex(x.dtype())) x = Parts(x).View(Joined(outer, {2 * x.size(-1)}));
  if (x.rank() == 0) x = x.View({1});
  if (x.dtype() != PartType(dtype))
    x = x.Call("ferry::bitcast", {PartType(dtype)});
  return IsComplex(dtype) ? FromParts(x.View(Joined(shape, {2})))
                          : x.View(shape);
}

constexpr OpDef kStridedOps[] = {
    View("as_strided(Tensor self, int[] size, int[] stride, "
         "int? storage_offset=None)",
         "f32[3,3], [2,3], [1,2], 1; f32[4], [2,2], [0,1]; "
         "as_strided_copy: f32[4], [], []; f32[4,6], [2,2], [2,6], 7",
         [](const Call& c) { return AsStrided(c, c.self()); }),
    Composite("as_strided_scatter(Tensor self, Tensor src, int[] size, "
              "int[] stride, int? storage_offset=None)",
              "f32[3,3], f32[2,2], [2,2], [1,4], 1", AsStridedScatter),
    Composite("sym_stride|stride(Tensor self, int? dim=None)",
              "f32[2,3,2], 0; f32[2,3]", RowMajorStrides),
    Composite("sym_storage_offset|storage_offset(Tensor self)", "f32[2]",
              [](const Call&) -> Arg { return 0; }),
    Composite(
        "is_contiguous|sym_is_contiguous(Tensor self, Any memory_format=None)",
        "f32[2,3]", RowMajorIsContiguous),
    View("view(Tensor self, ScalarType dtype)",
         "f32[8]{-0.0,1e-40,-1.5,inf,-inf,nan,3.4e38,1.1754944e-38}, i32; "
         "i32[5]{-2147483648,1,1065353216,-8388608,2139095039}, f32; "
         "f64[4]{-0.0,2e-310,0.1,-1e308}, i64; i64[2]{-4616189618054758400,3}, "
         "f64; f16[4]{-0.0,1e-7,65504,-3}, i16; i16[2,2]{16256,-16384,1,0}, "
         "bf16; f32[2,2], u8; u8[2,4], i32; i64[2]{-1,4294967297}, i16; "
         "bool[4], u8; c64[2], f32; f32[2,4], c64",
         ViewAsType),
};

}  // namespace

std::span<const OpDef> StridedOps() { return kStridedOps; }

}  // namespace ferry::ops
