#include "ferry/backends/onnx/passes/outline.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/backends/onnx/dialect.h"
#include "ferry/core/ir/dead_code.h"
#include "ferry/core/ir/unique_names.h"

namespace ferry::onnx_backend {
namespace {

// The boundaries of one call, by index.
struct Call {
  std::string module;
  std::map<int64_t, Node*> inputs, outputs;
};

// Copies what the outputs of one call depend on, back to its inputs.
class Extractor {
 public:
  Extractor(const Block& block, const Call& call) {
    const Node* first =
        call.inputs.empty() ? nullptr : call.inputs.begin()->second;
    bool within = first == nullptr;
    for (const auto& node : block.nodes) {
      within |= node.get() == first;
      if (within) candidates_.insert(node.get());
    }
    for (const auto& [index, boundary] : call.inputs) {
      AddParam(boundary->output(), boundary->input());
      candidates_.erase(boundary);
    }
    std::vector<const Value*> pending;
    pending.reserve(call.outputs.size());
    for (const auto& [index, boundary] : call.outputs)
      pending.push_back(boundary->input());
    const absl::flat_hash_set<const Node*> needed = Needed(std::move(pending));
    for (const auto& node : block.nodes) {
      if (needed.contains(node.get())) CopyNode(*node, body);
    }
    for (const auto& [index, boundary] : call.outputs)
      body.results.push_back(Inside(boundary->input(), body));
  }

  Block body;
  std::vector<Arg> arguments;

 private:
  absl::flat_hash_set<const Node*> Needed(
      std::vector<const Value*> pending) const {
    absl::flat_hash_set<const Node*> needed;

    while (!pending.empty()) {
      const Node* node = pending.back()->producer;
      pending.pop_back();
      if (!candidates_.contains(node) || node->arg(0).tensor() != nullptr ||
          !needed.insert(node).second) {
        continue;
      }
      ForEachRead(*node, [&](const Value* value) { pending.push_back(value); });
    }
    return needed;
  }

  Value* AddParam(const Value* value, Value* argument) {
    arguments.emplace_back(argument);
    return copies_[value] = body.AddParam(value->type, argument->name);
  }

  Value* Inside(Value* value, Block& block) {
    if (const auto known = copies_.find(value); known != copies_.end())
      return known->second;
    // Operands such as axes must be constants where they are used.
    constexpr int64_t kMaxLiteral = 64;
    const HostTensor* tensor = value->constant();
    const bool literal = tensor != nullptr && tensor->numel() <= kMaxLiteral &&
                         (tensor->rank() == 0 || !IsFloat(tensor->dtype()) ||
                          value->name.empty());
    if (!literal) return AddParam(value, value);
    Node* constant = block.Append(kConstant, {}, {value->type});
    constant->attrs = {{"value", *tensor}};
    return constant->output();
  }

  void CopyNode(const Node& node, Block& block) {
    auto copy = std::make_unique<Node>(Node{.op = node.op,
                                            .args = node.args,
                                            .attrs = node.attrs,
                                            .location = node.location});
    copy->ReplaceOperands(
        [&](Value* operand) { return Inside(operand, block); });
    for (const Block& region : node.regions) {
      Block& inner = copy->regions.emplace_back();
      for (const auto& param : region.params)
        copies_[param.get()] = inner.AddParam(param->type, param->name);
      for (const auto& each : region.nodes) {
        if (each->arg(0).tensor() == nullptr) CopyNode(*each, inner);
      }
      for (Value* result : region.results)
        inner.results.push_back(Inside(result, inner));
    }
    for (const auto& output : node.outputs)
      copies_[output.get()] = copy->AddOutput(output->type, output->name);
    block.nodes.push_back(std::move(copy));
  }

  absl::flat_hash_set<const Node*> candidates_;
  absl::flat_hash_map<const Value*, Value*> copies_;
};

class Outliner {
 public:
  explicit Outliner(OnnxProgram& program) : program_(program) {}

  void Run(Block& block) {
    // By falling number, which puts a call before any that encloses it.
    std::map<int64_t, Call, std::greater<>> calls;
    for (const auto& node : block.nodes) {
      for (Block& region : node->regions) Run(region);
      if (!node->Is(kBoundaryOp)) continue;
      const Boundary boundary = Boundary::Of(*node);
      Call& call = calls[boundary.call];
      call.module = boundary.module;
      // A later one is the same view again, after a write.
      (boundary.is_input ? call.inputs : call.outputs)
          .try_emplace(boundary.index, node.get());
    }
    for (const auto& [number, call] : calls) {
      if (!call.outputs.empty()) Outline(block, call);
    }
  }

 private:
  // The call takes the place of the last boundary, and the values of all.
  void Outline(Block& block, const Call& call) {
    Extractor extractor(block, call);
    const std::string op = absl::StrCat(
        "ferry.module::",
        names_.Take(absl::StrReplaceAll(call.module, {{".", "_"}})));
    Node& last = *call.outputs.rbegin()->second;
    std::vector<std::unique_ptr<Value>> outputs;
    for (const auto& [index, boundary] : call.outputs) {
      outputs.push_back(std::move(boundary->outputs[0]));
      outputs.back()->producer = &last;
      if (outputs.back()->name.empty())
        outputs.back()->name = boundary->input()->name;
      boundary->outputs.clear();
      boundary->args.clear();
      boundary->op = "unused";
    }
    last = {.op = op,
            .args = std::move(extractor.arguments),
            .outputs = std::move(outputs),
            .location = std::make_shared<const Location>(
                Location{.module = call.module})};
    program_.functions.push_back({op, std::move(extractor.body)});
  }

  OnnxProgram& program_;
  UniqueNames names_;
};

void DropBoundaries(Block& block) {
  Walk(block, [](Node& node) {
    if (!node.Is(kBoundaryOp)) return;
    node.op = kIdentity;
    node.args.resize(1);
  });
  RemoveDeadCode(block);
}

}  // namespace

absl::Status OutlineCalls(OnnxProgram& program) {
  Outliner(program).Run(program.program.graph);
  DropBoundaries(program.program.graph);
  for (OnnxFunction& function : program.functions)
    DropBoundaries(function.body);
  if (!program.functions.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "no module to keep gives a tensor that the outputs depend on");
}

}  // namespace ferry::onnx_backend
