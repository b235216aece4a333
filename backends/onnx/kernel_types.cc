#include "ferry/backends/onnx/kernel_types.h"

#include <string>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"

namespace ferry::onnx_backend {
namespace {

// One letter for each type: h f16, f f32, d f64, b bool, i i32, l i64, and n
// for the other integers. An operator that is not listed takes every type. f16
// is listed wherever ONNX Runtime casts it to f32 by itself.
constexpr std::pair<std::string_view, std::string_view> kKernels[] = {
    {"hf",
     "Acos Acosh Asin Asinh Atan Atanh Attention AveragePool Conv "
     "ConvTranspose "
     "Cos Cosh Elu Erf GRU Gelu GlobalAveragePool GridSample HardSigmoid "
     "HardSwish InstanceNormalization LSTM LeakyRelu PRelu RNN Resize Sinh "
     "Softplus Tan"},
    {"hfd",
     "BatchNormalization Ceil Exp Floor Gemm IsNaN LayerNormalization Log "
     "LogSoftmax MaxPool Reciprocal ReduceMean Relu Round Sigmoid Sin Softmax "
     "Sqrt Tanh"},
    {"fd", "IsInf RoiAlign"},
    {"hfdil",
     "Abs Add ArgMax ArgMin Clip Div Greater Less LessOrEqual MatMul Max Min "
     "Mod Mul Neg Pad Pow ReduceMax ReduceMin ReduceProd ReduceSum Sign Sub "
     "TopK Where"},
    {"fdil", "CumSum ScatterElements"},
    {"hfdbil", "Equal"},
    {"hfdbl", "Trilu"},
    {"fbil", "NonZero"},
    {"hfdbiln", "Expand Tile"},
};

char LetterOf(DType dtype) {
  switch (dtype) {
    case DType::kF16:
      return 'h';
    case DType::kF32:
      return 'f';
    case DType::kF64:
      return 'd';
    case DType::kBool:
      return 'b';
    case DType::kI32:
      return 'i';
    case DType::kI64:
      return 'l';
    default:
      return IsInteger(dtype) ? 'n' : '?';
  }
}

DType NextChoice(DType dtype) {
  if (IsFloat(dtype)) return DType::kF32;
  if (dtype == DType::kI64) return DType::kF64;
  return SizeOf(dtype) < 4 ? DType::kI32 : DType::kI64;
}

}  // namespace

DType KernelType(std::string_view op, DType dtype) {
  static const absl::NoDestructor kernels([] {
    absl::flat_hash_map<std::string_view, std::string_view> by_name;
    for (const auto& [letters, names] : kKernels) {
      for (const std::string_view name : absl::StrSplit(names, ' '))
        by_name[name] = letters;
    }
    return by_name;
  }());
  const auto found = kernels->find(op);
  if (found == kernels->end()) return dtype;
  while (found->second.find(LetterOf(dtype)) == std::string_view::npos)
    dtype = NextChoice(dtype);
  return dtype;
}

}  // namespace ferry::onnx_backend
