// Functions of one array, activations, and the heads that only train.

#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

Results Same(const Call& c) { return c[0]; }

// To the operator of the same name, which keeps integers exact.
Results Named(const Call& c) { return c[0].Call(c.stem()); }

// Halves go away from zero.
Array Round(const Array& x) {
  const Array whole = x.Call("trunc");
  return ((x - whole).Call("abs") >= 0.5).Where(whole + x.Call("sign"), whole);
}

// Halves go down.
Array Rint(const Array& x) {
  const Array below = x.Call("floor");
  return (x - below <= 0.5).Where(below, x.Call("ceil"));
}

Array CubeRoot(const Array& x) {
  return x.Call("abs").Call("pow", {1.0 / 3}) * x.Call("sign");
}

Array Softsign(const Array& x) { return x / (x.Call("abs") + 1); }

Array SmoothL1(const Array& x, double sigma) {
  const double square = sigma * sigma;
  const Array size = x.Call("abs");
  return (size > 1 / square).Where(size - 0.5 / square, x * x * (0.5 * square));
}

Array RealFunction(const Call& c, const Array& x) {
  const std::string_view name = c.stem();
  if (name == "rint") return Rint(x);
  if (name == "cbrt") return CubeRoot(x);
  if (name == "rcbrt") return CubeRoot(x).Call("reciprocal");
  if (name == "degrees") return x.Call("rad2deg");
  if (name == "radians") return x.Call("deg2rad");
  if (name == "gammaln") return x.Call("lgamma");
  if (name == "softsign") return Softsign(x);
  if (name == "smooth_l1") return SmoothL1(x, c.real("scalar", 1));
  if (name == "_contrib_div_sqrt_dim")
    return x / c.emitter().Full({}, x.size(-1), x.dtype()).Call("sqrt");
  return x.Call(name);
}

// Integers are computed in f32. Only NumPy's functions in MXNet 2 leave them
// so.
Results Real(const Call& c) {
  const DType dtype = c[0].dtype();
  if (IsFloat(dtype)) return RealFunction(c, c[0]);
  const Array y = RealFunction(c, c[0].To(DType::kF32));
  if (!c.is_mxnet2() || !c.op().starts_with("_npi") || c.stem() == "reciprocal")
    return y.To(dtype);
  if (dtype == DType::kI32 || dtype == DType::kI64) return y;
  return c.Unsupported(absl::StrCat("an operand of type ", dtype));
}

// Halves go to the even neighbour. MXNet 2 saves the attribute as `decimal`.
Results Around(const Call& c) {
  const int64_t decimals = c.integer("decimals", c.integer("decimal", 0));
  if (!IsFloat(c[0].dtype()))
    return decimals >= 0 ? c[0] : c.Unsupported("rounding integers");
  if (decimals == 0) return c[0].Call("round");
  const double scale = std::pow(10, decimals);
  return ((c[0].To(DType::kF64) * scale).Call("round") / scale)
      .To(c[0].dtype());
}

Results NanToNum(const Call& c) {
  const auto bound = [&](std::string_view name) {
    return c.has(name) ? Arg(c.real(name)) : Arg();
  };
  return c[0].Call("nan_to_num",
                   {c.real("nan", 0), bound("posinf"), bound("neginf")});
}

// NumPy's clip writes an infinite limit for one that it lacks.
Results Clip(const Call& c) {
  const auto limit = [&](std::string_view name, double none) -> Arg {
    const double value = c.real(name);
    if (value == none) return {};
    if (IsFloat(c[0].dtype())) return value;
    if (!(std::abs(value) < 0x1p62)) return c.Refuse(name);
    return static_cast<int64_t>(value);
  };
  const Arg low = limit("a_min", -INFINITY), high = limit("a_max", INFINITY);
  return low.is_none() && high.is_none() ? c[0]
                                         : c[0].Call("clamp", {low, high});
}

Results Activation(const Call& c) {
  const std::string_view kind = c.text("act_type");
  if (kind == "softsign") return Softsign(c[0]);
  if (kind == "softrelu") return c[0].Call("softplus");
  if (kind == "relu" || kind == "sigmoid" || kind == "tanh" ||
      kind == "log_sigmoid" || kind == "mish") {
    return c[0].Call(kind);
  }
  return c.Refuse("act_type");
}

Results LeakyRelu(const Call& c) {
  const std::string_view kind = c.text("act_type", "leaky");
  const Array x = c[0];
  if (kind == "leaky") return x.Call("leaky_relu", {c.real("slope", 0.25)});
  if (kind == "elu") return x.Call("elu", {c.real("slope", 0.25)});
  if (kind == "selu" || kind == "gelu") return x.Call(kind);
  if (kind == "rrelu") {
    return x.Call(
        "leaky_relu",
        {(c.real("lower_bound", 0.125) + c.real("upper_bound", 0.334)) / 2});
  }
  if (kind != "prelu") return c.Refuse("act_type");
  if (c[1].rank() == 1 && x.rank() > 1) return x.Call("prelu", {c[1]});
  // The slopes' axes line up with those from the second on, if they are fewer.
  Shape shape = c[1].shape();
  if (c[1].rank() < x.rank()) shape.insert(shape.begin(), 1);
  shape.resize(x.rank(), 1);
  return (x > 0).Where(x, x * c[1].Reshape(shape));
}

Results Dropout(const Call& c) {
  if (c.text("mode", "training") == "training") return c[0];
  if (c.text("mode") != "always") return c.Refuse("mode");
  if (!c.ints("axes").empty()) return c.Refuse("axes");
  return c[0].Call("dropout", {c.real("p", 0.5), true});
}

// The casts of automatic mixed precision leave other types as they are.
Array MixedCast(const Array& x, DType dtype) {
  return IsFloat(x.dtype()) && x.dtype() != DType::kF64 ? x.To(dtype) : x;
}

Results CastToCommon(const Call& c) {
  std::vector<Array> arrays = c.inputs();
  const bool narrow = c.flag("cast_narrow");
  DType common = narrow ? DType::kF32 : arrays[0].dtype();
  for (const Array& each : arrays) {
    const DType dtype = each.dtype();
    if (narrow ? IsFloat(dtype) && SizeOf(dtype) == 2 : dtype == DType::kF32)
      common = dtype;
  }
  for (Array& each : arrays) each = MixedCast(each, common);
  return arrays;
}

Results AddAll(const Call& c) {
  const std::vector<Array> terms = c.inputs_of_one_type();
  Array total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = total + terms[i];
  return total;
}

constexpr Operator kUnaryOperators[] = {
    {"_copy|identity|_copyto|_npi_copy|BlockGrad|stop_gradient|MakeLoss|"
     "make_loss|IdentityAttachKLSparseReg|LinearRegressionOutput|"
     "MAERegressionOutput|SVMOutput|_identity_with_attr_like_rhs|"
     "_contrib_gradientmultiplier",
     Same, 1},
    {"LogisticRegressionOutput",
     [](const Call& c) -> Results { return c[0].Call("sigmoid"); }, 1},
    {"abs|sign|ceil|floor|trunc|fix|square|relu|negative|zeros_like|ones_like|"
     "_npi_absolute|_npi_sign|_npi_ceil|_npi_floor|_npi_trunc|_npi_fix|"
     "_npi_square|_npx_relu|_npi_negative|_npi_bitwise_not|_npi_logical_not|"
     "_npi_isnan|_npi_isinf|_npi_isposinf|_npi_isneginf|_npi_isfinite",
     Named},
    {"sqrt|rsqrt|cbrt|rcbrt|exp|expm1|log|log2|log10|log1p|sin|cos|tan|arcsin|"
     "arccos|arctan|sinh|cosh|tanh|arcsinh|arccosh|arctanh|degrees|radians|"
     "erf|erfinv|gammaln|digamma|sigmoid|log_sigmoid|mish|softsign|reciprocal|"
     "rint|smooth_l1|_contrib_div_sqrt_dim",
     Real},
    {"_npi_sqrt|_npi_cbrt|_npi_exp|_npi_expm1|_npi_log|_npi_log2|_npi_log10|"
     "_npi_log1p|_npi_sin|_npi_cos|_npi_tan|_npi_arcsin|_npi_arccos|"
     "_npi_arctan|_npi_sinh|_npi_cosh|_npi_tanh|_npi_arcsinh|_npi_arccosh|"
     "_npi_arctanh|_npi_degrees|_npi_radians|_npi_reciprocal|_npi_rint|"
     "_npx_sigmoid",
     Real},
    {"round|_contrib_round_ste",
     [](const Call& c) -> Results { return Round(c[0]); }},
    {"_contrib_sign_ste",
     [](const Call& c) -> Results { return c[0].Call("sign"); }},
    {"_npi_around", Around},
    {"_npi_nan_to_num", NanToNum},
    {"logical_not",
     [](const Call& c) -> Results { return (~c[0]).To(c[0].dtype()); }},
    {"hard_sigmoid",
     [](const Call& c) -> Results {
       return (c[0] * c.real("alpha", 0.2) + c.real("beta", 0.5))
           .Call("clamp", {0, 1});
     }},
    {"clip", Clip},
    {"Activation", Activation},
    {"LeakyReLU", LeakyRelu},
    {"Dropout", Dropout},
    {"Cast|cast|amp_cast",
     [](const Call& c) -> Results {
       if (!c.has("dtype")) return c.Refuse("dtype");
       const DType dtype = c.dtype(DType::kF32);
       return c.op() == "amp_cast" ? MixedCast(c[0], dtype) : c[0].To(dtype);
     }},
    {"amp_multicast", CastToCommon},
    {"add_n|ElementWiseSum", AddAll},
};

}  // namespace

std::span<const Operator> UnaryOperators() { return kUnaryOperators; }

}  // namespace ferry::mxnet
