#include "ferry/runtime/verify/compare.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace ferry::verify {
namespace {

double TypicalSizeOf(const std::vector<double>& values) {
  constexpr size_t kSamples = 4093;
  std::vector<double> sizes;
  double squares = 0;
  for (size_t i = 0; i < values.size(); i += (values.size() / kSamples) | 1) {
    if (values[i] == 0 || !std::isfinite(values[i])) continue;
    sizes.push_back(std::fabs(values[i]));
    squares += values[i] * values[i];
  }
  if (sizes.empty()) return 0;
  // For normally distributed values, the two measures are about equal.
  const auto quartile = sizes.begin() + sizes.size() / 4;
  std::ranges::nth_element(sizes, quartile);
  return std::min(std::sqrt(squares / sizes.size()), 4 * *quartile);
}

std::string AtElement(const Dims& shape, int64_t flat) {
  Dims index(shape.size());
  for (size_t i = shape.size(); i-- > 0; flat /= shape[i])
    index[i] = flat % shape[i];
  return shape.empty() ? ""
                       : absl::StrCat("at [", absl::StrJoin(index, ", "), "] ");
}

std::string Both(const absl::AlphaNum& expected, const absl::AlphaNum& actual) {
  return absl::StrCat("the source gives ", expected.Piece(), " and the export ",
                      actual.Piece());
}

Comparison CompareElements(const HostTensor& expected, const HostTensor& actual,
                           const Tolerance& tolerance) {
  const std::vector<double> want = expected.ToDoubles(),
                            got = actual.ToDoubles();
  const bool exact = !IsFloat(expected.dtype());
  const Dims want_ints = exact ? expected.ToInts() : Dims(),
             got_ints = exact ? actual.ToInts() : Dims();
  const double typical = exact ? 1 : TypicalSizeOf(want);
  Comparison result;
  size_t worst = 0, failing = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (exact ? want_ints[i] == got_ints[i]
              : want[i] == got[i] ||
                    (std::isnan(want[i]) && std::isnan(got[i]))) {
      continue;
    }
    const bool finite = std::isfinite(want[i]) && std::isfinite(got[i]);
    const double error = finite ? std::fabs(want[i] - got[i]) : INFINITY;
    const double own = finite ? std::fabs(want[i]) : 0,
                 size = std::max(own, typical);
    const double excess =
        exact ? INFINITY
              : error / (tolerance.absolute +
                         tolerance.relative *
                             (tolerance.by_typical_size ? size : own));
    result.max_absolute = std::max(result.max_absolute, error);
    result.max_relative = std::max(result.max_relative, error / size);
    failing += excess > 1 ? 1 : 0;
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
                   "; ", failing, " of ", want.size(),
                   failing == 1 ? " differs" : " differ");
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

double TypicalSize(const HostTensor& tensor) {
  return TypicalSizeOf(tensor.ToDoubles());
}

Comparison Compare(const HostTensor& expected, const HostTensor& actual,
                   const Tolerance& tolerance, const eval::Fidelity& fidelity) {
  const Type want = Type::Of(expected), got = Type::Of(actual);
  if (fidelity.random_shape
          ? want.dtype != got.dtype || want.rank() != got.rank()
          : want != got) {
    return {INFINITY, INFINITY, INFINITY,
            Both(want.ToString(), got.ToString())};
  }
  if (fidelity.random_values) return {};
  if (IsArithmetic(want.dtype))
    return CompareElements(expected, actual, tolerance);
  if (expected == actual) return {};
  return {INFINITY, INFINITY, INFINITY, "the bits differ"};
}

}  // namespace ferry::verify
