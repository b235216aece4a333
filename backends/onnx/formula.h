#ifndef FERRY_BACKENDS_ONNX_FORMULA_H_
#define FERRY_BACKENDS_ONNX_FORMULA_H_

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend {

// A value with arithmetic operators, so that a lowering can read as a formula.
// Operands broadcast and have one type, which numbers take too.
class Formula {
 public:
  Formula(Emitter& emitter, Value* value) : emitter_(&emitter), value_(value) {}

  Value* value() const { return value_; }
  Emitter& emitter() const { return *emitter_; }

  Formula Number(double number) const {
    return {*emitter_, emitter_->Scalar(number, value_->dtype())};
  }
  Formula To(DType dtype) const {
    return {*emitter_, emitter_->Cast(value_, dtype)};
  }
  // In f32, if it has 16 bits.
  Formula Widened() const {
    return IsHalf(value_->dtype()) ? To(DType::kF32) : *this;
  }
  Formula Apply(const OpName& op) const {
    return {*emitter_, emitter_->Like(op, {value_})};
  }
  Formula Apply(const OpName& op, const Formula& other) const {
    return {*emitter_, emitter_->Zip(op, value_, other.value_)};
  }
  Formula Reduce(const OpName& op, const Dims& axes, bool keep) const {
    return {*emitter_, emitter_->Reduce(op, value_, axes, keep)};
  }

 private:
  Emitter* emitter_;
  Value* value_;
};

#define FERRY_FORMULA(function, op)                             \
  inline Formula function(const Formula& a, const Formula& b) { \
    return a.Apply(op, b);                                      \
  }                                                             \
  inline Formula function(const Formula& a, double b) {         \
    return a.Apply(op, a.Number(b));                            \
  }                                                             \
  inline Formula function(double a, const Formula& b) {         \
    return b.Number(a).Apply(op, b);                            \
  }
FERRY_FORMULA(operator+, kAdd)
FERRY_FORMULA(operator-, kSub)
FERRY_FORMULA(operator*, kMul)
FERRY_FORMULA(operator/, kDiv)
FERRY_FORMULA(operator<, kLess)
FERRY_FORMULA(Equal, kEqual)
#undef FERRY_FORMULA

inline Formula Square(const Formula& x) { return x.Apply(kPow, x.Number(2)); }

inline Formula Where(const Formula& flag, const Formula& a, const Formula& b) {
  return {flag.emitter(),
          flag.emitter().Where(flag.value(), a.value(), b.value())};
}

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_FORMULA_H_
