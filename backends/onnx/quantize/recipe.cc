#include "ferry/backends/onnx/quantize/recipe.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "absl/crc/crc32c.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ferry/backends/onnx/quantize/floats.h"
#include "ferry/backends/onnx/quantize/frequent_rows.h"
#include "ferry/backends/onnx/quantize/static_values.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"

// The text has a heading, a line for each layer, and one for each grid. Fields
// are parted by a space, and arrays are little-endian, in base64:
//   VERSION SYMMETRIC SPLITS_TABLES EQUALIZATION...
//   ELEMENTS CRC BITS BLOCK SIGNED ACTIVATIONS SUM MOMENT SMOOTHING BIAS
//   SCALE'S_BITS ZERO_POINT
namespace ferry::quantize {
namespace {

constexpr int kRecipeVersion = 1;

using Fields = std::vector<std::string_view>;

std::string InBase64(const Smoothing& exponents) {
  return absl::Base64Escape(std::string(exponents.begin(), exponents.end()));
}

bool ReadExponents(std::string_view field, Smoothing& exponents) {
  std::string bytes;
  const bool ok = absl::Base64Unescape(field, &bytes);
  exponents.assign(bytes.begin(), bytes.end());
  return ok;
}

bool ReadNumbers(const Fields& fields, size_t count,
                 std::vector<uint64_t>& numbers) {
  numbers.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (i >= fields.size() || !absl::SimpleAtoi(fields[i], &numbers[i]))
      return false;
  }
  return true;
}

// Whether `Build` can make such a layer.
bool IsPossible(const Layer& layer, const LayerPlan& plan) {
  using enum LayerUse::Kind;
  const auto& [bits, block, is_signed, activations] = plan.format;
  if (bits == 32) return plan.format == Format();
  return (bits == 4 || bits == 7 || bits == 8) && block > 0 &&
         block <= std::max<int64_t>(layer.columns(), 256) &&
         (activations != Activations::kStatic ||
          (block >= layer.columns() &&
           (layer.IsOnly(kProduct) || layer.IsOnly(kConvolution)))) &&
         (plan.smoothing.empty() ||
          (layer.IsOnly(kProduct) &&
           std::ssize(plan.smoothing) == layer.columns())) &&
         (!plan.bias || plan.bias->numel() == layer.rows());
}

bool ReadLayer(std::string_view line, const Layer& layer, Recipe& recipe) {
  const Fields fields = absl::StrSplit(line, ' ');
  std::vector<uint64_t> n;
  std::string bias;
  LayerPlan& plan = recipe.plan.layers.emplace_back();
  if (fields.size() != 10 || !ReadNumbers(fields, 8, n) ||
      std::cmp_not_equal(n[0], layer.weight.numel()) || n[1] > UINT32_MAX ||
      n[2] > 32 || n[4] > 1 || n[5] > 3 ||
      !ReadExponents(fields[8], plan.smoothing) ||
      !absl::Base64Unescape(fields[9], &bias))
    return false;
  plan.format = {static_cast<int>(n[2]), static_cast<int64_t>(n[3]), n[4] != 0,
                 static_cast<Activations>(n[5])};
  if (!bias.empty()) {
    plan.bias = HostTensor::View(DType::kF32, {std::ssize(bias) / 4}, {1}, 0,
                                 Bytes::CopyOf(bias));
  }
  recipe.checksums.push_back({n[6], n[7]});
  recipe.fingerprints.push_back(n[1]);
  return IsPossible(layer, plan);
}

}  // namespace

Checksum Checksum::Of(const HostTensor& codes, const HostTensor& scales,
                      const HostTensor& zero_points, int64_t block) {
  const int64_t rows = codes.shape()[0], columns = codes.shape()[1],
                step = RowsPerPanel(columns);
  Checksum checksum;
  uint64_t index = 0;
  std::string levels(std::min(block, columns), 0);
  for (int64_t first = 0; first < rows; first += step) {
    const auto panel = [&](const HostTensor& x) {
      return x.Slice(0, first, std::min(step, rows - first)).Copy();
    };
    const HostTensor some = panel(codes), steps = panel(scales),
                     zeros = panel(zero_points);
    const char* code = some.bytes().data();
    for (int64_t i = 0, left = 0; i < steps.numel(); ++i, ++index) {
      if (left == 0) left = columns;
      const int64_t size = std::min(block, left);
      const char zero = zeros.bytes().data()[i];
      for (int64_t k = 0; k < size; ++k)
        levels[k] = static_cast<char>(code[k] - zero);
      code += size;
      left -= size;
      const uint64_t hash = static_cast<uint32_t>(absl::ExtendCrc32c(
          absl::crc32c_t(std::bit_cast<uint32_t>(FloatsOf(steps)[i])),
          std::string_view(levels).substr(0, size)));
      checksum = {checksum.sum + hash, checksum.moment + hash * index};
    }
  }
  for (const HostTensor* part : {&codes, &scales, &zero_points})
    part->bytes().Evict();
  return checksum;
}

std::optional<int64_t> Checksum::Locate(const Checksum& other,
                                        int64_t blocks) const {
  for (int64_t i = 0; i < blocks && sum != other.sum; ++i) {
    if ((sum - other.sum) * i == moment - other.moment) return i;
  }
  return std::nullopt;
}

absl::StatusOr<std::unique_ptr<Network>> Rewrites::Apply(
    std::unique_ptr<Network> network) const {
  FERRY_ASSIGN_OR_RETURN(network, Equalize(std::move(network), equalization));
  if (!splits_tables) return network;
  return SplitOffFrequentRows(std::move(network));
}

std::string WriteRecipe(const Rewrites& rewrites, const Network& network,
                        const Plan& plan) {
  std::vector<std::string> lines = {
      absl::StrCat(kRecipeVersion, " ", plan.is_symmetric ? 1 : 0, " ",
                   rewrites.splits_tables ? 1 : 0)};
  for (const Smoothing& each : rewrites.equalization)
    absl::StrAppend(lines.data(), " ", InBase64(each));
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    const auto& [format, codes, scales, zero_points, smoothing, bias] =
        plan.layers[i];
    const Checksum checksum =
        format.is_integer()
            ? Checksum::Of(codes, scales, zero_points, format.block)
            : Checksum();
    lines.push_back(absl::StrJoin(
        std::tuple(network.layers()[i].weight.numel(),
                   network.layers()[i].fingerprint, format.bits, format.block,
                   format.is_signed ? 1 : 0,
                   static_cast<int>(format.activations), checksum.sum,
                   checksum.moment, InBase64(smoothing),
                   absl::Base64Escape(bias ? bias->bytes().view() : "")),
        " "));
  }
  for (const Value* value : StaticValues::Of(network, plan).all) {
    const ActivationGrid& grid = plan.grids.at(value);
    lines.push_back(absl::StrCat(std::bit_cast<uint32_t>(grid.scale), " ",
                                 grid.zero_point));
  }
  return absl::StrJoin(lines, "\n");
}

absl::StatusOr<Recipe> ReadRecipe(std::string_view text, Program primitives) {
  const Fields lines = absl::StrSplit(text, '\n');
  const auto unfit = [](std::string_view where) {
    return Invalid("the file's record of its quantization (", kRecipeKey,
                   ") does not fit this source, ", where);
  };
  std::vector<uint64_t> numbers;
  const Fields heading = absl::StrSplit(lines[0], ' ');
  if (!ReadNumbers(heading, 3, numbers) || numbers[0] != kRecipeVersion ||
      numbers[1] > 1 || numbers[2] > 1)
    return unfit("or is from a later release");
  Rewrites rewrites = {numbers[2] != 0};
  for (const std::string_view field : std::span(heading).subspan(3)) {
    if (!ReadExponents(field, rewrites.equalization.emplace_back()))
      return unfit("or is damaged");
  }
  FERRY_ASSIGN_OR_RETURN(auto plain, Network::Of(std::move(primitives)));
  auto rewritten = rewrites.Apply(std::move(plain));
  if (absl::IsInvalidArgument(rewritten.status()))
    return unfit("which has other convolutions");
  FERRY_RETURN_IF_ERROR(rewritten.status());
  Recipe recipe = {*std::move(rewritten), {.is_symmetric = numbers[1] != 0}};
  const Network& network = *recipe.network;
  size_t next = 1;
  // No line is empty, so one that is missing cannot be read.
  const auto next_line = [&] {
    return next < lines.size() ? lines[next++] : "";
  };
  for (const Layer& layer : network.layers()) {
    if (!ReadLayer(next_line(), layer, recipe))
      return unfit("at the weight " + layer.name);
  }
  for (const Value* value : StaticValues::Of(network, recipe.plan).all) {
    if (!ReadNumbers(absl::StrSplit(next_line(), ' '), 2, numbers) ||
        numbers[0] > UINT32_MAX ||
        numbers[1] > (recipe.plan.is_symmetric ? 0 : 255))
      return unfit("at the value " + value->name);
    recipe.plan.grids[value] = {
        std::bit_cast<float>(static_cast<uint32_t>(numbers[0])),
        static_cast<int>(numbers[1])};
  }
  if (next != lines.size()) return unfit("which has fewer layers");
  return recipe;
}

}  // namespace ferry::quantize
