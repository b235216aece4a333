#include "ferry/backends/onnx/checks.h"

#include <filesystem>

#include "absl/strings/str_cat.h"

namespace ferry::onnx_backend {

Value* Checks::Flag(const Condition& cond) {
  if (!cond.is_test()) {
    Value* flag = nullptr;
    for (const Condition& part : cond.parts()) {
      flag =
          flag == nullptr
              ? Flag(part)
              : emitter_.Like(cond.kind() == Condition::Kind::kAnd ? kAnd : kOr,
                              {flag, Flag(part)});
    }
    return flag;
  }
  Value* size = sizes_.Vector({cond.expr()});
  if (cond.kind() == Condition::Kind::kNonNegative)
    return emitter_.Test(kGreater, {size, emitter_.Ints({-1})});
  Value* zero = emitter_.Test(kEqual, {size, emitter_.Ints({0})});
  return cond.kind() == Condition::Kind::kZero ? zero
                                               : emitter_.Like(kNot, {zero});
}

void Checks::Add(const Node& check) {
  Location name = check.location ? *check.location : Location();
  // The file's name tells the reader enough, and keeps the author's paths out.
  const std::string place =
      name.file.empty()
          ? ""
          : absl::StrCat(" at ",
                         std::filesystem::path(name.file).filename().string(),
                         ":", name.line);
  const std::string what = check.input() != nullptr
                               ? "the branch that the example took" + place
                               : check.arg(0).cond().ToString();
  if (check.input() == nullptr && !seen_.insert(what).second) return;
  emitter_.set_location(nullptr);
  Value* flag =
      check.input() != nullptr ? check.input() : Flag(check.arg(0).cond());
  Value* index = emitter_.Cast(emitter_.Like(kNot, {flag}), DType::kI64);
  Value* zero = emitter_.Ints({0});
  name.module = "assert: " + what;
  emitter_.set_location(std::make_shared<const Location>(name));
  Value* passed = emitter_.Op(kGather, {zero, index}, index->type);
  emitter_.set_location(nullptr);
  zero_ = emitter_.Like(kAdd, {zero_ != nullptr ? zero_ : zero, passed});
}

Value* Checks::Gate(Value* value) {
  emitter_.set_location(nullptr);
  Value* shape = emitter_.Op(kShape, {value}, {DType::kI64, {value->rank()}});
  if (value->rank() > 0) {
    return emitter_.Op(kReshape, {value, emitter_.Like(kAdd, {shape, zero_})},
                       value->type);
  }
  // The shape of a 0-d tensor has no element to add the zero to.
  Value* one = emitter_.Like(kAdd, {emitter_.Ints({1}), zero_});
  return emitter_.WithAxes(
      kSqueeze, emitter_.Op(kReshape, {value, one}, {value->dtype(), {1}}), {0},
      value->type);
}

Value* Checks::Gated(Value* operand) {
  if (zero_ == nullptr || operand->producer != nullptr) return operand;
  Value*& gated = gated_[operand];
  if (gated == nullptr) gated = Gate(operand);
  return gated;
}

Value* Checks::GatedResult(Value* result) {
  return zero_ == nullptr ? result : Gate(result);
}

}  // namespace ferry::onnx_backend
