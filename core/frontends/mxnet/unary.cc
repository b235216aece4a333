// Functions of one array, activations, and the heads that only train.

#include <vector>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

Results Same(const Call& c) { return c[0]; }

// To the operator of the same name.
Results Named(const Call& c) { return c[0].Call(c.op()); }

// Halves go away from zero.
Results Round(const Call& c) {
  const Array x = c[0], whole = x.Call("trunc");
  return ((x - whole).Call("abs") >= 0.5).Where(whole + x.Call("sign"), whole);
}

// Halves go down.
Results Rint(const Call& c) {
  const Array x = c[0], below = x.Call("floor");
  return (x - below <= 0.5).Where(below, x.Call("ceil"));
}

Array CubeRoot(const Array& x) {
  return x.Call("abs").Call("pow", {1.0 / 3}) * x.Call("sign");
}

Array Softsign(const Array& x) { return x / (x.Call("abs") + 1); }

Results SmoothL1(const Call& c) {
  const double square = c.real("scalar") * c.real("scalar");
  const Array x = c[0], size = x.Call("abs");
  return (size > 1 / square).Where(size - 0.5 / square, x * x * (0.5 * square));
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

Results CastToCommon(const Call& c) {
  std::vector<Array> arrays = c.inputs();
  const bool narrow = c.flag("cast_narrow");
  DType common = arrays[0].dtype();
  for (const Array& each : arrays) {
    if ((SizeOf(each.dtype()) < SizeOf(common)) == narrow)
      common = each.dtype();
  }
  for (Array& each : arrays) each = each.To(common);
  return arrays;
}

Results AddAll(const Call& c) {
  const std::vector<Array> terms = c.inputs_of_one_type();
  Array total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = total + terms[i];
  return total;
}

constexpr Operator kUnaryOperators[] = {
    {"_copy|identity|_copyto|_np_copy|BlockGrad|stop_gradient|MakeLoss|"
     "make_loss|IdentityAttachKLSparseReg|LinearRegressionOutput|"
     "MAERegressionOutput|SVMOutput|_identity_with_attr_like_rhs|"
     "_contrib_gradientmultiplier",
     Same, 1},
    {"LogisticRegressionOutput",
     [](const Call& c) -> Results { return c[0].Call("sigmoid"); }, 1},
    {"abs|sign|ceil|floor|trunc|fix|square|sqrt|rsqrt|exp|expm1|log|log2|log10|"
     "log1p|sin|cos|tan|arcsin|arccos|arctan|sinh|cosh|tanh|arcsinh|arccosh|"
     "arctanh|erf|sigmoid|relu|negative|reciprocal|zeros_like|ones_like",
     Named},
    {"round", Round},
    {"rint", Rint},
    {"cbrt", [](const Call& c) -> Results { return CubeRoot(c[0]); }},
    {"rcbrt",
     [](const Call& c) -> Results {
       return CubeRoot(c[0]).Call("reciprocal");
     }},
    {"degrees", [](const Call& c) -> Results { return c[0].Call("rad2deg"); }},
    {"radians", [](const Call& c) -> Results { return c[0].Call("deg2rad"); }},
    {"softsign", [](const Call& c) -> Results { return Softsign(c[0]); }},
    {"logical_not",
     [](const Call& c) -> Results { return (~c[0]).To(c[0].dtype()); }},
    {"hard_sigmoid",
     [](const Call& c) -> Results {
       return (c[0] * c.real("alpha", 0.2) + c.real("beta", 0.5))
           .Call("clamp", {0, 1});
     }},
    {"clip",
     [](const Call& c) -> Results {
       return c[0]
           .Call("clamp", {c.real("a_min"), c.real("a_max")})
           .To(c[0].dtype());
     }},
    {"smooth_l1", SmoothL1},
    {"Activation", Activation},
    {"LeakyReLU", LeakyRelu},
    {"Dropout", Dropout},
    {"Cast|cast|amp_cast",
     [](const Call& c) -> Results {
       return c.has("dtype") ? c[0].To(c.dtype(DType::kF32))
                             : c.Refuse("dtype");
     }},
    {"amp_multicast", CastToCommon},
    {"add_n|ElementWiseSum", AddAll},
    {"_contrib_div_sqrt_dim",
     [](const Call& c) -> Results {
       return c[0] /
              c.emitter().Full({}, c[0].size(-1), c[0].dtype()).Call("sqrt");
     }},
};

}  // namespace

std::span<const Operator> UnaryOperators() { return kUnaryOperators; }

}  // namespace ferry::mxnet
