#include "ferry/runtime/testing/devices.h"

#include <cmath>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace ferry::runtime {
namespace {

std::string TypeOf(const HostTensor& x) {
  return absl::StrCat(x.dtype(), "[", absl::StrJoin(x.shape(), ","), "]");
}

std::string TensorDifference(const HostTensor& got, const HostTensor& want,
                             double relative, double absolute) {
  if (TypeOf(got) != TypeOf(want))
    return absl::StrCat(TypeOf(got), " is not ", TypeOf(want));
  if (!IsFloat(want.dtype()) || !IsArithmetic(want.dtype()))
    return got == want ? "" : "the elements differ";
  const std::vector<double> a = got.ToDoubles(), b = want.ToDoubles();
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    if (std::isfinite(b[i]) &&
        std::fabs(a[i] - b[i]) <= absolute + relative * std::fabs(b[i]))
      continue;
    return absl::StrCat("element ", i, " is ", a[i], ", not ", b[i]);
  }
  return "";
}

}  // namespace

std::vector<std::string> DevicesUnderTest() {
  const char* const listed = std::getenv("FERRY_TEST_DEVICES");
  return absl::StrSplit(listed != nullptr ? listed : "cpu,cuda-emulated", ',');
}

std::string Difference(const HostValue& got, const HostValue& want,
                       double relative, double absolute) {
  if (got.index() != want.index()) return "it is another kind of value";
  if (const auto* tensor = std::get_if<HostTensor>(&got))
    return TensorDifference(*tensor, std::get<HostTensor>(want), relative,
                            absolute);
  const auto* items = std::get_if<std::vector<HostTensor>>(&got);
  if (items == nullptr) return "";
  const auto& wanted = std::get<std::vector<HostTensor>>(want);
  std::string difference =
      items->size() == wanted.size() ? "" : "the lengths differ";
  for (size_t i = 0; i < wanted.size() && difference.empty(); ++i)
    difference = TensorDifference((*items)[i], wanted[i], relative, absolute);
  return difference;
}

}  // namespace ferry::runtime
