// Operators that hold graphs. Wrappers are inlined; the others become prim::If
// and prim::Loop, whose regions read outer values directly.
#include <utility>

#include "ferry/core/frontends/pt2/graph_reader.h"

namespace ferry::pt2 {
namespace {

std::vector<Arg> Concatenated(std::vector<Arg> front,
                              const std::vector<Arg>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// Adds the parameters of a loop's body, and returns those after the counter.
std::vector<Arg> AddLoopParams(Block& body, const std::vector<Arg>& initial) {
  body.AddParam(Type::Number(DType::kI64));
  std::vector<Arg> carried;
  carried.reserve(initial.size());
  for (const Arg& value : initial) {
    carried.emplace_back(
        body.AddParam(value.value() ? value.value()->type : Type()));
  }
  return carried;
}

}  // namespace

std::vector<Arg> GraphReader::Inline(const Json& graph,
                                     const std::vector<Arg>& inputs,
                                     Block& block) {
  GraphReader reader(context_, graph["as_graph"]["graph"], block);
  reader.autocast_ = autocast_;
  reader.location_ = location_;
  return reader.Read(inputs);
}

void GraphReader::Return(const std::vector<Arg>& results, Block& block) {
  GraphReader inside(context_, Json(), block);
  for (const Arg& result : results)
    block.results.push_back(inside.ValueOf(result));
}

std::vector<Arg> GraphReader::ListOf(const Json& argument) {
  const Arg list = ReadArg(argument);
  if (!list.is_list())
    Fail("control flow takes a list of operands that Ferry cannot read");
  return {list.items().begin(), list.items().end()};
}

void GraphReader::ReadWrapper(const Json& node, const Arguments& args,
                              size_t graph_index) {
  std::vector<Arg> operands;
  for (size_t i = graph_index + 1; i < args.size(); ++i)
    operands.push_back(ReadArg(args[i]));
  const std::vector<Arg> results = Inline(args[graph_index], operands, block_);
  const auto outputs = OutputsOf(node);
  for (size_t i = 0; i < outputs.size() && i < results.size(); ++i) {
    values_[outputs[i].first] = results[i];
  }
}

Node GraphReader::ReadCond(const Arguments& args) {
  Node node = {.op = kIfOp, .args = {ReadArg(args[0])}};
  for (const Json& graph : {args[1], args[2]}) {
    Block& branch = node.regions.emplace_back();
    Return(Inline(graph, ListOf(args[3]), branch), branch);
  }
  return node;
}

// The condition is computed before the loop, and again at the end of its body.
Node GraphReader::ReadWhile(const Arguments& args) {
  const std::vector<Arg> initial = ListOf(args[2]), extra = ListOf(args[3]);
  const auto condition = [&](const std::vector<Arg>& carried, Block& block) {
    // Each level doubles the work.
    constexpr int kMaxDepth = 4;
    if (++context_.condition_depth > kMaxDepth) {
      Fail("loops nest too deeply in the conditions of other loops");
    }
    std::vector<Arg> results =
        Inline(args[0], Concatenated(carried, extra), block);
    --context_.condition_depth;
    return results;
  };
  const std::vector<Arg> enters = condition(initial, block_);
  Node node = {.op = kLoopOp,
               .args = Concatenated(Concatenated({Arg()}, enters), initial)};
  Block& body = node.regions.emplace_back();
  const std::vector<Arg> next =
      Inline(args[1], Concatenated(AddLoopParams(body, initial), extra), body);
  Return(Concatenated(condition(next, body), next), body);
  return node;
}

Node GraphReader::ReadScan(const Json& graph, const std::vector<Arg>& initial,
                           const std::vector<Arg>& sequences,
                           const std::vector<Arg>& extra) {
  const Arg first = sequences.empty() ? Arg() : sequences[0];
  Value* length =
      block_.Append("aten::sym_size", {first, 0}, {Type()}, location_)
          ->output();
  Node node = {.op = kLoopOp, .args = Concatenated({length, Arg()}, initial)};
  Block& body = node.regions.emplace_back();
  std::vector<Arg> inputs = AddLoopParams(body, initial);
  for (const Arg& sequence : sequences) {
    const Type whole = sequence.value() ? sequence.value()->type : Type();
    inputs.emplace_back(
        body.Append("aten::select", {sequence, 0, body.params[0].get()},
                    {{whole.dtype, WithoutAxis(whole.shape, 0)}}, location_)
            ->output());
  }
  Return(Concatenated({Arg(true)},
                      Inline(graph, Concatenated(inputs, extra), body)),
         body);
  return node;
}

bool GraphReader::ReadHigherOrder(std::string_view op, const Json& node) {
  op.remove_prefix(op.find("::") + 2);
  Arguments args;
  for (const Json& input : node["inputs"].items()) args.push_back(input["arg"]);
  if (op == "wrap_with_set_grad_enabled" && args.size() >= 2) {
    ReadWrapper(node, args, 1);
    return true;
  }
  if (op == "wrap_with_autocast" && args.size() >= 5) {
    const bool outer = autocast_;
    autocast_ |= args[2]["as_bool"].AsBool() == true;
    ReadWrapper(node, args, 4);
    autocast_ = outer;
    return true;
  }
  // torch 2.6 passes scan's axis and direction; later versions move and flip.
  const bool plain_scan =
      args.size() == 4 || (args.size() == 6 && args[3]["as_int"].AsInt() == 0 &&
                           args[4]["as_bool"].AsBool() == false);
  Node read;
  if (op == "cond" && args.size() == 4) {
    read = ReadCond(args);
  } else if (op == "while_loop" && args.size() == 4) {
    read = ReadWhile(args);
  } else if (op == "scan" && plain_scan) {
    read = ReadScan(args[0], ListOf(args[1]), ListOf(args[2]),
                    ListOf(args.back()));
  } else if (op == "map_impl" && args.size() == 3) {
    read = ReadScan(args[0], {}, ListOf(args[1]), ListOf(args[2]));
  } else {
    return false;
  }
  read.location = location_;
  AddOutputs(node, *block_.nodes.emplace_back(
                       std::make_unique<Node>(std::move(read))));
  return true;
}

}  // namespace ferry::pt2
