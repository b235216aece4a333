#include "ferry/core/ops/complex_parts.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace ferry::ops {
namespace {

// Besides views and the Fourier transforms.
constexpr std::string_view kComplexComposites =
    "_assert_tensor_metadata _conj_physical _to_copy add angle bmm cat clone "
    "concat concatenate conj_physical constant_pad_nd copy cumsum div divide "
    "einsum fill flip gather index index_put index_select isreal istft "
    "lift_fresh_copy masked_fill matmul mean mm ne new_ones new_zeros numel "
    "ones_like outer pad repeat roll rsub select_scatter size slice_scatter "
    "square stack stft sub subtract sum sym_numel sym_size tile tril triu "
    "true_divide zero zeros_like";

constexpr std::string_view kComplexLinearAlgebra =
    "_linalg_det _linalg_eigh _linalg_slogdet _linalg_solve_ex _linalg_svd "
    "_lu_with_info cholesky cholesky_inverse cholesky_solve det diag "
    "diag_embed dot geqrf inverse linalg_cholesky linalg_cholesky_ex "
    "linalg_det linalg_eigh linalg_eigvalsh linalg_householder_product "
    "linalg_inv linalg_inv_ex linalg_ldl_factor linalg_ldl_factor_ex "
    "linalg_ldl_solve linalg_lstsq linalg_lu linalg_lu_factor "
    "linalg_lu_factor_ex linalg_lu_solve linalg_matmul linalg_matrix_exp "
    "linalg_matrix_power linalg_matrix_rank linalg_multi_dot linalg_pinv "
    "linalg_qr linalg_slogdet linalg_solve linalg_solve_ex "
    "linalg_solve_triangular linalg_svd linalg_svdvals logdet lu_solve "
    "matrix_exp matrix_power mv ormqr pinverse qr slogdet svd trace "
    "triangular_solve";

// Primitives that keep the parts apart and are not views.
constexpr std::string_view kLinear =
    "add cat cumsum flip gather gather_nd neg pad scatter_nd sub take tile "
    "triangle where";

bool IsListed(std::string_view names, std::string_view name) {
  const std::vector<std::string_view> all = absl::StrSplit(names, ' ');
  return std::ranges::count(all, name) > 0;
}

bool IsComplexValue(const Arg& arg) {
  return arg.value() != nullptr && IsComplex(arg.value()->dtype());
}

std::vector<Arg> Arguments(const Call& c) {
  std::vector<Arg> args(c.count());
  for (size_t i = 0; i < args.size(); ++i) args[i] = c.arg(i);
  return args;
}

// The parts stay the last axis, and the other axes keep their numbers.
Arg ViewParts(std::string_view op, const Call& c) {
  std::vector<Arg> args = Arguments(c);
  args[0] = Parts(c.self());
  if (c.has("shape")) args[1] = Joined(c.sizes("shape"), {2});
  if (c.has("order")) args[1] = Joined(c.sizes("order"), {c.self().rank()});
  if (c.has("values")) args[1] = Parts(c.tensor("values"));
  if (c.text("format") == "channels_last") args[1] = "unknown";
  return c.builder().Apply(op, args).MapLeaves([&](const Arg& leaf) {
    return leaf.is_none() ? leaf : Arg(FromParts(c.builder().Result(leaf)));
  });
}

Val EachPart(std::string_view op, const Call& c) {
  Builder& b = c.builder();
  const auto part = [&](int64_t which) {
    std::vector<Arg> args = Arguments(c);
    for (Arg& arg : args) {
      arg = arg.MapLeaves([&](const Arg& leaf) -> Arg {
        if (!IsComplexValue(leaf)) return leaf;
        return Parts(b.Result(leaf)).Select(-1, which);
      });
    }
    return b.Result(b.Apply(op, args));
  };
  const Val real = part(0);
  return Complex(real, part(1));
}

Val Cast(const Val& x, DType dtype) {
  if (dtype == DType::kBool) return Parts(x).Any({-1});
  if (!IsComplex(dtype)) return RealPart(x).Call("ferry::cast", {dtype});
  if (IsComplex(x.dtype()))
    return FromParts(Parts(x).Call("ferry::cast", {PartType(dtype)}));
  return Complex(x.To(PartType(dtype)), x.builder().Tensor(0, PartType(dtype)));
}

// `times` is the product of two real tensors.
Val Product(const Val& a, const Val& b, Val (*times)(const Val&, const Val&)) {
  const Val p = RealPart(a), q = ImaginaryPart(a);
  const Val r = RealPart(b), s = ImaginaryPart(b);
  const Val real = times(p, r) - times(q, s);
  return Complex(real, times(p, s) + times(q, r));
}

// Dividing by the magnitude twice keeps its square from overflowing.
Val Divided(const Val& a, const Val& b) {
  const Val size = Abs(b).Unsqueeze(-1);
  return FromParts(Parts(a * Conjugate(FromParts(Parts(b) / size))) / size);
}

Val Raised(const Val& z, const Val& exponent) {
  return Where(Equal(exponent, 0), 1,
               Where(Equal(z, 0), 0, Exp(Log(z) * exponent)));
}

}  // namespace

DType PartType(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kC64 ? DType::kF32 : DType::kF64;
}

DType ComplexType(DType dtype) {
  return PartType(dtype) == DType::kF64 ? DType::kC128 : DType::kC64;
}

HostTensor PartsOf(const HostTensor& complex) {
  Dims shape = complex.shape(), strides = complex.strides();
  for (int64_t& stride : strides) stride *= 2;
  shape.push_back(2);
  strides.push_back(1);
  return *HostTensor::View(PartType(complex.dtype()), shape, strides, 0,
                           complex.bytes());
}

Val Parts(const Val& complex) {
  const Node* view = complex.value()->DefinedBy("ferry::as_complex");
  return view != nullptr ? Val(&complex.builder(), view->input())
                         : complex.Call("ferry::as_real");
}

Val FromParts(const Val& parts) { return parts.Call("ferry::as_complex"); }

Val RealPart(const Val& x) {
  return IsComplex(x.dtype()) ? Parts(x).Select(-1, 0) : x;
}

Val Conjugate(const Val& x) {
  if (!IsComplex(x.dtype())) return x;
  const Dims signs = {1, -1};
  return FromParts(Parts(x) * x.builder().Constant(HostTensor::FromInts(
                                  PartType(x.dtype()), {2}, signs)));
}

Val ImaginaryPart(const Val& complex) { return Parts(complex).Select(-1, 1); }

Val Complex(const Val& real, const Val& imaginary) {
  const Shape shape = real.builder().Broadcast(real.shape(), imaginary.shape());
  return FromParts(Stack({real.Expand(shape), imaginary.Expand(shape)}, -1));
}

bool HasComplex(std::span<const Arg> args) {
  return std::ranges::any_of(args, [](const Arg& arg) {
    return IsComplexValue(arg) || HasComplex(arg.items());
  });
}

bool TakesComplex(std::string_view op) {
  op = absl::StripPrefix(op.substr(0, op.find('.')), "aten::");
  return op.starts_with("fft_") || op.starts_with("_fft_") ||
         IsListed(kComplexLinearAlgebra, op) ||
         IsListed(kComplexComposites, absl::StripSuffix(op, "_"));
}

Arg OnParts(std::string_view primitive, const Call& c) {
  const std::string_view name = primitive.substr(primitive.find("::") + 2);
  if (IsListed("boundary contiguous copy expand permute select slice split "
               "view windows write",
               name)) {
    return ViewParts(primitive, c);
  }
  if (IsListed(kLinear, name) || c.text("kind") == "sum" ||
      c.text("kind") == "mean" || c.text("reduce") == "none" ||
      c.text("reduce") == "add") {
    return EachPart(primitive, c);
  }
  const Val z = c.self();
  if (name == "cast") return Cast(z, c.dtype({}));
  if (name == "diagonal")
    return FromParts(Parts(z).MoveAxis(-1, 0).Call(primitive).MoveAxis(0, -1));
  if (name == "mul") return Product(z, c.tensor(1), operator*);
  if (name == "matmul") return Product(z, c.tensor(1), MatMul);
  if (c.text("kind") == "prod") {
    const Dims axes = c.ints("axes");
    return Abs(z)
        .Reduce("prod", axes, c.flag("keep"))
        .Call("polar", {z.Call("angle").Sum(axes, c.flag("keep"))});
  }
  if (name == "div") return Divided(z, c.tensor(1));
  if (name == "reciprocal") return 1 / z;
  if (name == "pow") return Raised(z, c.tensor(1));
  if (name == "sqrt") return Power(z, 0.5);
  if (name == "eq") return ~(~Equal(Parts(z), Parts(c.tensor(1)))).Any({-1});
  if (name == "abs") return RealPart(z).Call("hypot", {ImaginaryPart(z)});
  if (name == "sign") return Where(Equal(z, 0), 0, z / Abs(z));
  if (name == "exp") return Exp(RealPart(z)).Call("polar", {ImaginaryPart(z)});
  if (name == "log") return Complex(Log(Abs(z)), z.Call("angle"));
  return c.builder().Unsupported("a complex operand");
}

}  // namespace ferry::ops
