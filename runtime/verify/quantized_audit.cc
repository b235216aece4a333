#include "ferry/runtime/verify/quantized_audit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/runtime/verify/rounding.h"

namespace ferry::verify {
namespace {

using CodeSamples = std::vector<QuantizedMatrix::Element>;

// How many codes of each side are decoded at a time.
constexpr int64_t kDecodedCodes = 1 << 22;

CodeSamples SampleCodes(const QuantizedMatrix& matrix) {
  constexpr int kCount = 64;
  CodeSamples samples;
  for (int i = 0; i < kCount; ++i) {
    // Two irrational steps cover rows and columns evenly.
    const auto at = [i](double step, int64_t size) {
      return static_cast<int64_t>(std::fmod(i * step, 1) * size);
    };
    samples.push_back(matrix.At(at(0.7548776662466927, matrix.rows()),
                                at(0.5698402909980532, matrix.columns())));
  }
  matrix.Evict();
  return samples;
}

struct CodeLikeness {
  bool may_be_equal = false;
  bool is_same_weight = false;  // Whether or not all of it is equal.
  int shift = 0;                // From the source's codes to the export's.
};

CodeLikeness LikenessOf(const CodeSamples& source, const CodeSamples& stored) {
  std::map<float, int> shifts;
  for (size_t i = 0; i < source.size(); ++i)
    ++shifts[stored[i].code - source[i].code];
  const float shift = std::ranges::max_element(shifts, {}, [](const auto& x) {
                        return x.second;
                      })->first;
  // Unrelated weights share their zeros, so those do not count.
  std::set<float> shared;
  int same = 0, other = 0;
  for (size_t i = 0; i < source.size(); ++i) {
    const float level = source[i].code - source[i].zero_point;
    if (stored[i].code - source[i].code != shift &&
        stored[i].code - stored[i].zero_point != level) {
      ++other;
    } else if (level != 0) {
      ++same;
      shared.insert(level);
    }
  }
  return {other == 0, shared.size() >= 3 && same >= 2 * other,
          static_cast<int>(shift)};
}

// One decoded row.
struct CodeRow {
  CodeRow(const QuantizedRows& rows, int64_t row, int64_t block)
      : codes(rows.codes.bytes().view().substr(row * rows.codes.shape()[1],
                                               rows.codes.shape()[1])),
        scales(Floats(rows.scales, row)),
        zeros(Floats(rows.zero_points, row)),
        block(block),
        sign(rows.codes.dtype() == DType::kI8 ? 128 : 0) {}

  static std::span<const float> Floats(const HostTensor& x, int64_t row) {
    const auto count = static_cast<size_t>(x.shape()[1]);
    return {reinterpret_cast<const float*>(x.bytes().data()) + row * count,
            count};
  }

  int Code(size_t i) const {
    return (static_cast<uint8_t>(codes[i]) ^ sign) - sign;
  }

  std::string_view codes;
  std::span<const float> scales, zeros;
  int64_t block;
  int sign;
};

// Counts the export's blocks that differ, and describes the first.
class BlockComparison {
 public:
  BlockComparison(const QuantizedMatrix& source, const QuantizedWeight& weight,
                  int shift)
      : shift_(shift),
        scale_error_(weight.has_scales
                         ? 4 * UnitRoundoff(weight.matrix.scale_type())
                         : INFINITY) {
    const QuantizedMatrix& stored = weight.matrix;
    const int64_t step = std::max<int64_t>(kDecodedCodes / stored.columns(), 1);
    for (int64_t first = 0; first < stored.rows(); first += step) {
      const int64_t count = std::min(step, stored.rows() - first);
      const QuantizedRows want = source.Decode(first, count),
                          got = stored.Decode(first, count);
      for (int64_t row = 0; row < count; ++row) {
        CompareRow({want, row, source.block()}, {got, row, stored.block()},
                   first + row);
      }
    }
  }

  int64_t blocks() const { return blocks_; }
  int64_t differing() const { return differing_; }
  bool only_scales() const { return only_scales_; }
  const std::string& first() const { return first_; }

 private:
  // A quick test of the usual case.
  bool AreCopies(const CodeRow& want, const CodeRow& got) const {
    if (want.block != got.block ||
        (std::isfinite(scale_error_) &&
         !std::ranges::equal(want.scales, got.scales)) ||
        !std::ranges::equal(want.zeros, got.zeros, {}, [&](float zero) {
          return zero + static_cast<float>(shift_);
        }))
      return false;
    if (shift_ == 0 && want.sign == got.sign) return want.codes == got.codes;
    int different = 0;
    for (size_t i = 0; i < want.codes.size(); ++i)
      different |= want.Code(i) + shift_ - got.Code(i);
    return different == 0;
  }

  void CompareRow(const CodeRow& want, const CodeRow& got, int64_t row) {
    blocks_ += std::ssize(got.scales);
    if (AreCopies(want, got)) return;
    const int64_t columns = std::ssize(got.codes);
    for (int64_t block = 0; block < std::ssize(got.scales); ++block) {
      const int64_t begin = block * got.block,
                    end = std::min(begin + got.block, columns);
      for (int64_t i = begin; i < end; ++i) {
        const float scale = want.scales[i / want.block],
                    zero = want.zeros[i / want.block];
        const bool same_level =
                       static_cast<float>(want.Code(i)) - zero ==
                       static_cast<float>(got.Code(i)) - got.zeros[block],
                   same_scale = std::isinf(scale_error_) ||
                                std::fabs(scale - got.scales[block]) <=
                                    scale_error_ * std::fabs(scale);
        if (same_level && same_scale) continue;
        only_scales_ &= same_level;
        if (differing_++ > 0) break;
        const auto both = [](std::string_view what, double a, double b) {
          return absl::StrFormat(
              "the source has the %s %.7g and the export %.7g", what, a, b);
        };
        // The source's numbers are given as the export would store them.
        const int code = want.Code(i) + shift_;
        first_ = absl::StrCat(
            "in row ", row, ", block ", block, " (columns ", begin, " to ",
            end - 1, "), ",
            same_level ? both("scale", scale, got.scales[block])
            : code == got.Code(i)
                ? both("zero point", zero + static_cast<float>(shift_),
                       got.zeros[block])
                : absl::StrCat("at column ", i, " ",
                               both("code", code, got.Code(i))));
        break;
      }
    }
  }

  int shift_;
  double scale_error_;  // Relative; infinite if the scales are not known.
  int64_t blocks_ = 0, differing_ = 0;
  bool only_scales_ = true;
  std::string first_;
};

}  // namespace

QuantizedAudit::QuantizedAudit(ModelFile& file) {
  for (QuantizedWeight& weight : ListQuantizedWeights(file))
    entries_.push_back({std::move(weight)});
}

void QuantizedAudit::See(const Node& primitive, const eval::Invocation& call) {
  if (entries_.empty()) return;
  const bool is_layer = primitive.Is("ferry::quantized_linear") ||
                        primitive.Is("ferry::quantized_embedding");
  if (!is_layer && !primitive.Is("ferry::dequantize")) return;
  const HostTensor &codes = call.tensor(is_layer ? "codes" : "self"),
                   &scales = call.tensor(is_layer ? "scales" : "scale");
  const HostTensor* zeros =
      call.arg(is_layer ? "zero_points" : "zero_point").tensor();
  if (codes.rank() < 2 || codes.numel() == 0 || SizeOf(codes.dtype()) != 1)
    return;
  if (!codes.bytes().writable() && !scales.bytes().writable() &&
      !seen_.emplace(codes.bytes().data(), scales.bytes().data()).second)
    return;
  using Part = QuantizedMatrix::Part;
  for (int row_axis = 0; row_axis < 2; ++row_axis) {
    const int64_t rows = codes.shape()[row_axis];
    std::optional<QuantizedMatrix> source;
    CodeSamples samples;
    for (Entry& entry : entries_) {
      const QuantizedMatrix& stored = entry.weight.matrix;
      if (entry.matched || stored.rows() != rows ||
          stored.columns() != codes.numel() / rows)
        continue;
      if (!source) {
        source.emplace(codes.shape(), row_axis, Part::Of(codes),
                       Part::Of(scales),
                       zeros != nullptr ? Part::Of(*zeros) : Part::All(0),
                       is_layer ? 1 : call.integer("axis"),
                       std::max<int64_t>(call.integer("block"), 1));
        samples = SampleCodes(*source);
      }
      if (entry.samples.empty()) entry.samples = SampleCodes(stored);
      Match(entry, *source, samples, primitive);
    }
  }
}

void QuantizedAudit::Match(Entry& entry, const QuantizedMatrix& source,
                           const CodeSamples& samples, const Node& reader) {
  const QuantizedWeight& weight = entry.weight;
  const CodeLikeness likeness = LikenessOf(samples, entry.samples);
  if (!likeness.may_be_equal && !likeness.is_same_weight) return;
  const BlockComparison found(source, weight, likeness.shift);
  entry.matched = found.differing() == 0;
  if (entry.matched)
    equal_.insert({weight.name, weight.scales_name, weight.zero_points_name});
  if (entry.matched || !likeness.is_same_weight ||
      (entry.differing != 0 && entry.differing <= found.differing()))
    return;
  entry.differing = found.differing();
  entry.only_rescaled =
      found.only_scales() && 2 * found.differing() > found.blocks();
  entry.divergence = {
      .onnx_node = weight.node,
      .onnx_op = weight.op,
      .source_op = "a weight",
      .location = reader.location ? *reader.location : Location(),
      .detail =
          absl::StrCat(weight.name, ": ", found.first(), "; ",
                       found.differing(), " of ", found.blocks(), " blocks ",
                       found.differing() == 1 ? "differs" : "differ")};
}

std::optional<Divergence> QuantizedAudit::Difference(
    bool outputs_differ) const {
  for (const Entry& entry : entries_) {
    if (!entry.matched && entry.differing > 0 &&
        (outputs_differ || !entry.only_rescaled))
      return entry.divergence;
  }
  return std::nullopt;
}

std::vector<std::pair<std::string, int64_t>> QuantizedAudit::UnmatchedTables()
    const {
  std::vector<std::pair<std::string, int64_t>> tables;
  for (const Entry& entry : entries_) {
    const QuantizedWeight& weight = entry.weight;
    if (weight.is_table && !entry.matched) {
      tables.emplace_back(weight.name,
                          weight.matrix.rows() * weight.matrix.columns());
    }
  }
  return tables;
}

}  // namespace ferry::verify
