#ifndef FERRY_CORE_NN_RECURRENT_H_
#define FERRY_CORE_NN_RECURRENT_H_

#include <cstdint>
#include <string_view>

#include "ferry/core/nn/module.h"

namespace ferry::nn {

struct RecurrentOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  bool bidirectional = false;
};

// Inputs are batched. A state is [layers * directions, batch, hidden_size], and
// zeros if it is left out.
class Recurrent : public Module {
 protected:
  Recurrent(int64_t gates, int64_t input_size, int64_t hidden_size,
            const RecurrentOptions& options);

  Tensor StateOr(const Tensor& given, const Tensor& input, Here here) const;
  Tensors Run(std::string_view op, const Tensor& input, const Operand& state,
              Here here) const;

 private:
  int64_t hidden_size_;
  RecurrentOptions options_;
  Tensors weights_;
};

struct LSTM : Recurrent {
  struct Result {
    void Fields(auto&& field) {
      field("output", output), field("h_n", h_n), field("c_n", c_n);
    }

    Tensor output, h_n, c_n;
  };

  LSTM(int64_t input_size, int64_t hidden_size,
       const RecurrentOptions& options = {})
      : Recurrent(4, input_size, hidden_size, options) {}
  Result forward(const Tensor& input, const Tensor& h_0 = {},
                 const Tensor& c_0 = {}, Here here = {}) const;
};

struct GRU : Recurrent {
  struct Result {
    void Fields(auto&& field) { field("output", output), field("h_n", h_n); }

    Tensor output, h_n;
  };

  GRU(int64_t input_size, int64_t hidden_size,
      const RecurrentOptions& options = {})
      : Recurrent(3, input_size, hidden_size, options) {}
  Result forward(const Tensor& input, const Tensor& h_0 = {},
                 Here here = {}) const;
};

}  // namespace ferry::nn

#endif  // FERRY_CORE_NN_RECURRENT_H_
