// Connects the graph reader to core/frontends/sparse_calls.h.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ferry/core/frontends/pt2/graph_reader.h"
#include "ferry/core/frontends/sparse_calls.h"

namespace ferry::pt2 {
namespace {

class BlockEmitter : public SparseEmitter {
 public:
  BlockEmitter(Block& block, LocationPtr location, absl::Status& status)
      : block_(block), location_(std::move(location)), status_(status) {}

  Arg Emit(std::string_view op, std::vector<Arg> args,
           std::vector<NamedArg> keywords, size_t count) override {
    Node* node =
        block_.Append(op, std::move(args), std::vector<Type>(count), location_);
    node->attrs = std::move(keywords);
    if (count == 1) return node->output();
    std::vector<Arg> results;
    results.reserve(count);
    for (const auto& output : node->outputs) results.emplace_back(output.get());
    return results;
  }
  std::optional<int> RankOf(const Arg& tensor) override {
    const Value* value = tensor.value();
    if (value == nullptr || !value->type.known()) return std::nullopt;
    return value->rank();
  }
  void Refuse(std::string_view problem) override {
    status_.Update(
        absl::UnimplementedError(absl::StrCat(problem, Cite(location_))));
  }

 private:
  Block& block_;
  LocationPtr location_;
  absl::Status& status_;
};

}  // namespace

bool GraphReader::ReadUseOfSparse(std::span<const Json> declared,
                                  const Node& node) {
  bool sparse = MakesSparse(node.op) || !node.attr("layout").is_none();
  node.ForEachOperand([&](Value* operand) { sparse |= IsSparse(operand); });
  if (!sparse) return false;
  node.ForEachOperand([&](const Value* operand) {
    if (context_.vmaps.IsBatched(operand))
      Fail("sparse tensors are not supported inside vmap. Use dense ones");
  });
  const size_t old_nodes = block_.nodes.size();
  BlockEmitter emitter(block_, location_, context_.status);
  const Arg result = CallOnSparse(emitter, node.op, node.args, node.attrs);
  const auto outputs = OutputsOf(declared);
  if (outputs.empty()) return true;
  const auto& [name, type] = outputs[0];
  values_[name] = result;
  Value* value = result.value();
  if (value == nullptr || IsSparse(value)) return true;
  if (block_.nodes.size() > old_nodes) value->type = type;
  return true;
}

}  // namespace ferry::pt2
