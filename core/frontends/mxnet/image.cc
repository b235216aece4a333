// The transforms of Gluon's vision package, on one image or on a batch.

#include <vector>

#include "ferry/core/frontends/mxnet/operators.h"

namespace ferry::mxnet {
namespace {

// The attribute has one number, or one for each channel.
Array ByChannel(const Call& c, std::string_view name, double fallback) {
  std::vector<double> values = c.reals(name);
  if (values.empty()) values = {fallback};
  return c.emitter().Constant(values, c[0].dtype()).Along(0, 3);
}

Results Normalize(const Call& c) {
  if (!IsFloat(c[0].dtype())) return c.Unsupported("an image of integers");
  const Array centred = c[0] - ByChannel(c, "mean", 0);
  return centred / ByChannel(c, "std", 1);
}

// The channels are last, except for `Normalize`.
constexpr Operator kImageOperators[] = {
    {"_image_to_tensor",
     [](const Call& c) -> Results {
       return c[0].MoveAxis(-1, -3).To(DType::kF32) / 255;
     }},
    {"_image_normalize", Normalize},
    {"_image_crop",
     [](const Call& c) -> Results {
       return c[0]
           .Narrow(-3, c.integer("y"), c.integer("height"))
           .Narrow(-2, c.integer("x"), c.integer("width"));
     }},
};

}  // namespace

std::span<const Operator> ImageOperators() { return kImageOperators; }

}  // namespace ferry::mxnet
