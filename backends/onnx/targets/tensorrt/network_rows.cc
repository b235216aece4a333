// The forms of attention and resizing that TensorRT lacks.

#include <cmath>

#include "ferry/backends/onnx/decompositions.h"
#include "ferry/backends/onnx/targets/resize_by_products.h"
#include "ferry/backends/onnx/targets/tensorrt/rows.h"
#include "ferry/core/base/lists.h"

namespace ferry::onnx_backend::tensorrt {
namespace {

constexpr size_t kMaskInput = 3, kPastKeyInput = 4, kKeyLengthsInput = 6;

bool HasExtras(const Node& attention) {
  return attention.outputs.size() > 3 ||
         attention.input(kKeyLengthsInput) != nullptr ||
         attention.attr("softcap").AsDouble().value_or(0) != 0;
}

bool HasOnlyACache(const Emitter&, const Match& m) {
  const Node& node = m.root();
  return !HasExtras(node) &&
         (node.input(kPastKeyInput) != nullptr || node.outputs.size() > 1);
}

bool IsUnusualAttention(const Emitter& e, const Match& m) {
  return m.type().rank() != 4 || HasExtras(m.root()) || HasOnlyACache(e, m);
}

// Hides from each query the keys after it, which `past` keys come before.
Value* WithCausalMask(Emitter& e, Value* mask, const Type& scores,
                      const Expr& past) {
  Value* hidden = e.Scalar(-INFINITY, scores.dtype);
  Value* causal =
      Triangle(e, e.Expand(hidden, scores.shape), past + 1, /*upper=*/true);
  if (mask == nullptr) return causal;
  return mask->dtype() == DType::kBool
             ? e.Where(mask, causal, hidden)
             : e.Zip(kAdd, e.Cast(mask, scores.dtype), causal);
}

Replacement JoinCacheOutside(Emitter& e, const Match& m) {
  const Node& node = m.root();
  if (node.input()->rank() != 4) return {};
  std::vector<Value*> results = {nullptr, node.input(1), node.input(2)};
  for (size_t i = 1; i < results.size(); ++i) {
    Value* past = node.input(kPastKeyInput + i - 1);
    if (results[i]->rank() != 4 || (past && past->rank() != 4)) return {};
    if (past == nullptr) continue;
    const Shape& shape = results[i]->shape();
    results[i] =
        e.Op(kConcat, {past, results[i]},
             {past->dtype(), WithSize(shape, 2, past->shape()[2] + shape[2])},
             {{"axis", 2}});
  }
  Value* mask = node.input(kMaskInput);
  if (node.attr("is_causal").AsInt() == 1) {
    const Expr keys = results[1]->shape()[2];
    mask = WithCausalMask(e, mask,
                          {m.type().dtype, {node.input()->shape()[2], keys}},
                          keys - node.input(1)->shape()[2]);
  }
  results[0] = e.Op(kAttention, {node.input(), results[1], results[2], mask},
                    m.type(), WithAttribute(node.attrs, "is_causal", {}));
  results.resize(node.outputs.size());
  return results;
}

Value* GiveMaskFourAxes(Emitter& e, const Match& m) {
  if (m.root().outputs.size() > 1) return nullptr;
  const Shape& shape = m["mask"]->shape();
  return e.Op(kAttention,
              {m["query"], m["key"], m["value"],
               e.Reshape(m["mask"], Joined(Shape(4 - shape.size(), 1), shape))},
              m.type(), m.root().attrs);
}

bool NeedsFilter(const Emitter&, const Match& m) {
  return m.attr("mode").text() == "cubic" || m.attr("antialias").AsInt() == 1;
}

bool IsUnusualResize(const Emitter& e, const Match& m) {
  return NeedsFilter(e, m) ||
         !IsOneOf(m.attr("keep_aspect_ratio_policy").text(), {"", "stretch"}) ||
         !IsOneOf(m.attr("coordinate_transformation_mode").text(),
                  {"", "half_pixel", "pytorch_half_pixel",
                   "tf_half_pixel_for_nn", "asymmetric", "align_corners"});
}

}  // namespace

Rows NetworkRows() {
  return {
      {.name = "attention-cache",
       .reason = "Attention takes no past, and gives no present",
       .pattern = Op(kAttention),
       .when = HasOnlyACache,
       .rewrite = JoinCacheOutside,
       .reads = Reads::kNoTypes},
      {.name = "attention-mask-rank",
       .reason = "The mask of Attention must have four axes",
       .pattern = Op(kAttention, {"query", "key", "value",
                                  Pattern("mask").Where([](const Value& mask) {
                                    return mask.rank() < 4;
                                  })}),
       .rewrite = GiveMaskFourAxes,
       .stage = Stage::kLate},
      {.name = "other-attention",
       .reason = "Attention takes operands of four axes, has no soft cap and "
                 "no key lengths, and has one output",
       .pattern = Op(kAttention),
       .when = IsUnusualAttention},
      {.name = "filtered-resize",
       .reason = "Resize has no cubic mode and no antialiasing",
       .pattern = Op(kResize),
       .when = NeedsFilter,
       .rewrite = ResizeByProducts,
       .reads = Reads::kNoTypes},
      {.name = "other-resize",
       .reason = "Resize is only nearest or linear, and does not antialias, "
                 "crop, keep the aspect ratio or use half_pixel_symmetric",
       .pattern = Op(kResize),
       .when = IsUnusualResize,
       .reads = Reads::kNoTypes},
  };
}

}  // namespace ferry::onnx_backend::tensorrt
