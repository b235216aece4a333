#include "ferry/core/ops/unsigned_order.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "ferry/core/base/lists.h"

namespace ferry::ops {
namespace {

constexpr int64_t kTopBit = std::numeric_limits<int64_t>::min();

bool GivesPlaces(std::string_view primitive) {
  return IsOneOf(primitive, {"aten::lt", "aten::le", "ferry::arg_extreme",
                             "ferry::order"});
}

bool GivesElements(std::string_view primitive, const Call& c) {
  return IsOneOf(primitive,
                 {"aten::maximum", "aten::minimum", "ferry::clip"}) ||
         IsOneOf(c.text("kind"), {"max", "min"}) ||
         IsOneOf(c.text("reduce"), {"max", "min"});
}

bool IsU64(const Arg& arg) {
  return arg.value() != nullptr && arg.value()->dtype() == DType::kU64;
}

}  // namespace

bool NeedsUnsignedOrder(std::string_view primitive, const Call& c) {
  return c.count() > 0 && IsU64(c.arg(size_t{0})) &&
         (GivesPlaces(primitive) || GivesElements(primitive, c) ||
          IsOneOf(primitive,
                  {"aten::abs", "aten::fmod", "aten::relu", "aten::sign",
                   "ferry::modulo", "ferry::quotient"}));
}

Val InUnsignedOrder(std::string_view primitive, const Call& c) {
  Builder& b = c.builder();
  if (!GivesPlaces(primitive) && !GivesElements(primitive, c))
    return b.Unsupported("a division or a sign in u64");
  std::vector<Arg> args(c.count());
  for (size_t i = 0; i < args.size(); ++i) {
    args[i] =
        IsU64(c.arg(i)) ? Arg(c.tensor(i).To(DType::kI64) + kTopBit) : c.arg(i);
  }
  const Val result = b.Result(b.Apply(primitive, args));
  return GivesPlaces(primitive) ? result : (result + kTopBit).To(DType::kU64);
}

}  // namespace ferry::ops
