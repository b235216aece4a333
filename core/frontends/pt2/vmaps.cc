#include "ferry/core/frontends/pt2/vmaps.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ferry/core/ops/table.h"
#include "ferry/core/ops/vmap.h"

namespace ferry::pt2 {
namespace {

// PyTorch's limit.
constexpr int64_t kLastLevel = 64;

absl::Status MalformedVmap() {
  return absl::InvalidArgumentError("the graph's vmaps do not nest");
}

bool IsRandom(const Node& node) {
  const auto rows = ops::FindOperator(node.op).rows;
  return !rows.empty() && rows[0]->family == "Random numbers" &&
         node.attr("train").AsInt() != 0;
}

bool IsLevelAndAxis(const Arg& level, const Arg& axis) {
  return level.AsInt() > 0 && level.AsInt() <= kLastLevel &&
         axis.AsInt() >= -kLastLevel && axis.AsInt() <= kLastLevel;
}

// The place of an example's axis in a tensor that has these batch axes.
int64_t Behind(const Dims& levels, int64_t axis) {
  return axis < 0 ? axis : std::ssize(levels) + axis;
}

}  // namespace

bool Vmaps::EnterOrLeave(const Node& call) {
  if (call.Is("functorch::_vmap_increment_nesting") &&
      std::ssize(open_) < kLastLevel) {
    open_.push_back({.size = call.arg(0),
                     .randomness = call.arg(1).text() == "different"
                                       ? Randomness::kDifferent
                                       : Randomness::kSame});
    return true;
  }
  if (call.Is("functorch::_vmap_decrement_nesting")) {
    if (!open_.empty()) open_.pop_back();
    return true;
  }
  return call.Is("functorch::lazy_load_decompositions");
}

absl::Status Vmaps::Rewrite(Node& node, Block& block) {
  if (node.Is("functorch::_add_batch_dim")) return AddBatchAxis(node, block);
  if (node.Is("functorch::_remove_batch_dim"))
    return RemoveBatchAxis(node, block);
  return levels_.empty() ? absl::OkStatus() : Batch(node);
}

Dims Vmaps::LevelsOf(const Arg& tensor) const {
  const auto found = levels_.find(tensor.value());
  return found == levels_.end() ? Dims() : found->second;
}

void Vmaps::Open(int64_t number, const Arg& size) {
  if (open_.empty() ||
      (open_.back().number != 0 && open_.back().number != number))
    open_.push_back({.size = size});
  open_.back().number = number;
}

// _add_batch_dim(tensor, axis, level)
absl::Status Vmaps::AddBatchAxis(Node& node, Block& block) {
  if (!IsLevelAndAxis(node.arg(2), node.arg(1)) || node.outputs.size() != 1 ||
      std::ssize(open_) > kLastLevel)
    return MalformedVmap();
  Dims levels = LevelsOf(node.arg(0));
  const int64_t axis = Behind(levels, *node.arg(1).AsInt()),
                number = *node.arg(2).AsInt();
  Open(number, block
                   .Append("aten::sym_size", {node.arg(0), axis},
                           {Type::Number(DType::kI64)}, node.location)
                   ->output());
  node.op = "aten::movedim";
  node.args = {node.arg(0), axis, std::ssize(levels)};
  levels.push_back(number);
  SetLevels(*node.output(), std::move(levels));
  return absl::OkStatus();
}

// _remove_batch_dim(tensor, level, size, axis)
absl::Status Vmaps::RemoveBatchAxis(Node& node, Block& block) {
  if (!IsLevelAndAxis(node.arg(1), node.arg(3)) || node.outputs.size() != 1)
    return MalformedVmap();
  const int64_t number = *node.arg(1).AsInt();
  Open(number, node.arg(2));
  Arg tensor = node.arg(0);
  if (std::ranges::count(LevelsOf(tensor), number) == 0) {
    Node* repeated =
        block.Append("aten::alias", {tensor}, {Type()}, node.location);
    if (absl::Status status = Batch(*repeated, number); !status.ok())
      return status;
    tensor = repeated->output();
  }
  if (open_.back().randomness == Randomness::kNotRecorded) open_.pop_back();
  Dims levels = LevelsOf(tensor);
  if (levels.empty() || levels.back() != number) return MalformedVmap();
  levels.pop_back();
  node.op = "aten::movedim";
  node.args = {tensor, std::ssize(levels),
               Behind(levels, *node.arg(3).AsInt())};
  SetLevels(*node.output(), std::move(levels));
  return absl::OkStatus();
}

absl::Status Vmaps::Batch(Node& node, int64_t also) {
  std::vector<Dims> of_leaves;
  size_t unclaimed = 0;
  node.ForEachLeaf([&](const Arg& leaf) {
    unclaimed += of_leaves.emplace_back(LevelsOf(leaf)).size();
  });
  const bool draws = !open_.empty() && IsRandom(node);
  Dims levels;
  std::vector<Arg> described;
  for (const Level& level : open_) {
    if (draws && level.randomness == Randomness::kNotRecorded) {
      return absl::UnimplementedError(
          "the file does not record whether the examples of this vmap share "
          "random numbers. Draw them outside the vmap");
    }
    Dims operands;
    for (int64_t i = 0; i < std::ssize(of_leaves); ++i) {
      if (std::ranges::count(of_leaves[i], level.number) > 0)
        operands.push_back(i);
    }
    const bool differ = level.randomness == Randomness::kDifferent;
    if (operands.empty() && level.number != also && !(draws && differ))
      continue;
    unclaimed -= operands.size();
    levels.push_back(level.number);
    described.emplace_back(std::vector<Arg>{level.size, differ, operands});
  }
  if (unclaimed != 0) return MalformedVmap();
  if (levels.empty()) return absl::OkStatus();
  node.attrs.push_back({std::string(ops::kVmapKeyword), std::move(described)});
  for (const auto& output : node.outputs) SetLevels(*output, levels);
  return absl::OkStatus();
}

void Vmaps::SetLevels(Value& value, Dims levels) {
  if (value.type.number || levels.empty()) return;
  if (value.type.known()) {
    value.type.shape =
        Joined(Shape(levels.size(), Expr::Invalid()), value.shape());
  }
  levels_[&value] = std::move(levels);
}

}  // namespace ferry::pt2
