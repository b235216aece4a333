#include "ferry/runtime/ops/epilogue.h"

#include <string_view>
#include <utility>

#include "ferry/runtime/ops/call.h"

namespace ferry::runtime {

kernels::Epilogue Epilogue::Take(Compute& c, const Dims& shape,
                                 int64_t columns) {
  kernels::Epilogue epilogue;
  taken = 0;
  for (const Tensor& addend : addends) {
    const bool is_row = !shape.empty() && shape.back() == columns &&
                        addend.shape.size() <= shape.size() &&
                        addend.dim(-1) == columns && addend.numel() == columns;
    if (addend.dtype != DType::kF32 || (!is_row && addend.shape != shape))
      return epilogue;
    epilogue.addends[taken++] = {c.View(addend), is_row};
  }
  if (activation) {
    epilogue.activates = true;
    epilogue.activation = *activation;
    ++taken;
  }
  return epilogue;
}

std::optional<kernels::UnaryFunction> ActivationOf(const Node& node) {
  using enum kernels::UnaryOp;
  constexpr std::pair<std::string_view, kernels::UnaryOp> kPlain[] = {
      {"HardSwish", kHardSwish},
      {"Relu", kRelu},
      {"Sigmoid", kSigmoid},
      {"Tanh", kTanh}};
  for (const auto& [name, op] : kPlain) {
    if (node.op_type == name) return {{op}};
  }
  const auto form = node.attributes.find("approximate");
  if (node.op_type != "Gelu" || form == node.attributes.end() ||
      form->second.strings.size() != 1)
    return std::nullopt;
  if (form->second.strings[0] == "none") return {{kGelu}};
  if (form->second.strings[0] == "tanh") return {{kGeluTanh}};
  return std::nullopt;
}

}  // namespace ferry::runtime
