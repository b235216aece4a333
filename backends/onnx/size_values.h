#ifndef FERRY_BACKENDS_ONNX_SIZE_VALUES_H_
#define FERRY_BACKENDS_ONNX_SIZE_VALUES_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ferry/backends/onnx/emitter.h"

namespace ferry::onnx_backend {

// Computes symbolic sizes with ONNX nodes, from the tensors seen so far. A copy
// serves a region, and leaves the original untouched.
class SizeValues {
 public:
  explicit SizeValues(Emitter& emitter) : emitter_(emitter) {}

  // Offers the tensor's axes as sources of the sizes that they have.
  void See(Value* tensor);
  // The same, but in preference to all seen before, as for a function's input.
  void SeeFirst(Value* tensor);
  // Offers an input's axes under these names, whatever their types say.
  void SeeAs(Value* input, const Shape& sizes);
  // `symbol` is the length of this axis or, if it is negative, the one element.
  void Define(const std::string& symbol, Value* tensor, int64_t axis);

  Value* Scalar(const Expr& size);
  Value* Vector(const Shape& sizes);
  // The first symbol that was needed but had no source; empty if none.
  const std::string& missing() const { return missing_; }

 private:
  struct Axis {
    Value* tensor = nullptr;
    int64_t index = 0;
  };
  // An element of an i64[n], which is a shape or was computed from data.
  struct Element {
    Value* vector = nullptr;
    int64_t index = 0;
  };

  // Where the size can be read; the vector is null if nowhere.
  Element Find(const Expr& size);
  Value* Pick(Value* vector, const Dims& indices);
  // The index of `size` in the same vector as `first`, which has been found.
  std::optional<int64_t> IndexBeside(const Expr& first, const Expr& size) const;

  // These give i64[1].
  Value* Of(const Expr& size);
  Value* OfAtom(const Atom& atom);
  Value* OfPolynomial(const Expr& size);
  Value* Solve(const std::string& symbol);
  Value* SumOfElements(const Expr& size);

  Emitter& emitter_;
  std::map<Expr, Axis> axes_;
  std::vector<Axis> first_axes_;  // Those of parameters.
  std::map<Expr, Element> elements_;
  std::map<Expr, Value*> defined_;  // Each is an i64[].
  // What has been computed already.
  std::map<const Value*, Value*> shapes_;
  std::map<std::pair<const Value*, Dims>, Value*> picked_;
  std::map<Expr, Value*> scalars_;
  std::map<Shape, Value*> vectors_;
  std::string missing_;
};

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_SIZE_VALUES_H_
