#include "ferry/core/models/embedding.h"

namespace ferry::models {

Embedder::Embedder(const Scope& root, const StackSpec& stack)
    : spec_(stack.embedding), norm_(root, spec_.norm, stack) {
  const int64_t width = stack.width;
  const auto table = [&](const TableSpec& spec) {
    return spec.names.empty()
               ? Tensor()
               : root.weights().Take(spec.names, {spec.rows, width});
  };
  tokens_ = table(spec_.tokens);
  positions_ = table(spec_.positions);
  token_types_ = table(spec_.token_types);
  const Scope scope = root / spec_.name;
  const auto convolution = [&](const std::string& name, const Dims& shape) {
    convolutions_.push_back({(scope / name).Take("weight", shape),
                             (scope / name).Take("bias", {width})});
  };
  const Dims &input = spec_.input_shape, &patch = spec_.patch_shape;
  if (spec_.input == EmbeddingSpec::Input::kImage) {
    convolution("patch_embeddings.projection",
                {width, input[0], patch[0], patch[1]});
    class_token_ = scope.Take("cls_token", {1, 1, width});
    positions_ = scope.Take(
        "position_embeddings",
        {1, (input[1] / patch[0]) * (input[2] / patch[1]) + 1, width});
  } else if (spec_.input == EmbeddingSpec::Input::kAudio) {
    convolution("conv1", {width, input[0], 3});
    convolution("conv2", {width, width, 3});
  }
}

Tensor Embedder::OfTokens(const Tensor& ids, const Tensor& positions,
                          const Tensor& token_types) const {
  Tensor x = tokens_.call("embedding", {ids}) * spec_.scale;
  if (token_types_.defined())
    x = x + (token_types.defined()
                 ? token_types_.call("embedding", {token_types})
                 : token_types_.select(0, 0));
  if (!positions_.defined()) return x;
  if (!spec_.positions_skip_padding)
    return x +
           positions_.call("embedding", {positions + spec_.position_offset});
  Require(ids.size(1) < spec_.positions.rows - spec_.position_offset);
  const Tensor counts = (ids != spec_.position_offset).to(DType::kI64);
  return x + positions_.call("embedding", {counts.cumsum(1) * counts +
                                           spec_.position_offset});
}

Tensor Embedder::OfImage(const Tensor& pixels) const {
  const auto& [weight, bias] = convolutions_[0];
  const Tensor patches =
      pixels.call("conv2d", {weight, bias, spec_.patch_shape})
          .flatten(2)
          .transpose(1, 2);
  return Cat({class_token_.expand({pixels.size(0), -1, -1}), patches}, 1) +
         positions_;
}

Tensor Embedder::OfAudio(const Tensor& features) const {
  Tensor x = features;
  int64_t stride = 1;
  for (const auto& [weight, bias] : convolutions_)
    x = Gelu(Call("conv1d", {x, weight, bias},
                  {{"stride", Dims{stride++}}, {"padding", Dims{1}}}));
  return x.transpose(1, 2) + positions_;
}

Tensor Embedder::operator()(const Tensor& input, const Tensor& positions,
                            const Tensor& token_types) const {
  if (spec_.input == EmbeddingSpec::Input::kTokens)
    return norm_(OfTokens(input, positions, token_types));
  return spec_.input == EmbeddingSpec::Input::kImage ? OfImage(input)
                                                     : OfAudio(input);
}

}  // namespace ferry::models
