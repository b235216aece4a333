// Makes the run-time asserts of checks.h fail in OpenVINO.

#include "ferry/backends/onnx/targets/openvino/rows.h"

namespace ferry::onnx_backend::openvino {
namespace {

bool ComesFromAssert(const Value& value) {
  return value.producer != nullptr && IsAssert(*value.producer);
}

// GatherElements checks its indices, which need the rank of its data.
Value* GatherChecked(Emitter& e, const Match& m) {
  Value* index = m["index"];
  const Type one = {DType::kI64, {1}};
  if (index->rank() == 0) index = e.WithAxes(kUnsqueeze, index, {0}, one);
  Value* passed = e.Op(kGatherElements, {m["zero"], index}, one);
  return m.type().rank() == 0 ? e.WithAxes(kSqueeze, passed, {0}, m.type())
                              : passed;
}

// Unlike the Reshape, this also leaves the static sizes of `x` known.
Value* WaitBySelecting(Emitter& e, const Match& m) {
  Value* passed = e.Test(kEqual, {m["zero"], e.Ints({0})});
  return e.Op(kWhere, {passed, m["x"], e.Scalar(0, m.type().dtype)}, m.type());
}

}  // namespace

bool IsAssert(const Node& node) {
  return node.location != nullptr &&
         node.location->module.starts_with("assert: ");
}

Rows AssertRows() {
  const Pattern zero =
      Op(kAdd, {"", Pattern("").Where(ComesFromAssert)}).As("zero");
  return {
      {.name = "silent-assert",
       .reason = "Gather gives 0 for an index out of range, so a run-time "
                 "assert does not fail",
       .seen_in = kIn2026,
       .pattern = Op(kGather, {"zero", "index"}).Where(ComesFromAssert),
       .rewrite = GatherChecked,
       .stage = Stage::kFinal},
      {.name = "dropped-assert",
       .reason = "A Reshape of a vector is dropped, and with it the run-time "
                 "assert that it waits for",
       .seen_in = kIn2026,
       .pattern = Op(kReshape, {"x", Op(kAdd, {"", zero})}),
       .rewrite = WaitBySelecting,
       .stage = Stage::kFinal},
  };
}

}  // namespace ferry::onnx_backend::openvino
