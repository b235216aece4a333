#include "ferry/core/frontends/mxnet/call.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ferry/core/frontends/mxnet/params.h"

namespace ferry::mxnet {
namespace {

// Beyond any size, so that an open end stays one, and small enough that rules
// can add attributes without overflow.
constexpr double kLargest = 0x1p40;

std::optional<int64_t> ParseInteger(std::string_view text) {
  double value = 0;
  if (!absl::SimpleAtod(
          absl::StripSuffix(absl::StripAsciiWhitespace(text), "L"), &value) ||
      value != std::floor(value)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(std::clamp(value, -kLargest, kLargest));
}

}  // namespace

Array Call::operator[](size_t index) const {
  if (index < inputs_.size()) return inputs_[index];
  return Fail(absl::StrCat("it needs more inputs than ", inputs_.size()));
}

std::vector<Array> Call::inputs() const {
  return inputs_.empty() ? std::vector{(*this)[0]} : inputs_;
}

std::vector<Array> Call::inputs_of_one_type() const {
  for (const Array& input : inputs_) {
    if (input.dtype() != inputs_[0].dtype())
      FailOnTypes(inputs_[0].dtype(), input.dtype());
  }
  return inputs();
}

std::string_view Call::text(std::string_view name,
                            std::string_view fallback) const {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) return fallback;
  const std::string_view value = absl::StripAsciiWhitespace(found->second);
  return value.empty() || value == "None" ? fallback : value;
}

bool Call::flag(std::string_view name, bool fallback) const {
  bool value = fallback;
  if (has(name) && !absl::SimpleAtob(text(name), &value)) Refuse(name);
  return value;
}

int64_t Call::integer(std::string_view name,
                      std::optional<int64_t> fallback) const {
  const std::optional<int64_t> value =
      has(name) ? ParseInteger(text(name)) : fallback;
  if (!value) Refuse(name);
  return value.value_or(1);
}

double Call::real(std::string_view name, std::optional<double> fallback) const {
  double value = fallback.value_or(1);
  if (has(name) ? !absl::SimpleAtod(text(name), &value) : !fallback)
    Refuse(name);
  return value;
}

DType Call::dtype(DType fallback, std::string_view name) const {
  if (!has(name) || text(name) == "-1") return fallback;
  const std::optional<int64_t> code = ParseInteger(text(name));
  const DType dtype = code
                          ? DTypeOfCode(*code)
                          : DTypeFromName(text(name)).value_or(DType::kUnknown);
  if (!IsArithmetic(dtype)) Refuse(name);
  return dtype;
}

std::vector<std::string_view> Call::items(std::string_view name) const {
  constexpr size_t kMaxItems = 10'000;
  std::vector<std::string_view> items;
  for (const std::string_view item : absl::StrSplit(
           text(name), absl::ByAnyChar(",()[]"), absl::SkipWhitespace())) {
    if (items.size() == kMaxItems) {
      Refuse(name);
      break;
    }
    items.push_back(absl::StripAsciiWhitespace(item));
  }
  return items;
}

std::vector<double> Call::reals(std::string_view name) const {
  std::vector<double> values;
  for (const std::string_view item : items(name)) {
    if (!absl::SimpleAtod(item, &values.emplace_back())) Refuse(name);
  }
  return values;
}

std::vector<std::optional<int64_t>> Call::optional_ints(
    std::string_view name) const {
  std::vector<std::optional<int64_t>> values;
  for (const std::string_view item : items(name)) {
    values.push_back(ParseInteger(item));
    if (!values.back() && item != "None") Refuse(name);
  }
  return values;
}

Dims Call::ints(std::string_view name) const {
  Dims values;
  for (const std::optional<int64_t> value : optional_ints(name)) {
    if (!value) Refuse(name);
    values.push_back(value.value_or(1));
  }
  return values;
}

Dims Call::ints(std::string_view name, size_t count, int64_t fallback) const {
  Dims values = ints(name);
  if (!values.empty() && values.size() != count) Refuse(name);
  values.resize(count, fallback);
  return values;
}

Array Call::Fail(std::string_view problem) const {
  return emitter_.Fail(absl::StrCat(op(), ": ", problem));
}

Array Call::FailOnTypes(DType a, DType b) const {
  std::string problem = absl::StrCat("its operands are ", a, " and ", b);
  for (const auto& input : emitter_.builder().program().graph.params) {
    if (input->dtype() == a || input->dtype() == b)
      absl::StrAppend(&problem, "; the input ", input->name, " is ",
                      input->dtype());
  }
  return Fail(problem);
}

Array Call::Unsupported(std::string_view what) const {
  return emitter_.Unsupported(absl::StrCat(op(), ": ", what));
}

Array Call::Refuse(std::string_view name) const {
  if (!has(name))
    return Fail(absl::StrCat("the attribute ", name, " is missing"));
  return Unsupported(absl::StrCat(name, "=", text(name).substr(0, 80)));
}

}  // namespace ferry::mxnet
