#ifndef FERRY_BACKENDS_ONNX_ONNX_OPS_H_
#define FERRY_BACKENDS_ONNX_ONNX_OPS_H_

// The operators of the ONNX standard that Ferry writes, by their own names.

#include "ferry/core/ir/op_name.h"

namespace ferry::onnx_backend {

inline constexpr OpName kAbs = "Abs";
inline constexpr OpName kAcos = "Acos";
inline constexpr OpName kAcosh = "Acosh";
inline constexpr OpName kAdd = "Add";
inline constexpr OpName kAnd = "And";
inline constexpr OpName kArgMax = "ArgMax";
inline constexpr OpName kArgMin = "ArgMin";
inline constexpr OpName kAsin = "Asin";
inline constexpr OpName kAsinh = "Asinh";
inline constexpr OpName kAtan = "Atan";
inline constexpr OpName kAtanh = "Atanh";
inline constexpr OpName kAttention = "Attention";
inline constexpr OpName kAveragePool = "AveragePool";
inline constexpr OpName kBatchNormalization = "BatchNormalization";
inline constexpr OpName kBitwiseAnd = "BitwiseAnd";
inline constexpr OpName kBitwiseNot = "BitwiseNot";
inline constexpr OpName kBitwiseOr = "BitwiseOr";
inline constexpr OpName kBitwiseXor = "BitwiseXor";
inline constexpr OpName kCast = "Cast";
inline constexpr OpName kCeil = "Ceil";
inline constexpr OpName kClip = "Clip";
inline constexpr OpName kConcat = "Concat";
inline constexpr OpName kConstant = "Constant";
inline constexpr OpName kConstantOfShape = "ConstantOfShape";
inline constexpr OpName kConv = "Conv";
inline constexpr OpName kConvTranspose = "ConvTranspose";
inline constexpr OpName kCos = "Cos";
inline constexpr OpName kCosh = "Cosh";
inline constexpr OpName kCumSum = "CumSum";
inline constexpr OpName kDepthToSpace = "DepthToSpace";
inline constexpr OpName kDequantizeLinear = "DequantizeLinear";
inline constexpr OpName kDFT = "DFT";
inline constexpr OpName kDiv = "Div";
inline constexpr OpName kDropout = "Dropout";
inline constexpr OpName kDynamicQuantizeLinear = "DynamicQuantizeLinear";
inline constexpr OpName kElu = "Elu";
inline constexpr OpName kEqual = "Equal";
inline constexpr OpName kErf = "Erf";
inline constexpr OpName kExp = "Exp";
inline constexpr OpName kExpand = "Expand";
inline constexpr OpName kFlatten = "Flatten";
inline constexpr OpName kFloor = "Floor";
inline constexpr OpName kGather = "Gather";
inline constexpr OpName kGatherElements = "GatherElements";
inline constexpr OpName kGatherND = "GatherND";
inline constexpr OpName kGelu = "Gelu";
inline constexpr OpName kGemm = "Gemm";
inline constexpr OpName kGlobalAveragePool = "GlobalAveragePool";
inline constexpr OpName kGreater = "Greater";
inline constexpr OpName kGridSample = "GridSample";
inline constexpr OpName kGRU = "GRU";
inline constexpr OpName kHardSigmoid = "HardSigmoid";
inline constexpr OpName kHardSwish = "HardSwish";
inline constexpr OpName kIdentity = "Identity";
inline constexpr OpName kIf = "If";
inline constexpr OpName kInstanceNormalization = "InstanceNormalization";
inline constexpr OpName kIsInf = "IsInf";
inline constexpr OpName kIsNaN = "IsNaN";
inline constexpr OpName kLayerNormalization = "LayerNormalization";
inline constexpr OpName kLeakyRelu = "LeakyRelu";
inline constexpr OpName kLess = "Less";
inline constexpr OpName kLessOrEqual = "LessOrEqual";
inline constexpr OpName kLog = "Log";
inline constexpr OpName kLogSoftmax = "LogSoftmax";
inline constexpr OpName kLoop = "Loop";
inline constexpr OpName kLSTM = "LSTM";
inline constexpr OpName kMatMul = "MatMul";
inline constexpr OpName kMatMulInteger = "MatMulInteger";
inline constexpr OpName kMax = "Max";
inline constexpr OpName kMaxPool = "MaxPool";
inline constexpr OpName kMin = "Min";
inline constexpr OpName kMod = "Mod";
inline constexpr OpName kMul = "Mul";
inline constexpr OpName kNeg = "Neg";
inline constexpr OpName kNonMaxSuppression = "NonMaxSuppression";
inline constexpr OpName kNonZero = "NonZero";
inline constexpr OpName kNot = "Not";
inline constexpr OpName kOr = "Or";
inline constexpr OpName kPad = "Pad";
inline constexpr OpName kPow = "Pow";
inline constexpr OpName kPRelu = "PRelu";
inline constexpr OpName kQuantizeLinear = "QuantizeLinear";
inline constexpr OpName kRandomNormalLike = "RandomNormalLike";
inline constexpr OpName kRandomUniformLike = "RandomUniformLike";
inline constexpr OpName kRange = "Range";
inline constexpr OpName kReciprocal = "Reciprocal";
inline constexpr OpName kReduceL1 = "ReduceL1";
inline constexpr OpName kReduceL2 = "ReduceL2";
inline constexpr OpName kReduceMax = "ReduceMax";
inline constexpr OpName kReduceMean = "ReduceMean";
inline constexpr OpName kReduceMin = "ReduceMin";
inline constexpr OpName kReduceProd = "ReduceProd";
inline constexpr OpName kReduceSum = "ReduceSum";
inline constexpr OpName kRelu = "Relu";
inline constexpr OpName kReshape = "Reshape";
inline constexpr OpName kResize = "Resize";
inline constexpr OpName kRMSNormalization = "RMSNormalization";
inline constexpr OpName kRNN = "RNN";
inline constexpr OpName kRoiAlign = "RoiAlign";
inline constexpr OpName kRotaryEmbedding = "RotaryEmbedding";
inline constexpr OpName kRound = "Round";
inline constexpr OpName kScatterElements = "ScatterElements";
inline constexpr OpName kScatterND = "ScatterND";
inline constexpr OpName kShape = "Shape";
inline constexpr OpName kSigmoid = "Sigmoid";
inline constexpr OpName kSign = "Sign";
inline constexpr OpName kSin = "Sin";
inline constexpr OpName kSinh = "Sinh";
inline constexpr OpName kSlice = "Slice";
inline constexpr OpName kSoftmax = "Softmax";
inline constexpr OpName kSoftplus = "Softplus";
inline constexpr OpName kSplit = "Split";
inline constexpr OpName kSqrt = "Sqrt";
inline constexpr OpName kSqueeze = "Squeeze";
inline constexpr OpName kSTFT = "STFT";
inline constexpr OpName kSub = "Sub";
inline constexpr OpName kTan = "Tan";
inline constexpr OpName kTanh = "Tanh";
inline constexpr OpName kTile = "Tile";
inline constexpr OpName kTopK = "TopK";
inline constexpr OpName kTranspose = "Transpose";
inline constexpr OpName kTrilu = "Trilu";
inline constexpr OpName kUnsqueeze = "Unsqueeze";
inline constexpr OpName kWhere = "Where";
inline constexpr OpName kXor = "Xor";

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_ONNX_OPS_H_
