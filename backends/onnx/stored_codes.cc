#include "ferry/backends/onnx/stored_codes.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ferry/backends/onnx/coded_weight.h"
#include "ferry/backends/onnx/known_values.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/dead_code.h"

namespace ferry::onnx_backend {
namespace {

bool HasBytes(const Value* value) {
  return IsInteger(value->dtype()) && SizeOf(value->dtype()) == 1;
}

// Most graphs have nothing quantized, and are left at once.
bool MayHaveCodes(const Block& graph) {
  bool found = false;
  Walk(graph, [&](const Node& node) {
    found |= node.Is("ferry::quantize") || node.Is("ferry::dequantize") ||
             (node.Is("ferry::cast") && HasBytes(node.input()));
  });
  return found;
}

class CodeStorer {
 public:
  absl::StatusOr<bool> Run(Block& graph) && {
    FERRY_RETURN_IF_ERROR(Visit(graph));
    if (changed_)
      RemoveDeadCode(graph,
                     [&](const Node& node) { return !known_.Has(&node); });
    return changed_;
  }

 private:
  // Appends the nodes again, each after what replaces its operands.
  absl::Status Visit(Block& block) {
    absl::Status status;
    for (auto& node : std::exchange(block.nodes, {})) {
      for (Block& region : node->regions) status.Update(Visit(region));
      block_ = &block;
      location_ = node->location;
      if (status.ok()) status = Settle(*node);
      known_.Add(*node);
      block.nodes.push_back(std::move(node));
    }
    return status;
  }

  absl::Status Settle(Node& node) {
    if (node.Is("ferry::quantize")) return FoldOperands(node, {1, 2});
    if (node.Is("ferry::dequantize")) return SettleDequantize(node);
    if (node.Is("ferry::take") || node.Is("ferry::cast"))
      return Recognize(node, 0, /*needs_scale=*/true);
    // Of a weight with two scales, the inner one stays with the codes.
    if (node.Is("aten::mul")) return Recognize(node, 0, /*needs_scale=*/true);
    if (node.Is("ferry::linear") || node.Is("ferry::conv") ||
        node.Is("ferry::conv_transpose"))
      return Recognize(node, 1);
    if (node.Is("ferry::matmul")) {
      if (IsFloat(node.output()->dtype())) {
        FERRY_RETURN_IF_ERROR(Recognize(node, 0));
        return Recognize(node, 1);
      }
      // So that the lowering sees the bytes of a product of integers.
      const Node* cast = node.input(1)->DefinedBy("ferry::cast");
      if (cast == nullptr || !HasBytes(cast->input()) || !known_.Has(cast))
        return absl::OkStatus();
      FERRY_ASSIGN_OR_RETURN(const auto bytes, known_.Compute(cast->input()));
      node.args[1] = Append("ferry::cast", {Constant(bytes), cast->arg(1)},
                            node.input(1)->type);
    } else if (node.Is("ferry::reduce")) {
      // The sums that correct such a product would keep a copy of its weight.
      const Node* cast = node.input()->DefinedBy("ferry::cast");
      if (cast == nullptr || cast->input()->dtype() != DType::kI8 ||
          !known_.Has(cast))
        return absl::OkStatus();
      Value* sums = Append(node.op, node.args, node.output()->type);
      FERRY_ASSIGN_OR_RETURN(const auto computed, known_.Compute(sums));
      Become(node, Constant({computed.tensor}));
    }
    return absl::OkStatus();
  }

  absl::Status FoldOperands(Node& node, std::initializer_list<int> operands) {
    for (const int i : operands) {
      const Value* operand = node.input(i);
      if (!known_.Has(operand) || operand->constant() != nullptr) continue;
      FERRY_ASSIGN_OR_RETURN(const auto computed, known_.Compute(operand));
      node.args[i] = Constant(computed);
    }
    return absl::OkStatus();
  }

  absl::Status SettleDequantize(Node& node) {
    FERRY_RETURN_IF_ERROR(FoldOperands(node, {0, 1, 2}));
    // A source's limits are no promise about the codes that it stores.
    Arg& bits = node.args.back();
    const Value *codes = node.input(0), *zero = node.input(2);
    if (bits.AsInt() > 4 || codes->constant() == nullptr)
      return absl::OkStatus();
    if (!FitsInNibbles(*codes->constant()) ||
        (zero != nullptr &&
         (zero->constant() == nullptr || !FitsInNibbles(*zero->constant())))) {
      bits = 8;
      changed_ = true;
    }
    return absl::OkStatus();
  }

  absl::Status Recognize(Node& node, int operand, bool needs_scale = false) {
    const Value* value = node.input(operand);
    if (value->dtype() != DType::kF32 && !IsHalf(value->dtype()))
      return absl::OkStatus();
    const bool by_columns =
        node.Is("ferry::matmul") && operand == 1 && value->rank() == 2;
    const bool by_rows = node.Is("ferry::take") && node.arg(1).AsInt() == 0;
    if (value->DefinedBy("ferry::dequantize") && !by_columns && !by_rows)
      return absl::OkStatus();
    FERRY_ASSIGN_OR_RETURN(std::optional<CodedWeight> weight,
                           AsCodedWeight(known_, value));
    // Bytes without a sign or a scale are more often a mask than a weight.
    if (!weight || (!weight->scale &&
                    (needs_scale || IsUnsigned(weight->codes.tensor.dtype()))))
      return absl::OkStatus();
    Complete(*weight, value->dtype());
    // ONNX cannot gather elements of 4 bits.
    if (by_rows && weight->bits > 4 &&
        (weight->block == 0 || weight->axis > 0)) {
      Become(node, DequantizedRows(*weight, node));
    } else if (by_columns) {
      node.args[1] = Append("ferry::permute",
                            {Dequantize(weight->Permuted({1, 0})), Dims{1, 0}},
                            value->type);
    } else {
      node.args[operand] = Dequantize(*weight);
    }
    return absl::OkStatus();
  }

  // Four bits raise the opset, which only blocks or a large weight are worth.
  static void Complete(CodedWeight& weight, DType dtype) {
    constexpr int64_t kLarge = 1024;
    const HostTensor& codes = weight.codes.tensor;
    if (!weight.scale) {
      weight.scale = {HostTensor::FromDoubles(dtype, {}, {{1.0}})
                          .Expand(weight.zero ? weight.zero->tensor.shape()
                                              : Dims(codes.rank(), 1))};
    }
    if (weight.bits <= 4 &&
        ((weight.block == 0 && codes.numel() < kLarge) ||
         !FitsInNibbles(codes) ||
         (weight.zero && !FitsInNibbles(weight.zero->tensor))))
      weight.bits = 8;
  }

  Value* Dequantize(const CodedWeight& weight) {
    return Append(
        "ferry::dequantize",
        {Constant(weight.codes), Constant(*weight.scale),
         weight.zero ? Constant(*weight.zero) : nullptr, weight.axis,
         weight.block, weight.bits},
        {weight.scale->tensor.dtype(), ShapeOf(weight.codes.tensor.shape())});
  }

  // Runtimes would otherwise dequantize the whole table on each run.
  Value* DequantizedRows(const CodedWeight& weight, const Node& take) {
    Value* index = take.input(2);
    const auto rows = [&](KnownValues::Computed table, bool repeats) {
      const DType dtype = table.tensor.dtype();
      const Shape row = SubShape(ShapeOf(table.tensor.shape()), 1);
      if (repeats) {
        table.tensor = table.tensor.Reshape(
            *StaticDims(Joined(Shape(index->rank(), 1), row)));
        return Constant(table);
      }
      return Append("ferry::take", {Constant(table), 0, index},
                    {dtype, Joined(index->shape(), row)});
    };
    const bool repeats = weight.scale->tensor.shape()[0] == 1;
    return Append("ferry::dequantize",
                  {rows(weight.codes, false), rows(*weight.scale, repeats),
                   weight.zero ? rows(*weight.zero, repeats) : nullptr,
                   weight.block > 0 ? weight.axis + index->rank() - 1 : 0,
                   weight.block, weight.bits},
                  take.output()->type);
  }

  static void Become(Node& node, Value* value) {
    node.op = "ferry::copy";
    node.args = {value, "preserve", Arg()};
  }

  Value* Constant(const KnownValues::Computed& computed) {
    Value* value = block_->AppendConstant(computed.tensor, computed.name);
    known_.Add(*value->producer);
    changed_ = true;
    return value;
  }

  Value* Append(const OpName& op, std::vector<Arg> args, const Type& type) {
    const Node* node = block_->Append(op, std::move(args), {type}, location_);
    known_.Add(*node);
    changed_ = true;
    return node->output();
  }

  KnownValues known_;
  Block* block_ = nullptr;
  LocationPtr location_;
  bool changed_ = false;
};

}  // namespace

absl::StatusOr<bool> StoreCodes(Block& graph) {
  if (!MayHaveCodes(graph)) return false;
  return CodeStorer().Run(graph);
}

}  // namespace ferry::onnx_backend
