// Python's own arithmetic on sizes and numbers, and checks.

#include "ferry/core/ops/families.h"
#include "ferry/core/ops/promotion.h"

namespace ferry::ops {
namespace {

bool IsFloatNumber(const Arg& number) { return IsFloat(NumberType(number)); }
bool HasReal(const Call& c) {
  return IsFloatNumber(c.arg(0)) || IsFloatNumber(c.arg(1));
}

Expr IntegerOf(const Call& c, size_t i) {
  const Arg& arg = c.arg(i);
  return arg.kind() == Arg::Kind::kInt || arg.AsInt()
             ? arg.expr()
             : c.builder().SizeFrom(c.tensor(i));
}

Arg AsNumber(const Val& x) { return x.Call("ferry::number"); }

// Floats are not symbolic: they are computed at run time, in f64.
Arg OnReals(const Call& c, std::string_view op) {
  return AsNumber(c.self().To(DType::kF64).Call(op, {c.arg(1)}));
}

Arg OnReal(const Call& c, std::string_view op) {
  return AsNumber(c.self().To(DType::kF64).Call(op));
}

template <typename Result>
Arg Binary(const Call& c, Result (*on_sizes)(const Expr&, const Expr&),
           std::string_view op) {
  if (HasReal(c)) return OnReals(c, op);
  const Expr a = IntegerOf(c, 0);
  return c.builder().sizes().Simplify(on_sizes(a, IntegerOf(c, 1)));
}

Arg Pow(const Call& c) {
  if (HasReal(c) || c.arg(1).AsInt() < 0) {
    if (HasReal(c) || c.arg(1).AsInt()) return OnReals(c, "pow");
    return AsNumber(Power(c.self().To(DType::kI64), c.arg(1)));
  }
  return ferry::Pow(IntegerOf(c, 0), c.arg(1).expr());
}

int64_t CountTests(const Condition& cond) {
  int64_t count = cond.is_test() ? 1 : 0;
  for (const Condition& part : cond.parts()) count += CountTests(part);
  return count;
}

// A condition is a tree, which each call could double. A large one is therefore
// left to run time.
Arg Logical(const Call& c,
            Condition (*on_conds)(const Condition&, const Condition&),
            std::string_view op) {
  constexpr int64_t kMaxTests = 128;
  if (c.arg(0).kind() == Arg::Kind::kBool &&
      c.arg(1).kind() == Arg::Kind::kBool &&
      CountTests(c.arg(0).cond()) + CountTests(c.arg(1).cond()) <= kMaxTests) {
    return on_conds(c.arg(0).cond(), c.arg(1).cond());
  }
  return AsNumber(c.self().Call(op, {c.arg(1)}));
}

Arg Rounded(const Call& c, std::string_view op) {
  if (!IsFloatNumber(c.arg(0))) return IntegerOf(c, 0);
  return c.builder().SizeFrom(c.self().Call(op), "rounded");
}

Arg Item(const Call& c) {
  const Val x = c.self().View({});
  if (IsInteger(x.dtype())) return c.builder().SizeFrom(x);
  return AsNumber(IsFloat(x.dtype()) ? x.To(DType::kF64) : x);
}

Arg Constrain(const Call& c, const Expr& default_min) {
  const Expr size = IntegerOf(c, 0), min = c.size("min", default_min);
  if (min != -kToEnd)
    c.builder().Require(Ge(size, min), "the size is too small");
  if (c.has("max"))
    c.builder().Require(Le(size, c.size("max")), "the size is too large");
  return {};
}

// ONNX has no assertions, and an export need not be right where one fails.
Arg Ignore(const Call&) { return {}; }

constexpr OpDef kPythonOps[] = {
    Composite("sym_size|size(Tensor self, int dim)", "f32[2,3], -1",
              [](const Call& c) -> Arg {
                return c.self().size(
                    c.builder().Axis(c.integer("dim"), c.self().rank()));
              }),
    Composite("sym_numel|numel(Tensor self)", "f32[2,3]",
              [](const Call& c) -> Arg { return c.self().numel(); }),
    Composite("item|_local_scalar_dense(Tensor self)", "i64[1]; f32[]; bool[]",
              Item),
    Composite("is_nonzero(Tensor self)", "f32[1]",
              [](const Call& c) {
                return AsNumber(c.self().View({}).To(DType::kBool));
              }),

    Composite(
        "python::add(Scalar a, Scalar b)", "2, 3; 2, 0.5",
        [](const Call& c) { return Binary<Expr>(c, ferry::operator+, "add"); }),
    Composite(
        "python::sub(Scalar a, Scalar b)", "2, 3; 2, 0.5",
        [](const Call& c) { return Binary<Expr>(c, ferry::operator-, "sub"); }),
    Composite(
        "python::mul(Scalar a, Scalar b)", "2, 3; 3, 0.5",
        [](const Call& c) { return Binary<Expr>(c, ferry::operator*, "mul"); }),
    Composite(
        "python::floordiv(Scalar a, Scalar b)", "-7, 2; 1, 0.1",
        [](const Call& c) { return Binary(c, FloorDiv, "floor_divide"); }),
    Composite("python::mod(Scalar a, Scalar b)", "-7, 2; 7, -2.5",
              [](const Call& c) { return Binary(c, Mod, "remainder"); }),
    Composite("python::truediv(Scalar a, Scalar b)", "7, 2",
              [](const Call& c) { return OnReals(c, "div"); }),
    Composite("python::pow(Scalar a, Scalar b)", "2, 3; 2, -1; 4, 0.5", Pow),
    Composite("python::sym_max(Scalar a, Scalar b)", "2, 3; 2, 2.5",
              [](const Call& c) { return Binary(c, Max, "maximum"); }),
    Composite("python::sym_min(Scalar a, Scalar b)", "2, 3",
              [](const Call& c) { return Binary(c, Min, "minimum"); }),
    Composite("python::lshift(int a, int b)", "3, 2",
              [](const Call& c) -> Arg {
                return c.size("a") * ferry::Pow(2, c.integer("b"));
              }),
    Composite("python::rshift(int a, int b)", "-9, 2",
              [](const Call& c) -> Arg {
                return FloorDiv(c.size("a"), ferry::Pow(2, c.integer("b")));
              }),
    Composite("python::eq(Scalar a, Scalar b)", "2, 2",
              [](const Call& c) { return Binary(c, Eq, "eq"); }),
    Composite("python::ne(Scalar a, Scalar b)", "2, 2.5",
              [](const Call& c) { return Binary(c, Ne, "ne"); }),
    Composite("python::lt(Scalar a, Scalar b)", "2, 2",
              [](const Call& c) { return Binary(c, Lt, "lt"); }),
    Composite("python::le(Scalar a, Scalar b)", "2, 2",
              [](const Call& c) { return Binary(c, Le, "le"); }),
    Composite("python::gt(Scalar a, Scalar b)", "2.5, 2",
              [](const Call& c) { return Binary(c, Gt, "gt"); }),
    Composite("python::ge(Scalar a, Scalar b)", "1, 2",
              [](const Call& c) { return Binary(c, Ge, "ge"); }),
    Composite("python::and_(Scalar a, Scalar b)", "True, False; 6, 3",
              [](const Call& c) {
                return Logical(c, ferry::operator&&, "bitwise_and");
              }),
    Composite("python::or_(Scalar a, Scalar b)", "True, False",
              [](const Call& c) {
                return Logical(c, ferry::operator||, "bitwise_or");
              }),
    Composite("python::sym_not|not_(Scalar a)", "True",
              [](const Call& c) {
                if (c.arg(0).kind() == Arg::Kind::kBool)
                  return Arg(!c.arg(0).cond());
                return AsNumber(c.self().Call("logical_not"));
              }),
    Composite("python::sym_ite(Scalar b, Scalar t, Scalar f)",
              "True, 2, 3; False, 0.1, 0.2",
              [](const Call& c) {
                const DType dtype = NumberType(c.arg("t"));
                return AsNumber(
                    Where(c.self(), c.tensor("t").To(dtype), c.arg("f")));
              }),
    Composite("python::neg(Scalar a)", "2; 0.5",
              [](const Call& c) {
                return c.builder().Apply("python::mul", {{c.arg(0), -1}});
              }),
    Composite("python::pos(Scalar a)", "2",
              [](const Call& c) { return c.arg(0); }),
    Composite("python::sym_float(Scalar a)", "2",
              [](const Call& c) { return AsNumber(c.self().To(DType::kF64)); }),
    Composite("python::sqrt|sym_sqrt|_sym_sqrt(Scalar a)", "2",
              [](const Call& c) { return OnReal(c, "sqrt"); }),
    Composite("python::sin|_sym_sin(Scalar a)", "3",
              [](const Call& c) { return OnReal(c, "sin"); }),
    Composite("python::cos|_sym_cos(Scalar a)", "3",
              [](const Call& c) { return OnReal(c, "cos"); }),
    Composite("python::tan|_sym_tan(Scalar a)", "3",
              [](const Call& c) { return OnReal(c, "tan"); }),
    Composite("python::sinh|_sym_sinh(Scalar a)", "3",
              [](const Call& c) { return OnReal(c, "sinh"); }),
    Composite("python::cosh|_sym_cosh(Scalar a)", "3",
              [](const Call& c) { return OnReal(c, "cosh"); }),
    Composite("python::tanh|_sym_tanh(Scalar a)", "3",
              [](const Call& c) { return OnReal(c, "tanh"); }),
    Composite("python::asin|_sym_asin(Scalar a)", "0.5",
              [](const Call& c) { return OnReal(c, "asin"); }),
    Composite("python::acos|_sym_acos(Scalar a)", "0.5",
              [](const Call& c) { return OnReal(c, "acos"); }),
    Composite("python::atan|_sym_atan(Scalar a)", "0.5",
              [](const Call& c) { return OnReal(c, "atan"); }),
    Composite("python::log2|_sym_log2(Scalar a)", "3",
              [](const Call& c) { return OnReal(c, "log2"); }),
    Composite("python::trunc|sym_int(Scalar a)", "-2.5",
              [](const Call& c) { return Rounded(c, "trunc"); }),
    Composite("python::floor(Scalar a)", "-2.5",
              [](const Call& c) { return Rounded(c, "floor"); }),
    Composite("python::ceil(Scalar a)", "2.5",
              [](const Call& c) { return Rounded(c, "ceil"); }),
    Composite("python::round(Scalar a)", "2.5",
              [](const Call& c) { return Rounded(c, "round"); }),

    Composite("_assert_scalar(Scalar self, str assert_msg)", "True, \"holds\"",
              [](const Call& c) -> Arg {
                if (c.arg(0).is_number()) {
                  c.builder().Require(c.arg(0).cond(), c.text("assert_msg"));
                }
                return {};
              }),
    Composite(
        "sym_constrain_range(Scalar size, *, int? min=None, int? max=None)",
        "3, max=4", [](const Call& c) { return Constrain(c, -kToEnd); }),
    Composite("sym_constrain_range_for_size(Scalar size, *, int? min=None, "
              "int? max=None)",
              "3", [](const Call& c) { return Constrain(c, 0); }),
    Composite("_assert_async(Tensor self, str? assert_msg=None)", "bool[]{1}",
              Ignore),
    Composite(
        "_assert_tensor_metadata(Tensor a, Any size=None, Any stride=None, "
        "Any dtype=None, *, ...)",
        "f32[2], dtype=f32", Ignore),
};

}  // namespace

std::span<const OpDef> PythonOps() { return kPythonOps; }

}  // namespace ferry::ops
