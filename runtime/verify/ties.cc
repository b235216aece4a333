#include "ferry/runtime/verify/ties.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "ferry/core/eval/float8.h"
#include "ferry/core/eval/kernel.h"
#include "ferry/runtime/verify/levels.h"
#include "onnx/onnx_pb.h"

namespace ferry::verify {
namespace {

using eval::IsFloat8;

constexpr int64_t kLevelSamples = 32;
// A counterpart is sought among this many roundings of the same size, around
// the last one that was found.
constexpr size_t kMaxSearched = 256;
// It may have other levels than ties explain in one of this many elements.
constexpr int64_t kStrayShare = 16;
constexpr size_t kMaxTransposedRank = 5;

int64_t SampledElement(int64_t sample, int64_t count) {
  return count <= kLevelSamples
             ? sample
             : static_cast<int64_t>(std::fmod(sample * 0.6180339887498949, 1) *
                                    count);
}

// Where the elements of a counterpart lie in the source's tensor, which an
// exporter may have transposed.
struct ElementOrder {
  int64_t operator()(int64_t element) const {
    if (strides.empty()) return element;
    int64_t offset = 0;
    for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
      offset += element % shape[axis] * strides[axis];
    return offset;
  }

  Dims shape, strides;
};

std::vector<ElementOrder> ElementOrders(const Dims& own, const Dims& theirs) {
  std::vector<ElementOrder> orders = {{}};
  if (own.size() != theirs.size() || own.size() > kMaxTransposedRank)
    return orders;
  const Dims dense = DenseStrides(own);
  Dims axes = AxisRange(0, std::ssize(own));
  while (std::ranges::next_permutation(axes).found) {
    if (!std::ranges::equal(axes, theirs, {},
                            [&](int64_t axis) { return own[axis]; }))
      continue;
    ElementOrder& order = orders.emplace_back(ElementOrder{theirs});
    for (const int64_t axis : axes) order.strides.push_back(dense[axis]);
  }
  return orders;
}

std::optional<double> OnlyScale(const std::optional<HostTensor>& scale) {
  return scale && scale->numel() == 1 && IsArithmetic(scale->dtype())
             ? std::optional(scale->ToDoubles()[0])
             : std::nullopt;
}

}  // namespace

class TieChoices::Following {
 public:
  Following(const TieChoices& theirs, double tolerance, eval::KernelHook inner,
            TieChoices* own)
      : theirs_(theirs),
        tolerance_(tolerance),
        inner_(std::move(inner)),
        own_(own) {}

  Arg operator()(const Node& primitive, eval::Invocation& call,
                 Arg (*kernel)(const eval::Invocation&)) {
    Arg result = inner_ ? inner_(primitive, call, kernel) : kernel(call);
    const std::optional<Rounding> rounding = Rounding::Of(primitive, call);
    if (!rounding || result.tensor() == nullptr || !call.problem.empty())
      return result;
    std::vector<int32_t> levels = rounding->Levels(*result.tensor());
    const Flips flips = BestFlips(*rounding, call.shape, levels);
    if (!flips.empty()) result = result.tensor()->Copy();
    for (const auto& [element, level] : flips) {
      rounding->SetLevel(*result.tensor(), element, level);
      levels[element] = level;
    }
    if (own_ != nullptr) own_->Add(call.shape, levels, rounding->scale());
    return result;
  }

 private:
  // Elements, each with the level that it gets instead.
  using Flips = std::vector<std::pair<int64_t, int32_t>>;

  // The likeliest first. Content cannot tell roundings of one number apart, so
  // their scales and their order must.
  std::vector<size_t> Candidates(int64_t count,
                                 std::optional<double> scale) const {
    const auto found = theirs_.by_count_.find(count);
    if (found == theirs_.by_count_.end()) return {};
    const std::vector<size_t>& all = found->second;
    std::vector<size_t> near;
    auto later = std::ranges::lower_bound(all, next_), earlier = later;
    while (near.size() < std::min(all.size(), kMaxSearched)) {
      if (later != all.end()) near.push_back(*later++);
      if (earlier != all.begin()) near.push_back(*--earlier);
    }
    std::ranges::stable_partition(near, [&](size_t i) {
      const std::optional<double>& other = theirs_.roundings_[i].scale;
      return !scale || !other ||
             std::fabs(*other - *scale) <= tolerance_ * std::fabs(*scale);
    });
    return near;
  }

  static bool SamplesAreNear(const Rounding& rounding,
                             std::span<const int32_t> levels,
                             const Choices& choices,
                             const ElementOrder& order) {
    int64_t far = 0;
    for (int64_t i = 0; i < std::ssize(choices.samples); ++i) {
      const int64_t at = order(SampledElement(i, std::ssize(levels)));
      const int32_t level = rounding.Clamped(at, choices.samples[i]);
      far += std::abs(level - levels[at]) > 1 ? 1 : 0;
      if (far * kStrayShare > std::ssize(choices.samples)) return false;
    }
    return true;
  }

  // Returns how many elements differ without being at a tie, and gives up at
  // `limit` of them.
  int64_t FindFlips(const Rounding& rounding, std::span<const int32_t> levels,
                    const Choices& choices, const ElementOrder& order,
                    int64_t limit, Flips& flips) const {
    int64_t strays = 0;
    for (int64_t i = 0; i < std::ssize(levels) && strays < limit; ++i) {
      const int64_t at = order(i);
      if (choices.IsOdd(i) == ((levels[at] & 1) != 0)) continue;
      if (const auto other = rounding.Alternative(at, levels[at], tolerance_)) {
        flips.emplace_back(at, *other);
      } else if (!rounding.IsAtLimit(at, levels[at])) {
        ++strays;  // At a limit, the export may have yet to clamp.
      }
    }
    return strays;
  }

  Flips BestFlips(const Rounding& rounding, const Dims& shape,
                  std::span<const int32_t> levels) {
    Flips best;
    int64_t fewest = std::ssize(levels) / kStrayShare + 1;
    for (const size_t i : Candidates(std::ssize(levels), rounding.scale())) {
      const Choices& choices = theirs_.roundings_[i];
      for (const ElementOrder& order : ElementOrders(shape, choices.shape)) {
        if (!SamplesAreNear(rounding, levels, choices, order)) continue;
        Flips flips;
        const int64_t strays =
            FindFlips(rounding, levels, choices, order, fewest, flips);
        if (strays == fewest) continue;
        fewest = strays;
        best = std::move(flips);
        next_ = i + 1;
        if (strays == 0) return best;
      }
    }
    return best;
  }

  const TieChoices& theirs_;
  double tolerance_;
  eval::KernelHook inner_;
  TieChoices* own_;
  size_t next_ = 0;  // After the last counterpart.
};

eval::KernelHook TieChoices::Follower(double tolerance, eval::KernelHook inner,
                                      TieChoices* own) const {
  return Following(*this, tolerance, std::move(inner), own);
}

void TieChoices::Add(const Dims& shape, std::span<const int32_t> levels,
                     std::optional<double> scale) {
  const int64_t count = std::ssize(levels);
  by_count_[count].push_back(roundings_.size());
  Choices& choices = roundings_.emplace_back(Choices{shape, scale});
  choices.odd.reserve(count / 64 + 1);
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t bits = 0;
    for (int64_t i = std::min(first + 64, count); i-- > first;)
      bits = bits << 1 | (levels[i] & 1);
    choices.odd.push_back(bits);
  }
  for (int64_t i = 0; i < std::min(count, kLevelSamples); ++i)
    choices.samples.push_back(levels[SampledElement(i, count)]);
}

void TieChoices::SeeNode(std::string_view op, const std::string& output_name,
                         const Operand& input, const Operand& output,
                         const Definitions& definitions) {
  const bool casts = op == "Cast" || op == "CastLike",
             is_dynamic = op == "DynamicQuantizeLinear",
             quantizes = is_dynamic || op == "QuantizeLinear";
  if (!casts && !quantizes && op != "Round") return;
  const auto definition = definitions.nodes.find(output_name);
  const auto attribute = [&](std::string_view name, int64_t if_absent) {
    return definition == definitions.nodes.end()
               ? if_absent
               : IntAttribute(*definition->second, name, if_absent);
  };
  if (casts && attribute("to", 0) != 0 &&
      !IsFloat8(DTypeFromOnnx(attribute("to", 0))))
    return;
  const std::optional<HostTensor> result = output(0);
  if (!result || result->numel() == 0 || (casts && !IsFloat8(result->dtype())))
    return;
  const Dims& shape = result->shape();
  if (!quantizes) return Add(shape, LevelsOf(*result));
  const Operand& parameter = is_dynamic ? output : input;
  const std::optional<double> scale = OnlyScale(parameter(1));
  const std::optional<HostTensor> zero = parameter(2);
  const std::vector<int32_t> zeros =
      zero ? LevelsOf(*zero) : std::vector<int32_t>();
  if (is_dynamic && zeros.size() == 1) {
    // A source gets it by rounding either -min / scale, or min / scale.
    Add({}, zeros, scale);
    Add({}, std::array{-zeros[0]}, scale);
  }
  Grid grid = {shape, {}, attribute("axis", 1), attribute("block_size", 0)};
  if (zeros.size() > 1) {
    if (grid.axis < 0) grid.axis += result->rank();
    if (grid.axis < 0 || grid.axis >= result->rank()) return;
    grid.parameters = grid.block > 0 ? shape : Dims(shape.size(), 1);
    grid.parameters[grid.axis] =
        (shape[grid.axis] - 1) / std::max<int64_t>(grid.block, 1) + 1;
    if (CountElements(grid.parameters) != std::ssize(zeros)) return;
  }
  Add(shape, LevelsOf(*result, grid, {zeros.begin(), zeros.end()}), scale);
}

void TieChoices::SeeExport(const runtime::ExecutedNode& node,
                           const Definitions& definitions) {
  if (node.output_names().empty()) return;
  SeeNode(
      node.op_type(), node.output_names()[0],
      [&](size_t i) { return node.input(i); },
      [&](size_t i) { return node.output(i); }, definitions);
}

TieChoices TieChoices::Of(const Recording& recording, ModelFile& file) {
  const Definitions definitions(file);
  TieChoices choices;
  for (size_t at = 0; at < recording.steps.size(); ++at) {
    const Step& step = recording.steps[at];
    const auto input = [&](size_t i) -> std::optional<HostTensor> {
      if (i >= step.input_names.size()) return std::nullopt;
      if (const HostTensor* value = recording.Find(step.input_names[i], at))
        return *value;
      if (const auto* stored = definitions.Stored(step.input_names[i])) {
        if (auto value = file.Tensor(*stored); value.ok()) return *value;
      }
      return std::nullopt;
    };
    const auto output = [&](size_t i) {
      return i < step.outputs.size() ? step.outputs[i] : std::nullopt;
    };
    choices.SeeNode(step.op, step.output_names[0], input, output, definitions);
  }
  return choices;
}

}  // namespace ferry::verify
