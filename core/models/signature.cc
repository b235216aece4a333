#include "ferry/core/models/signature.h"

#include <cmath>

#include "ferry/core/base/status_macros.h"
#include "ferry/core/trace/trace.h"

namespace ferry::models {

Expr Signature::Size(const std::string& name, int64_t example, int64_t least) {
  if (sizes_.Find(name) != nullptr) return Expr::Symbol(name);
  return sizes_.AddSymbol({.name = name,
                           .range = Range::AtLeast(least),
                           .example = example,
                           .user_named = true});
}

void Signature::Add(const std::string& name, DType dtype, const Shape& shape,
                    const std::function<double(int64_t)>& element) {
  Dims dims;
  for (const Expr& size : shape) dims.push_back(*sizes_.Example(size));
  std::vector<double> elements(*CountElements(dims));
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    elements[i] = element(i % dims.back());
  examples_.set(name, Tensor(HostTensor::FromDoubles(dtype, dims, elements)));
  shapes_.push_back(shape);
}

void Signature::AddIds(const std::string& name, const Shape& shape,
                       int64_t count) {
  // Special tokens are mostly among the first and the last.
  const int64_t margin = count / 4;
  Add(name, DType::kI64, shape,
      [&](int64_t) { return margin + bits_() % (count - 2 * margin); });
}

void Signature::AddMask(const std::string& name, const Shape& shape) {
  Add(name, DType::kI64, shape, [](int64_t) { return 1; });
}

void Signature::AddPositions(const std::string& name, const Shape& shape,
                             const Expr& first) {
  Add(name, DType::kI64, shape,
      [start = *sizes_.Example(first)](int64_t i) { return start + i; });
}

void Signature::AddFloats(const std::string& name, const Shape& shape) {
  Add(name, DType::kF32, shape,
      [&](int64_t) { return std::ldexp(bits_() >> 40, -22) - 2; });
}

absl::StatusOr<Program> Signature::Trace(
    const std::function<Dict(const Dict&)>& model) const {
  const auto run = [&](const Tensors& leaves) {
    return trace::Flatten(model(trace::Unflatten(examples_, leaves)));
  };
  // No model here asks a question about a size, so they can be declared later.
  FERRY_ASSIGN_OR_RETURN(
      Program program,
      trace::FlatTrace(run, trace::Flatten(examples_), {}, SizeOblivious::kAuto,
                       trace::SizesFromData::kIgnored));
  program.sizes = sizes_;
  for (size_t i = 0; i < shapes_.size(); ++i)
    program.graph.params[i]->type.shape = shapes_[i];
  return program;
}

}  // namespace ferry::models
