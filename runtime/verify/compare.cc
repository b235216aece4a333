#include "ferry/runtime/verify/compare.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ferry/runtime/verify/typical_size.h"

namespace ferry::verify {
namespace {

std::string Both(const absl::AlphaNum& expected, const absl::AlphaNum& actual) {
  return absl::StrCat("the source gives ", expected.Piece(), " and the export ",
                      actual.Piece());
}

Comparison CompareElements(const HostTensor& expected, const HostTensor& actual,
                           const Tolerance& tolerance,
                           std::span<const float> slack) {
  const std::vector<double> want = expected.ToDoubles(),
                            got = actual.ToDoubles();
  const bool exact = !IsFloat(expected.dtype());
  const Dims want_ints = exact ? expected.ToInts() : Dims(),
             got_ints = exact ? actual.ToInts() : Dims();
  const TypicalSizes typical(want, expected.shape());
  Comparison result;
  size_t worst = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (exact ? want_ints[i] == got_ints[i]
              : want[i] == got[i] ||
                    (std::isnan(want[i]) && std::isnan(got[i]))) {
      continue;
    }
    const bool finite = std::isfinite(want[i]) && std::isfinite(got[i]);
    const double error = finite ? std::fabs(want[i] - got[i]) : INFINITY;
    const double own = finite ? std::fabs(want[i]) : 0,
                 size = std::max(own, exact ? 1 : typical.At(i));
    result.max_absolute = std::max(result.max_absolute, error);
    const double scale = std::max(size, typical.overall());
    result.max_relative =
        std::max(result.max_relative, scale > 0 ? error / scale : error);
    const double extra = slack.empty() ? 0 : slack[i];
    if (std::isinf(extra)) continue;
    const double excess =
        exact ? INFINITY
              : error / (tolerance.absolute + extra +
                         tolerance.relative *
                             (tolerance.by_typical_size ? size : own));
    result.failing += excess > 1 ? 1 : 0;
    if (excess > result.excess) worst = i;
    result.excess = std::max(result.excess, excess);
  }
  if (result.agrees()) return result;
  const int digits = expected.dtype() == DType::kF64 ? 15 : 7;
  result.detail =
      absl::StrCat(AtElement(expected.shape(), worst),
                   exact ? Both(want_ints[worst], got_ints[worst])
                         : Both(absl::StrFormat("%.*g", digits, want[worst]),
                                absl::StrFormat("%.*g", digits, got[worst])),
                   "; ", result.failing, " of ", want.size(),
                   result.failing == 1 ? " differs" : " differ");
  return result;
}

}  // namespace

Tolerance Tolerance::For(DType coarsest) {
  switch (coarsest) {
    case DType::kBF16:
      return {4e-2, 1e-3};
    case DType::kF16:
      return {5e-3, 1e-4};
    case DType::kF64:
      // ONNX stores attributes such as epsilon in f32.
      return {1e-7, 1e-12};
    default:
      return {1e-4, 1e-6};
  }
}

std::string AtElement(const Dims& shape, int64_t flat) {
  Dims index(shape.size());
  for (size_t i = shape.size(); i-- > 0; flat /= shape[i])
    index[i] = flat % shape[i];
  return shape.empty() ? ""
                       : absl::StrCat("at [", absl::StrJoin(index, ", "), "] ");
}

Tolerance Tolerance::For(DType coarsest, const VerifyOptions& options) {
  const Tolerance usual = For(coarsest);
  return {options.rtol.value_or(usual.relative),
          options.atol.value_or(usual.absolute),
          /*by_typical_size=*/!options.rtol && !options.atol};
}

Comparison Compare(const HostTensor& expected, const HostTensor& actual,
                   const Tolerance& tolerance, const eval::Fidelity& fidelity,
                   std::span<const float> slack) {
  const Type want = Type::Of(expected), got = Type::Of(actual);
  if (fidelity.random_shape
          ? want.dtype != got.dtype || want.rank() != got.rank()
          : want != got) {
    return {INFINITY, INFINITY, INFINITY,
            Both(want.ToString(), got.ToString())};
  }
  if (fidelity.random_values || expected == actual) return {};
  if (IsArithmetic(want.dtype))
    return CompareElements(expected, actual, tolerance, slack);
  return {INFINITY, INFINITY, INFINITY, "the bits differ"};
}

}  // namespace ferry::verify
