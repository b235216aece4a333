#ifndef FERRY_CORE_NN_LAYERS_H_
#define FERRY_CORE_NN_LAYERS_H_

// The layers of torch.nn, with its arguments, defaults and parameter names.

#include <cstdint>
#include <string_view>

#include "ferry/core/nn/module.h"

namespace ferry::nn {

// A new parameter, uniform within 1 / sqrt(fan_in) of zero. Like those of every
// layer, its elements are drawn only when something first reads them.
Tensor Uniform(const Dims& shape, int64_t fan_in);

struct Linear : Module {
  Linear(int64_t in_features, int64_t out_features, bool has_bias = true);
  // Ties the weight, [out, in], to another module's.
  explicit Linear(const Tensor& tied_weight, const Tensor& tied_bias = {});
  Tensor forward(const Tensor& x, Here here = {}) const;

  Tensor weight, bias;
};

struct Embedding : Module {
  // The row `padding_idx`, unless that is negative, starts as zeros.
  Embedding(int64_t num_embeddings, int64_t embedding_dim,
            int64_t padding_idx = -1);
  Tensor forward(const Tensor& ids, Here here = {}) const;

  Tensor weight;
};

// Each size is one number for all axes, or one for each.
struct ConvOptions {
  Along stride = 1;
  Along padding = 0;
  Along output_padding = 0;  // Of a transposed convolution.
  Along dilation = 1;
  int64_t groups = 1;
  bool bias = true;
};

class Conv : public Module {
 public:
  Tensor forward(const Tensor& x, Here here = {}) const;

  Tensor weight, bias;

 protected:
  Conv(int rank, bool transposed, int64_t in_channels, int64_t out_channels,
       const Along& kernel_size, const ConvOptions& options);

 private:
  int rank_;
  bool transposed_;
  ConvOptions options_;
};

template <int kRank, bool kTransposed>
struct ConvOf : Conv {
  ConvOf(int64_t in_channels, int64_t out_channels, const Along& kernel_size,
         const ConvOptions& options = {})
      : Conv(kRank, kTransposed, in_channels, out_channels, kernel_size,
             options) {}
};
using Conv1d = ConvOf<1, false>;
using Conv2d = ConvOf<2, false>;
using Conv3d = ConvOf<3, false>;
using ConvTranspose1d = ConvOf<1, true>;
using ConvTranspose2d = ConvOf<2, true>;
using ConvTranspose3d = ConvOf<3, true>;

struct PoolOptions {
  Along stride;  // By default, the size of the kernel.
  Along padding = 0;
  bool ceil_mode = false;
};

class Pool : public Module {
 public:
  enum class Kind : uint8_t { kMax, kAverage, kAdaptiveMax, kAdaptiveAverage };

  Tensor forward(const Tensor& x, Here here = {}) const;

 protected:
  Pool(Kind kind, int rank, Along size, PoolOptions options)
      : kind_(kind),
        rank_(rank),
        size_(std::move(size)),
        options_(std::move(options)) {}

 private:
  Kind kind_;
  int rank_;
  Along size_;  // Of the kernel or, if adaptive, of the output.
  PoolOptions options_;
};

template <Pool::Kind kKind, int kRank>
struct PoolOf : Pool {
  explicit PoolOf(const Along& size) : Pool(kKind, kRank, size, {}) {}
  PoolOf(const Along& size, const PoolOptions& options)
    requires(kKind == Kind::kMax || kKind == Kind::kAverage)
      : Pool(kKind, kRank, size, options) {}
};
using MaxPool1d = PoolOf<Pool::Kind::kMax, 1>;
using MaxPool2d = PoolOf<Pool::Kind::kMax, 2>;
using MaxPool3d = PoolOf<Pool::Kind::kMax, 3>;
using AvgPool1d = PoolOf<Pool::Kind::kAverage, 1>;
using AvgPool2d = PoolOf<Pool::Kind::kAverage, 2>;
using AvgPool3d = PoolOf<Pool::Kind::kAverage, 3>;
using AdaptiveMaxPool1d = PoolOf<Pool::Kind::kAdaptiveMax, 1>;
using AdaptiveMaxPool2d = PoolOf<Pool::Kind::kAdaptiveMax, 2>;
using AdaptiveMaxPool3d = PoolOf<Pool::Kind::kAdaptiveMax, 3>;
using AdaptiveAvgPool1d = PoolOf<Pool::Kind::kAdaptiveAverage, 1>;
using AdaptiveAvgPool2d = PoolOf<Pool::Kind::kAdaptiveAverage, 2>;
using AdaptiveAvgPool3d = PoolOf<Pool::Kind::kAdaptiveAverage, 3>;

// For inputs of any rank. It uses its running statistics.
struct BatchNorm : Module {
  explicit BatchNorm(int64_t num_features, double eps = 1e-5,
                     bool affine = true);
  Tensor forward(const Tensor& x, Here here = {}) const;

  Tensor weight, bias, running_mean, running_var;
  double eps;
};

// For batched inputs of any rank. It uses the statistics of its input.
struct InstanceNorm : Module {
  explicit InstanceNorm(int64_t num_features, double eps = 1e-5,
                        bool affine = false);
  Tensor forward(const Tensor& x, Here here = {}) const;

  Tensor weight, bias;
  double eps;
};

struct GroupNorm : Module {
  GroupNorm(int64_t num_groups, int64_t num_channels, double eps = 1e-5,
            bool affine = true);
  Tensor forward(const Tensor& x, Here here = {}) const;

  Tensor weight, bias;
  int64_t num_groups;
  double eps;
};

struct LayerNorm : Module {
  explicit LayerNorm(const Along& normalized_shape, double eps = 1e-5,
                     bool affine = true);
  Tensor forward(const Tensor& x, Here here = {}) const;

  Tensor weight, bias;
  Dims normalized_shape;
  double eps;
};

struct RMSNorm : Module {
  // Without `eps`, it is the machine epsilon of the input's type.
  explicit RMSNorm(const Along& normalized_shape,
                   std::optional<double> eps = std::nullopt);
  Tensor forward(const Tensor& x, Here here = {}) const;

  Tensor weight;
  Dims normalized_shape;
  std::optional<double> eps;
};

struct PReLU : Module {
  explicit PReLU(int64_t num_parameters = 1, double init = 0.25);
  Tensor forward(const Tensor& x, Here here = {}) const {
    return x.call("prelu", {weight}, here);
  }

  Tensor weight;
};

// An operator without parameters, applied to the input and fixed arguments.
class Function : public Module {
 public:
  explicit Function(std::string op, std::vector<Operand> rest = {},
                    std::vector<Keyword> keywords = {})
      : op_(std::move(op)),
        rest_(std::move(rest)),
        keywords_(std::move(keywords)) {}
  Tensor forward(const Tensor& x, Here here = {}) const;

 private:
  std::string op_;
  std::vector<Operand> rest_;
  std::vector<Keyword> keywords_;
};

struct ReLU : Function {
  ReLU() : Function("relu") {}
};
struct ReLU6 : Function {
  ReLU6() : Function("relu6") {}
};
struct Sigmoid : Function {
  Sigmoid() : Function("sigmoid") {}
};
struct Tanh : Function {
  Tanh() : Function("tanh") {}
};
struct SiLU : Function {
  SiLU() : Function("silu") {}
};
struct Mish : Function {
  Mish() : Function("mish") {}
};
struct Hardswish : Function {
  Hardswish() : Function("hardswish") {}
};
struct Softplus : Function {
  Softplus() : Function("softplus") {}
};
struct GELU : Function {
  explicit GELU(std::string_view approximate = "none")
      : Function("gelu", {}, {{"approximate", approximate}}) {}
};
struct LeakyReLU : Function {
  explicit LeakyReLU(double negative_slope = 0.01)
      : Function("leaky_relu", {negative_slope}) {}
};
struct ELU : Function {
  explicit ELU(double alpha = 1) : Function("elu", {alpha}) {}
};
struct Softmax : Function {
  explicit Softmax(int64_t dim) : Function("softmax", {dim}) {}
};
struct LogSoftmax : Function {
  explicit LogSoftmax(int64_t dim) : Function("log_softmax", {dim}) {}
};
struct Flatten : Function {
  explicit Flatten(int64_t first = 1, int64_t last = -1)
      : Function("flatten", {first, last}) {}
};
// Modules only ever evaluate, so this passes its input on.
struct Dropout : Function {
  explicit Dropout(double p = 0.5) : Function("dropout", {p, false}) {}
};

}  // namespace ferry::nn

#endif  // FERRY_CORE_NN_LAYERS_H_
