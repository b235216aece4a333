#include "ferry/backends/onnx/targets/openvino/stable_top_k.h"

#include <algorithm>
#include <vector>

#include "ferry/backends/onnx/formula.h"

namespace ferry::onnx_backend::openvino {
namespace {

// A key of 31 bits is a digit and then a rank. With ranks below these bounds, a
// sort takes one, two and four digits.
constexpr int64_t kKeys = int64_t{1} << 31, kShortSort = 1 << 15,
                  kLongSort = 1 << 20, kLongestSort = 1 << 24;

int64_t AxisOfTopK(const Node& top_k) {
  const int64_t axis = top_k.attr("axis").AsInt().value_or(-1);
  return axis < 0 ? axis + top_k.input()->rank() : axis;
}

int64_t BoundOn(Emitter& e, const Expr& k) {
  if (e.Knows(Le(k, kShortSort))) return kShortSort;
  return !e.Knows(Gt(k, kLongSort)) && e.DeclareNotEmpty({kLongSort + 1 - k})
             ? kLongSort
             : kLongestSort;
}

// Works along the last axis.
class TieBreaker {
 public:
  TieBreaker(Emitter& e, Value* k, const Shape& shape)
      : e_(e), k_(k), shape_(shape), last_(std::ssize(shape) - 1) {}

  std::vector<Value*> TopK(Value* x, const Arg& largest) const {
    return e_.Multi(kTopK, {x, k_},
                    {{x->dtype(), shape_}, {DType::kI64, shape_}},
                    WithAttribute({{"axis", last_}}, "largest", largest));
  }

  // More elements may equal the last value than were selected. Selects the
  // first of them instead.
  Value* SelectFirstTies(Value* x, Value* values, Value* indices) const {
    const Expr length = x->shape().back(), k = shape_.back();
    const Formula edge(e_,
                       e_.Slice(values, last_, Max(k - 1, 0), k, 1, Min(k, 1)));
    const Formula candidates =
        Where(Equal(Formula(e_, x), edge), Formula(e_, e_.Range(length)),
              Formula(e_, e_.Int(length)));
    const Formula is_tie = Equal(Formula(e_, values), edge);
    Value* place = e_.Extreme(kMax, (Count(is_tie) - 1).value(), e_.Int(0));
    return e_.Where(is_tie.value(), Take(TopK(candidates.value(), 0)[0], place),
                    indices);
  }

  // Numbers the runs of equal values, and radix-sorts by run and then index.
  // All keys differ, so each of those sorts has only one result.
  Value* SortTies(Value* values, Value* indices, bool is_whole,
                  int64_t bound) const {
    const Expr k = shape_.back();
    const Formula places(e_, e_.Range(k));
    Value* previous = e_.Like(
        kGather, {values, e_.Extreme(kMax, (places - 1).value(), e_.Int(0))},
        {{"axis", last_}});
    Formula runs =
        Count(Equal(Formula(e_, values), Formula(e_, previous)).Apply(kNot));
    Formula rank(e_, indices);
    // The indices of a selection may be too large for ranks.
    if (!is_whole) {
      Value* order = TopK(indices, 0)[1];
      indices = Take(indices, order);
      runs = {e_, Take(runs.value(), order)};
      rank = places;
    }
    const int64_t base = kKeys / bound;
    for (int64_t sorted = base;; sorted *= base) {
      const bool is_last = sorted >= bound || e_.Knows(Le(k, sorted));
      const Formula digit =
          is_last ? runs : runs.Apply(kMod, runs.Number(base));
      Value* order = TopK((digit * bound + rank).value(), 0)[1];
      indices = Take(indices, order);
      if (is_last) return indices;
      runs = Formula(e_, Take(runs.value(), order)) / base;
      rank = places;
    }
  }

 private:
  Value* Take(Value* x, Value* places) const {
    return e_.Like(kGatherElements, {x, places}, {{"axis", last_}});
  }
  // How many flags are set, up to and with each one.
  Formula Count(const Formula& flags) const {
    return {e_,
            e_.Like(kCumSum, {flags.To(DType::kI64).value(), e_.Int(last_)})};
  }

  Emitter& e_;
  Value* k_;
  Shape shape_;
  int64_t last_;
};

}  // namespace

bool MayHaveTies(const Emitter& e, const Node& top_k) {
  return !e.Knows(Le(top_k.input()->shape()[AxisOfTopK(top_k)], 1));
}

Replacement StableTopK(Emitter& e, const Match& m) {
  const Node& top_k = m.root();
  const int64_t axis = AxisOfTopK(top_k), last = m.type().rank() - 1;
  Value* x = e.SwapAxes(top_k.input(), axis, last);
  const Expr length = x->shape().back(), k = m.type().shape[axis];
  const TieBreaker ties(e, top_k.input(1), WithSize(x->shape(), last, k));
  const std::vector<Value*> given = ties.TopK(x, m.attr("largest"));
  Value* indices = given[1];
  const bool is_whole = e.Knows(Eq(k, length));
  if (!is_whole) indices = ties.SelectFirstTies(x, given[0], indices);
  if (!e.Knows(Le(k, 1))) {
    const int64_t bound = BoundOn(e, k);
    Value* sorted = ties.SortTies(given[0], indices, is_whole, bound);
    indices =
        bound < kLongestSort || e.Knows(Le(k, bound))
            ? sorted
            : e.Where(e.Zip(kLess, e.Int(bound), e.Int(k)), indices, sorted);
  }
  return std::vector{e.SwapAxes(given[0], axis, last),
                     e.SwapAxes(indices, axis, last)};
}

}  // namespace ferry::onnx_backend::openvino
