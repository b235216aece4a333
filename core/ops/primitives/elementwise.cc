// Primitives that compute each element from those at the same position.

#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

Shape BroadcastShape(const Call& c) {
  Shape shape;
  for (size_t i = 0; i < c.count(); ++i) {
    const Value* operand = c.arg(i).value();
    if (operand != nullptr)
      shape = c.builder().Broadcast(shape, operand->shape());
  }
  return shape;
}

std::vector<Type> Same(const Call& c) {
  const DType dtype = c.tensor("self").dtype();
  if (!IsArithmetic(dtype)) c.builder().Unsupported("arithmetic in this type");
  return {{dtype, BroadcastShape(c)}};
}

std::vector<Type> Boolean(const Call& c) {
  return {{DType::kBool, Same(c)[0].shape}};
}

std::vector<Type> NotBoolean(const Call& c) {
  c.Check(c.self().dtype() != DType::kBool, "it is not defined for bool");
  return Same(c);
}

std::vector<Type> Bits(const Call& c) {
  c.Check(!IsFloat(c.self().dtype()), "it is not defined for floats");
  return Same(c);
}

std::vector<Type> Floats(const Call& c) {
  c.Check(IsFloat(c.self().dtype()), "it is only defined for floats");
  return Same(c);
}

std::vector<Type> WhereType(const Call& c) {
  const DType condition = c.self().dtype();
  c.Check(condition == DType::kBool || condition == DType::kU8,
          "the condition must be bool");
  return Same(c);
}

constexpr OpDef Pointwise(std::string_view schema, std::string_view samples,
                          ShapeRule rule = Same,
                          Promote promote = Promote::kCommon) {
  return {
      .schema = schema, .samples = samples, .promote = promote, .infer = rule};
}

constexpr OpDef Function(std::string_view schema) {
  return Pointwise(
      schema,
      "f32[2,3]; i64[3]; f16[3]; bf16[3]; f32[0]; f32[]; "
      "f32[4]{nan,-inf,inf,0}; f64[8]{-30,-1,-0.3,1e-9,0.7,1,2.5,1e12}",
      Same, Promote::kFloat);
}

constexpr OpDef Compare(std::string_view schema) {
  return Pointwise(
      schema,
      "f32[2,3], f32[3]; i32[4], 0.5; bool[4], bool[4]; f32[2]{nan,1}, 1; "
      "i64[2]{9007199254740993,1}, 9007199254740992",
      Boolean, Promote::kCompare);
}

constexpr OpDef Bitwise(std::string_view schema) {
  return Pointwise(schema, "bool[2,3], bool[3]; i32[4], 6", Bits);
}

constexpr OpDef kElementwisePrimitives[] = {
    Function("exp(Tensor self)"),
    Function("log(Tensor self)"),
    Function("sqrt(Tensor self)"),
    Function("reciprocal(Tensor self)"),
    Function("sin(Tensor self)"),
    Function("cos(Tensor self)"),
    Function("tan(Tensor self)"),
    Function("asin|arcsin(Tensor self)"),
    Function("acos|arccos(Tensor self)"),
    Function("atan|arctan(Tensor self)"),
    Function("sinh(Tensor self)"),
    Function("cosh(Tensor self)"),
    Function("tanh(Tensor self)"),
    Function("asinh|arcsinh(Tensor self)"),
    Function("acosh|arccosh(Tensor self)"),
    Function("atanh|arctanh(Tensor self)"),
    Function("erf|special_erf(Tensor self)"),
    Function("sigmoid|special_expit(Tensor self)"),

    Pointwise("neg|negative(Tensor self)", "f32[3]; u8[3]", NotBoolean),
    Pointwise("abs|absolute(Tensor self)", "f32[3]; i16[3]; bf16[3]; c64[3]",
              NotBoolean),
    Pointwise("sign|sgn(Tensor self)",
              "f32[4]{-2,0,3,nan}; i64[4]{2147483649,-3,0,-4294967295}; "
              "u8[3]; sgn: c64[2]{0,0,3,4}"),
    Pointwise("relu(Tensor self)", "f32[2,3]; i64[4]", NotBoolean),
    Pointwise("hardsigmoid(Tensor self)", "f32[4]{-4,-1,2,5}; f64[3]", Floats),
    Pointwise("hardswish(Tensor self)", "f32[4]{-4,-1,2,5}", Floats),
    Primitive("ferry::floor(Tensor self)", Floats),
    Primitive("ferry::ceil(Tensor self)", Floats),
    Primitive("ferry::round(Tensor self)", Floats),  // Ties go to even.
    Primitive("ferry::isnan(Tensor self)", Boolean),
    Primitive("ferry::isinf(Tensor self)", Boolean),
    Primitive("ferry::gelu(Tensor self, bool by_tanh)", Floats),
    Primitive("ferry::leaky_relu(Tensor self, float slope)", Floats),
    Primitive("ferry::elu(Tensor self, float alpha)", Floats),
    Primitive("ferry::softplus(Tensor self)", Floats),
    Primitive("ferry::prelu(Tensor self, Tensor slope)", Floats,
              Promote::kCommon),
    // The bounds are 0-d.
    Primitive("ferry::clip(Tensor self, Tensor? min, Tensor? max)", Same),

    Primitive("ferry::add(Tensor self, Tensor other)", Same, Promote::kCommon),
    Primitive("ferry::sub(Tensor self, Tensor other)", NotBoolean,
              Promote::kCommon),
    Primitive("ferry::div(Tensor self, Tensor other)", Same, Promote::kFloat),
    // Of integers: the quotient rounded towards zero, and Python's remainder.
    Primitive("ferry::quotient(Tensor self, Tensor other)", Bits,
              Promote::kCommon),
    Primitive("ferry::modulo(Tensor self, Tensor other)", Bits,
              Promote::kCommon),
    Pointwise(
        "mul|multiply(Tensor self, Tensor other)",
        "f32[2,3], f32[2,1]; i64[3], 0.5; f16[3], 100000.0; bool[4], bool[4]; "
        "u8[3], i8[3]; f32[3], f64[]; i32[3], f64[]; c64[2,3], c64[3]; "
        "f64[2], c64[]"),
    Pointwise("fmod(Tensor self, Tensor other)",
              "f32[5], -0.75; i64[2]{9007199254740993,-7}, 4"),
    Pointwise(
        "pow(Tensor self, Tensor exponent)",
        "f32[4], 2; f32[4], f32[4]; i64[4], 3; i64[3], 0.5; 2, f32[3]; "
        "i64[1]{3}, 39; i64[4]{3,2,-1,0}, i64[4]{39,-1,101,0}; c64[3], 2"),
    Pointwise("maximum(Tensor self, Tensor other)",
              "f32[3]{1,nan,3}, f32[3]{2,0,nan}; i16[2,3], i16[3]; "
              "i64[4]{2147483649,3,-5,7}, i64[4]{3,4294967295,-2147483653,1}"),
    Pointwise("minimum(Tensor self, Tensor other)",
              "f32[3]{1,nan,3}, f32[3]{2,0,nan}; bool[4], bool[4]"),

    Compare("eq(Tensor self, Tensor other)"),
    Compare("lt|less(Tensor self, Tensor other)"),
    Compare("le|less_equal(Tensor self, Tensor other)"),
    Bitwise("bitwise_and|__and__(Tensor self, Tensor other)"),
    Bitwise("bitwise_or|__or__(Tensor self, Tensor other)"),
    Bitwise("bitwise_xor|__xor__(Tensor self, Tensor other)"),
    Pointwise("bitwise_not(Tensor self)", "bool[4]; i64[3]", Bits),
    Pointwise(
        "where(Tensor condition, Tensor self, Tensor other)",
        "bool[2,3], f32[3], -inf; bool[4], bool[4], bool[4]; bool[3], 1, 0.5",
        WhereType),
};

}  // namespace

std::span<const OpDef> ElementwisePrimitives() {
  return kElementwisePrimitives;
}

}  // namespace ferry::ops
