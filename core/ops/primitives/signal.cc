// Primitives for complex numbers, Fourier transforms and object detection.

#include "ferry/core/ops/complex_parts.h"
#include "ferry/core/ops/families.h"

namespace ferry::ops {
namespace {

std::vector<Type> AsReal(const Call& c) {
  const Val z = c.self();
  c.Check(IsComplex(z.dtype()), "the tensor must be complex");
  return {{PartType(z.dtype()), Joined(z.shape(), {2})}};
}

std::vector<Type> AsComplex(const Call& c) {
  const Val x = c.self();
  if (x.dtype() != DType::kF32 && x.dtype() != DType::kF64)
    c.builder().Unsupported("a complex type other than c64 and c128");
  c.builder().Require(Eq(x.size(-1), 2), "the last axis must have size 2");
  return {{ComplexType(x.dtype()), WithoutAxis(x.shape(), x.rank() - 1)}};
}

std::vector<Type> StftType(const Call& c) {
  const Val x = c.self(), window = c.tensor("window");
  const Expr frame = window.size(0), hop = c.size("hop");
  c.Check(x.rank() == 2 && window.rank() == 1 && IsFloat(x.dtype()) &&
              window.dtype() == x.dtype(),
          "it needs signals and a window of one float type");
  c.builder().Require(Gt(frame, 0) && Gt(hop, 0),
                      "the frame and the hop must be positive");
  c.builder().Require(Ge(x.size(1), frame),
                      "the signal is shorter than a frame");
  if (!c.builder().ok()) return {};
  return {{x.dtype(),
           {x.size(0), FloorDiv(x.size(1) - frame, hop) + 1,
            c.flag("onesided") ? FloorDiv(frame, 2) + 1 : frame, 2}}};
}

std::vector<Type> NmsType(const Call& c) {
  const Val boxes = c.self(), scores = c.tensor("scores");
  c.builder().RequireEqual(boxes.shape(), Joined(scores.shape(), {4}),
                           "the boxes do not fit the scores");
  c.Check(scores.rank() == 1 && IsFloat(boxes.dtype()),
          "the boxes must be a matrix of floats");
  if (!(c.real("overlap") >= 0 && c.real("overlap") <= 1))
    c.builder().Unsupported("a threshold outside [0, 1]");
  return {{DType::kI64, {c.builder().NewSize("kept")}}};
}

std::vector<Type> RoiAlignType(const Call& c) {
  const Val x = c.self(), boxes = c.tensor("boxes");
  c.Check(x.rank() == 4 && IsFloat(x.dtype()) && boxes.dtype() == x.dtype(),
          "it needs images and boxes of one float type");
  c.builder().Require(Gt(x.size(2), 0) && Gt(x.size(3), 0), "an axis is empty");
  c.builder().RequireEqual(boxes.shape(), {boxes.size(0), 4},
                           "a box has two corners");
  return {{x.dtype(),
           {boxes.size(0), x.size(1), c.size("height"), c.size("width")}}};
}

constexpr OpDef kSignalPrimitives[] = {
    // The last axis of the real tensor holds the two parts.
    ViewPrimitive("ferry::as_real(Tensor self)", AsReal),
    ViewPrimitive("ferry::as_complex(Tensor self)", AsComplex),
    // Along the axis before the last, which holds both parts or only the real
    // one. The inverse divides by the length.
    Primitive("ferry::dft(Tensor self, bool inverse)",
              [](const Call& c) -> std::vector<Type> {
                const Val x = c.self();
                return {{x.dtype(), WithSize(x.shape(), x.rank() - 1, 2)}};
              }),
    // Of real signals [batch, length]. Gives [batch, frame, frequency, part].
    Primitive("ferry::stft(Tensor self, Tensor window, int hop, bool onesided)",
              StftType),
    // By falling score, the boxes whose intersection over union with each one
    // kept before is at most `overlap`.
    Primitive("ferry::nms(Tensor self, Tensor scores, float overlap)", NmsType),
    // With 0 `samples`, a bin has one for each pixel that it spans.
    Primitive("ferry::roi_align(Tensor self, Tensor boxes, Tensor images, "
              "float scale, int height, int width, int samples, bool aligned)",
              RoiAlignType),
};

}  // namespace

std::span<const OpDef> SignalPrimitives() { return kSignalPrimitives; }

}  // namespace ferry::ops
