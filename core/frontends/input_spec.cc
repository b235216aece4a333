#include "ferry/core/frontends/input_spec.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/tensor/tensor.h"
#include "ferry/shapes/parse.h"

namespace ferry {
namespace {

constexpr size_t kMaxRank = 64;
constexpr size_t kNotFound = std::string_view::npos;

// Without the spaces and the quotes that a shell or a file may have left.
std::string_view Bare(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.size() >= 2 && text.front() == text.back() &&
      (text.front() == '"' || text.front() == '\'')) {
    return absl::StripAsciiWhitespace(text.substr(1, text.size() - 2));
  }
  return text;
}

std::optional<DType> ParseType(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  std::string_view name = lower;
  for (const std::string_view prefix : {"torch.", "numpy.", "np."}) {
    absl::ConsumePrefix(&name, prefix);
  }
  // `int` is left out: it has 32 bits in PyTorch and 64 in NumPy.
  constexpr std::pair<std::string_view, DType> kAliases[] = {
      {"float", DType::kF32}, {"fp32", DType::kF32},   {"half", DType::kF16},
      {"fp16", DType::kF16},  {"double", DType::kF64}, {"fp64", DType::kF64},
      {"long", DType::kI64}};
  for (const auto& [alias, dtype] : kAliases) {
    if (alias == name) return dtype;
  }
  const std::optional<DType> dtype = DTypeFromName(name);
  return dtype && SizeOf(*dtype) > 0 ? dtype : std::nullopt;
}

bool MeansUnknown(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  return lower == "?" || lower == "-1" || lower == "none" || lower == "null" ||
         lower == "*" || lower == "auto";
}

std::optional<int64_t> ParseCount(std::string_view text) {
  int64_t value = 0;
  if (!absl::SimpleAtoi(text, &value) || value < 0) return std::nullopt;
  return value;
}

std::optional<InputSpec::Size> ParseSize(std::string_view text) {
  if (const std::optional<int64_t> value = ParseCount(text)) {
    return InputSpec::Size{.value = value};
  }
  const size_t equals = text.find('=');
  const std::string_view name = Bare(text.substr(0, equals));
  InputSpec::Size size = {.dynamic = true};
  if (equals != kNotFound) {
    size.value = ParseCount(text.substr(equals + 1));
    if (!size.value) return std::nullopt;
  }
  if (MeansUnknown(name)) return size;
  const std::optional<Expr> symbol = ParseExpr(name);
  if (!symbol || symbol->AsSymbol() == nullptr) return std::nullopt;
  size.name = *symbol->AsSymbol();
  return size;
}

absl::StatusOr<std::vector<InputSpec::Size>> ParseSizes(std::string_view text) {
  std::vector<std::string_view> items = absl::StrSplit(text, ',');
  if (Bare(items.back()).empty()) items.pop_back();  // As in Python's `(3,)`.
  std::vector<InputSpec::Size> sizes;
  Dims known;
  for (const std::string_view item : items) {
    std::optional<InputSpec::Size> size = ParseSize(Bare(item));
    if (!size) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", Bare(item), "' is not a number, a name, NAME=NUMBER or ?"));
    }
    known.push_back(size->value.value_or(1));
    sizes.push_back(*std::move(size));
  }
  if (sizes.size() > kMaxRank || !CountElements(known)) {
    return absl::InvalidArgumentError("the shape is too large");
  }
  return sizes;
}

absl::StatusOr<InputSpec> ParseParts(std::string_view text) {
  const size_t open = text.ends_with(']')   ? text.rfind('[')
                      : text.ends_with(')') ? text.rfind('(')
                                            : kNotFound;
  if (open == kNotFound) {
    return absl::InvalidArgumentError("it does not end in a shape in brackets");
  }
  InputSpec spec;
  FERRY_ASSIGN_OR_RETURN(
      spec.sizes, ParseSizes(text.substr(open + 1, text.size() - open - 2)));
  // An input's name may itself hold a colon or an equals sign.
  std::string_view type = Bare(text.substr(0, open));
  if (const size_t mark = type.find_last_of("=:"); mark != kNotFound) {
    spec.name = Bare(type.substr(0, mark));
    type = Bare(type.substr(mark + 1));
  }
  if (type.empty()) return spec;
  spec.dtype = ParseType(type).value_or(DType::kUnknown);
  if (spec.dtype != DType::kUnknown) return spec;
  return absl::InvalidArgumentError(absl::StrCat(
      "'", type, "' is not a type such as f32, f16, i64, i32, u8 or bool"));
}

}  // namespace

absl::StatusOr<InputSpec> InputSpec::Parse(std::string_view text) {
  absl::StatusOr<InputSpec> spec = ParseParts(Bare(text));
  if (spec.ok()) return spec;
  return absl::InvalidArgumentError(
      absl::StrCat("cannot read '", text, "': ", spec.status().message(),
                   "\n  An example: 'image=f32[batch=2,3,?,?]'"));
}

}  // namespace ferry
