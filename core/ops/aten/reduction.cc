// Sums, means and extremes.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

// The input in the type of a total: integers and booleans add up in i64.
Val Summands(const Call& c) {
  const Val x = c.self();
  return x.To(c.dtype(
      IsFloat(x.dtype()) || IsComplex(x.dtype()) ? x.dtype() : DType::kI64));
}

Val Reduce(const Call& c, const Val& x, std::string_view kind) {
  return x.Reduce(kind, c.axes(), c.flag("keepdim"));
}

Val Mean(const Call& c) {
  const Val x = c.self().To(c.dtype(c.self().dtype()));
  c.Check(IsFloat(x.dtype()) || IsComplex(x.dtype()),
          "it is only defined for floats");
  return Reduce(c, x, "mean");
}

Val ArgExtreme(const Call& c, bool largest) {
  const Val x = c.self();
  if (c.has("dim") && x.rank() > 0) {
    const Val index = x.Call("ferry::arg_extreme", {c.axis(), largest});
    return c.flag("keepdim") ? index.Unsqueeze(c.axis()) : index;
  }
  const Val index = x.Flatten().Call("ferry::arg_extreme", {0, largest});
  return c.flag("keepdim") ? index.View(Shape(x.rank(), 1)) : index;
}

// Unlike the other reductions, these take an empty list to mean no axis.
Val Any(const Call& c, bool negated) {
  const Val truth = c.self().To(DType::kBool);
  const Dims axes =
      c.has("dim") && c.arg("dim").items().empty() ? Dims() : c.axes();
  const Val found = negated ? ~(~truth).Any(axes, c.flag("keepdim"))
                            : truth.Any(axes, c.flag("keepdim"));
  return c.self().dtype() == DType::kU8 ? found.To(DType::kU8) : found;
}

Val LogSumExp(const Call& c) {
  const Val x = c.self();
  if (x.numel() == 0) return Log(Reduce(c, x, "sum"));
  const Val peak = x.Reduce("max", c.axes(), true);
  const Val shift = Where(IsInf(peak), 0, peak);
  const Val total = Log(Reduce(c, Exp(x - shift), "sum"));
  return total + shift.View(total.shape());
}

Val SumToSize(const Call& c) {
  const Val x = c.self();
  const Shape size = c.sizes("size");
  const int64_t extra = x.rank() - std::ssize(size);
  if (extra < 0) return c.Fail("the size has too many axes");
  Dims axes = AxisRange(0, extra);
  for (int64_t axis = extra; axis < x.rank(); ++axis) {
    if (size[axis - extra] != x.size(axis) &&
        c.builder().Choose(Eq(size[axis - extra], 1)))
      axes.push_back(axis);
  }
  return axes.empty() ? x : Summands(c).Sum(axes, true).View(size);
}

constexpr OpDef kReductionOps[] = {
    Composite("sum(Tensor self, int[1]? dim=None, bool keepdim=False, *, "
              "ScalarType? dtype=None)",
              "f32[2,3]; i32[2,3], [-1], True; bool[4]; f32[0,2], [0]; "
              "f16[4], dtype=f32; i64[2]{9007199254740993,2}; f32[], [0]; "
              "c64[2,3], [0]",
              [](const Call& c) { return Reduce(c, Summands(c), "sum"); }),
    Composite("nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, "
              "ScalarType? dtype=None)",
              "f32[3]{1,nan,2}",
              [](const Call& c) {
                return Reduce(c, Where(IsNaN(c.self()), 0, Summands(c)), "sum");
              }),
    Composite("prod(Tensor self, int[1]? dim=None, bool keepdim=False, *, "
              "ScalarType? dtype=None)",
              "f32[2,3], 1; i32[3]; f32[0]",
              [](const Call& c) { return Reduce(c, Summands(c), "prod"); }),
    Composite("mean(Tensor self, int[1]? dim=None, bool keepdim=False, *, "
              "ScalarType? dtype=None)",
              "f32[2,3]; f32[1,2,2,3], [2,3], True; f32[2,0], [1]; bf16[4]",
              Mean),
    Composite("amax(Tensor self, int[1] dim=[], bool keepdim=False)",
              "f32[2,3]{1,nan,2,-inf,-inf,-inf}, [1]; "
              "i64[8]{1,2,2147483653,3,4,5,6,7}",
              [](const Call& c) { return Reduce(c, c.self(), "max"); }),
    Composite("amin(Tensor self, int[1] dim=[], bool keepdim=False)",
              "f32[2,3], [0], True; bool[3]",
              [](const Call& c) { return Reduce(c, c.self(), "min"); }),
    Composite("aminmax(Tensor self, *, int? dim=None, bool keepdim=False)",
              "f32[2,3], dim=1",
              [](const Call& c) {
                return Tuple(
                    {Reduce(c, c.self(), "min"), Reduce(c, c.self(), "max")});
              }),
    Composite("max(Tensor self)", "f32[2,3]",
              [](const Call& c) { return Reduce(c, c.self(), "max"); }),
    Composite("min(Tensor self)", "i32[2,3]",
              [](const Call& c) { return Reduce(c, c.self(), "min"); }),
    Composite("max(Tensor self, int dim, bool keepdim=False)",
              "f32[2,3], 1; f32[], 0",
              [](const Call& c) {
                return Tuple({Reduce(c, c.self(), "max"), ArgExtreme(c, true)});
              }),
    Composite(
        "min(Tensor self, int dim, bool keepdim=False)", "i64[2,3], 0, True",
        [](const Call& c) {
          return Tuple({Reduce(c, c.self(), "min"), ArgExtreme(c, false)});
        }),
    Composite("max(Tensor self, Tensor other)", "f32[3], f32[3]",
              [](const Call& c) { return Maximum(c.self(), c.arg(1)); }),
    Composite("min(Tensor self, Tensor other)", "f32[3], i64[3]",
              [](const Call& c) { return Minimum(c.self(), c.arg(1)); }),
    Composite("argmax(Tensor self, int? dim=None, bool keepdim=False)",
              "f32[2,3]{inf,nan,nan,1,2,2}, 1; i32[2,3], None, True",
              [](const Call& c) { return ArgExtreme(c, true); }),
    Composite("argmin(Tensor self, int? dim=None, bool keepdim=False)",
              "f32[2,3], 0, True",
              [](const Call& c) { return ArgExtreme(c, false); }),
    Composite("any(Tensor self, int[1]? dim=None, bool keepdim=False)",
              "bool[2,3], 1; f32[0]; u8[2]{0,3}",
              [](const Call& c) { return Any(c, false); }),
    Composite("all(Tensor self, int[1]? dim=None, bool keepdim=False)",
              "bool[2,3], 0, True; f32[0]",
              [](const Call& c) { return Any(c, true); }),
    Composite("count_nonzero(Tensor self, int[1]? dim=None)", "i64[2,3], 1",
              [](const Call& c) {
                return Reduce(c, c.self().To(DType::kBool).To(DType::kI64),
                              "sum");
              }),
    Arithmetic(Promote::kFloat,
               "logsumexp|special_logsumexp(Tensor self, int[1] dim, "
               "bool keepdim=False)",
               "f32[2,2]{-inf,-inf,100,99}, [1]", LogSumExp),
    Composite(
        "trace(Tensor self)", "f32[3,2]",
        [](const Call& c) { return c.self().Call("diagonal").Call("sum"); }),
    Composite("nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, *, "
              "ScalarType? dtype=None)",
              "f32[2,2]{1,nan,nan,nan}, [1]",
              [](const Call& c) {
                const Val x = Summands(c), known = ~IsNaN(x);
                return Reduce(c, Where(known, x, 0), "sum") /
                       Reduce(c, known.To(DType::kI64), "sum");
              }),
    Composite("sum_to_size(Tensor self, int[] size)", "f32[2,3,2], [3,1]",
              SumToSize),
};

}  // namespace

std::span<const OpDef> ReductionOps() { return kReductionOps; }

}  // namespace ferry::ops
