#include <algorithm>
#include <iterator>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/backends/onnx/targets/openvino/rows.h"
#include "ferry/backends/onnx/targets/openvino/warnings.h"

namespace ferry::onnx_backend {

Workaround openvino::SharedRow(std::string_view name, std::string_view reason,
                               const Target& owner) {
  Workaround row =
      *std::ranges::find(owner.workarounds, name, &Workaround::name);
  row.reason = reason;
  row.seen_in = kIn2026;
  return row;
}

const Target& OpenVinoTarget() {
  static const absl::NoDestructor target([] {
    Target result = {.name = "openvino",
                     .passes = {{"end-groups-without-expand",
                                 openvino::EndGroupsWithoutExpand,
                                 {.after = "simplify-again"}},
                                {"warn-of-openvino-limits",
                                 openvino::WarnOfLimits,
                                 {.after = "final-workarounds"}}},
                     .device = "openvino",
                     // It rounds the activations of such products by itself.
                     .quantization = {.dynamic_products = false}};
    // Each list may make nodes that a later one must mend.
    for (const auto rows :
         {openvino::QuantizationRows, openvino::NetworkRows,
          openvino::SignalRows, openvino::TypeRows, openvino::IndexingRows,
          openvino::ArithmeticRows, openvino::SpecialValueRows,
          openvino::FusionRows, openvino::AssertRows}) {
      std::ranges::move(rows(), std::back_inserter(result.workarounds));
    }
    return result;
  }());
  return *target;
}

}  // namespace ferry::onnx_backend
