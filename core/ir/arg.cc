#include "ferry/core/ir/arg.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ferry {

Arg::Arg(const Condition& cond) : kind_(Kind::kBool) {
  if (const std::optional<bool> flag = cond.AsBool()) {
    integer_ = *flag ? 1 : 0;
  } else {
    boxed_ = std::make_shared<Condition>(cond);
  }
}

Arg::Arg(std::string_view text)
    : kind_(Kind::kString), boxed_(std::make_shared<std::string>(text)) {}

Arg::Arg(HostTensor tensor)
    : kind_(Kind::kTensor),
      boxed_(std::make_shared<HostTensor>(std::move(tensor))) {}

Arg::Arg(std::vector<Arg> items)
    : kind_(Kind::kList),
      boxed_(std::make_shared<std::vector<Arg>>(std::move(items))) {}

// Out of line, because operator rules copy arguments in thousands of places.
Arg::Arg(const Arg&) = default;
Arg::Arg(Arg&&) noexcept = default;
Arg& Arg::operator=(const Arg&) = default;
Arg& Arg::operator=(Arg&&) noexcept = default;
Arg::~Arg() = default;

Condition Arg::cond() const {
  const Condition* symbolic = Boxed<Condition>(Kind::kBool);
  return symbolic ? *symbolic : Ne(integer_, 0);
}

std::string_view Arg::text() const {
  const auto* text = Boxed<std::string>(Kind::kString);
  return text ? std::string_view(*text) : std::string_view();
}

DType Arg::dtype() const {
  return kind_ == Kind::kDType ? static_cast<DType>(integer_.offset())
                               : DType::kUnknown;
}

const HostTensor* Arg::tensor() const {
  return Boxed<HostTensor>(Kind::kTensor);
}

std::span<const Arg> Arg::items() const {
  const auto* items = Boxed<std::vector<Arg>>(Kind::kList);
  return items ? std::span<const Arg>(*items) : std::span<const Arg>();
}

std::optional<int64_t> Arg::AsInt() const {
  const bool integral =
      kind_ == Kind::kInt || (kind_ == Kind::kBool && !boxed_);
  return integral ? integer_.AsInt() : std::nullopt;
}

std::optional<double> Arg::AsDouble() const {
  if (kind_ == Kind::kFloat) return real_;
  const std::optional<int64_t> integer = AsInt();
  return integer ? std::optional(static_cast<double>(*integer)) : std::nullopt;
}

std::vector<Expr> Arg::exprs() const {
  std::vector<Expr> exprs;
  for (const Arg& item : items()) exprs.push_back(item.expr());
  return exprs;
}

Dims Arg::ints() const {
  Dims ints;
  for (const Arg& item : items()) ints.push_back(item.AsInt().value_or(0));
  return ints;
}

bool Arg::operator==(const Arg& other) const {
  if (kind_ != other.kind_) return false;
  switch (kind_) {
    case Kind::kBool:
      return cond() == other.cond();
    case Kind::kFloat:
      return std::bit_cast<uint64_t>(real_) ==
             std::bit_cast<uint64_t>(other.real_);
    case Kind::kString:
      return text() == other.text();
    case Kind::kTensor:
      return *tensor() == *other.tensor();
    case Kind::kList:
      return std::ranges::equal(items(), other.items());
    default:
      return value_ == other.value_ && integer_ == other.integer_;
  }
}

}  // namespace ferry
