#include "ferry/backends/onnx/passes/half_precision.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ferry/backends/onnx/onnx_ops.h"
#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ir/declared_sizes.h"

namespace ferry::onnx_backend {
namespace {

// Smaller constants are examined here; larger ones as the writer rounds them.
constexpr int64_t kSmallElements = 4096;

constexpr OpName kProducts[] = {kConv, kConvTranspose, kGemm, kMatMul};
// These lose little in f16, but are not worth a cast.
constexpr OpName kFollowers[] = {
    kAdd,       kAveragePool, kClip,    kConcat,      kDepthToSpace, kExpand,
    kFlatten,   kGather,      kGelu,    kHardSigmoid, kHardSwish,    kIdentity,
    kLeakyRelu, kMax,         kMaxPool, kMin,         kMul,          kNeg,
    kPad,       kPRelu,       kRelu,    kReshape,     kSigmoid,      kSlice,
    kSplit,     kSqueeze,     kSub,     kTanh,        kTile,         kTranspose,
    kUnsqueeze, kWhere};

constexpr OpName kRearrangements[] = {kExpand,  kReshape,   kSlice,
                                      kSqueeze, kTranspose, kUnsqueeze};

// Whether it holds integers such as positions, which f16 rounds from 2049 on.
// A rotary embedding multiplies them into angles that need f32 far earlier.
bool HoldsCounts(const Value& value) {
  const Node* node = value.producer;
  while (node != nullptr && node->op.IsAnyOf(kRearrangements))
    node = node->input()->producer;
  return node != nullptr &&
         (node->Is(kRange) ||
          (node->Is(kCast) && IsInteger(node->input()->dtype()) &&
           SizeOf(node->input()->dtype()) > 1));
}

const HostTensor* WeightOf(const Value& value) {
  const Node* node = value.producer;
  return node != nullptr &&
                 (node->Is(kConstantOp) || node->Is(kStreamedConstantOp))
             ? node->arg(0).tensor()
             : nullptr;
}

bool IsLarge(const Value& value) {
  return WeightOf(value) && WeightOf(value)->numel() > kSmallElements;
}

// False for a mask's -3e38, and for an epsilon that would be lost.
bool SuitsHalf(const HostTensor& tensor) {
  double largest = 0;
  for (const double element : tensor.ToDoubles()) {
    if (std::isfinite(element)) largest = std::max(largest, std::fabs(element));
  }
  return largest == 0 || (largest >= 0x1p-14 && largest <= 65504);
}

class Converter {
 public:
  explicit Converter(const WeightTest& stays) : stays_(stays) {}

  void Run(Block& block) {
    // Casts made in a region do not exist outside it.
    const Casts outer = casts_;
    for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {})) {
      for (Block& region : node->regions) Run(region);
      const bool half = TakesHalf(*node);
      node->ReplaceOperands([&](Value* operand) {
        // It computes in f32, but its weight need not be stored so.
        if (node->Is("com.microsoft::Attention") && IsLarge(*operand) &&
            !Stays(*operand)) {
          operand = In(true, operand, block, node->location);
          narrowed_.insert(operand);
        }
        return In(half, operand, block, node->location);
      });
      for (const auto& output : node->outputs) {
        if (!half || output->dtype() != DType::kF32) continue;
        output->type.dtype = DType::kF16;
        narrowed_.insert(output.get());
      }
      block.nodes.push_back(std::move(node));
    }
    for (Value*& result : block.results)
      result = In(false, result, block, nullptr);
    casts_ = outer;
  }

 private:
  using Casts = absl::flat_hash_map<const Value*, Value*>;

  bool Stays(const Value& value) const {
    const Node* transpose = value.DefinedBy(kTranspose);
    const Value& stored = transpose != nullptr ? *transpose->input() : value;
    return WeightOf(stored) != nullptr &&
           stays_(stored.name, *WeightOf(stored));
  }

  bool TakesHalf(const Node& node) const {
    const bool product = node.op.IsAnyOf(kProducts);
    if (!product && !node.op.IsAnyOf(kFollowers)) return false;
    // A square overflows from 256 on.
    if (node.Is(kMul) && node.input(0) == node.input(1)) return false;
    bool suits = true, some_half = false, all_half = true;
    node.ForEachOperand([&](const Value* operand) {
      suits &= !Stays(*operand);
      if (narrowed_.contains(operand) ||
          (operand->dtype() == DType::kF32 && IsLarge(*operand))) {
        some_half = true;
      } else if (operand->dtype() == DType::kF32) {
        all_half &= WeightOf(*operand) != nullptr;
        suits &= WeightOf(*operand) != nullptr ? SuitsHalf(*WeightOf(*operand))
                                               : !HoldsCounts(*operand);
      }
    });
    return suits && (product ? node.output()->dtype() == DType::kF32
                             : some_half && all_half);
  }

  // The value in f16 or in f32, if it is one that the source has in f32.
  Value* In(bool half, Value* value, Block& block,
            const LocationPtr& location) {
    if (half ? value->dtype() != DType::kF32 : !narrowed_.contains(value))
      return value;
    Value*& cast = casts_[value];
    if (cast != nullptr) return cast;
    const Type type = {half ? DType::kF16 : DType::kF32, value->shape()};
    if (WeightOf(*value) != nullptr) {
      cast = block.Append(kStreamedConstantOp, value->producer->args, {type})
                 ->output();
      cast->name = value->name;
      return cast;
    }
    Node* node = block.Append(kCast, {value}, {type}, location);
    node->attrs = {{"to", static_cast<int>(type.dtype)}};
    return cast = node->output();
  }

  const WeightTest& stays_;
  absl::flat_hash_set<const Value*> narrowed_;
  Casts casts_;
};

}  // namespace

void ConvertToHalf(OnnxProgram& onnx, const WeightTest& stays) {
  const auto convert = [&](Block& graph) {
    Converter(stays).Run(graph);
    RemoveDeadCode(graph, [](const Node& node) {
      return node.outputs.empty() || WeightOf(*node.output()) == nullptr;
    });
  };
  convert(onnx.program.graph);
  for (OnnxFunction& function : onnx.functions) convert(function.body);
  onnx.metadata[std::string(kPrecisionKey)] = "fp16";
}

}  // namespace ferry::onnx_backend
