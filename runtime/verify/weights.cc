#include "ferry/runtime/verify/weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "ferry/core/base/lists.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/core/eval/pieces.h"
#include "ferry/core/tensor/half.h"
#include "ferry/core/tensor/unaligned.h"
#include "ferry/runtime/verify/compare.h"
#include "ferry/runtime/verify/onnx_graph.h"
#include "ferry/runtime/verify/rounding.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

// Smaller tensors cannot be told apart by content.
constexpr int64_t kLeastElements = 8;
// An exporter's own tables, such as those of a resize, are smaller.
constexpr int64_t kLargeTable = 4096;
constexpr int kMaxPermutedRank = 4;
// For a value that the source computes, and the exporter did in its own way.
constexpr double kComputedError = 1e-3;
// Mapping the pages of a smaller piece again costs more than it saves.
constexpr int64_t kEvictedPiece = 1 << 18;

double ElementAt(const HostTensor& x, int64_t flat) {
  int64_t offset = 0;
  for (int axis = x.rank(); axis-- > 0; flat /= x.shape()[axis])
    offset += flat % x.shape()[axis] * x.strides()[axis];
  if (x.dtype() == DType::kF32)
    return LoadUnaligned<float>(x.bytes().data() + offset * sizeof(float));
  return HostTensor::View(x.dtype(), {}, {}, offset, x.bytes())->ToDoubles()[0];
}

// The same for a tensor, its transposes and its rounding to f16.
std::pair<int64_t, uint32_t> KeyOf(const HostTensor& x) {
  const auto bits = [&](int64_t flat) -> uint32_t {
    return Float16(static_cast<float>(ElementAt(x, flat))).bits;
  };
  const uint32_t ends = bits(0) << 16 | bits(x.numel() - 1);
  // Reading one element can map 2 MiB, which adds up over a deep model.
  if (x.byte_size() >= kEvictedPiece) x.bytes().Evict();
  return {x.numel(), ends};
}

// The ways in which `x` may have been written as a tensor of this shape.
std::vector<HostTensor> Layouts(const HostTensor& x, const Dims& shape) {
  std::vector<HostTensor> layouts = {x};
  Dims order = AxisRange(0, x.rank());
  while (x.rank() <= kMaxPermutedRank &&
         std::ranges::next_permutation(order).found) {
    if (x.Permute(order).shape() == shape) layouts.push_back(x.Permute(order));
  }
  return layouts;
}

// A stored tensor, and one of the source whose elements have the same order.
class Counterparts {
 public:
  // If `scaled`, each row of `stored` may be a multiple of the source's.
  Counterparts(const HostTensor& stored, const HostTensor& source,
               bool computed, bool scaled)
      : stored_(stored),
        source_(source),
        row_(scaled ? stored.numel() / stored.shape()[0] : stored.numel()),
        scaled_(scaled) {
    if (!IsFloat(stored.dtype())) return;
    if (scaled || stored.dtype() != source.dtype()) {
      relative_ = (scaled ? 8 : 1) * UnitRoundoff(stored.dtype());
      absolute_ = (scaled ? 8 : 1) * Underflow(stored.dtype());
    }
    if (!computed) return;
    relative_ += kComputedError;
    for (int64_t i = 0; i < kSamples; ++i) {
      const double size = std::fabs(ElementAt(source, Sample(i)));
      if (size <= 1) absolute_ = std::max(absolute_, kComputedError * size);
    }
  }

  enum class Similarity : uint8_t { kNone, kIfEqual, kSameTensor };

  // Unrelated masks and ranges share many elements, so one tensor is taken for
  // the other only if they share several different values.
  Similarity Sampled() const {
    constexpr size_t kLeastValues = 4;
    std::set<double> shared;
    int64_t same = 0, other = 0;
    for (int64_t i = 0; i < kSamples && (same > 0 || other < 16); ++i) {
      const int64_t at = Sample(i);
      const double got = ElementAt(stored_, at),
                   want = ElementAt(source_, at) * Factor(at / row_);
      if (!Agree(want, got)) {
        ++other;
      } else if (std::isnormal(got)) {
        ++same;
        shared.insert(got);
      }
    }
    if (shared.size() >= kLeastValues && 2 * same >= other)
      return Similarity::kSameTensor;
    return other == 0 ? Similarity::kIfEqual : Similarity::kNone;
  }

  // Counts the elements that differ, and describes the first.
  int64_t CountDiffering(std::string& detail) const {
    const int64_t from_size = SizeOf(source_.dtype()),
                  to_size = SizeOf(stored_.dtype());
    int64_t differing = 0;
    std::vector<double> want, got;
    // Elements of one row, from `first` on.
    const auto compare = [&](int64_t first, std::string_view piece) {
      const int64_t count = std::ssize(piece) / from_size;
      want.resize(count);
      got.resize(count);
      eval::ReadPiece(*HostTensor::View(source_.dtype(), {count}, {1}, 0,
                                        Bytes::CopyOf(piece)),
                      0, want);
      eval::ReadPiece(stored_, first, got);
      const double factor = Factor(first / row_);
      for (int64_t i = 0; i < count; ++i) {
        if (Agree(want[i] * factor, got[i]) || differing++ > 0) continue;
        detail = absl::StrFormat("%sthe source has %.7g and the export %.7g",
                                 AtElement(stored_.shape(), first + i),
                                 want[i] * factor, got[i]);
      }
    };
    source_.Stream([&](int64_t offset, std::string_view piece) {
      constexpr int64_t kChunk = 4096;
      const int64_t first = offset / from_size,
                    count = std::ssize(piece) / from_size;
      const Bytes theirs =
          stored_.bytes().Slice(first * to_size, count * to_size);
      const int64_t end = AreSameNumbers(piece, theirs) ? 0 : count;
      for (int64_t i = 0, length = 0; i < end; i += length) {
        length = std::min({kChunk, count - i, row_ - (first + i) % row_});
        compare(first + i, piece.substr(i * from_size, length * from_size));
      }
      if (count * to_size >= kEvictedPiece) theirs.Evict();
    });
    stored_.bytes().Evict();
    return differing;
  }

 private:
  static constexpr int64_t kSamples = 64;

  // A quick test of the usual cases: a copy, or a 16-bit weight in f32.
  bool AreSameNumbers(std::string_view source, const Bytes& stored) const {
    constexpr size_t kChunk = 32 << 10;
    if (source_.dtype() == stored_.dtype()) return stored.view() == source;
    if (!IsHalf(source_.dtype()) || stored_.dtype() != DType::kF32)
      return false;
    for (size_t done = 0; done < source.size(); done += kChunk) {
      const Bytes chunk = Bytes::CopyOf(source.substr(done, kChunk));
      const HostTensor wide =
          HostTensor::View(source_.dtype(), {std::ssize(chunk) / 2}, {1}, 0,
                           chunk)
              ->Cast(DType::kF32);
      if (!stored.view().substr(2 * done).starts_with(wide.bytes().view()))
        return false;
    }
    return true;
  }

  // Spread evenly over both rows and columns.
  int64_t Sample(int64_t i) const {
    const double share = std::fmod(i * 0.6180339887498949, 1);
    return static_cast<int64_t>(share * stored_.numel());
  }

  double Factor(int64_t row) const {
    constexpr int64_t kSearched = 16;
    double largest = 0, factor = 1;
    for (int64_t i = 0; scaled_ && i < row_ && (i < kSearched || largest == 0);
         ++i) {
      const double own = ElementAt(source_, row * row_ + i);
      if (!(std::fabs(own) > largest)) continue;
      largest = std::fabs(own);
      factor = ElementAt(stored_, row * row_ + i) / own;
    }
    return factor;
  }

  bool Agree(double want, double got) const {
    return want == got || (std::isnan(want) && std::isnan(got)) ||
           (std::isfinite(want) &&
            std::fabs(want - got) <= absolute_ + relative_ * std::fabs(want));
  }

  const HostTensor &stored_, &source_;
  int64_t row_;
  bool scaled_;
  double relative_ = 0, absolute_ = 0;
};

}  // namespace

WeightAudit::WeightAudit(const Pairing& pairing) : quantized_(pairing.file) {
  std::multimap<std::pair<int64_t, uint32_t>, const HostTensor*> by_key;
  bool normalizes = false;
  Walk(pairing.source.graph, [&](const Node& node) {
    normalizes |= node.op.find("batch_norm") != std::string::npos;
    const HostTensor* x = node.Is(kConstantOp) ? node.arg(0).tensor() : nullptr;
    if (x != nullptr && IsArithmetic(x->dtype()) &&
        x->numel() >= kLeastElements)
      by_key.emplace(KeyOf(*x), x);
  });

  const Definitions definitions(pairing.file);
  std::map<std::string, Weight> weights;
  std::map<std::string, std::string> aliases;
  ForEachNode(pairing.file, [&](const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    for (int i = 0; i < node.input_size() && node.output_size() > 0; ++i) {
      const auto alias = aliases.find(node.input(i));
      const std::string name =
          alias == aliases.end() ? node.input(i) : alias->second;
      const onnx::TensorProto* proto = definitions.Stored(name);
      if (proto == nullptr) continue;
      if (i == 0 && IsOneOf(op, {"Cast", "Identity", "Reshape", "Transpose"})) {
        aliases[node.output(0)] = name;
        continue;
      }
      const bool is_table =
          i == 0 && (op.starts_with("Gather") || op == "Slice");
      const bool normalized = normalizes && IsOneOf(op, {"Conv", "Gemm"});
      // Every trial reads all of these, and exporters change them in part.
      if (IsOneOf(op, {"GRU", "LSTM"}) || (normalized && i == 2)) continue;
      if (!IsArithmetic(DTypeFromOnnx(proto->data_type()))) continue;
      const absl::StatusOr<HostTensor> tensor = pairing.file.Tensor(*proto);
      if (!tensor.ok() || tensor->numel() < kLeastElements ||
          (!IsFloat(tensor->dtype()) && !is_table))
        continue;
      Weight& weight =
          weights
              .try_emplace(name, Weight{name, *tensor,
                                        node.name().empty() ? node.output(0)
                                                            : node.name(),
                                        op})
              .first->second;
      weight.is_table |= is_table;
      weight.may_be_normalized |= normalized;
    }
  });

  std::vector<Weight*> listed;
  listed.reserve(weights.size());
  for (auto& [name, weight] : weights) listed.push_back(&weight);
  // Each thread may have most of a weight in memory.
  const bool has_huge = std::ranges::any_of(listed, [](const Weight* weight) {
    return weight->tensor.numel() >= kHugeWeights;
  });
  ThreadPool(has_huge ? 1 : 2).For(std::ssize(listed), [&](int64_t i) {
    Weight& weight = *listed[i];
    const auto search = [&](auto from, auto to) {
      for (; from != to && !weight.matched; ++from)
        Match(weight, *from->second, false);
    };
    const auto [first, last] = by_key.equal_range(KeyOf(weight.tensor));
    search(first, last);
    // Bounded, so that the time stays linear in the number of weights.
    constexpr int kMaxCandidates = 512;
    const int64_t count = weight.tensor.numel();
    auto end = by_key.lower_bound({count, 0});
    const auto begin = end;
    std::ranges::advance(end, kMaxCandidates,
                         by_key.lower_bound({count + 1, 0}));
    search(begin, end);
  });
  for (auto& [name, weight] : weights) {
    if (weight.matched) {
      NoteMatch(weight);
    } else {
      const int64_t count = weight.tensor.numel();
      unmatched_.emplace(count, std::move(weight));
    }
  }
}

void WeightAudit::Match(Weight& weight, const HostTensor& candidate,
                        bool computed) {
  using enum Counterparts::Similarity;
  const auto matches = [&](const HostTensor& layout, bool scaled) {
    const Counterparts pair(weight.tensor, layout, computed, scaled);
    const auto likeness = pair.Sampled();
    if (likeness == kNone) return false;
    std::string detail;
    const int64_t differing = pair.CountDiffering(detail);
    if (likeness == kSameTensor &&
        (weight.differing == 0 || differing < weight.differing)) {
      weight.differing = differing;
      weight.detail = std::move(detail);
    }
    return differing == 0;
  };
  weight.matched =
      (weight.may_be_normalized && candidate.shape() == weight.tensor.shape() &&
       matches(candidate, true)) ||
      std::ranges::any_of(
          Layouts(candidate, weight.tensor.shape()),
          [&](const HostTensor& layout) { return matches(layout, false); });
}

void WeightAudit::NoteMatch(const Weight& weight) {
  matched_elements_ += weight.tensor.numel();
  if (weight.is_table) matched_tables_.insert(weight.name);
}

void WeightAudit::See(const Node& primitive, const eval::Invocation& call) {
  quantized_.See(primitive, call);
  for (const Arg& arg : call.args) {
    arg.ForEachLeaf([&](const Arg& leaf) {
      const HostTensor* x = leaf.tensor();
      if (x == nullptr || !IsArithmetic(x->dtype())) return;
      for (auto [each, end] = unmatched_.equal_range(x->numel());
           each != end;) {
        Weight& weight = each->second;
        // Nothing more is to be learned of the others.
        const bool is_view = !x->bytes().writable();
        if (is_view || weight.is_table || weight.differing > 0)
          Match(weight, *x, !is_view);
        if (weight.matched) NoteMatch(weight);
        each = weight.matched ? unmatched_.erase(each) : std::next(each);
      }
    });
  }
}

std::optional<Divergence> WeightAudit::Difference() const {
  if (auto difference = quantized_.Difference(false)) return difference;
  for (const auto& [count, weight] : unmatched_) {
    if (weight.differing == 0 || quantized_.Covers(weight.name)) continue;
    return Divergence{
        .onnx_node = weight.reader,
        .onnx_op = weight.reader_op,
        .source_op = "a weight",
        .detail = absl::StrCat(weight.name, ": ", weight.detail, "; ",
                               weight.differing, " of ", count,
                               weight.differing == 1 ? " differs" : " differ")};
  }
  return std::nullopt;
}

std::vector<std::string> WeightAudit::UnmatchedTables() const {
  std::vector<std::string> names;
  for (const auto& [count, weight] : unmatched_) {
    if (weight.is_table && count > kLargeTable &&
        !quantized_.Covers(weight.name))
      names.push_back(weight.name);
  }
  // The source may spell out the arithmetic on its codes.
  for (const auto& [name, count] : quantized_.UnmatchedTables()) {
    if (count > kLargeTable && !matched_tables_.contains(name))
      AddOnce(name, names);
  }
  return names;
}

}  // namespace ferry::verify
