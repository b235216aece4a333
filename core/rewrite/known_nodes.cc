#include "ferry/core/rewrite/known_nodes.h"

#include "absl/hash/hash.h"

namespace ferry::rewrite {
namespace {

// Weights are compared by their place, so that none has to be read.
bool ComparesByContent(const Node& constant) {
  constexpr int64_t kMaxBytes = 1024;
  return constant.arg(0).tensor()->byte_size() <= kMaxBytes;
}

}  // namespace

size_t KnownNodes::Hash::operator()(const Node* node) const {
  if (node->Is(kConstantOp)) {
    const HostTensor& tensor = *node->arg(0).tensor();
    if (!ComparesByContent(*node))
      return absl::HashOf(static_cast<const void*>(tensor.bytes().data()));
    return absl::HashOf(tensor.dtype(), tensor.shape(),
                        tensor.Dense().bytes().view());
  }
  size_t hash = node->op.hash();
  node->ForEachLeaf([&](const Arg& leaf) {
    hash = absl::HashOf(hash, leaf.value(), leaf.expr().offset());
  });
  return hash;
}

bool KnownNodes::Equal::operator()(const Node* a, const Node* b) const {
  if (a->op != b->op || a->outputs.size() != b->outputs.size()) return false;
  if (a->Is(kConstantOp) && !(ComparesByContent(*a) && ComparesByContent(*b))) {
    return a->arg(0).tensor()->IsSameView(*b->arg(0).tensor());
  }
  return a->args == b->args && a->attrs == b->attrs &&
         (!is_shaped_by_type(*a) || a->output()->type == b->output()->type);
}

const Node* KnownNodes::FindOrAdd(const Node& node) {
  const auto [found, added] = nodes_.insert(&node);
  if (!added) return *found;
  added_.push_back(&node);
  return nullptr;
}

void KnownNodes::Supersede(const Node& twin, const Node& node) {
  nodes_.erase(&twin);
  FindOrAdd(node);
}

void KnownNodes::ForgetComputed() {
  absl::erase_if(nodes_,
                 [](const Node* node) { return !node->Is(kConstantOp); });
}

void KnownNodes::LeaveRegion(size_t entered) {
  for (; added_.size() > entered; added_.pop_back())
    nodes_.erase(added_.back());
}

}  // namespace ferry::rewrite
