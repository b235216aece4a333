// Operators that hold graphs. Wrappers are inlined; the others become prim::If
// and prim::Loop, whose regions read outer values directly.
#include <utility>

#include "absl/strings/str_cat.h"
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

// Operands come one by one, or in a list.
void GraphReader::ReadWrapper(const Json& node, const Json& graph,
                              std::span<const Json> arguments) {
  std::vector<Arg> operands;
  for (const Json& argument : arguments) {
    ReadArg(argument).ForEachLeaf(
        [&](const Arg& leaf) { operands.push_back(leaf); });
  }
  const std::vector<Arg> results = Inline(graph, operands, block_);
  const Outputs outputs = OutputsOf(node["outputs"].items());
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
Node GraphReader::ReadWhile(const Arguments& args, bool stacks) {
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
  if (stacks) Return(next, body);
  return node;
}

// Gives the state after each trip, or the initial one if there is no trip.
Node GraphReader::ReadStackingWhile(const Arguments& args) {
  const std::vector<Arg> initial = ListOf(args[2]);
  Node node = {
      .op = kIfOp,
      .args = Inline(args[0], Concatenated(initial, ListOf(args[3])), block_)};
  node.regions.resize(2);
  Block &runs = node.regions[0], &skips = node.regions[1];
  GraphReader inside(context_, Json(), runs);
  inside.location_ = location_;
  inside.autocast_ = autocast_;
  inside.values_ = values_;
  const Node& loop = inside.Append(inside.ReadWhile(args, /*stacks=*/true),
                                   Outputs(2 * initial.size()));
  for (size_t i = 0; i < initial.size(); ++i) {
    runs.results.push_back(loop.output(initial.size() + i));
    skips.results.push_back(
        skips.Append("aten::unsqueeze_copy", {initial[i], 0}, {Type()})
            ->output());
  }
  return node;
}

Value* GraphReader::SliceOf(const Arg& sequence, const Arg& index,
                            Block& block) {
  const Type whole = sequence.value() ? sequence.value()->type : Type();
  return block
      .Append("aten::select", {sequence, 0, index},
              {{whole.dtype, WithoutAxis(whole.shape, 0)}}, location_)
      ->output();
}

// A loop whose body has no results yet. `params` receives what is carried, and
// then a slice of each sequence.
Node GraphReader::LoopOver(const std::vector<Arg>& sequences,
                           const std::vector<Arg>& initial,
                           std::vector<Arg>& params) {
  const Arg first = sequences.empty() ? Arg() : sequences[0];
  Value* length =
      block_.Append("aten::sym_size", {first, 0}, {Type()}, location_)
          ->output();
  Node node = {.op = kLoopOp, .args = Concatenated({length, Arg()}, initial)};
  Block& body = node.regions.emplace_back();
  params = AddLoopParams(body, initial);
  for (const Arg& sequence : sequences)
    params.emplace_back(SliceOf(sequence, body.params[0].get(), body));
  return node;
}

Node GraphReader::ReadScan(const Json& graph, const std::vector<Arg>& initial,
                           const std::vector<Arg>& sequences,
                           const std::vector<Arg>& extra) {
  std::vector<Arg> params;
  Node node = LoopOver(sequences, initial, params);
  Block& body = node.regions[0];
  Return(Concatenated({Arg(true)},
                      Inline(graph, Concatenated(params, extra), body)),
         body);
  return node;
}

// Combines from left to right, which associativity allows. The first trip gives
// the first slices as they are. The loop's results are the last totals, and
// then all of them.
Node GraphReader::ReadAssociativeScan(const Arguments& args) {
  const std::vector<Arg> sequences = ListOf(args[1]);
  std::vector<Arg> firsts, params;
  firsts.reserve(sequences.size());
  for (const Arg& sequence : sequences)
    firsts.emplace_back(SliceOf(sequence, 0, block_));
  Node node = LoopOver(sequences, firsts, params);
  Block& body = node.regions[0];
  std::vector<Arg> totals =
      Inline(args[0], Concatenated(params, ListOf(args[2])), body);
  if (totals.size() != firsts.size()) {
    Fail("associative_scan needs one result for each sequence");
    return node;
  }
  const auto call = [&](const OpName& op, std::vector<Arg> operands) {
    return body.Append(op, std::move(operands), {Type()}, location_)->output();
  };
  Value* is_first =
      call("aten::eq",
           {call("aten::full", {std::vector<Arg>(), body.params[0].get()}), 0});
  for (size_t i = 0; i < totals.size(); ++i)
    totals[i] = call("aten::where", {is_first, params[i], totals[i]});
  Return(Concatenated(Concatenated({Arg(true)}, totals), totals), body);
  return node;
}

bool GraphReader::ReadHigherOrder(std::string_view op, const Json& node) {
  op.remove_prefix(op.find("::") + 2);
  Arguments args;
  for (const Json& input : node["inputs"].items()) {
    // The graphs show which operands they write to.
    if (input["name"].text() != "mutated_arg_indices")
      args.push_back(input["arg"]);
  }
  const std::span<const Json> all = args;
  if ((op == "hints_wrapper" || op == "strict_mode") && args.size() >= 2) {
    ReadWrapper(node, args[0], all.subspan(1, 1));
    return true;
  }
  if (op == "invoke_subgraph" && args.size() >= 2) {
    ReadWrapper(node, args[0], all.subspan(2));
    return true;
  }
  if (op == "wrap_with_set_grad_enabled" && args.size() >= 2) {
    ReadWrapper(node, args[1], all.subspan(2));
    return true;
  }
  if (op == "wrap_with_autocast" && args.size() >= 5) {
    const bool outer = autocast_;
    autocast_ |= args[2]["as_bool"].AsBool() == true;
    ReadWrapper(node, args[4], all.subspan(5));
    autocast_ = outer;
    return true;
  }
  // torch 2.6 passes scan's axis and direction; later versions move and flip.
  const bool plain_scan =
      args.size() == 4 || (args.size() == 6 && args[3]["as_int"].AsInt() == 0 &&
                           args[4]["as_bool"].AsBool() == false);
  Outputs outputs = OutputsOf(node["outputs"].items());
  Node read;
  if (op == "cond" && args.size() == 4) {
    read = ReadCond(args);
  } else if (op == "while_loop" && args.size() == 4) {
    read = ReadWhile(args, /*stacks=*/false);
  } else if (op == "while_loop_stack_output" && args.size() == 4) {
    read = ReadStackingWhile(args);
  } else if (op == "associative_scan" && args.size() == 3) {
    read = ReadAssociativeScan(args);
    outputs.insert(outputs.begin(), outputs.size(), {});
  } else if (op == "scan" && plain_scan) {
    read = ReadScan(args[0], ListOf(args[1]), ListOf(args[2]),
                    ListOf(args.back()));
  } else if (op == "map_impl" && args.size() == 3) {
    read = ReadScan(args[0], {}, ListOf(args[1]), ListOf(args[2]));
  } else {
    return false;
  }
  for (const Json& arg : args) {
    ReadArg(arg).ForEachLeaf([&](const Arg& leaf) {
      if (context_.vmaps.IsBatched(leaf.value())) {
        Fail(absl::StrCat(op,
                          " inside vmap is not supported. Call "
                          "run_decompositions() before saving the program"));
      }
    });
  }
  Append(std::move(read), std::move(outputs));
  return true;
}

}  // namespace ferry::pt2
