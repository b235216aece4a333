#include "ferry/api/stored_plan.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ferry/core/base/spill.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/verify/quantized_weights.h"

namespace ferry {
namespace {

using quantize::Checksum;

// The codes and zero points in the format's type, at the same distances.
absl::Status Adopt(const verify::QuantizedRows& stored,
                   quantize::LayerPlan& plan) {
  const DType dtype = plan.format.dtype();
  const Dims& grid = stored.scales.shape();
  const int64_t columns = stored.codes.shape()[1];
  const HostTensor given = stored.codes.Copy(),
                   codes = *HostTensor::View(dtype, given.shape(),
                                             given.strides(), 0, given.bytes());
  std::vector<double> zeros = stored.zero_points.ToDoubles();
  for (int64_t i = 0; plan.format.is_signed && i < std::ssize(zeros); ++i) {
    const int64_t first = i % grid[1] * plan.format.block;
    const std::span row(codes.bytes().mutable_data() + i / grid[1] * columns,
                        columns);
    for (char& code :
         row.subspan(first, std::min(plan.format.block, columns - first)))
      code = static_cast<char>(code - static_cast<int>(zeros[i]));
    zeros[i] = 0;
  }
  FERRY_ASSIGN_OR_RETURN(plan.codes, Spill(codes));
  FERRY_ASSIGN_OR_RETURN(plan.scales, Spill(stored.scales));
  FERRY_ASSIGN_OR_RETURN(plan.zero_points,
                         Spill(HostTensor::FromDoubles(dtype, grid, zeros)));
  return absl::OkStatus();
}

Divergence DivergenceAt(const quantize::Layer& layer, std::string detail) {
  const Node& node = *layer.uses[0].node;
  return {.source_op = std::string(node.op),
          .location = node.location ? *node.location : Location(),
          .detail = std::move(detail)};
}

Divergence Damaged(const quantize::Layer& layer, const quantize::Format& format,
                   const verify::QuantizedWeight& weight,
                   const Checksum& recorded, const Checksum& found) {
  const int64_t per_row = format.CountBlocks(layer.columns());
  const std::optional<int64_t> block =
      recorded.Locate(found, layer.rows() * per_row);
  Divergence divergence = DivergenceAt(
      layer, absl::StrCat("the codes, scales or zero points of ", weight.name,
                          " are not those that it was quantized to, ",
                          block ? absl::StrCat("in row ", *block / per_row,
                                               ", block ", *block % per_row)
                                : "in several blocks"));
  divergence.onnx_node = weight.node;
  divergence.onnx_op = weight.op;
  return divergence;
}

}  // namespace

absl::StatusOr<std::optional<Divergence>> FillInWeights(
    ModelFile& file, quantize::Recipe& recipe) {
  const std::vector<verify::QuantizedWeight> stored =
      verify::ListQuantizedWeights(file);
  const std::vector<quantize::Layer>& layers = recipe.network->layers();
  for (size_t i = 0; i < layers.size(); ++i) {
    const quantize::Layer& layer = layers[i];
    quantize::LayerPlan& plan = recipe.plan.layers[i];
    if (!plan.format.is_integer()) continue;
    if (layer.fingerprint != recipe.fingerprints[i]) {
      return DivergenceAt(layer,
                          absl::StrCat("the file was quantized from another ",
                                       layer.name, " than the source has"));
    }
    std::vector<const verify::QuantizedWeight*> candidates;
    for (const verify::QuantizedWeight& weight : stored) {
      if (weight.matrix.rows() == layer.rows() &&
          weight.matrix.columns() == layer.columns() &&
          std::min(weight.matrix.block(), layer.columns()) ==
              std::min(plan.format.block, layer.columns()))
        candidates.push_back(&weight);
    }
    // Its name finds it at once, unless equal weights were merged.
    const auto others = std::ranges::stable_partition(
        candidates, [&](const verify::QuantizedWeight* weight) {
          return weight->name.starts_with(layer.name + ".codes");
        });
    if (others.size() < candidates.size())
      candidates.resize(candidates.size() - others.size());
    std::optional<Divergence> fault = DivergenceAt(
        layer, absl::StrCat("the file has no ", plan.format.stored_bits(),
                            "-bit weight for ", layer.name));
    for (const verify::QuantizedWeight* weight : candidates) {
      FERRY_RETURN_IF_ERROR(Adopt(weight->matrix.Decode(), plan));
      const Checksum found = Checksum::Of(plan.codes, plan.scales,
                                          plan.zero_points, plan.format.block);
      if (found == recipe.checksums[i]) {
        fault.reset();
        break;
      }
      if (weight == candidates[0])
        fault =
            Damaged(layer, plan.format, *weight, recipe.checksums[i], found);
    }
    if (fault) return fault;
  }
  return std::nullopt;
}

}  // namespace ferry
