#include "ferry/core/passes/same_objects.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/passes/layout_uses.h"
#include "ferry/core/passes/result_strides.h"

namespace ferry {
namespace {

bool ChangesShapeInPlace(const Node& node) {
  const ops::Overloads overloads = ops::FindOperator(node.op);
  return overloads.in_place && !overloads.rows.empty() &&
         overloads.rows[0]->def->is_view &&
         !overloads.rows[0]->schema.names()[0].ends_with('_') &&
         OperatorStem(node.op) != "detach_" && SelfOf(node).value() != nullptr;
}

// An *object* is named by the first value that stands for it. The result of an
// in-place operator stands for the object of its operand.
class ShapeSharer {
 public:
  ShapeSharer(Block& block, const MayGiveOperand& may_give_operand)
      : block_(block), may_give_operand_(may_give_operand) {}

  absl::Status Run() {
    std::vector<std::unique_ptr<Node>> nodes = std::exchange(block_.nodes, {});
    for (size_t time = 0; time < nodes.size(); ++time) {
      const Node& node = *nodes[time];
      ForEachRead(node, [&](Value* x) { last_reads_[ObjectOf(x)] = time; });
      if (ops::FindOperator(node.op).in_place && node.outputs.size() == 1) {
        Value* object = ObjectOf(SelfOf(node).value());
        objects_[node.output()] = object;
      }
    }
    for (Value* x : block_.results) last_reads_[ObjectOf(x)] = nodes.size();
    for (size_t time = 0; time < nodes.size(); ++time) {
      Node& node = *nodes[time];
      Value* self = ObjectOf(SelfOf(node).value());
      const bool decided = OperatorStem(node.op) == "contiguous";
      if (self != nullptr && node.outputs.size() == 1 &&
          (decided || (may_give_operand_ && may_give_operand_(node)))) {
        for (const Value* object : {self, node.output()})
          calls_of_[object].push_back(calls_.size());
        calls_.push_back(
            {self, node.output(), node.attr("memory_format"), decided});
      }
      if (ChangesShapeInPlace(node)) Share(node, self, time);
      Update(node);
      block_.nodes.push_back(std::move(nodes[time]));
    }
    UpdateResults(block_);
    return status_;
  }

 private:
  // Of an operator that may give its operand.
  struct Call {
    Value *operand, *result;
    Arg format;
    bool decided;           // By `is_contiguous`.
    Value* flag = nullptr;  // Whether the two are one object.
  };
  struct Twin {
    Value* object;
    size_t from = 0, call = 0;  // It is that earlier twin by way of that call.
    bool decided = true;        // As are all calls on that way.
    Value* flag = nullptr;
  };

  Value* ObjectOf(Value* value) const {
    const auto found = objects_.find(value);
    return found == objects_.end() ? value : found->second;
  }
  Value* Current(Value* value) const {
    const auto found = current_.find(ObjectOf(value));
    return found == current_.end() ? value : found->second;
  }
  void UpdateResults(Block& block) const {
    for (Value*& result : block.results) result = Current(result);
  }
  void Update(Node& node) const {
    if (current_.empty()) return;
    node.ReplaceOperands([&](Value* operand) { return Current(operand); });
    for (Block& region : node.regions) {
      for (const auto& inner : region.nodes) Update(*inner);
      UpdateResults(region);
    }
  }

  void Share(const Node& change, Value* self, size_t time) {
    std::vector<Twin> twins = {{self}};
    for (size_t i = 0; i < twins.size(); ++i) {
      for (const size_t index : calls_of_[twins[i].object]) {
        if (i > 0 && index == twins[i].call) continue;
        const Call& call = calls_[index];
        twins.push_back(
            {call.operand == twins[i].object ? call.result : call.operand, i,
             index, twins[i].decided && call.decided});
      }
    }
    const auto is_read = [&](const Twin& twin) {
      return twin.object != self && last_reads_[twin.object] > time;
    };
    if (std::ranges::none_of(twins, is_read)) return;
    const auto append = [&](const OpName& op, std::vector<Arg> args) {
      return block_.Append(op, std::move(args), {Type()}, change.location);
    };
    for (Twin& twin : std::span(twins).subspan(1)) {
      Call& call = calls_[twin.call];
      if (call.flag == nullptr) {
        call.flag =
            append("aten::is_contiguous", {Current(call.operand), call.format})
                ->output();
      }
      Value* before = twins[twin.from].flag;
      twin.flag = before == nullptr
                      ? call.flag
                      : append("python::and_", {before, call.flag})->output();
    }
    for (const Twin& twin : twins) {
      if (!is_read(twin)) continue;
      if (!twin.decided) {
        status_.Update(absl::UnimplementedError(absl::StrCat(
            change.op,
            " may or may not change the shape of a second tensor, because the "
            "sizes decide whether to(memory_format=...) copies",
            Cite(change.location),
            "\n  Use the operator without `_`, or pass copy=True.")));
      }
      Value* old = Current(twin.object);
      Node* choice = append(kIfOp, {twin.flag});
      choice->regions.resize(2);
      Node* view = choice->regions[0].Append(
          absl::StrCat("aten::",
                       absl::StripSuffix(OperatorStem(change.op), "_")),
          change.args, {Type()}, change.location);
      view->attrs = change.attrs;
      (view->args.empty() ? view->attrs[0].arg : view->args[0]) = old;
      choice->regions[0].results = {view->output()};
      choice->regions[1].results = {old};
      current_[twin.object] = choice->output();
    }
  }

  Block& block_;
  const MayGiveOperand& may_give_operand_;
  absl::Status status_;
  std::vector<Call> calls_;
  absl::flat_hash_map<const Value*, std::vector<size_t>> calls_of_;
  absl::flat_hash_map<const Value*, Value*> objects_, current_;
  absl::flat_hash_map<const Value*, size_t> last_reads_;
};

}  // namespace

absl::Status ShareChangesOfShape(Block& source,
                                 const MayGiveOperand& may_give_operand) {
  bool changes = false;
  for (const auto& node : source.nodes) {
    for (Block& region : node->regions)
      FERRY_RETURN_IF_ERROR(ShareChangesOfShape(region, may_give_operand));
    changes |= ChangesShapeInPlace(*node);
  }
  return changes ? ShapeSharer(source, may_give_operand).Run()
                 : absl::OkStatus();
}

}  // namespace ferry
