// Choosing boxes in an image, and reading what they hold.

#include <algorithm>
#include <cmath>

#include "ferry/core/eval/kernel.h"
#include "ferry/core/ir/type.h"

namespace ferry::eval {
namespace {

// A box is left, top, right, bottom.
double IntersectionOverUnion(const double* a, const double* b) {
  const auto shared = [&](int axis) {
    return std::max(
        std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]), 0.0);
  };
  const auto area = [](const double* box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
  };
  const double both = shared(0) * shared(1);
  return both / (area(a) + area(b) - both);
}

Arg Suppress(const Invocation& call) {
  const std::vector<double> boxes = call.tensor().ToDoubles(),
                            scores = call.tensor("scores").ToDoubles();
  const double overlap = call.real("overlap");
  Dims order = AxisRange(0, std::ssize(scores)), kept;
  std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
    return scores[i] > scores[j] ||
           (std::isnan(scores[i]) && !std::isnan(scores[j]));
  });
  for (const int64_t i : order) {
    const auto hides = [&](int64_t j) {
      return IntersectionOverUnion(&boxes[4 * i], &boxes[4 * j]) > overlap;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(i);
  }
  return HostTensor::FromInts(DType::kI64, {std::ssize(kept)}, kept);
}

// How much each pixel of an axis adds to the mean of one bin.
std::vector<double> Shares(const Invocation& call, const double* box, int axis,
                           int64_t bin) {
  constexpr double kMaxSamples = 1e6;
  const int64_t size = call.tensor().shape()[3 - axis];
  const double scale = call.real("scale"),
               extent = (box[axis + 2] - box[axis]) * scale;
  const double width = (call.flag("aligned") ? extent : std::max(extent, 1.0)) /
                       call.shape[3 - axis];
  const double start =
      box[axis] * scale - (call.flag("aligned") ? 0.5 : 0) + bin * width;
  const double samples =
      call.integer("samples") > 0 ? call.real("samples") : std::ceil(width);
  std::vector<double> shares(size);
  if (!(samples < kMaxSamples)) call.Fail("a box is too large");
  for (int i = 0; i < samples && call.problem.empty(); ++i) {
    double at = start + (i + 0.5) * width / samples;
    if (!(at >= -1 && at <= size)) continue;
    at = std::clamp(at, 0.0, size - 1.0);
    const auto below = static_cast<int64_t>(at);
    shares[below] += (below + 1 - at) / samples;
    if (below + 1 < size) shares[below + 1] += (at - below) / samples;
  }
  return shares;
}

Arg RoiAlign(const Invocation& call) {
  const Dims &shape = call.tensor().shape(),
             images = call.tensor("images").ToInts();
  const std::vector<double> x = call.tensor().ToDoubles(),
                            boxes = call.tensor("boxes").ToDoubles();
  const Dims from = DenseStrides(shape), to = DenseStrides(call.shape);
  std::vector<double> results(Count(call.shape));
  ForEachIndex(
      {call.shape[0], 1, call.shape[2], call.shape[3]}, [&](const Dims& bin) {
        if (images[bin[0]] < 0) call.Fail("a box names a negative image");
        const int64_t image = call.Position(images[bin[0]], shape[0]);
        const std::vector<double> down = Shares(call, &boxes[4 * bin[0]], 1,
                                                bin[2]),
                                  across = Shares(call, &boxes[4 * bin[0]], 0,
                                                  bin[3]);
        for (int64_t row = 0; row < shape[2] && call.problem.empty(); ++row) {
          for (int64_t column = 0; column < shape[3] && down[row] != 0;
               ++column) {
            for (int64_t c = 0; c < shape[1] && across[column] != 0; ++c) {
              results[OffsetOf(to, bin) + c * to[1]] +=
                  down[row] * across[column] *
                  x[image * from[0] + c * from[1] + row * from[2] + column];
            }
          }
        }
      });
  return call.Result(results);
}

constexpr Kernel kDetectionKernels[] = {{"ferry::nms", Suppress},
                                        {"ferry::roi_align", RoiAlign}};

}  // namespace

std::span<const Kernel> DetectionKernels() { return kDetectionKernels; }

}  // namespace ferry::eval
