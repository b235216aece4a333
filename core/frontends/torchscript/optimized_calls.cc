// What torch.jit.optimize_for_inference and torch.utils.mkldnn put in the place
// of ordinary operators. oneDNN's layout is not modelled: its tensors are
// dense.

#include <algorithm>

#include "ferry/core/frontends/torchscript/builtins.h"

namespace ferry::torchscript {
namespace {

Datum Converted(Machine& machine, const Arguments& args) {
  if (args[1].is_none())
    return CallOperator(machine, "aten::clone", {{args[0]}});
  return CallOperator(machine, "aten::_to_copy",
                      {{args[0]}, {{"dtype", args[1]}}});
}

// The arguments from `stride` on may come in any order.
Datum Convolution(Machine& machine, const Arguments& args, const Datum& bias,
                  size_t stride, size_t padding, size_t dilation) {
  const int axes = machine.TypeOf(args[1]).rank() - 2;
  return CallOperator(machine, "aten::conv" + std::to_string(axes) + "d",
                      {{args[0], args[1], bias, args[stride], args[padding],
                        args[dilation], args[dilation + 1]}});
}

Datum Rectified(Machine& machine, const Datum& x) {
  return CallOperator(machine, "aten::relu", {{x}});
}

Datum ConvolutionAddRelu(Machine& machine, const Arguments& args) {
  Arguments sum = {{Convolution(machine, args, args[4], 5, 6, 7), args[2]}};
  if (!args[3].is_none()) sum.keywords.emplace_back("alpha", args[3]);
  return Rectified(machine, CallOperator(machine, "aten::add", sum));
}

Datum ConvolutionRelu(Machine& machine, const Arguments& args) {
  return Rectified(machine, Convolution(machine, args, args[2], 3, 4, 5));
}

Datum Reordered(Machine&, const Arguments& args) { return args[0]; }

constexpr Method kOptimizedCalls[] = {
    {"to_mkldnn", Converted},
    {"to_dense", Converted},
    {"mkldnn_reorder_conv2d_weight", Reordered},
    {"mkldnn_reorder_conv3d_weight", Reordered},
    {"mkldnn_convolution",
     [](Machine& m, const Arguments& args) {
       return Convolution(m, args, args[2], 4, 3, 5);
     }},
    {"mkldnn_linear",
     [](Machine& m, const Arguments& args) {
       return CallOperator(m, "aten::linear", args);
     }},
    {"cudnn_convolution_relu", ConvolutionRelu},
    {"miopen_convolution_relu", ConvolutionRelu},
    {"cudnn_convolution_add_relu", ConvolutionAddRelu},
    {"miopen_convolution_add_relu", ConvolutionAddRelu},
};

}  // namespace

std::optional<Datum> CallOptimized(Machine& machine, std::string_view name,
                                   const Arguments& args) {
  if (name == "ConstantMKLDNNTensor") {
    return machine.Unsupported(
        "an archive without the weights of its convolutions, which PyTorch "
        "cannot load either,",
        "optimize_for_inference has moved them to oneDNN, whose tensors are "
        "not "
        "saved. Save the result of torch.jit.freeze instead.");
  }
  if (!args[0].is_tensor()) return std::nullopt;
  return CallByName(kOptimizedCalls, machine, name, args);
}

}  // namespace ferry::torchscript
