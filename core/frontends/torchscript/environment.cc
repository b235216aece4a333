// What the code learns about the process that runs it: plain eager inference on
// a CPU, called with gradients enabled, as they are by default.

#include <utility>

#include "ferry/core/frontends/torchscript/builtins.h"

namespace ferry::torchscript {
namespace {

constexpr std::pair<std::string_view, bool> kFlags[] = {
    {"is_scripting", true},
    {"is_cpu", true},
    {"is_autocast_enabled", false},
    {"is_autocast_cpu_enabled", false},
    {"has_torch_function", false},
    {"is_cuda", false},
    {"is_mps", false},
    {"is_xpu", false},
    {"is_meta", false},
    {"is_sparse", false},
    {"is_sparse_csr", false},
    {"is_mkldnn", false},
    {"is_quantized", false},
    {"_get_tracing_state", false}};

// Stock layers ask about gradients only to choose a fused path with the same
// results. Their answers keep them off it, unless the input is nested and has
// no other. Only TransformerEncoder's results differ: it answers as in
// inference, unless the code itself takes gradients.
Datum IsGradEnabled(Machine& machine, const Arguments&) {
  const Datum& mode = machine.grad_mode()->entries.items[0];
  if (!machine.in_stock_layer()) return mode;
  if (machine.fast_paths().decides_nesting)
    return machine.gradients().changed ? mode : Datum::Number(false);
  return Datum::Number(!machine.fast_paths().saw_nested);
}

Datum SavedWithGrad(Machine& machine, const Arguments& args) {
  if (!args[0].is_tensor()) return machine.Fail("a tensor is needed");
  const Value* tensor = args[0].arg.value();
  const DType dtype = machine.TypeOf(args[0]).dtype;
  if (!IsFloat(dtype) && !IsComplex(dtype)) return Datum::Number(false);
  if (machine.in_stock_layer())
    return Datum::Number(tensor->constant() != nullptr);
  const AutogradState& gradients = machine.gradients();
  const bool is_leaf = tensor->constant() != nullptr ||
                       (tensor->producer == nullptr && tensor->type.known());
  if (!is_leaf && !gradients.required.empty()) {
    return machine.Unsupported(
        "asking whether a computed tensor requires gradients");
  }
  return Datum::Number(gradients.required.contains(tensor));
}

constexpr Method kMethods[] = {
    {"is_grad_enabled", IsGradEnabled},
    {"set_grad_enabled",
     [](Machine& m, const Arguments& args) {
       m.heap().Edit(m.grad_mode()).items[0] = m.Truth(args[0]);
       return Datum();
     }},
    {"requires_grad", SavedWithGrad},
    // Of a tensor, or by its name.
    {"device",
     [](Machine&, const Arguments& args) {
       return args[0].is_text() ? args[0] : Datum::String("cpu");
     }},
};

}  // namespace

std::optional<Datum> CallOnEnvironment(Machine& machine, std::string_view name,
                                       const Arguments& args) {
  for (const auto& [flag, value] : kFlags) {
    if (name == flag) return Datum::Number(value);
  }
  if (name == "detach_") machine.gradients().changed = true;
  return CallByName(kMethods, machine, name, args);
}

}  // namespace ferry::torchscript
