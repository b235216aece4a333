#include "ferry/core/nn/recurrent.h"

#include "absl/strings/str_cat.h"
#include "ferry/core/nn/layers.h"

namespace ferry::nn {

Recurrent::Recurrent(int64_t gates, int64_t input_size, int64_t hidden_size,
                     const RecurrentOptions& options)
    : hidden_size_(hidden_size), options_(options) {
  const int64_t directions = options.bidirectional ? 2 : 1,
                rows = gates * hidden_size;
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    for (int64_t direction = 0; direction < directions; ++direction) {
      const auto add = [&](std::string_view stem, const Dims& shape) {
        weights_.push_back(AddParameter(
            absl::StrCat(stem, "_l", layer, direction == 1 ? "_reverse" : ""),
            Uniform(shape, hidden_size)));
      };
      add("weight_ih",
          {rows, layer == 0 ? input_size : directions * hidden_size});
      add("weight_hh", {rows, hidden_size});
      if (!options.bias) continue;
      add("bias_ih", {rows});
      add("bias_hh", {rows});
    }
  }
}

Tensor Recurrent::StateOr(const Tensor& given, const Tensor& input,
                          Here here) const {
  if (given.defined()) return given;
  const SymInts sizes = {options_.num_layers * (options_.bidirectional ? 2 : 1),
                         input.size(options_.batch_first ? 0 : 1, here),
                         hidden_size_};
  return input.call("new_zeros", {sizes}, here);
}

Tensors Recurrent::Run(std::string_view op, const Tensor& input,
                       const Operand& state, Here here) const {
  return input.calls(op,
                     {state, weights_, options_.bias, options_.num_layers, 0.0,
                      false, options_.bidirectional, options_.batch_first},
                     here);
}

LSTM::Result LSTM::forward(const Tensor& input, const Tensor& h_0,
                           const Tensor& c_0, Here here) const {
  const Tensors results =
      Run("lstm", input,
          Tensors{StateOr(h_0, input, here), StateOr(c_0, input, here)}, here);
  return {results[0], results[1], results[2]};
}

GRU::Result GRU::forward(const Tensor& input, const Tensor& h_0,
                         Here here) const {
  const Tensors results = Run("gru", input, StateOr(h_0, input, here), here);
  return {results[0], results[1]};
}

}  // namespace ferry::nn
