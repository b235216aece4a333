// A grouped product joins one product for each run of rows, and zeros for the
// rows that are left. In some large graphs, OpenVINO 2026.5.1 then gives wrong
// results or crashes if the number of those zeros is a computed shape. No small
// program is known to show that, so this is a pass and not a row.

#include "ferry/backends/onnx/targets/openvino/rows.h"

namespace ferry::onnx_backend::openvino {
namespace {

Value* ZerosFromRest(Emitter& e, const Match& m) {
  std::vector<Arg> parts = m.root().args;
  const Node* product = m.root().input()->DefinedBy(kMatMul);
  const Node* split =
      product != nullptr ? product->input()->DefinedBy(kSplit) : nullptr;
  const Value* zeros = parts.back().value();
  if (split == nullptr || m.type().rank() != 2 || AxisOf(m.root()) != 0 ||
      Filling(zeros) != 0 || StaticDims(zeros->shape()))
    return nullptr;
  Value* rest = split->outputs.back().get();
  if (rest->rank() != 2 || rest->shape()[0] != zeros->shape()[0] ||
      !e.Knows(Gt(rest->shape()[1], 0)) || !zeros->shape()[1].is_constant())
    return nullptr;
  Value* column = e.Op(kGather, {rest, e.Ints({0})},
                       {rest->dtype(), {rest->shape()[0], 1}}, {{"axis", 1}});
  Value* row = e.Expand(e.Scalar(0, zeros->dtype()), {zeros->shape()[1]});
  parts.back() = e.Where(e.Zip(kEqual, column, column), row, row);
  return e.Multi(kConcat, parts, {m.type()}, m.root().attrs)[0];
}

}  // namespace

absl::Status EndGroupsWithoutExpand(OnnxProgram& model) {
  return ApplyRules({{"zeros-from-rest", Op(kConcat), ZerosFromRest}}, model)
      .status();
}

}  // namespace ferry::onnx_backend::openvino
