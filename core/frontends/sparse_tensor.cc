#include "ferry/core/frontends/sparse_tensor.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace ferry {
namespace {

constexpr std::string_view kSparseTensorOp = "sparse::tensor";

void EraseSparseNodes(Block& block) {
  std::erase_if(block.nodes,
                [](const auto& node) { return node->Is(kSparseTensorOp); });
  for (const auto& node : block.nodes) {
    for (Block& region : node->regions) EraseSparseNodes(region);
  }
}

}  // namespace

bool IsSparse(const Arg& arg) {
  const Node* node = arg.value() != nullptr
                         ? arg.value()->DefinedBy(kSparseTensorOp)
                         : nullptr;
  return node != nullptr;
}

std::string_view SparseLayoutOf(const Arg& sparse) {
  return SparseTensor::Of(sparse).layout;
}

const Arg& SparseSizesOf(const Arg& sparse) {
  return sparse.value()->producer->arg(2);
}

absl::Status RemoveSparseTensors(Block& graph) {
  const Node* escaping = nullptr;
  const auto note = [&](Value* value) {
    if (escaping == nullptr && IsSparse(value)) escaping = value->producer;
  };
  std::ranges::for_each(graph.results, note);
  Walk(graph, [&](const Node& node) {
    node.ForEachOperand(note);
    for (const Block& region : node.regions)
      std::ranges::for_each(region.results, note);
  });
  if (escaping != nullptr) {
    return absl::UnimplementedError(absl::StrCat(
        "a sparse tensor cannot be an output, or the result of a branch or a "
        "loop",
        Cite(escaping->location),
        "\n  Pass its indices and values instead, or call to_dense()."));
  }
  EraseSparseNodes(graph);
  return absl::OkStatus();
}

SparseTensor SparseTensor::Of(const Arg& sparse) {
  const Node& node = *sparse.value()->producer;
  return {node.arg(0),        node.arg(1),        node.arg(2),
          node.arg(3).text(), node.arg(4).text(), node.arg(5)};
}

std::string_view SparseCall::name() const {
  return absl::StripPrefix(op_.substr(0, op_.find('.')), "aten::");
}

const Arg& SparseCall::arg(size_t index, std::string_view names) const {
  static const absl::NoDestructor<Arg> none;
  if (index < args_.size()) return args_[index];
  for (const std::string_view name : absl::StrSplit(names, '|')) {
    const auto found = std::ranges::find(keywords_, name, &NamedArg::name);
    if (found != keywords_.end()) return found->arg;
  }
  return *none;
}

Arg SparseCall::Emit(std::string_view op, std::vector<Arg> args,
                     std::vector<NamedArg> keywords) const {
  return emitter_.Emit(op, std::move(args), std::move(keywords), 1);
}

SparseTensor SparseCall::EmitEntries(std::string_view op, std::vector<Arg> args,
                                     SparseTensor like) const {
  const Arg both = emitter_.Emit(op, std::move(args), {}, 2);
  if (both.items().size() != 2) return like;
  return {both.items()[0], both.items()[1], like.size, like.layout,
          "coalesced"};
}

Arg SparseCall::On(const SparseTensor& x, std::string_view op,
                   std::initializer_list<Arg> rest) const {
  std::vector<Arg> args = {x.indices, x.values, x.size};
  args.insert(args.end(), rest);
  return Emit(op, std::move(args));
}

Arg SparseCall::Again(const std::function<Arg(const Arg&)>& change) const {
  std::vector<Arg> args(args_.begin(), args_.end());
  std::vector<NamedArg> keywords(keywords_.begin(), keywords_.end());
  for (Arg& arg : args) arg = IsSparse(arg) ? change(arg) : arg;
  for (auto& [name, arg] : keywords) arg = IsSparse(arg) ? change(arg) : arg;
  std::erase_if(keywords,
                [](const NamedArg& each) { return each.name == "layout"; });
  return Emit(op_, std::move(args), std::move(keywords));
}

std::optional<int> SparseCall::RankOf(const Arg& dense) const {
  return dense.is_number() ? 0 : emitter_.RankOf(dense);
}

Arg SparseCall::SizesOf(const Arg& dense) const {
  const std::optional<int> rank = RankOf(dense);
  if (!rank) return Refuse("of a tensor whose rank is unknown");
  std::vector<Arg> sizes(*rank);
  for (int axis = 0; axis < *rank; ++axis)
    sizes[axis] = Emit("aten::size", {dense, axis});
  return sizes;
}

Arg SparseCall::Make(const SparseTensor& x) const {
  return On(x, kSparseTensorOp, {x.layout, x.order, x.compressed});
}

SparseTensor SparseCall::Coalesced(const SparseTensor& x) const {
  if (x.order == "coalesced" || x.layout != "coo") return x;
  return EmitEntries("sparse::coalesce", {x.indices, x.values, x.size}, x);
}

SparseTensor SparseCall::WithAxes(const SparseTensor& x,
                                  const Dims& axes) const {
  std::vector<Arg> size;
  for (const int64_t axis : axes) size.push_back(x.size.items()[axis]);
  return {On(x, "sparse::coordinates", {axes}), x.values, size, x.layout,
          x.order == "unknown" ? x.order : "given"};
}

Arg SparseCall::Refuse(std::string_view form) const {
  emitter_.Refuse(absl::StrCat(op_, " ", form,
                               " is not supported; use a dense tensor, as from "
                               "to_dense()"));
  return {};
}

}  // namespace ferry
