// Gives weights that are quantized in blocks to MatMulNBits and
// GatherBlockQuantized. It works on primitives, where such layers are whole.

#include <bit>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/packing.h"
#include "ferry/backends/onnx/targets/onnxruntime/contrib.h"
#include "ferry/core/base/status_macros.h"

namespace ferry::onnx_backend::contrib {
namespace {

// A matrix with a row for each output, and its blocks along the rows.
struct BlockedWeight {
  Value *codes, *scales, *zero_points;
  int64_t bits, block;
};

// One that the operators take. They give garbage for blocks above 256.
std::optional<BlockedWeight> IfPackable(const BlockedWeight& weight) {
  const auto& [codes, scales, zero_points, bits, block] = weight;
  if (codes->constant() == nullptr || scales->constant() == nullptr ||
      (zero_points != nullptr && zero_points->constant() == nullptr) ||
      codes->rank() != 2 || SizeOf(codes->dtype()) != 1 ||
      codes->constant()->numel() == 0 || scales->dtype() != DType::kF32 ||
      block < 16 || block > 256 || !std::has_single_bit<uint64_t>(block) ||
      scales->shape() !=
          Shape{codes->shape()[0],
                (codes->shape()[1].offset() + block - 1) / block})
    return std::nullopt;
  return BlockedWeight{codes, scales, zero_points, bits <= 4 ? 4 : 8, block};
}

// GatherBlockQuantized takes no short last block, and misreads the zero points
// of rows that do not fill their last byte (1.26.0).
std::optional<BlockedWeight> IfReadableByRows(
    const std::optional<BlockedWeight>& table) {
  return table && table->codes->shape()[1].offset() %
                          (table->block * 8 / table->bits) ==
                      0
             ? table
             : std::nullopt;
}

Value* BeforeCopies(Value* x) {
  while (x->DefinedBy("ferry::copy") != nullptr) x = x->producer->input();
  return x;
}

// The weight of a source that dequantizes it, and then multiplies.
std::optional<BlockedWeight> Dequantized(Value* matrix, bool transposed) {
  matrix = BeforeCopies(matrix);
  if (transposed) {
    const Node* permute = matrix->DefinedBy("ferry::permute");
    if (permute == nullptr || permute->arg(1).ints() != Dims{1, 0})
      return std::nullopt;
    matrix = BeforeCopies(permute->input());
  }
  const Node* node = matrix->DefinedBy("ferry::dequantize");
  if (node == nullptr || node->arg(3).AsInt() != 1) return std::nullopt;
  return IfPackable({node->input(0), node->input(1), node->input(2),
                     *node->arg(5).AsInt(), *node->arg(4).AsInt()});
}

std::optional<BlockedWeight> BlockedWeightOf(const Node& node) {
  if (node.Is("ferry::linear") || node.Is("ferry::matmul"))
    return Dequantized(node.input(1), node.Is("ferry::matmul"));
  if (node.Is("ferry::take") && node.arg(1).AsInt() == 0) {
    return IfReadableByRows(Dequantized(node.input(), /*transposed=*/false));
  }
  const bool is_product = node.Is("ferry::quantized_linear");
  if (is_product ? node.arg(6).text() == "dynamic"
                 : !node.Is("ferry::quantized_embedding"))
    return std::nullopt;
  const size_t first = is_product ? 1 : 0;
  const auto weight = IfPackable({node.input(first), node.input(first + 1),
                                  node.input(first + 2), *node.arg(4).AsInt(),
                                  *node.arg(5).AsInt()});
  return is_product ? weight : IfReadableByRows(weight);
}

class BlockPacker {
 public:
  absl::Status Run(Block& graph) {
    FERRY_RETURN_IF_ERROR(Rewrite(graph));
    if (packed_.empty()) return absl::OkStatus();
    graph.nodes.insert(graph.nodes.begin(),
                       std::make_move_iterator(constants_.nodes.begin()),
                       std::make_move_iterator(constants_.nodes.end()));
    return absl::OkStatus();
  }

 private:
  struct Packed {
    Value *codes, *zero_points;
  };

  absl::StatusOr<Packed> Pack(const BlockedWeight& weight) {
    const auto key = std::pair(weight.codes, weight.zero_points);
    if (const auto known = packed_.find(key); known != packed_.end())
      return known->second;
    const Dims& grid = weight.scales->constant()->shape();
    const int64_t block_bytes = weight.block * weight.bits / 8, zero = 0;
    const HostTensor origins =
        weight.zero_points != nullptr
            ? *weight.zero_points->constant()
            : HostTensor::FromInts(weight.codes->dtype(), {}, {&zero, 1})
                  .Expand(grid);
    FERRY_ASSIGN_OR_RETURN(const HostTensor codes,
                           PackRows(*weight.codes->constant(), weight.bits,
                                    grid[1] * block_bytes));
    FERRY_ASSIGN_OR_RETURN(
        const HostTensor zeros,
        PackRows(origins, weight.bits, (grid[1] * weight.bits + 7) / 8));
    return packed_[key] = {
               constants_.AppendConstant(
                   codes.Reshape({grid[0], grid[1], block_bytes}),
                   weight.codes->name),
               constants_.AppendConstant(zeros, weight.zero_points != nullptr
                                                    ? weight.zero_points->name
                                                    : "")};
  }

  absl::Status Rewrite(Block& block) {
    for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {})) {
      for (Block& region : node->regions)
        FERRY_RETURN_IF_ERROR(Rewrite(region));
      if (const std::optional<BlockedWeight> weight = BlockedWeightOf(*node)) {
        FERRY_ASSIGN_OR_RETURN(const Packed packed, Pack(*weight));
        Replace(*node, *weight, packed, block);
      }
      block.nodes.push_back(std::move(node));
    }
    return absl::OkStatus();
  }

  static void Replace(Node& node, const BlockedWeight& weight,
                      const Packed& packed, Block& block) {
    const Shape &matrix = weight.codes->shape(), &bytes = packed.codes->shape();
    std::vector<NamedArg> attributes = {{"bits", weight.bits},
                                        {"block_size", weight.block}};
    if (node.Is("ferry::quantized_embedding") || node.Is("ferry::take")) {
      const Shape rows = {bytes[0], bytes[1] * bytes[2]};
      Value* table = block
                         .Append("ferry::view", {packed.codes, rows, true},
                                 {{DType::kU8, rows}}, node.location)
                         ->output();
      node.args = {table, node.input(node.Is("ferry::take") ? 2 : 3),
                   weight.scales, packed.zero_points};
      node.op = absl::StrCat(kVerbatimPrefix, kGatherBlockQuantized);
    } else {
      // Level 4 rounds the activations to 8 bits, and level 1 is exact.
      const int level = node.arg(6).text() == "blocks" ? 4 : 1;
      attributes.insert(
          attributes.end(),
          {{"N", matrix[0]}, {"K", matrix[1]}, {"accuracy_level", level}});
      const Arg bias = node.Is("ferry::linear") ? node.arg(2) : Arg();
      node.args = {node.input(), packed.codes, weight.scales,
                   packed.zero_points};
      if (!bias.is_none()) node.args.insert(node.args.end(), {Arg(), bias});
      node.op = absl::StrCat(kVerbatimPrefix, kMatMulNBits);
    }
    node.attrs = std::move(attributes);
  }

  Block constants_;
  absl::flat_hash_map<std::pair<Value*, Value*>, Packed> packed_;
};

}  // namespace

absl::Status PackQuantizedBlocks(OnnxProgram& model) {
  return BlockPacker().Run(model.program.graph);
}

}  // namespace ferry::onnx_backend::contrib
