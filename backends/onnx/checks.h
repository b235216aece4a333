#ifndef FERRY_BACKENDS_ONNX_CHECKS_H_
#define FERRY_BACKENDS_ONNX_CHECKS_H_

#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "ferry/backends/onnx/size_values.h"

namespace ferry::onnx_backend {

// Turns the checks of one block into nodes that fail. ONNX has no assertion, so
// each one is a Gather that is out of range when its condition is false, named
// after that condition. Inputs and results are made to wait for these, so that
// no runtime drops them or gets to a confusing error first.
class Checks {
 public:
  Checks(Emitter& emitter, SizeValues& sizes)
      : emitter_(emitter), sizes_(sizes) {}

  void Add(const Node& check);
  // The value itself, unless it is an input that has checks to wait for.
  Value* Gated(Value* operand);
  Value* GatedResult(Value* result);

 private:
  Value* Flag(const Condition& cond);
  Value* Gate(Value* value);

  Emitter& emitter_;
  SizeValues& sizes_;
  std::set<std::string> seen_;
  Value* zero_ = nullptr;  // i64[1], which depends on every check so far.
  absl::flat_hash_map<const Value*, Value*> gated_;
};

}  // namespace ferry::onnx_backend

#endif  // FERRY_BACKENDS_ONNX_CHECKS_H_
