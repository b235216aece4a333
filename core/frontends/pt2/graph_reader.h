#ifndef FERRY_CORE_FRONTENDS_PT2_GRAPH_READER_H_
#define FERRY_CORE_FRONTENDS_PT2_GRAPH_READER_H_

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ferry/core/frontends/pt2/locations.h"
#include "ferry/core/frontends/pt2/sizes.h"
#include "ferry/core/frontends/pt2/subclasses.h"
#include "ferry/core/frontends/pt2/vmaps.h"
#include "ferry/core/io/json.h"
#include "ferry/core/ir/graph.h"
#include "ferry/core/ir/unique_names.h"

namespace ferry::pt2 {

// A weight that wraps tensors is no value. It is this text, and then its name.
inline constexpr std::string_view kWrapperMark = "<wrapper>";

// What the readers of a graph and of its subgraphs share. The first error
// sticks.
struct ReadContext {
  Sizes& sizes;
  const ClassesByName& wrappers;
  // The tensors inside those, by name.
  absl::flat_hash_map<std::string, Value*> wrapped;
  Locations locations;
  UniqueNames names;
  absl::Status status;
  // How many conditions of loops enclose the node that is being read.
  int condition_depth = 0;
  // What the file records about each tensor that is an input or is computed.
  absl::flat_hash_map<const Value*, Json> metas;
  Vmaps vmaps;
};

// Appends the nodes of one graph of the file to a block.
class GraphReader {
 public:
  GraphReader(ReadContext& context, const Json& graph, Block& block);

  // Gives the graph's outputs, for these inputs.
  std::vector<Arg> Read(const std::vector<Arg>& inputs);
  // `arg` as a value, which the result of a block must be.
  Value* ValueOf(const Arg& arg);

  // The values among these arguments of the file.
  std::vector<Value*> ValuesIn(const Json& arguments) const;

 private:
  // The name and recorded type of each output of a node.
  using Outputs = std::vector<std::pair<std::string_view, Type>>;

  void ReadNode(const Json& node);
  Node ReadCall(std::string_view op, std::span<const Json> inputs);
  // Appends a call, with the outputs that the file declares for it.
  void Append(Node call, std::span<const Json> declared);
  Node& Append(Node call, Outputs outputs);
  // Whether the node takes a wrapper, and so is not to be appended.
  bool ReadUseOfWrapper(std::span<const Json> declared, const Node& node);
  // The same for a node that makes or takes a sparse tensor; in sparse.cc.
  bool ReadUseOfSparse(std::span<const Json> declared, const Node& node);
  Arg ReadArg(std::string_view kind, const Json& payload);
  Arg ReadArg(const Json& tagged);
  Arg Lookup(std::string_view name);
  Outputs OutputsOf(std::span<const Json> declared);
  void CastForAutocast(Node& node);
  void Fail(std::string_view problem);

  // These are in higher_order.cc. Each takes the node's arguments by position.
  using Arguments = std::vector<Json>;
  bool ReadHigherOrder(std::string_view op, const Json& node);
  std::vector<Arg> Inline(const Json& graph, const std::vector<Arg>& inputs,
                          Block& block);
  void Return(const std::vector<Arg>& results, Block& block);
  std::vector<Arg> ListOf(const Json& argument);
  void ReadWrapper(const Json& node, const Json& graph,
                   std::span<const Json> arguments);
  Node ReadCond(const Arguments& args);
  Node ReadWhile(const Arguments& args, bool stacks);
  Node ReadStackingWhile(const Arguments& args);
  Node LoopOver(const std::vector<Arg>& sequences,
                const std::vector<Arg>& initial, std::vector<Arg>& params);
  Node ReadScan(const Json& graph, const std::vector<Arg>& initial,
                const std::vector<Arg>& sequences,
                const std::vector<Arg>& extra);
  Node ReadAssociativeScan(const Arguments& args);
  Value* SliceOf(const Arg& sequence, const Arg& index, Block& block);

  // These are in indirect_calls.cc.
  bool ReadIndirectCall(std::string_view op, const Json& node);
  void ReadOutDType(std::span<const Json> inputs, const Json& node);
  void ReadForeach(std::string_view op, const Json& node);

  ReadContext& context_;
  Json graph_;
  Block& block_;
  bool autocast_ = false;
  LocationPtr location_;
  absl::flat_hash_map<std::string_view, Json> tensor_metas_;
  absl::flat_hash_map<std::string_view, Arg> values_;
};

// "torch.ops.aten.add.Tensor" is "aten::add.Tensor"; "_operator.add",
// "math.trunc" and "torch.sym_max" are in the namespace `python`.
std::string OperatorName(std::string_view target);

// The name of a graph's input or a node's output; empty for a literal.
std::string_view NameOf(const Json& tagged);

}  // namespace ferry::pt2

#endif  // FERRY_CORE_FRONTENDS_PT2_GRAPH_READER_H_
