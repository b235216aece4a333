#include <algorithm>
#include <iterator>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/targets/portable_rows.h"

namespace ferry::onnx_backend {

const Target& PortableTarget() {
  static const absl::NoDestructor target([] {
    Target portable = {.name = "portable"};
    // The casts come after the rows that make nodes which may need them.
    for (const auto rows :
         {ArithmeticRows, LayerRows, QuantizationRows, QuantizedActivationRows,
          WindowRows, DoubleRows, EmptyOperandRows, KernelTypeRows}) {
      std::ranges::move(rows(), std::back_inserter(portable.workarounds));
    }
    return portable;
  }());
  return *target;
}

}  // namespace ferry::onnx_backend
