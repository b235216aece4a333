#include "ferry/core/ops/call.h"

#include <algorithm>
#include <cstdint>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/ops/schema.h"

namespace ferry::ops {

const Arg& Call::arg(std::string_view name) const {
  static const absl::NoDestructor<Arg> none;
  const int index = schema_.IndexOf(name);
  return index < 0 ? *none : args_[index];
}

Val Call::Wrap(const Arg& arg) const {
  return arg.is_none() ? Val(&builder_, nullptr) : builder_.ValueOf(arg);
}

std::vector<Val> Call::tensors(std::string_view name) const {
  std::vector<Val> tensors;
  for (const Arg& item : arg(name).items()) tensors.push_back(Wrap(item));
  return tensors;
}

Expr Call::SizeOfArg(const Arg& arg) const {
  if (arg.kind() == Arg::Kind::kInt) return builder_.Simplify(arg.expr());
  return builder_.SizeFrom(Wrap(arg));
}

Expr Call::size(std::string_view name, const Expr& fallback) const {
  return has(name) ? SizeOfArg(arg(name)) : fallback;
}

Shape Call::sizes(std::string_view name) const {
  Shape sizes;
  arg(name).ForEachLeaf([&](const Arg& item) {
    if (!item.is_none()) sizes.push_back(SizeOfArg(item));
  });
  return sizes;
}

int64_t Call::integer(std::string_view name, int64_t fallback) const {
  return builder_.Fix(size(name, fallback));
}

Dims Call::ints(std::string_view name) const {
  Dims ints;
  for (const Expr& size : sizes(name)) ints.push_back(builder_.Fix(size));
  return ints;
}

Dims Call::ints(std::string_view name, int64_t count) const {
  Dims values = ints(name);
  if (values.size() != 1 && std::ssize(values) != count) {
    Fail(absl::StrCat("'", name, "' needs ", count, " numbers"));
  }
  // These are kernels, strides and the like, and rules multiply two of them.
  for (int64_t& value : values) {
    if (value >= -INT32_MAX && value <= INT32_MAX) continue;
    Fail(absl::StrCat("'", name, "' is out of range: ", value));
    value = 1;
  }
  values.resize(std::max<int64_t>(count, 0), values.empty() ? 1 : values[0]);
  return values;
}

double Call::real(std::string_view name, double fallback) const {
  const std::optional<double> real = arg(name).AsDouble();
  if (!real && has(name)) {
    builder_.Unsupported(absl::StrCat("computing '", name, "' at run time"));
  }
  return real.value_or(fallback);
}

bool Call::flag(std::string_view name) const {
  return has(name) && builder_.Choose(arg(name).cond());
}

DType Call::dtype(DType fallback) const {
  return has("dtype") ? arg("dtype").dtype() : fallback;
}

int64_t Call::axis(std::string_view name) const {
  return self().Axis(integer(name));
}

Dims Call::axes(std::string_view name) const {
  const Val x = self();
  Dims axes = ints(name);
  for (int64_t& axis : axes) axis = x.Axis(axis);
  if (axes.empty() || x.rank() == 0) return x.AllAxes();
  Dims sorted = axes;
  std::ranges::sort(sorted);
  Check(std::ranges::adjacent_find(sorted) == sorted.end(),
        "an axis is repeated");
  return axes;
}

}  // namespace ferry::ops
