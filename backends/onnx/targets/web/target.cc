// ONNX Runtime Web, as its documentation describes it. docs/targets/web.md
// names the sources.

#include <algorithm>
#include <numeric>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/targets/built_in.h"
#include "ferry/backends/onnx/targets/file_limits.h"
#include "ferry/backends/onnx/targets/resize_by_products.h"
#include "ferry/backends/onnx/targets/web/volumes.h"

namespace ferry::onnx_backend {
namespace web {
namespace {

constexpr char kDocumented[] = "ONNX Runtime Web 1.24's documentation";
constexpr int64_t kMemoryBytes = int64_t{1} << 32, kBufferBytes = 0x7FE00000;

std::string ExceedsMemory(const FileFacts& file) {
  const int64_t total =
      std::reduce(file.file_bytes.begin(), file.file_bytes.end());
  return total < kMemoryBytes ? ""
                              : absl::StrCat("a model of ", total, " bytes");
}

std::string ExceedsBuffer(const FileFacts& file) {
  for (const int64_t bytes : file.file_bytes) {
    if (bytes > kBufferBytes)
      return absl::StrCat("a file of ", bytes, " bytes");
  }
  return "";
}

bool IsOfAnotherDomain(const Emitter&, const Match& m) {
  const OpName& op = m.root().op;
  return op.find("::") != std::string::npos &&
         !op.starts_with("com.microsoft::") && !op.starts_with("ai.onnx.ml::");
}

bool MayShrink(const Emitter& e, const Match& m) {
  return !std::ranges::equal(
      m.root().input()->shape(), m.type().shape,
      [&](const Expr& from, const Expr& to) { return e.Knows(Le(from, to)); });
}

std::vector<Workaround> BrowserRows() {
  return {
      {.name = "convolution-of-volumes",
       .reason = "WebGPU has no Conv and no ConvTranspose over three axes",
       .seen_in = kDocumented,
       .pattern = Op({kConv, kConvTranspose}).Where([](const Value& y) {
         return y.rank() == 5;
       }),
       .rewrite = ConvolveSlices},
      {.name = "other-convolution-of-volumes",
       .reason = "WebGPU has no convolution over three axes, and one over two "
                 "can replace it only if its pads and kernel are static",
       .seen_in = kDocumented,
       .pattern = Op({kConv, kConvTranspose}).Where([](const Value& y) {
         return y.rank() == 5;
       })},
      {.name = "shrinking-by-corners",
       .reason = "WebGPU's Resize cannot shrink with align_corners",
       .seen_in = kDocumented,
       .pattern =
           Op(kResize).With("coordinate_transformation_mode", "align_corners"),
       .when = MayShrink,
       .rewrite = ResizeByProducts},
      {.name = "other-shrinking-by-corners",
       .reason = "WebGPU's Resize cannot shrink with align_corners, and "
                 "products can replace only a linear or cubic one of floats",
       .seen_in = kDocumented,
       .pattern =
           Op(kResize).With("coordinate_transformation_mode", "align_corners"),
       .when = MayShrink},
      {.name = "contrib-attention",
       .reason = "WebGPU's com.microsoft::Attention takes no mask and no past",
       .seen_in = kDocumented,
       .pattern = Op("com.microsoft::Attention"),
       .when =
           [](const Emitter&, const Match& m) {
             return m.root().input(3) != nullptr ||
                    m.root().input(4) != nullptr;
           },
       .reads = Workaround::Reads::kNoTypes},
      {.name = "other-domains",
       .reason = "The only domains are ONNX's own and com.microsoft",
       .seen_in = kDocumented,
       .pattern = AnyOp(),
       .when = IsOfAnotherDomain,
       .stage = Workaround::Stage::kWritten,
       .reads = Workaround::Reads::kNoTypes},
  };
}

Target MakeTarget() {
  using enum DType;
  Target target = {
      .name = "web",
      .workarounds = BrowserRows(),
      .warning =
          "no browser ran this file: it was checked against ONNX "
          "Runtime Web 1.24's documentation only",
      .limits = {
          OpsetLimit(7, 25, kDocumented),
          PortLimit({kF32, kF16, kF64, kI4, kI8, kI16, kI32, kI64, kU4, kU8,
                     kU16, kU32, kU64, kBool, kString},
                    kDocumented),
          {"memory",
           "WebAssembly's memory ends at 4 GiB; a lower precision makes a "
           "model smaller",
           kDocumented, ExceedsMemory},
          {"fetched-file",
           "Chrome cannot fetch more than 2046 MiB into one buffer; a lower "
           "precision makes a model smaller",
           kDocumented, ExceedsBuffer}}};
  // Its WebAssembly backend is the CPU provider, and runs what WebGPU lacks.
  const std::vector<Workaround>& portable = PortableTarget().workarounds;
  target.workarounds.insert(target.workarounds.end(), portable.begin(),
                            portable.end());
  return target;
}

}  // namespace
}  // namespace web

const Target& WebTarget() {
  static const absl::NoDestructor target(web::MakeTarget());
  return *target;
}

}  // namespace ferry::onnx_backend
