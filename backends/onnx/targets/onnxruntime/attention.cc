// Chooses among ONNX Runtime's three operators for attention.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "ferry/backends/onnx/decompositions.h"
#include "ferry/backends/onnx/passes/mask_bounds.h"
#include "ferry/backends/onnx/passes/rule_sets.h"
#include "ferry/backends/onnx/targets/onnxruntime/caches.h"
#include "ferry/backends/onnx/targets/onnxruntime/contrib.h"
#include "ferry/backends/onnx/targets/onnxruntime/projections.h"
#include "ferry/backends/onnx/targets/onnxruntime/side_outputs.h"
#include "ferry/backends/onnx/targets/onnxruntime/views.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::onnx_backend::contrib {
namespace {

// One attention node, with its batch as [rows, heads]. Each way to fuse it
// gives [rows, query, heads * size], or null.
class AttentionFuser {
 public:
  // `keep` may be null. Where it is false, a query's result is zero.
  AttentionFuser(Emitter& e, const Match& m, const Node& node, Value* keep)
      : e_(e),
        m_(m),
        node_(node),
        keep_(keep),
        groups_(node.attr("groups").expr().offset()),
        batch_(BatchOf(node.output())),
        queries_(node.input(0)->shape().end()[-2]),
        keys_(node.input(1)->shape().end()[-2]) {
    if (batch_.size() >= 2 && batch_.back().is_constant()) {
      heads_ = batch_.back().offset();
      batch_.pop_back();
    }
    rows_ = Product(batch_);
    if (!HasHeadAxis() && groups_ == 1) FindHeadsInBatch();
  }

  Value* Fuse() {
    if (!CanFuse()) return nullptr;
    for (int i = 0; i < 3; ++i)
      operands_[i] =
          Operand(node_.input(i), i == 0 ? heads_ : heads_ / groups_);
    mask_ = node_.attr("causal").AsInt() != 0
                ? CausalMask(e_, {queries_, keys_}, DType::kF32)
                : node_.input(3);
    Value* fused = GroupQuery();
    if (fused == nullptr && !node_.attr("softcap").is_none()) return nullptr;
    if (fused == nullptr) fused = FromProjections();
    return AsResult(fused != nullptr ? fused : MultiHead());
  }

 private:
  // Some models merge batch and heads into one axis. The heads are what lies
  // side by side at each position.
  void FindHeadsInBatch() {
    Value* query = node_.input(0);
    const std::optional<std::vector<Runs>> axes =
        ByAxis(ViewOf(query).runs, query->shape());
    if (query->rank() != 3 || batch_ != BatchOf(query) || !axes ||
        (*axes)[0].empty() || (*axes)[1].empty())
      return;
    const Run& heads = (*axes)[0].back();
    const std::optional<Expr> rows = DivideExactly(rows_, heads.size);
    if (!rows || !heads.size.is_constant() ||
        !DivideExactly((*axes)[1].back().stride, heads.stride))
      return;
    heads_ = heads.size.offset();
    rows_ = *rows;
  }

  bool CanFuse() {
    const Shape sizes = {node_.input(0)->shape().back(),
                         node_.input(2)->shape().back()};
    return node_.output()->dtype() == DType::kF32 && StaticDims(sizes) &&
           node_.input(1)->shape().back() == sizes[0] &&
           node_.input(2)->shape().end()[-2] == keys_ &&
           node_.output()->shape().end()[-2] == queries_ &&
           // The operators take a scale of 0 for none.
           static_cast<float>(node_.attr("scale").AsDouble().value_or(1)) !=
               0 &&
           heads_ % groups_ == 0 &&
           (node_.attr("causal").AsInt() == 0 || node_.input(3) == nullptr) &&
           e_.DeclareNotEmpty(Joined(sizes, {rows_, heads_, queries_, keys_}));
  }

  bool HasHeadAxis() const {
    return std::ssize(batch_) == node_.output()->rank() - 3;
  }

  // [rows, heads, position, size].
  Value* Operand(Value* x, int64_t heads) const {
    const Shape matrix = SubShape(x->shape(), x->rank() - 2);
    const Shape full =
        Joined(HasHeadAxis() ? Joined(batch_, {heads}) : batch_, matrix);
    return e_.Reshape(e_.Expand(x, full), Joined({rows_, heads}, matrix));
  }

  // What broadcasts to the result or the scores, as [rows or 1, heads or 1,
  // ...].
  Value* WithFourAxes(Value* x) const {
    const int64_t rank = node_.output()->rank();
    Shape shape = Joined(Shape(rank - x->rank(), 1), x->shape());
    x = e_.Reshape(x, shape);
    const Shape matrix = SubShape(shape, rank - 2);
    const bool by_row = Product(SubShape(shape, 0, batch_.size())) != 1,
               by_head = HasHeadAxis() ? shape[rank - 3] != 1 : by_row;
    if (by_row) std::ranges::copy(batch_, shape.begin());
    if (by_head && HasHeadAxis()) shape[rank - 3] = heads_;
    return e_.Reshape(
        e_.Expand(x, shape),
        Joined({by_row ? rows_ : 1, by_head ? heads_ : 1}, matrix));
  }

  // A product with `keep_` is cheaper than a Where on the result, but cannot
  // undo the NaN of a query that sees no key. So the mask must spare such
  // queries, which pays unless it is as large as the scores.
  bool MultipliesByKeep() const {
    return keep_ != nullptr &&
           (keep_->rank() < 3 || keep_->shape().end()[-3] == 1);
  }

  Value* Unhidden(Value* mask) const {
    return WithFourAxes(MultipliesByKeep()
                            ? e_.Where(keep_, mask, e_.Scalar(0, DType::kF32))
                            : mask);
  }

  // The operators do not broadcast its last two axes.
  Value* Bias(Value* mask) const {
    if (mask == nullptr || Filling(mask) == 0) return nullptr;
    mask = Unhidden(mask);
    return e_.Expand(mask, Joined(BatchOf(mask), {queries_, keys_}));
  }

  // [rows, position, heads * size].
  Value* AsRows(Value* x, Value* by_sequence = nullptr) const {
    const Shape shape = {rows_, x->shape()[2], x->shape()[1] * x->shape()[3]};
    if (by_sequence == nullptr) by_sequence = BySequenceForFree(e_, x);
    if (by_sequence == nullptr) by_sequence = e_.SwapAxes(x, 1, 2);
    while (const Node* reshape = by_sequence->DefinedBy(kReshapeOp))
      by_sequence = reshape->input();
    return e_.Reshape(by_sequence, shape);
  }

  Expr ValueSize() const { return operands_[2]->shape()[3]; }
  Type FusedType() const {
    return {DType::kF32, {rows_, queries_, heads_ * ValueSize()}};
  }
  Attributes WithScale(const Attributes& attributes) const {
    return WithAttribute(attributes, "scale", node_.attr("scale"));
  }

  Value* AsResult(Value* fused) const {
    const Shape by_head = {rows_, queries_, heads_, ValueSize()};
    if (MultipliesByKeep()) {
      Value* kept = WithFourAxes(e_.Cast(keep_, DType::kF32));
      fused =
          e_.Zip(kMul, fused, e_.Reshape(kept, WithoutAxis(kept->shape(), 1)));
    } else if (keep_ != nullptr) {
      fused = e_.Where(e_.SwapAxes(WithFourAxes(keep_), 1, 2),
                       e_.Reshape(fused, by_head), e_.Scalar(0, DType::kF32));
    }
    return e_.Reshape(e_.SwapAxes(e_.Reshape(fused, by_head), 1, 2),
                      node_.output()->shape());
  }

  ScoreRegion Region(ScoreRegion::Keys keys) const {
    return {keys, queries_, keys_};
  }

  // Whether later keys get no weight, whatever else the mask hides.
  bool IsCausal() const {
    using enum ScoreRegion::Keys;
    constexpr double kMargin = 1e29;  // Far more than any score.
    if (queries_ == 1) return true;
    if (mask_ == nullptr) return false;
    const double later = BoundsOf(e_, mask_, Region(kLater)).high;
    return later == -INFINITY ||
           later + kMargin < BoundsOf(e_, mask_, Region(kOwn)).low;
  }

  // The Concat of a past and the new tokens that gives this operand.
  const Node* GrownCache(int operand) const {
    const Node* concat = operands_[operand]->DefinedBy(kConcat);
    return concat != nullptr && concat->args.size() == 2 &&
                   AxisOf(*concat) == 2 &&
                   concat->input(1)->shape()[2] == queries_
               ? concat
               : nullptr;
  }

  // Only a decoder for generation libraries gives up sizes for the speed.
  bool TakesCache(const Node* keys, const Node* values) const {
    if (keys == nullptr || values == nullptr) return false;
    const Truth accepted = e_.sizes().Decide(
        StepIsAccepted(rows_, queries_, keys->input()->shape()[2]));
    return accepted == Truth::kTrue ||
           (accepted == Truth::kUnknown && IsDecoderCache(keys->input()) &&
            IsDecoderCache(values->input()));
  }

  Value* GroupQuery() const {
    const Expr size = operands_[0]->shape()[3];
    const Node *keys = GrownCache(1), *values = GrownCache(2);
    const bool cached = TakesCache(keys, values),
               pays = groups_ > 1 || !node_.attr("softcap").is_none();
    if (size.offset() % 8 != 0 || ValueSize() != size ||
        (!cached && (!pays || keys_ != queries_)) || !IsCausal())
      return nullptr;
    QueryKeyValue rows = {AsRows(operands_[0]),
                          AsRows(cached ? keys->input(1) : operands_[1]),
                          AsRows(cached ? values->input(1) : operands_[2])};
    if (const Node* split = rows[0]->DefinedBy(kSplit);
        split != nullptr && AxisOf(*split) == 2 &&
        std::ranges::equal(split->outputs, rows, {},
                           [](const auto& part) { return part.get(); }))
      rows = {split->input()};
    // Every row has the full length, and the bias hides its padding.
    const auto as_i32 = [&](const Expr& number) {
      return e_.Cast(e_.Int(number), DType::kI32);
    };
    Value* bias =
        Bias(mask_ != nullptr
                 ? RestrictedTo(e_, mask_, Region(ScoreRegion::Keys::kSoFar))
                 : nullptr);
    Attributes attributes = WithAttribute(
        WithScale({{"num_heads", heads_}, {"kv_num_heads", heads_ / groups_}}),
        "softcap", node_.attr("softcap"));
    attributes.push_back(SideOutputs({nullptr, operands_[1], operands_[2]}));
    return e_.Multi(
        kGroupQueryAttention,
        {rows[0], rows[1], rows[2], cached ? keys->input() : nullptr,
         cached ? values->input() : nullptr,
         e_.Expand(as_i32(keys_ - 1), {rows_}), as_i32(keys_), Arg(), Arg(),
         Arg(), bias},
        {FusedType(), operands_[1]->type, operands_[2]->type}, attributes)[0];
  }

  // The packed operator multiplies head by head and row by row. That is slower
  // for very short sequences, and if the weights leave the processor's cache
  // between rows. MultiHeadAttention is also faster for long sequences.
  bool PackingPays(const Value* weights) const {
    constexpr int64_t kShort = 16, kLong = 1024, kCachedWeights = 1 << 19;
    return !e_.Knows(Lt(queries_, kShort) || Ge(queries_, kLong)) &&
           (rows_ == 1 || Product(weights->shape()).offset() <= kCachedWeights);
  }

  // Starts from the input of the layers that give the operands, which spares
  // every copy that the model makes after them.
  Value* FromProjections() const {
    const bool shared = !m_.IsUsedOnce(node_.input(0)) ||
                        !m_.IsUsedOnce(node_.input(1)) ||
                        !m_.IsUsedOnce(node_.input(2));
    const std::optional<Projections> layers =
        groups_ > 1 || shared ? std::nullopt : FindProjections(e_, operands_);
    if (!layers) return nullptr;
    Attributes attributes = WithScale({{"num_heads", heads_}});
    if (!PackingPays(layers->joined_weights)) {
      const auto product = [&](int i) {
        Value* weight = layers->weights[i];
        return e_.Op(kMatMul, {layers->input, weight},
                     {DType::kF32, {rows_, queries_, weight->shape()[1]}});
      };
      return e_.Op(kMultiHeadAttention,
                   {product(0), product(1), product(2),
                    layers->has_bias ? layers->joined_biases : nullptr, Arg(),
                    Bias(mask_)},
                   FusedType(), attributes);
    }
    if (const Expr size = operands_[0]->shape()[3]; size != ValueSize())
      attributes.push_back(
          {"qkv_hidden_sizes",
           Shape{heads_ * size, heads_ * size, heads_ * ValueSize()}});
    return e_.Op(kPackedAttention,
                 {layers->input, layers->joined_weights, layers->joined_biases,
                  Arg(), Arg(), Bias(mask_)},
                 FusedType(), attributes);
  }

  // [rows, a, b, c, size] with b and c swapped, in the given shape.
  Value* SwapInner(Value* x, const Shape& inner, const Shape& shape) const {
    x = e_.Reshape(x, Joined({rows_}, inner));
    return e_.Reshape(e_.SwapAxes(x, 2, 3), shape);
  }

  // The queries of a group become rows of one head, so no key is repeated.
  Value* BiasOfGroups() const {
    if (groups_ == 1 || mask_ == nullptr) return Bias(mask_);
    Value* mask = Unhidden(mask_);
    const Shape& given = mask->shape();
    const Expr heads = given[1] == 1 ? 1 : heads_ / groups_;
    mask = e_.Reshape(mask, {given[0], heads, given[1] == 1 ? 1 : groups_,
                             given[2], given[3]});
    return e_.Reshape(e_.Expand(e_.SwapAxes(mask, 2, 3),
                                {given[0], heads, queries_, groups_, keys_}),
                      {given[0], heads, queries_ * groups_, keys_});
  }

  Value* MultiHead() const {
    const int64_t heads = heads_ / groups_;
    const Expr size = operands_[0]->shape()[3], count = queries_ * groups_;
    QueryKeyValue inputs = operands_;
    inputs[0] = AsRows(operands_[0]);
    if (groups_ > 1)
      inputs[0] = SwapInner(inputs[0], {queries_, heads, groups_, size},
                            {rows_, count, heads * size});
    // It also takes keys and values by head, as a cache has them.
    const auto by_sequence = [&](int i) {
      return m_.IsUsedOnce(node_.input(i)) ? BySequenceForFree(e_, operands_[i])
                                           : nullptr;
    };
    Value *key = by_sequence(1), *value = by_sequence(2), *biases = nullptr;
    if (key != nullptr && value != nullptr) {
      inputs[1] = AsRows(operands_[1], key);
      inputs[2] = AsRows(operands_[2], value);
      biases = TakeOffBiases(e_, inputs);
    }
    Value* fused =
        e_.Op(kMultiHeadAttention,
              {inputs[0], inputs[1], inputs[2], biases, Arg(), BiasOfGroups()},
              {DType::kF32, {rows_, count, heads * ValueSize()}},
              WithScale({{"num_heads", heads}}));
    return groups_ == 1
               ? fused
               : SwapInner(fused, {queries_, groups_, heads, ValueSize()},
                           FusedType().shape);
  }

  Emitter& e_;
  const Match& m_;
  const Node& node_;
  Value* const keep_;
  const int64_t groups_;
  Shape batch_;  // The axes before that of the heads, if there is one.
  const Expr queries_, keys_;
  Expr rows_;
  int64_t heads_ = 1;
  QueryKeyValue operands_ = {};
  Value* mask_ = nullptr;
};

// PyTorch gives zeros for a query that sees no key.
Value* FuseWithZeros(Emitter& e, const Match& m) {
  Value* keep = m["keep"];
  if (keep->rank() == 0 || keep->shape().back() != 1 ||
      m["attended"]->type != m.type())
    return nullptr;
  return AttentionFuser(e, m, m.node("attended"), keep).Fuse();
}

Value* FusePlain(Emitter& e, const Match& m) {
  return AttentionFuser(e, m, m.root(), nullptr).Fuse();
}

absl::Status ApplyWithLayout(const Rules& rules, OnnxProgram& model) {
  Emitter emitter(model.program.sizes, model.opset);
  return ApplyRules({&LayoutRules(), &rules}, emitter, model.program.graph,
                    {.merge_duplicates = true})
      .status();
}

}  // namespace

absl::Status RecognizeAttention(OnnxProgram& model) {
  return ApplyWithLayout(AttentionRules(), model);
}

absl::Status FuseAttention(OnnxProgram& model) {
  const Pattern masked = Op(kAttentionOp, {"query", "key", "value", "mask"});
  const Rules with_zeros = {
      {"attention-with-zeros",
       Op(kWhere, {"keep", masked.As("attended").UsedOnce(), Filled(0)}),
       FuseWithZeros}};
  const Rules plain = {{"attention", Op(kAttentionOp), FusePlain}};
  for (const Rules* rules : {&RotationRules(), &with_zeros, &plain})
    FERRY_RETURN_IF_ERROR(ApplyWithLayout(*rules, model));
  UseSideOutputs(model.program.graph);
  DeclareAcceptedSteps(model.program);
  FERRY_RETURN_IF_ERROR(ApplyWithLayout(RotaryFusionRules(), model));
  return ApplyWithLayout(TransposeRules(), model);
}

}  // namespace ferry::onnx_backend::contrib
