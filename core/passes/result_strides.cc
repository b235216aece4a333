#include "ferry/core/passes/result_strides.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ferry/core/passes/strides.h"

namespace ferry {
namespace {

using StrideRule = ResultStrides::Rule;
using Placements = std::span<const Placement>;

// tests/strides/generate.py tries the operators of this table in PyTorch.
constexpr std::pair<StrideRule, std::string_view> kStrideRules[] = {
    {StrideRule::kContiguous,
     "_log_softmax _safe_softmax _softmax addmm all amax amin aminmax any "
     "argmax argmin avg_pool1d baddbmm bmm count_nonzero cummax cummin "
     "cumprod cumsum embedding gather index_add index_select kthvalue "
     "layer_norm linalg_vector_norm linear log_softmax logcumsumexp "
     "masked_fill matmul max max_pool1d mean min mm nansum native_layer_norm "
     "new_empty new_full new_ones new_zeros one_hot prod repeat "
     "repeat_interleave scatter scatter_add softmax std sum tile topk tril "
     "triu var var_mean"},
    {StrideRule::kUnary,
     "abs acos acosh asin asinh atan atanh bitwise_not ceil clamp clamp_max "
     "clamp_min clip cos cosh elu erf erfc exp exp2 expm1 floor frac gelu "
     "hardshrink hardsigmoid hardswish isnan leaky_relu log log10 log1p log2 "
     "logical_not mish neg pow reciprocal relu round rsqrt selu sigmoid sign "
     "silu sin sinh softplus softshrink sqrt square tan tanh threshold trunc"},
    {StrideRule::kBinary,
     "__and__ __or__ __xor__ add addcdiv addcmul atan2 bitwise_and bitwise_or "
     "bitwise_xor copysign div eq floor_divide fmax fmin fmod ge gt hypot le "
     "logical_and logical_or logical_xor lt maximum minimum mul ne remainder "
     "rsub sub true_divide where"},
    {StrideRule::kPreserved,
     "_to_copy argsort clone empty_like fill flip full_like hardtanh "
     "index_fill index_put nan_to_num ones_like rand_like randn_like relu6 "
     "sort to type_as zeros_like"},
    {StrideRule::kSame,
     "as_strided_scatter copy diagonal_scatter select_scatter slice_scatter"},
    {StrideRule::kImage,
     "_adaptive_avg_pool2d _native_batch_norm_legit_no_training "
     "adaptive_avg_pool2d adaptive_max_pool2d avg_pool2d batch_norm "
     "constant_pad_nd group_norm max_pool2d max_pool2d_with_indices "
     "native_batch_norm pad pixel_shuffle upsample_bicubic2d "
     "upsample_bilinear2d upsample_nearest2d"},
    {StrideRule::kConvolution,
     "_convolution conv2d conv_transpose2d convolution"},
    {StrideRule::kCat, "cat concat concatenate"},
    {StrideRule::kStack, "stack"},
    {StrideRule::kRoll, "roll"},
    {StrideRule::kDiff, "diff"},
    {StrideRule::kIndex, "index"},
    {StrideRule::kColumnMajor, "argwhere nonzero"},
    {StrideRule::kGiven, "empty_permuted empty_strided new_empty_strided"},
    {StrideRule::kUnknown,
     "gru lstm nanquantile nonzero_numpy pad_sequence _pad_packed_sequence "
     "quantile rnn_relu rnn_tanh svd unique_consecutive unique_dim "
     "unique_dim_consecutive unravel_index"},
};

int64_t AxisArgument(const Arg& axis, size_t rank) {
  const int64_t index = axis.AsInt().value_or(0);
  return index < 0 ? index + static_cast<int64_t>(rank) : index;
}

Placement UsualResult(SizeCase& c, const Shape& shape, Placements operands) {
  Placement result = InFormat(shape);
  for (const Placement& x : operands) {
    if (x.shape.size() > 1 && !IsRowMajor(c, x)) c.GiveUp();
    result.exact &= x.exact && x.strides == InFormat(x.shape).strides;
  }
  return result;
}

Placement ElementwiseResult(SizeCase& c, const ResultStrides& call,
                            Placements operands) {
  bool has_scalar = false;
  for (const char* name : {"self", "other"}) {
    const Arg& arg = call.arg(name);
    if (arg.is_none() || arg.kind() == Arg::Kind::kDType) continue;
    if (call.stem == "pow") return InFormat(call.type.shape);
    has_scalar = call.rule == StrideRule::kBinary;
  }
  std::vector<Placement> converted;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool converts = call.operand_types[i].dtype != call.common &&
                          (call.stem != "where" || i > 0);
    if (operands[i].shape.empty()) {
      has_scalar = true;
    } else {
      converted.push_back(converts ? Preserved(c, operands[i]) : operands[i]);
    }
  }
  if (call.stem == "rsub") std::ranges::reverse(converted);
  return Elementwise(c, call.type.shape, converted, has_scalar);
}

Placement SameResult(SizeCase& c, Placement x) {
  if (IsBroadcast(c, x)) return Preserved(c, x);
  x.is_copy = false;
  return x;
}

Placement ImageResult(SizeCase& c, const ResultStrides& call,
                      const Placement& x) {
  const Shape& shape = call.type.shape;
  if (shape.size() != x.shape.size() || call.arg("mode").text() == "circular")
    return InFormat(shape);
  if (call.stem == "pad" || call.stem == "constant_pad_nd") {
    // If nothing is added, the result is a copy of a slice.
    if (std::ranges::all_of(
            call.arg("pad").exprs(),
            [&](const Expr& count) { return c.Holds(Le(count, 0)); }) &&
        call.arg("mode").text() != "reflect" &&
        call.arg("mode").text() != "replicate") {
      return Preserved(c, {shape, x.strides, 0, true, x.exact});
    }
  }
  if (call.stem.find("batch_norm") != std::string::npos) {
    for (const bool last : {false, true}) {
      if (IsInFormat(c, x, last)) return InFormat(shape, last);
    }
  }
  return InFormat(shape, SuggestsChannelsLast(c, x));
}

Placement ConvolutionResult(SizeCase& c, const ResultStrides& call,
                            Placements operands) {
  const Shape& shape = call.type.shape;
  if (operands[1].shape.size() != 4) return UsualResult(c, shape, operands);
  // A single image is made a batch.
  const bool is_batch = shape.size() == 4;
  Placement result =
      InFormat(is_batch ? shape : WithAxis(shape, 0, 1),
               SuggestsChannelsLast(c, operands[1]) ||
                   SuggestsChannelsLast(
                       c, is_batch ? operands[0] : Unsqueezed(operands[0], 0)));
  // Some kernels compute each group on its own, and take a single pixel of it
  // for a contiguous tensor.
  const auto is_pixel = [&](const Shape& image) {
    return c.IsOne(image.back()) && c.IsOne(image.end()[-2]);
  };
  if (call.arg("groups").AsInt() != 1 &&
      result.strides != InFormat(result.shape).strides) {
    result.exact = !is_pixel(shape);
    if (result.exact && is_pixel(operands[0].shape)) c.GiveUp();
  }
  result.shape = shape;
  if (!is_batch) result.strides = WithoutAxis(result.strides, 0);
  return result;
}

Placement CatResult(SizeCase& c, const Shape& shape, Placements parts) {
  return InFormat(shape, std::ranges::all_of(parts, [&](const Placement& x) {
                    return SuggestsChannelsLast(c, x);
                  }));
}

Placement StackResult(SizeCase& c, const ResultStrides& call,
                      Placements parts) {
  const Shape& shape = call.type.shape;
  const int64_t axis = AxisArgument(call.arg("dim"), shape.size());
  if (axis + 1 < std::ssize(shape)) {
    const Shape joined =
        WithSize(WithoutAxis(shape, axis), axis, shape[axis] * shape[axis + 1]);
    return Viewed(c, CatResult(c, joined, parts), shape)
        .value_or(InFormat(shape));
  }
  std::vector<Placement> wider;
  for (const Placement& x : parts) wider.push_back(Unsqueezed(x, axis));
  return CatResult(c, shape, wider);
}

// It joins two slices.
Placement RollResult(SizeCase& c, const ResultStrides& call,
                     const Placement& x) {
  const Shape& shape = call.type.shape;
  const std::span<const Arg> axes = call.arg("dims").items();
  if (axes.empty() || shape.size() < 4) return InFormat(shape);
  const Arg& shift = call.arg("shifts").items()[0];
  if (axes.size() > 1 || shift.kind() != Arg::Kind::kInt)
    return UsualResult(c, shape, {&x, 1});
  const int64_t axis = AxisArgument(axes[0], shape.size());
  const Expr moved = Mod(shift.expr(), Max(shape[axis], 1));
  Placement parts[] = {x, x};
  parts[0].shape[axis] = moved;
  parts[1].shape[axis] = shape[axis] - moved;
  Placement thinnest = x;
  thinnest.shape[axis] = 1;
  if ((!SuggestsChannelsLast(c, x) && !SuggestsChannelsLast(c, thinnest)) ||
      c.Holds(Eq(moved, 0)))
    return InFormat(shape);
  return CatResult(c, shape, parts);
}

Placement DiffResult(SizeCase& c, const ResultStrides& call,
                     Placements operands) {
  if (operands.size() > 1 || call.arg("n").AsInt() != 1)
    return UsualResult(c, call.type.shape, operands);
  Placement slice = operands[0];
  slice.shape = call.type.shape;
  return Elementwise(c, slice.shape, {&slice, 1}, false);
}

// An elementwise operator on the indices, and on `self` with strides of 0 in
// place of the axes that they index.
Placement IndexResult(SizeCase& c, const ResultStrides& call,
                      Placements operands) {
  const Shape& shape = call.type.shape;
  const Placement& x = operands[0];
  Dims indexed;
  std::vector<Placement> indices;
  int64_t axis = 0;
  size_t next = 1;
  for (const Arg& index : call.arg("indices").items()) {
    if (index.is_none()) {
      ++axis;
      continue;
    }
    const bool mask =
        index.dtype() == DType::kBool || index.dtype() == DType::kU8;
    if (index.kind() != Arg::Kind::kDType ||
        (mask && operands[next].shape.empty()))
      return UsualResult(c, shape, operands);
    const Placement& given = operands[next++];
    for (size_t i = 0; i < (mask ? given.shape.size() : 1); ++i) {
      indexed.push_back(axis++);
      indices.push_back(mask ? InFormat({Expr::Invalid()}) : given);
    }
  }
  if (indexed.empty()) return UsualResult(c, shape, operands);
  const int64_t count = std::ssize(indexed),
                rank = std::ssize(shape) - std::ssize(x.shape) + count;
  const int64_t first =
      indexed.back() - indexed[0] + 1 == count ? indexed[0] : 0;
  Placement source = x;
  for (size_t i = indexed.size(); i-- > 0;)
    source.strides = WithoutAxis(source.strides, indexed[i]);
  source.strides.insert(source.strides.begin() + first, rank, 0);
  source.shape = shape;
  std::vector<Placement> all = {source};
  const Shape common = SubShape(shape, first, first + rank);
  const Shape padded = Joined(Joined(Shape(first, 1), common),
                              Shape(shape.size() - first - rank, 1));
  for (Placement& index : indices) {
    if (!Product(index.shape).valid()) {
      if (rank > 1) return UsualResult(c, shape, operands);
      index = InFormat(common);
    }
    all.push_back(Viewed(c, Expanded(c, index, common), padded)
                      .value_or(InFormat(padded)));
  }
  return Elementwise(c, shape, all, false);
}

Placement GivenResult(SizeCase& c, const ResultStrides& call) {
  const Shape& shape = call.type.shape;
  const Dims order = call.arg("physical_layout").ints();
  if (std::ranges::is_permutation(order, OrderOfFormat(shape.size(), false)))
    return InOrder(shape, order);
  Placement x = {shape, call.arg("stride").exprs()};
  if (x.strides.size() == shape.size() && DenseOrder(c, x)) return x;
  c.GiveUp();
  return InFormat(shape);
}

}  // namespace

std::string_view OperatorStem(std::string_view op) {
  return absl::StripPrefix(op.substr(0, op.find('.')), "aten::");
}

StrideRule ResultStrides::RuleOf(std::string_view op) {
  static const absl::NoDestructor table([] {
    absl::flat_hash_map<std::string_view, Rule> rules;
    for (const auto& [rule, names] : kStrideRules) {
      for (const std::string_view name : absl::StrSplit(names, ' '))
        rules[name] = rule;
    }
    return rules;
  }());
  const auto found = table->find(OperatorStem(op));
  return found == table->end() ? Rule::kUsual : found->second;
}

const Arg& ResultStrides::arg(std::string_view name) const {
  static const absl::NoDestructor<Arg> none;
  const auto found = std::ranges::find(args, name, &NamedArg::name);
  return found == args.end() ? *none : found->arg;
}

size_t ResultStrides::OperandsRead() const {
  const std::string_view format = arg("memory_format").text();
  if (!format.empty() && format != "preserve") return 0;
  switch (rule) {
    case Rule::kUnknown:
    case Rule::kContiguous:
    case Rule::kColumnMajor:
    case Rule::kGiven:
      return 0;
    case Rule::kPreserved:
    case Rule::kSame:
    case Rule::kImage:
    case Rule::kRoll:
      return std::min<size_t>(operand_types.size(), 1);
    case Rule::kConvolution:
      return std::min<size_t>(operand_types.size(), 2);
    case Rule::kCat:
    case Rule::kStack:
      return type.rank() < 4 ? 0 : operand_types.size();
    default:
      return operand_types.size();
  }
}

Placement ResultStrides::Apply(SizeCase& c, Placements operands) const {
  const Shape& shape = type.shape;
  if (rule == Rule::kUnknown) c.GiveUp();
  if (rule == Rule::kGiven) return GivenResult(c, *this);
  if (rule == Rule::kColumnMajor && shape.size() == 2)
    return InOrder(shape, {1, 0});
  if (operands.empty() || shape.empty())
    return InFormat(shape, arg("memory_format").text() == "channels_last");
  const Placement& x = operands[0];
  const bool same_rank = x.shape.size() == shape.size();
  switch (rule) {
    case Rule::kUnary:
    case Rule::kBinary:
      if (std::ranges::any_of(operands, [&](const Placement& each) {
            return each.shape.size() > shape.size();
          })) {
        break;
      }
      return ElementwiseResult(c, *this, operands);
    case Rule::kPreserved:
      if (!same_rank) break;
      return Preserved(c, x);
    case Rule::kSame:
      if (!same_rank) break;
      return SameResult(c, x);
    case Rule::kImage:
      return ImageResult(c, *this, x);
    case Rule::kConvolution:
      if (operands.size() < 2) break;
      return ConvolutionResult(c, *this, operands);
    case Rule::kCat:
      return CatResult(c, shape, operands);
    case Rule::kStack:
      return StackResult(c, *this, operands);
    case Rule::kRoll:
      return RollResult(c, *this, x);
    case Rule::kDiff:
      return DiffResult(c, *this, operands);
    case Rule::kIndex:
      return IndexResult(c, *this, operands);
    default:
      break;
  }
  return UsualResult(c, shape, operands);
}

}  // namespace ferry
