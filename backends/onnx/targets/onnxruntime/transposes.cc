// Removes the Transposes that remain around fused attention when a model puts
// the sequence first, as nn.MultiheadAttention does.

#include <algorithm>
#include <optional>

#include "absl/base/no_destructor.h"
#include "ferry/backends/onnx/targets/onnxruntime/contrib.h"
#include "ferry/backends/onnx/targets/onnxruntime/views.h"

namespace ferry::onnx_backend::contrib {
namespace {

// `x` with one Transpose in place of several, or with none. Null unless that
// one is of the fast kind, which has few axes and copies whole rows.
Value* WithOneTranspose(Emitter& e, Value* x) {
  constexpr size_t kMaxAxes = 4;
  const StridedView view = ViewOf(x);
  const Runs& runs = view.runs;
  if (view.transposes < 2 || runs.empty() || runs.size() > kMaxAxes ||
      runs.back().stride != 1)
    return nullptr;
  // The runs are the axes of the base, if it has no other elements.
  Shape axes(runs.size());
  Dims order(runs.size(), -1);
  Expr count = 1;
  for (size_t axis = runs.size(); axis-- > 0;) {
    const auto run = std::ranges::find(runs, count, &Run::stride);
    if (run == runs.end()) return nullptr;
    order[run - runs.begin()] = static_cast<int64_t>(axis);
    axes[axis] = run->size;
    count = count * run->size;
  }
  if (count != Product(view.base->shape())) return nullptr;
  return e.Reshape(e.Transpose(e.Reshape(view.base, axes), order), x->shape());
}

Value* MergeAcrossReshapes(Emitter& e, const Match& m) {
  return WithOneTranspose(e, m.root().output());
}

// A linear layer treats each row alike, so their order may change before it.
Value* ReorderRowsFirst(Emitter& e, const Match& m) {
  const Node& layer = m.node("layer");
  const Shape& shape = m["result"]->shape();
  const Dims order = m.attr("perm").ints();
  const int64_t last = std::ssize(shape) - 1;
  if (order.back() != last || shape.back() != layer.output()->shape().back() ||
      layer.attr("transA").AsInt().value_or(0) != 0 ||
      (m["bias"] != nullptr && m["bias"]->rank() > 1))
    return nullptr;
  const Shape& flat = m["rows"]->shape();
  Value* rows = WithOneTranspose(
      e, e.Transpose(e.Reshape(m["rows"], WithSize(shape, last, flat.back())),
                     order));
  if (rows == nullptr) return nullptr;
  return e.Reshape(e.Op(kGemm, {e.Reshape(rows, flat), m["weight"], m["bias"]},
                        layer.output()->type, layer.attrs),
                   m.type().shape);
}

}  // namespace

const Rules& TransposeRules() {
  static const absl::NoDestructor rules([] {
    const Pattern layer =
        Op(kGemm, {"rows", "weight", Pattern("bias").Optional()});
    const Pattern result = Op(kReshapeOp, {layer.As("layer").UsedOnce()});
    return Rules{
        {"merge-transposes-across-reshapes", Op(kTranspose),
         MergeAcrossReshapes},
        {"reorder-rows-first", Op(kTranspose, {result.As("result").UsedOnce()}),
         ReorderRowsFirst}};
  }());
  return *rules;
}

}  // namespace ferry::onnx_backend::contrib
