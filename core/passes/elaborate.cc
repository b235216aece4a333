#include "ferry/core/passes/elaborate.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/ir/declared_sizes.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/core/ops/control_flow.h"
#include "ferry/core/ops/table.h"
#include "ferry/core/ops/vmap.h"
#include "ferry/core/passes/builder_status.h"
#include "ferry/core/passes/follow.h"
#include "ferry/core/passes/layout_follower.h"
#include "ferry/core/passes/module_boundaries.h"
#include "ferry/core/passes/needless_squeezes.h"
#include "ferry/core/passes/pin_layouts.h"
#include "ferry/core/passes/unsupported.h"
#include "ferry/shapes/parse.h"

namespace ferry {
namespace {

// A loop whose sizes change is built again, with all the loops inside it.
constexpr int kMaxBuildsOfARegion = 1000;

class Elaborator {
 public:
  Elaborator(const Program& source, Program& target,
             const ElaborateOptions& options)
      : builder_(target),
        options_(options),
        boundaries_(source, options.keep_modules),
        needless_squeezes_(NeedlessSqueezes(source.graph)),
        layouts_(source.graph, builder_) {}

  absl::Status Run(const Block& source) {
    std::vector<Arg> inputs;
    for (const auto& param : source.params) {
      builder_.Check(param->type.known(),
                     absl::StrCat("the input ", param->name, " has no type"));
      inputs.emplace_back(builder_.block().AddParam(param->type, param->name));
      // An integer input with a symbol of its name is that symbol.
      if (param->type.number && builder_.sizes().Find(param->name) != nullptr) {
        builder_.Check(
            IsInteger(param->dtype()),
            absl::StrCat("the input ", param->name,
                         " has the name of a size, but is no integer"));
        builder_.Result(inputs.back()).Apply("ferry::define", {param->name});
        inputs.back() = Expr::Symbol(param->name);
      }
    }
    if (builder_.program().rules.check_all) CheckDeclaredSizes();
    for (const Arg& result : RunBlock(source, inputs)) {
      builder_.block().results.push_back(builder_.ValueOf(result).value());
    }
    FERRY_RETURN_IF_ERROR(StatusOf(builder_));
    return boundaries_.CheckAllFound();
  }

 private:
  std::vector<Arg> RunBlock(const Block& block,
                            const std::vector<Arg>& params) {
    if (!builder_.Check(params.size() == block.params.size(),
                        "a region has the wrong parameters"))
      return {};
    if (++builds_[&block] > kMaxBuildsOfARegion)
      builder_.Unsupported("such deep nesting of loops that change sizes");
    for (size_t i = 0; i < params.size(); ++i)
      Define(*block.params[i], params[i]);
    for (const auto& node : block.nodes) {
      if (!builder_.ok()) break;
      boundaries_.Before(*node, builder_, meanings_);
      RunNode(*node);
      boundaries_.After(*node, builder_, meanings_);
    }
    std::vector<Arg> results;
    results.reserve(block.results.size());
    for (Value* result : block.results) results.push_back(Translate(result));
    return results;
  }

  void Define(const Value& value, const Arg& meaning) {
    meanings_[&value] = meaning;
    if (&builder_.block() != top_) regions_[&value] = &builder_.block();
  }

  // What a region makes cannot be seen outside it, so neither can this change.
  void Redefine(const Value* value, const Arg& meaning, std::string_view op) {
    if (&builder_.block() != top_ && regions_[value] != &builder_.block()) {
      builder_.Unsupported(absl::StrCat(
          op, " on a tensor from outside a branch or a loop's body"));
    }
    meanings_[value] = meaning;
  }

  void CheckDeclaredSizes() {
    for (const std::string& text : DeclaredSizes(builder_.program())) {
      if (const std::optional<Condition> cond = ParseCond(text))
        builder_.block().Append(kCheckOp, {*cond}, {});
    }
    // A size that is tied to others is declared by the shape of its input.
    for (const auto& input : builder_.block().params) {
      for (const Expr& size : input->shape()) {
        const Expr tied = builder_.Simplify(size);
        if (size.AsSymbol() != nullptr && tied.terms().size() > 1)
          builder_.block().Append(kCheckOp, {Eq(size, tied)}, {});
      }
    }
  }

  void RunNode(const Node& node) {
    builder_.set_location(node.location);
    layouts_.Forget(node);
    const std::vector<Arg> results = ResultsOf(node);
    if (!builder_.ok() || node.outputs.empty()) return;
    if (results.size() != node.outputs.size()) {
      builder_.Fail(absl::StrCat(node.op, " gives ", results.size(),
                                 " results, but the graph expects ",
                                 node.outputs.size()));
      return;
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const Value& output = *node.output(i);
      Define(output, results[i]);
      AdoptExample(output, results[i]);
      Value* value = results[i].value();
      if (value == nullptr) continue;
      CrossCheck(node, output.type, value->type);
      // After a write, the name belongs to what was written.
      const auto& nodes = builder_.block().nodes;
      if (!value->name.empty() && !nodes.empty() &&
          nodes.back()->Is("ferry::write") && nodes.back()->input() == value) {
        value = nodes.back()->input(1);
      }
      if (value->name.empty()) value->name = output.name;
    }
  }

  std::vector<Arg> ResultsOf(const Node& node) {
    if (node.Is(kConstantOp))
      return {builder_.Constant(*node.arg(0).tensor(), node.output()->name)};
    std::vector<Arg> args;
    args.reserve(node.args.size());
    for (const Arg& arg : node.args) args.push_back(Translate(arg));
    const auto region = [&](size_t i) {
      return [&, i](const std::vector<Arg>& params) {
        return RunBlock(node.regions[i], params);
      };
    };
    if (node.Is(kIfOp) && args.size() == 1 && node.regions.size() == 2) {
      std::vector<Arg> results =
          ops::If(builder_, args[0], region(0), region(1));
      layouts_.AfterIf(node, args[0], results,
                       [&](const Value* value) { return meanings_[value]; });
      return results;
    }
    if (node.Is(kLoopOp) && args.size() >= 2 && node.regions.size() == 1) {
      return layouts_.Loop(node, args, region(0));
    }
    if (node.Is(kAssumeOp) && args.size() == 2) {
      Follow(builder_, args[0], args[1].AsInt() != 0);
      return {};
    }
    if (node.Is(kLayoutOp)) {
      layouts_.Record(node, args);
      return {};
    }
    std::vector<NamedArg> keywords;
    keywords.reserve(node.attrs.size());
    for (const auto& [name, arg] : node.attrs)
      keywords.push_back({name, Translate(arg)});
    if (options_.overrides != nullptr && options_.overrides->Handles(node)) {
      if (!ops::IsVmapped(keywords))
        return options_.overrides->Build(builder_, node, args, keywords);
      builder_.Fail(
          {.kind = ops::Failure::Kind::kUnsupported,
           .cause = absl::StrCat("inside vmap, a custom definition or lowering "
                                 "of ",
                                 node.op, " is not supported"),
           .remedy = "Call run_decompositions() before saving the program, "
                     "which removes the vmap."});
    }
    if (needless_squeezes_.contains(&node) && args[0].value() != nullptr &&
        !StaticDims(args[0].value()->shape()))
      return {args[0]};
    const Arg result = layouts_.Apply(node, args, keywords);
    // An in-place view, such as squeeze_, changes what its operand stands for.
    const ops::Overloads overloads = ops::FindOperator(node.op);
    if (overloads.in_place && !overloads.rows.empty() &&
        overloads.rows[0]->def->is_view) {
      const Arg& self = node.args.empty() ? node.attr("self") : node.arg(0);
      if (result.value() != meanings_[self.value()].value())
        Redefine(self.value(), result, node.op);
    }
    if (!result.is_list()) return {result};
    return {result.items().begin(), result.items().end()};
  }

  void AdoptExample(const Value& output, const Arg& result) {
    const auto seen = options_.seen_sizes.find(&output);
    if (seen == options_.seen_sizes.end()) return;
    const Shape sizes =
        result.value() ? result.value()->shape() : Shape{result.expr()};
    for (size_t i = 0; i < sizes.size() && i < seen->second.size(); ++i) {
      const std::string* name = sizes[i].AsSymbol();
      if (name != nullptr && !builder_.sizes().Example(sizes[i]))
        builder_.sizes().SetExample(*name, seen->second[i]);
    }
  }

  Arg Translate(const Arg& arg) {
    return arg.MapLeaves([&](const Arg& leaf) {
      const Value* value = leaf.value();
      if (value == nullptr) return leaf;
      const Arg meaning = meanings_[value];
      if (meaning.is_none() && value->producer != nullptr) {
        builder_.Unsupported(absl::StrCat("using the result ", value->name,
                                          " of ", value->producer->op));
      }
      return meaning;
    });
  }

  // A difference means that Ferry has misread the operator, so it must not go
  // on.
  void CrossCheck(const Node& node, const Type& recorded,
                  const Type& inferred) {
    if (!recorded.known() || recorded == inferred) return;
    bool same =
        recorded.dtype == inferred.dtype && recorded.rank() == inferred.rank();
    for (int axis = 0; same && axis < recorded.rank(); ++axis) {
      if (recorded.shape[axis] == inferred.shape[axis]) continue;
      const auto expected = builder_.sizes().Example(recorded.shape[axis]);
      const auto actual = builder_.sizes().Example(inferred.shape[axis]);
      same = !expected || !actual || expected == actual;
    }
    // In a region, the example need not be one that reaches this node.
    const bool comparable =
        recorded.dtype != inferred.dtype || &builder_.block() == top_;
    if (same || !comparable) return;
    builder_.Fail(
        {.kind = ops::Failure::Kind::kUnsupported,
         .cause = absl::StrCat(node.op, " gives ", recorded.ToString(),
                               " in the source, but Ferry infers ",
                               inferred.ToString())});
  }

  ops::Builder builder_;
  const ElaborateOptions& options_;
  ModuleBoundaries boundaries_;
  absl::flat_hash_set<const Node*> needless_squeezes_;
  LayoutFollower layouts_;
  const Block* top_ = &builder_.block();
  Meanings meanings_;
  // The new block in which a value got its meaning, unless that is `top_`.
  absl::flat_hash_map<const Value*, const Block*> regions_;
  absl::flat_hash_map<const Block*, int> builds_;
};

}  // namespace

absl::StatusOr<Program> Elaborate(const Program& source,
                                  const ElaborateOptions& options) {
  FERRY_RETURN_IF_ERROR(Verify(source));
  FERRY_RETURN_IF_ERROR(CheckSupported(source.graph, [&](const Node& node) {
    return options.overrides != nullptr && options.overrides->Handles(node);
  }));
  Program target = source.WithoutGraph();
  target.rules = options.rules;
  target.is_elaborated = true;
  FERRY_RETURN_IF_ERROR(Elaborator(source, target, options).Run(source.graph));
  return target;
}

}  // namespace ferry
