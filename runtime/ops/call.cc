#include "ferry/runtime/ops/call.h"

#include <algorithm>

namespace ferry::runtime {
namespace {

template <typename T>
const T& OrEmpty(const T* found) {
  static const T* const empty = new T();
  return found != nullptr ? *found : *empty;
}

}  // namespace

const Value& Call::value(int i) const {
  return OrEmpty(i < input_count() ? inputs_[i] : nullptr);
}
const Tensor& Call::input(int i) const {
  return OrEmpty(std::get_if<Tensor>(&value(i)));
}
const Sequence& Call::sequence(int i) const {
  return OrEmpty(std::get_if<Sequence>(&value(i)));
}

Sequence Call::inputs() const {
  Sequence all(input_count());
  for (int i = 0; i < input_count(); ++i) all[i] = input(i);
  return all;
}

const Attribute& Call::attribute(std::string_view name) const {
  const auto found = node_.attributes.find(name);
  return OrEmpty(found != node_.attributes.end() ? &found->second : nullptr);
}

int64_t Call::IntAttribute(std::string_view name, int64_t if_absent) const {
  const Dims& ints = attribute(name).ints;
  return ints.empty() ? if_absent : ints[0];
}

double Call::FloatAttribute(std::string_view name, double if_absent) const {
  const std::vector<double>& floats = attribute(name).floats;
  return floats.empty() ? if_absent : floats[0];
}

bool Call::Flag(std::string_view name, bool if_absent) {
  const int64_t value = IntAttribute(name, if_absent ? 1 : 0);
  if (value != 0 && value != 1) Fail(name, " must be 0 or 1, not ", value);
  return value == 1;
}

DType Call::DTypeAttribute(std::string_view name, DType if_absent) {
  const int64_t code = IntAttribute(name);
  const DType dtype = code == 0 ? if_absent : DTypeFromOnnx(code);
  if (dtype == DType::kUnknown || IsComplex(dtype))
    Fail(name, " cannot be element type ", code);
  return dtype;
}

int Call::FindChoice(std::string_view name,
                     std::initializer_list<std::string_view> choices) {
  const std::vector<std::string>& given = attribute(name).strings;
  if (given.empty()) return 0;
  const auto* const found = std::ranges::find(choices, given[0]);
  if (found != choices.end()) return found - choices.begin();
  Fail(name, " cannot be '", given[0], "'");
  return 0;
}

Dims Call::IntList(std::string_view name, int index) {
  return Has(name) ? attribute(name).ints : Ints(input(index));
}

}  // namespace ferry::runtime
