#ifndef FERRY_CORE_OPS_FAMILIES_H_
#define FERRY_CORE_OPS_FAMILIES_H_

#include <span>

#include "ferry/core/ops/op_def.h"

// The parts of the operator table. Each is defined in the file of its name.
namespace ferry::ops {

std::span<const OpDef> ElementwisePrimitives();
std::span<const OpDef> LayoutPrimitives();
std::span<const OpDef> NetworkPrimitives();
std::span<const OpDef> QuantizationPrimitives();
std::span<const OpDef> QuantizedLayerPrimitives();
std::span<const OpDef> SelectionPrimitives();
std::span<const OpDef> SignalPrimitives();

std::span<const OpDef> ActivationBackwardOps();
std::span<const OpDef> ActivationOps();
std::span<const OpDef> ArithmeticOps();
std::span<const OpDef> AttentionOps();
std::span<const OpDef> AutogradOps();
std::span<const OpDef> BesselOps();
std::span<const OpDef> ComparisonOps();
std::span<const OpDef> ComplexOps();
std::span<const OpDef> ConversionOps();
std::span<const OpDef> ConvolutionOps();
std::span<const OpDef> CreationOps();
std::span<const OpDef> CumulativeOps();
std::span<const OpDef> ErrorFunctionOps();
std::span<const OpDef> FakeQuantizationOps();
std::span<const OpDef> FourierOps();
std::span<const OpDef> GammaOps();
std::span<const OpDef> GpuKernelOps();
std::span<const OpDef> GroupingOps();
std::span<const OpDef> IndefiniteOps();
std::span<const OpDef> IndexBackwardOps();
std::span<const OpDef> IndexingOps();
std::span<const OpDef> JoiningOps();
std::span<const OpDef> LayerBackwardOps();
std::span<const OpDef> LinearSystemOps();
std::span<const OpDef> LossOps();
std::span<const OpDef> MatrixOps();
std::span<const OpDef> MatrixFunctionOps();
std::span<const OpDef> NormalizationOps();
std::span<const OpDef> PaddingOps();
std::span<const OpDef> PolynomialOps();
std::span<const OpDef> PoolingOps();
std::span<const OpDef> PythonOps();
std::span<const OpDef> QuantizationOps();
std::span<const OpDef> RandomOps();
std::span<const OpDef> RecurrentOps();
std::span<const OpDef> ReductionOps();
std::span<const OpDef> RegionOps();
std::span<const OpDef> RepresentationOps();
std::span<const OpDef> ResamplingOps();
std::span<const OpDef> ScatterOps();
std::span<const OpDef> SequenceOps();
std::span<const OpDef> SortingOps();
std::span<const OpDef> SparseOps();
std::span<const OpDef> SpecialOps();
std::span<const OpDef> SpectrumOps();
std::span<const OpDef> StatisticsOps();
std::span<const OpDef> StridedOps();
std::span<const OpDef> TorchAoOps();
std::span<const OpDef> ViewOps();
std::span<const OpDef> VisionOps();

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_FAMILIES_H_
