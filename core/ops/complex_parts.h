#ifndef FERRY_CORE_OPS_COMPLEX_PARTS_H_
#define FERRY_CORE_OPS_COMPLEX_PARTS_H_

#include <span>
#include <string_view>

#include "ferry/core/ops/call.h"

namespace ferry::ops {

// ONNX cannot compute with complex numbers, so a graph holds them only as views
// of real tensors, whose last axis has the real and the imaginary part.

// f32 for c64, and the reverse. Other types are given back as they are.
DType PartType(DType dtype);
// c128 for f64 and itself, and otherwise c64.
DType ComplexType(DType dtype);

// Views of the same memory.
HostTensor PartsOf(const HostTensor& complex);
Val Parts(const Val& complex);
Val FromParts(const Val& parts);

// These two take real tensors too.
Val RealPart(const Val& x);
Val Conjugate(const Val& x);
Val ImaginaryPart(const Val& complex);
// The parts broadcast.
Val Complex(const Val& real, const Val& imaginary);

// Whether one of the arguments is a complex tensor.
bool HasComplex(std::span<const Arg> args);
// Whether the decomposition of this operator holds for complex tensors.
bool TakesComplex(std::string_view op);
// Expresses the call of a primitive through the parts of its operands.
Arg OnParts(std::string_view primitive, const Call& call);

}  // namespace ferry::ops

#endif  // FERRY_CORE_OPS_COMPLEX_PARTS_H_
