#include "ferry/core/io/onnx_functions.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/status_macros.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

// What some nodes become when every call is inlined.
struct Expansion {
  // Sums stop here, so that products fit in 64 bits.
  static constexpr int64_t kCap = int64_t{1} << 30;

  void Add(const Expansion& part, int64_t times = 1) {
    nodes = std::min(nodes + part.nodes * times, kCap);
    graph_uses = std::min(graph_uses + part.graph_uses * times, kCap);
    depth = std::max(depth, part.depth);
  }

  int64_t nodes = 0;
  // How often a subgraph that the caller passes as an attribute is copied.
  int64_t graph_uses = 0;
  size_t depth = 0;  // Of calls.
};

class CallChecker {
 public:
  CallChecker(const onnx::ModelProto& model, int64_t max_function_nodes)
      : max_function_nodes_(max_function_nodes) {
    for (const onnx::FunctionProto& each : model.functions())
      functions_[KeyOf(each.domain(), each.name(), each.overload())] = {&each};
  }

  absl::Status Check(const onnx::GraphProto& graph) {
    FERRY_ASSIGN_OR_RETURN(const Expansion all, OfNodes(graph.node()));
    if (all.nodes - graph.node_size() <= kMaxInlinedNodes)
      return absl::OkStatus();
    return Invalid("the functions expand to more than ", kMaxInlinedNodes,
                   " nodes");
  }

 private:
  static constexpr size_t kMaxCallDepth = 64;

  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  struct Callee {
    const onnx::FunctionProto* proto = nullptr;
    std::optional<Expansion> expansion;
  };

  static Key KeyOf(std::string_view domain, std::string_view name,
                   std::string_view overload) {
    return {domain == "ai.onnx" ? "" : domain, name, overload};
  }

  static std::string NameOf(const Callee* callee) {
    return absl::StrCat(callee->proto->domain(), "::", callee->proto->name());
  }

  absl::StatusOr<Expansion> OfNodes(
      const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
    Expansion total;
    for (const onnx::NodeProto& node : nodes) {
      Expansion body;
      const auto callee = functions_.find(
          KeyOf(node.domain(), node.op_type(), node.overload()));
      if (callee != functions_.end()) {
        FERRY_ASSIGN_OR_RETURN(body, OfCall(callee->second));
      }
      FERRY_ASSIGN_OR_RETURN(const Expansion graphs,
                             OfAttributes(node.attribute()));
      total.Add({.nodes = 1 + body.nodes, .depth = body.depth});
      total.Add(graphs, std::max<int64_t>(body.graph_uses, 1));
    }
    return total;
  }

  absl::StatusOr<Expansion> OfAttributes(
      const google::protobuf::RepeatedPtrField<onnx::AttributeProto>& all) {
    Expansion total;
    for (const onnx::AttributeProto& attribute : all) {
      if (!attribute.ref_attr_name().empty() &&
          (attribute.type() == onnx::AttributeProto::GRAPH ||
           attribute.type() == onnx::AttributeProto::UNDEFINED))
        total.Add({.graph_uses = 1});
      FERRY_ASSIGN_OR_RETURN(const Expansion graph,
                             OfNodes(attribute.g().node()));
      total.Add(graph);
    }
    return total;
  }

  absl::StatusOr<Expansion> OfCall(Callee& callee) {
    if (const auto first = std::ranges::find(callers_, &callee);
        first != callers_.end()) {
      std::string cycle;
      for (auto each = first; each != callers_.end(); ++each)
        absl::StrAppend(&cycle, NameOf(*each), " calls ");
      return Invalid("ONNX allows no recursive function, but ", cycle,
                     NameOf(&callee));
    }
    if (callers_.size() + (callee.expansion ? callee.expansion->depth : 1) >
        kMaxCallDepth) {
      return Invalid("the calls in the function ", NameOf(callers_[0]),
                     " are nested more than ", kMaxCallDepth, " deep");
    }
    if (callee.expansion) return *callee.expansion;
    callers_.push_back(&callee);
    FERRY_ASSIGN_OR_RETURN(Expansion body, OfNodes(callee.proto->node()));
    FERRY_ASSIGN_OR_RETURN(const Expansion defaults,
                           OfAttributes(callee.proto->attribute_proto()));
    callers_.pop_back();
    body.Add(defaults, body.graph_uses);
    ++body.depth;
    if (body.nodes > max_function_nodes_) {
      return Invalid("the function ", NameOf(&callee), " expands to more than ",
                     max_function_nodes_, " nodes");
    }
    return callee.expansion.emplace(body);
  }

  int64_t max_function_nodes_;
  std::map<Key, Callee> functions_;
  std::vector<const Callee*> callers_;  // The outermost first.
};

}  // namespace

absl::Status CheckFunctionCalls(const onnx::ModelProto& model,
                                int64_t max_function_nodes) {
  if (model.functions().empty()) return absl::OkStatus();
  return CallChecker(model, max_function_nodes).Check(model.graph());
}

}  // namespace ferry
