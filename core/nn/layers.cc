#include "ferry/core/nn/layers.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "ferry/core/trace/lazy_tensor.h"

namespace ferry::nn {
namespace {

SymInts SizesOf(const Dims& shape) { return {shape.begin(), shape.end()}; }

// Tensors that own their memory, so that they can be written.
Tensor Filled(const Dims& shape, double value, bool wanted = true) {
  if (!wanted) return {};
  return trace::Lazily(shape, 0,
                       [=] { return Full(SizesOf(shape), value).clone(); });
}

Tensor EmbeddingTable(int64_t rows, int64_t width, int64_t padding_idx) {
  const auto make = [=] {
    Tensor table = Randn({rows, width});
    if (padding_idx >= 0) table[padding_idx] = 0;
    return table;
  };
  return trace::Lazily({rows, width}, 1, make);
}

Dims Repeated(const Along& sizes, int rank) {
  return sizes.dims.size() == 1 ? Dims(rank, sizes.dims[0]) : sizes.dims;
}

}  // namespace

Tensor Uniform(const Dims& shape, int64_t fan_in) {
  const double bound = 1 / std::sqrt(std::max<double>(fan_in, 1));
  return trace::Lazily(
      shape, 1, [=] { return Rand(SizesOf(shape)) * (2 * bound) - bound; });
}

Linear::Linear(int64_t in_features, int64_t out_features, bool has_bias)
    : weight(AddParameter("weight",
                          Uniform({out_features, in_features}, in_features))),
      bias(AddParameter("bias", has_bias ? Uniform({out_features}, in_features)
                                         : Tensor())) {}

Linear::Linear(const Tensor& tied_weight, const Tensor& tied_bias)
    : weight(AddParameter("weight", tied_weight)),
      bias(AddParameter("bias", tied_bias)) {}

Tensor Linear::forward(const Tensor& x, Here here) const {
  return x.call("linear", {weight, bias}, here);
}

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim,
                     int64_t padding_idx)
    : weight(AddParameter(
          "weight",
          EmbeddingTable(num_embeddings, embedding_dim, padding_idx))) {}

Tensor Embedding::forward(const Tensor& ids, Here here) const {
  return weight.call("embedding", {ids}, here);
}

Conv::Conv(int rank, bool transposed, int64_t in_channels, int64_t out_channels,
           const Along& kernel_size, const ConvOptions& options)
    : rank_(rank), transposed_(transposed), options_(options) {
  const int64_t groups = options.groups;
  if (groups < 1 || in_channels % groups != 0 || out_channels % groups != 0) {
    weight = AddParameter(
        "weight", Fail("the groups of a convolution must divide its channels"));
    return;
  }
  Dims shape = Repeated(kernel_size, rank);
  shape.insert(shape.begin(),
               (transposed ? out_channels : in_channels) / groups);
  const int64_t fan_in = CountElements(shape).value_or(1);
  shape.insert(shape.begin(), transposed ? in_channels : out_channels);
  weight = AddParameter("weight", Uniform(shape, fan_in));
  bias = AddParameter(
      "bias", options.bias ? Uniform({out_channels}, fan_in) : Tensor());
}

Tensor Conv::forward(const Tensor& x, Here here) const {
  std::vector<Keyword> keywords = {
      {"stride", Repeated(options_.stride, rank_)},
      {"padding", Repeated(options_.padding, rank_)},
      {"dilation", Repeated(options_.dilation, rank_)},
      {"groups", options_.groups}};
  if (transposed_)
    keywords.push_back(
        {"output_padding", Repeated(options_.output_padding, rank_)});
  return Call(absl::StrCat(transposed_ ? "conv_transpose" : "conv", rank_, "d"),
              {x, weight, bias}, keywords, here);
}

Tensor Pool::forward(const Tensor& x, Here here) const {
  constexpr std::string_view kNames[] = {
      "max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"};
  const std::string op =
      absl::StrCat(kNames[static_cast<int>(kind_)], rank_, "d");
  const Dims size = Repeated(size_, rank_);
  if (kind_ >= Kind::kAdaptiveMax) return x.calls(op, {size}, here)[0];
  return Call(
      op,
      {x, size,
       options_.stride.dims.empty() ? size : Repeated(options_.stride, rank_),
       Repeated(options_.padding, rank_)},
      {{"ceil_mode", options_.ceil_mode}}, here);
}

BatchNorm::BatchNorm(int64_t num_features, double eps, bool affine)
    : weight(AddParameter("weight", Filled({num_features}, 1, affine))),
      bias(AddParameter("bias", Filled({num_features}, 0, affine))),
      running_mean(AddBuffer("running_mean", Filled({num_features}, 0))),
      running_var(AddBuffer("running_var", Filled({num_features}, 1))),
      eps(eps) {
  AddBuffer("num_batches_tracked", Ints({}, {0}));
}

Tensor BatchNorm::forward(const Tensor& x, Here here) const {
  return x.call(
      "batch_norm",
      {weight, bias, running_mean, running_var, false, 0.1, eps, false}, here);
}

InstanceNorm::InstanceNorm(int64_t num_features, double eps, bool affine)
    : weight(AddParameter("weight", Filled({num_features}, 1, affine))),
      bias(AddParameter("bias", Filled({num_features}, 0, affine))),
      eps(eps) {}

Tensor InstanceNorm::forward(const Tensor& x, Here here) const {
  return x.call("instance_norm", {weight, bias, {}, {}, true, 0.1, eps, false},
                here);
}

GroupNorm::GroupNorm(int64_t num_groups, int64_t num_channels, double eps,
                     bool affine)
    : weight(AddParameter("weight", Filled({num_channels}, 1, affine))),
      bias(AddParameter("bias", Filled({num_channels}, 0, affine))),
      num_groups(num_groups),
      eps(eps) {}

Tensor GroupNorm::forward(const Tensor& x, Here here) const {
  return x.call("group_norm", {num_groups, weight, bias, eps}, here);
}

LayerNorm::LayerNorm(const Along& normalized_shape, double eps, bool affine)
    : weight(AddParameter("weight", Filled(normalized_shape.dims, 1, affine))),
      bias(AddParameter("bias", Filled(normalized_shape.dims, 0, affine))),
      normalized_shape(normalized_shape.dims),
      eps(eps) {}

Tensor LayerNorm::forward(const Tensor& x, Here here) const {
  return x.call("layer_norm", {normalized_shape, weight, bias, eps}, here);
}

RMSNorm::RMSNorm(const Along& normalized_shape, std::optional<double> eps)
    : weight(AddParameter("weight", Filled(normalized_shape.dims, 1))),
      normalized_shape(normalized_shape.dims),
      eps(eps) {}

Tensor RMSNorm::forward(const Tensor& x, Here here) const {
  return x.call("rms_norm", {normalized_shape, weight, eps}, here);
}

PReLU::PReLU(int64_t num_parameters, double init)
    : weight(AddParameter("weight", Filled({num_parameters}, init))) {}

Tensor Function::forward(const Tensor& x, Here here) const {
  std::vector<Operand> args = {x};
  args.insert(args.end(), rest_.begin(), rest_.end());
  return Call(op_, args, keywords_, here);
}

}  // namespace ferry::nn
