// Products of vectors, matrices and tensors.
#include <algorithm>

#include "ferry/core/ops/aten/einsum.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Val Multiply(const Val& a, const Val& b) {
  if (a.rank() == 0 || b.rank() == 0)
    return a.builder().Fail("an operand is 0-d");
  if (b.rank() == 1) return Multiply(a, b.Unsqueeze(1)).Squeeze(-1);
  return a.rank() == 1 ? MatMul(a.Unsqueeze(0), b).Squeeze(-2) : MatMul(a, b);
}

Val Times(const Call& c) { return Multiply(c.self(), c.tensor(1)); }

Val Linear(const Val& x, const Val& weight, const Val& bias) {
  if (x.rank() == 2 && weight.rank() == 2 && IsFloat(x.dtype()) &&
      (!bias || bias.shape() == Shape{weight.size(0)})) {
    return x.Call("ferry::linear", {weight, bias});
  }
  const Val y = Multiply(x, weight.Call("t"));
  return bias ? y + bias : y;
}

// beta * self + alpha * product, where a beta of 0 hides a NaN in self.
Val Accumulate(const Call& c, const Val& product) {
  const Val scaled =
      product * c.builder().Tensor(c.arg("alpha"), product.dtype());
  if (c.arg("beta").AsDouble() == 0) return scaled;
  return scaled + c.self() * c.builder().Tensor(c.arg("beta"), product.dtype());
}

Val AddProduct(const Call& c) {
  return Accumulate(c, Multiply(c.tensor(1), c.tensor(2)));
}

Val Contract(const Val& a, const Val& b, const Dims& a_axes,
             const Dims& b_axes) {
  constexpr int64_t kLetters = 26;
  if (a_axes.size() != b_axes.size() || a.rank() > kLetters ||
      b.rank() > kLetters) {
    return a.builder().Fail("the axes to sum do not pair up");
  }
  std::string left, right;
  for (const int64_t axis : a.AllAxes()) left += static_cast<char>('A' + axis);
  for (const int64_t axis : b.AllAxes()) right += static_cast<char>('a' + axis);
  for (size_t i = 0; i < a_axes.size() && a.rank() > 0 && b.rank() > 0; ++i) {
    right[b.Axis(b_axes[i])] = left[a.Axis(a_axes[i])];
  }
  return Einsum(left + "," + right, {a, b});
}

Val Kron(const Call& c) {
  const Val a = c.self(), b = c.tensor(1);
  Shape left, right, shape;
  for (int64_t axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    left = Joined(left, {a.size(axis), 1});
    right = Joined(right, {1, b.size(axis)});
    shape.push_back(a.size(axis) * b.size(axis));
  }
  return (a.View(left) * b.View(right)).View(shape);
}

Val Cross(const Call& c) {
  const Val a = c.self(), b = c.tensor(1);
  int64_t first = 0;
  while (!c.has("dim") && first < a.rank() &&
         !c.builder().Choose(Eq(a.size(first), 3)))
    ++first;
  const int64_t axis = a.Axis(c.integer("dim", first));
  c.builder().Require(Eq(a.size(axis), 3), "the axis must have size 3");
  const auto turned = [&](const Val& x, int by) {
    return x.Call("roll", {by, axis});
  };
  return turned(a, -1) * turned(b, 1) - turned(a, 1) * turned(b, -1);
}

// Multiplies each run of rows by its own matrix. Rows after the last run give
// 0.
Val ProductOfRuns(const Val& x, const Val& weights, const Val& ends) {
  // A size is a sum of few terms, so many groups are split in stages.
  constexpr int64_t kMaxRuns = 128;
  Builder& b = x.builder();
  const int64_t groups = b.FixCount(weights.size(0));
  const int64_t stride = groups <= kMaxRuns ? 1 : (groups - 1) / kMaxRuns + 1;
  const Val zero = b.Full({1}, 0, DType::kI64);
  const Val cuts =
      stride == 1
          ? ends
          : Cat({ends.Slice(0, stride - 1, -1, stride), ends.Slice(0, -1)}, 0);
  const Val counts =
      cuts.Call("diff", {1, 0, zero, b.Full({1}, x.size(0), DType::kI64)});
  Shape sizes;
  Expr rest = x.size(0);
  for (int64_t i = 0; i < groups; i += stride) {
    sizes.push_back(
        b.SizeFrom(counts.Select(0, i / stride), "group", Range::AtLeast(0)));
    rest = rest - sizes.back();
  }
  const Arg runs = x.Apply("split_with_sizes", {Joined(sizes, {rest})});
  std::vector<Val> products;
  for (int64_t i = 0; i < groups && b.ok(); i += stride) {
    const Val run = b.Result(runs, i / stride);
    products.push_back(
        stride == 1
            ? MatMul(run, weights.Select(0, i))
            : ProductOfRuns(run, weights.Slice(0, i, i + stride),
                            ends.Slice(0, i, i + stride) -
                                (i == 0 ? zero : ends.Select(0, i - 1))));
  }
  products.push_back(b.Full({rest, weights.size(2)}, 0, x.dtype()));
  return Cat(products, 0);
}

Val GroupedProduct(const Call& c) {
  Builder& b = c.builder();
  const Val x = c.self(), weights = c.tensor(1);
  if (x.rank() != 2 || weights.rank() != 3 || !c.has("offs")) {
    return b.Unsupported("a grouping other than that of rows");
  }
  if (c.has("bias") ||
      (c.has("out_dtype") && c.arg("out_dtype").dtype() != x.dtype()))
    return b.Unsupported("a bias or a result of another type");
  return ProductOfRuns(x, weights, c.tensor("offs").To(DType::kI64));
}

#define FERRY_SCALED(head) head ", *, Scalar beta=1, Scalar alpha=1)"

constexpr OpDef kMatrixOps[] = {
    Composite("matmul|linalg_matmul|vdot(Tensor self, Tensor other)",
              "f32[2,1,2,3], f32[2,3,2]; f32[3], f32[2,3,2]; f32[3], f32[3]; "
              "i64[2,3], i64[3]; f32[2,0], f32[0,2]; bf16[2,2], bf16[2,2]",
              Times),
    Composite("dot(Tensor self, Tensor tensor)", "f32[3], f32[3]", Times),
    Composite("mm|bmm(Tensor self, Tensor mat2)",
              "f32[2,3], f32[3,2]; bmm: f32[2,1,3], f32[2,3,2]", Times),
    Composite("mv(Tensor self, Tensor vec)", "f32[2,3], f32[3]", Times),
    Composite("linear(Tensor input, Tensor weight, Tensor? bias=None)",
              "f32[2,3], f32[4,3], f32[4]; f32[2,2,3], f32[2,3], f32[2]; "
              "f32[3], f32[2,3]; f32[0,3], f32[2,3]",
              [](const Call& c) {
                return Linear(c.self(), c.tensor("weight"), c.tensor("bias"));
              }),
    Composite(FERRY_SCALED("addmm(Tensor self, Tensor mat1, Tensor mat2"),
              "f32[2], f32[2,3], f32[3,2]; "
              "f32[]{nan}, f32[1,2], f32[2,1], beta=0, alpha=2",
              AddProduct),
    Composite(FERRY_SCALED("addmv(Tensor self, Tensor mat, Tensor vec"),
              "f32[2], f32[2,3], f32[3], beta=0.5", AddProduct),
    Composite(FERRY_SCALED("baddbmm(Tensor self, Tensor batch1, Tensor batch2"),
              "f32[2], f32[2,1,3], f32[2,3,2], alpha=0.5", AddProduct),
    Composite(FERRY_SCALED("addbmm(Tensor self, Tensor batch1, Tensor batch2"),
              "f32[2], f32[2,1,3], f32[2,3,2]",
              [](const Call& c) {
                return Accumulate(c, MatMul(c.tensor(1), c.tensor(2)).Sum({0}));
              }),
    Composite(FERRY_SCALED("addr(Tensor self, Tensor vec1, Tensor vec2"),
              "f32[3], f32[2], f32[3]",
              [](const Call& c) {
                return Accumulate(c, c.tensor(1).Call("outer", {c.tensor(2)}));
              }),
    Composite(
        "outer|ger(Tensor self, Tensor vec2)", "i64[2], f32[3]",
        [](const Call& c) { return c.self().Unsqueeze(1) * c.tensor(1); }),
    Composite("inner(Tensor self, Tensor other)",
              "f32[2,3], f32[2,3]; f32[2], f32[]",
              [](const Call& c) {
                return Contract(c.self(), c.tensor(1), {-1}, {-1});
              }),
    Composite("tensordot(Tensor self, Tensor other, int[] dims_self, "
              "int[] dims_other)",
              "f32[2,3,2], f32[2,3], [1,2], [1,0]",
              [](const Call& c) {
                return Contract(c.self(), c.tensor(1), c.ints("dims_self"),
                                c.ints("dims_other"));
              }),
    Arithmetic(Promote::kCommon,
               "einsum(str equation, Tensor[] tensors, *, int[]? path=None)",
               "\"bij,bjk->bki\", [f32[2,2,3], f32[2,3,2]]; "
               "\"t, f -> t f\", [i64[2], f32[3]]; \"...ii\", [f32[2,3,3]]; "
               "\"...a,ab,b->...\", [f32[2,3], f32[3,2], f32[1]]",
               [](const Call& c) {
                 const std::vector<Val> operands = c.tensors("tensors");
                 return operands.empty() ? c.Fail("there are no operands")
                                         : Einsum(c.text("equation"), operands);
               }),
    Composite("bilinear(Tensor input1, Tensor input2, Tensor weight, "
              "Tensor? bias=None)",
              "f32[2,2], f32[2,3], f32[2,2,3], f32[2]",
              [](const Call& c) {
                const Val y = Einsum("...i,oij,...j->...o",
                                     {c.self(), c.tensor(2), c.tensor(1)});
                return c.has("bias") ? y + c.tensor("bias") : y;
              }),
    Composite("linalg_vecdot(Tensor x, Tensor y, *, int dim=-1)",
              "f32[2,3], f32[3]",
              [](const Call& c) {
                return (c.self() * c.tensor(1)).Sum({c.integer("dim")});
              }),
    Composite("kron(Tensor self, Tensor other)", "f32[2,2], f32[3]", Kron),
    Composite("cross(Tensor self, Tensor other, int? dim=None)",
              "f32[3,2], f32[3,2]", Cross),
    Composite("linalg_cross(Tensor self, Tensor other, *, int dim=-1)",
              "f32[2,3], f32[1,3]", Cross),
    Composite("_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, "
              "Tensor? bias=None, ScalarType? out_dtype=None)",
              "f32[3,4], f32[3,4,4], i32[3]{1,1,3}", GroupedProduct),
    Composite("transformers::grouped_mm_fallback(Tensor input, Tensor weight, "
              "Tensor offs)",
              "f32[4,2], f32[2,2,3], i32[2]{2,3}", GroupedProduct),
};
#undef FERRY_SCALED

}  // namespace

std::span<const OpDef> MatrixOps() { return kMatrixOps; }

}  // namespace ferry::ops
