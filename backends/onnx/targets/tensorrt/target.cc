// TensorRT, as its documentation describes it. docs/targets/tensorrt.md names
// the sources.

#include <algorithm>
#include <iterator>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/backends/onnx/targets/file_limits.h"
#include "ferry/backends/onnx/targets/fourier_by_products.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"
#include "ferry/core/base/lists.h"

namespace ferry::onnx_backend {
namespace tensorrt {
namespace {

constexpr char kDocumented[] = "TensorRT 10.15's documentation";

// Whether a row of the portable target writes what TensorRT lacks, refuses what
// it has, or is about f64, which it never computes in.
bool IsOnlyForOnnxRuntime(const Workaround& row) {
  return row.name.ends_with("-of-f64") ||
         IsOneOf(row.name, {"dft-of-f32", "random-from-opset-22",
                            "roi-align-from-opset-22", "rounded-activations",
                            "saturating-layers"});
}

// TensorRT does not need these. They keep the file right in ONNX Runtime, which
// is where it can be verified, and which runs whatever its TensorRT provider
// leaves.
Rows InheritedRows() {
  Rows rows = PortableTarget().workarounds;
  std::erase_if(rows, IsOnlyForOnnxRuntime);
  for (Workaround& row : rows) {
    row.is_obstacle = false;
    if (row.name == "stft-of-f32") row.rewrite = StftByProducts;
  }
  return rows;
}

Target MakeTarget() {
  using enum DType;
  Target target = {
      .name = "tensorrt",
      .passes = {{"copy-byte-outputs",
                  CopyByteOutputs,
                  {.before = "final-workarounds"}}},
      .warning =
          "TensorRT did not run this file: it was checked against "
          "TensorRT 10.15's documentation only",
      .limits = {OpsetLimit(9, 24, kDocumented),
                 PortLimit({kF32, kF16, kBF16, kF64, kI32, kI64, kU8, kBool},
                           kDocumented)},
      .quantization = {.dynamic_products = false, .symmetric_only = true}};
  // The rows about types follow those that make nodes which may need them.
  for (const auto rows :
       {QuantizationRows, BitwiseRows, PoolingRows, SignalRows, IndexingRows,
        NetworkRows, TypeRows, InheritedRows, RefusalRows}) {
    std::ranges::move(rows(), std::back_inserter(target.workarounds));
  }
  for (Workaround& row : target.workarounds) {
    if (row.seen_in.empty()) row.seen_in = kDocumented;
  }
  return target;
}

}  // namespace
}  // namespace tensorrt

const Target& TensorRtTarget() {
  static const absl::NoDestructor target(tensorrt::MakeTarget());
  return *target;
}

}  // namespace ferry::onnx_backend
