
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ferry/core/ir/parser.h"
#include "ferry/core/ir/verifier.h"
#include "ferry/core/rewrite/pipeline.h"
#include "ferry/core/rewrite/rewriter.h"
#include "ferry/core/rewrite/use_lists.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ferry::rewrite {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Dialect kDialect = {
    .has_effect = [](const Node& node) { return node.Is("effect"); },
    .is_pure = [](const Node& node) { return !node.Is("random"); },
    .is_shaped_by_type = [](const Node&) { return false; },
    .is_barrier = [](const Node& node) { return node.Is("effect"); }};

Program Parse(std::string_view body) {
  return ParseProgram(
             absl::StrCat("graph(%x: f32[2], %w: f32[2]) {", body, "}"))
      .value();
}

// "neg(x) add(neg,w)": each node, with the operators or names of its operands.
std::string Outline(const Program& program) {
  EXPECT_EQ(Verify(program), absl::OkStatus());
  std::vector<std::string> nodes;
  Walk(program.graph, [&](const Node& node) {
    std::vector<std::string> operands;
    node.ForEachOperand([&](const Value* operand) {
      operands.push_back(operand->producer ? std::string(operand->producer->op)
                                           : operand->name);
    });
    nodes.push_back(
        absl::StrCat(node.op, "(", absl::StrJoin(operands, ","), ")"));
  });
  return absl::StrJoin(nodes, " ");
}

// Replaces all roots with one node `op` of the named values.
Rule Fuse(const Pattern& pattern, const OpName& op,
          const std::vector<std::string>& names) {
  return {"fuse", &pattern, [=](const Match& m, Block& fresh) {
            std::vector<Arg> operands;
            operands.reserve(names.size());
            for (const std::string& name : names)
              operands.emplace_back(m[name]);
            Node* node = fresh.Append(op, operands, {});
            std::vector<Value*> values;
            for (const Node* root : m.roots()) {
              for (const auto& output : root->outputs)
                values.push_back(node->AddOutput(output->type));
            }
            return values;
          }};
}

std::string Rewritten(std::string_view body, const std::vector<Rule>& rules,
                      const RewriteOptions& options = {}) {
  Program program = Parse(body);
  const absl::StatusOr<bool> changed =
      Rewrite(program.graph, kDialect, rules, options);
  if (!changed.ok()) return std::string(changed.status().message());
  return *changed ? Outline(program) : "unchanged";
}

TEST(UseLists, CountOperandsListsAndResults) {
  Program program = Parse("%a = mul(%x, %x) %b = cat([%x, %a]) return %b, %x");
  UseLists uses(program.graph);
  Value *x = program.graph.params[0].get(), *w = program.graph.params[1].get();
  EXPECT_EQ(uses.Count(x), 4);
  EXPECT_THAT(uses.Users(x), ElementsAre(program.graph.nodes[0].get(),
                                         program.graph.nodes[1].get()));
  uses.ReplaceAll(x, w);
  EXPECT_EQ(Outline(program), "mul(w,w) cat(w,mul)");
  EXPECT_EQ(program.graph.results[1], w);
  EXPECT_EQ(uses.Count(x), 0);
  EXPECT_EQ(uses.Count(w), 4);
}

TEST(UseLists, ForgetAChainThatNothingReads) {
  Program program =
      Parse("%a = neg(%x) %b = neg(%a) %c = effect(%x) return %w");
  UseLists uses(program.graph);
  for (const int i : {1, 2})
    uses.RetireIfUnused(*program.graph.nodes[i], kDialect.has_effect);
  EXPECT_THAT(uses.Users(program.graph.params[0].get()),
              ElementsAre(program.graph.nodes[2].get()));
}

TEST(Pattern, SpansNodesInEitherOrderOfOperands) {
  const Pattern pattern =
      Op("add", {Op("mul", {"a", "b"}).UsedOnce(), "c"}).Commutative();
  const Rule rule = Fuse(pattern, "fma", {"a", "b", "c"});
  EXPECT_EQ(Rewritten("%p = mul(%x, %w) %y = add(%w, %p) return %y", {rule}),
            "fma(x,w,w)");
  EXPECT_EQ(
      Rewritten("%p = mul(%x, %w) %y = add(%w, %p) return %y, %p", {rule}),
      "unchanged");
}

TEST(Pattern, TakesARepeatedNameForOneValueAndTriesEachAlternative) {
  const Pattern pattern = Op("sub", {OneOf({Op("neg", {"a"}), "a"}), "a"});
  const Rule rule = Fuse(pattern, "found", {"a"});
  EXPECT_EQ(Rewritten("%n = neg(%x) %y = sub(%n, %x) return %y", {rule}),
            "found(x)");
  EXPECT_EQ(Rewritten("%n = neg(%x) %y = sub(%n, %n) return %y", {rule}),
            "neg(x) found(neg)");
  EXPECT_EQ(Rewritten("%n = neg(%x) %y = sub(%n, %w) return %y", {rule}),
            "unchanged");
}

TEST(Pattern, ChecksOperandsAttributesAndOutputs) {
  const Pattern pattern = Op(
      "use",
      {Op("split", {"a", Pattern("b").Optional()}).With("axis", 1).Output(1)});
  const auto finds = [&](std::string_view split, std::string_view part) {
    return Rewritten(absl::StrCat("%p, %q = ", split, " %y = use(", part,
                                  ") return %y"),
                     {Fuse(pattern, "found", {"a"})}) == "found(x)";
  };
  EXPECT_TRUE(finds("split(%x, axis=1)", "%q"));
  EXPECT_TRUE(finds("split(%x, %w, axis=1)", "%q"));
  EXPECT_FALSE(finds("split(%x, axis=1)", "%p"));
  EXPECT_FALSE(finds("split(%x, axis=0)", "%q"));
  EXPECT_FALSE(finds("split(%x, 3, axis=1)", "%q"));
  EXPECT_FALSE(finds("split(%x, %w, %w, axis=1)", "%q"));
}

TEST(Pattern, ReplacesSeveralRootsWithOneNode) {
  const Pattern pattern = Op("sin", {"a"}).Beside(Op("scaled_cos", {"a", "b"}));
  const auto fused = [&](std::string_view between) {
    return Rewritten(
        absl::StrCat("%s = sin(%x) %t = neg(%s) ", between,
                     " %c = scaled_cos(%x, %b) %y = add(%t, %c) return %y"),
        {Fuse(pattern, "both", {"a", "b"})});
  };
  EXPECT_EQ(fused("%b = constant(f32[]{2})"),
            "constant() both(x,constant) neg(both) add(neg,both)");
  // The second root's operand depends on the first root.
  EXPECT_EQ(fused("%b = exp(%t)"), "unchanged");
  EXPECT_EQ(fused("%e = effect(%x) %b = constant(f32[]{2})"), "unchanged");
}

TEST(Pattern, FindsNoOtherRootInARegion) {
  const Pattern pattern = Op("sin", {"a"}).Beside(Op("cos", {"a"}));
  EXPECT_EQ(Rewritten("%s = sin(%x) %y = if(%s) region() { %c = cos(%x) return "
                      "%c } return %y",
                      {Fuse(pattern, "both", {"a"})}),
            "unchanged");
}

TEST(Rewriter, RewritesItsOwnResultsAndRegions) {
  const Pattern pattern = Op("abs", {Op("neg", {"a"})});
  EXPECT_EQ(Rewritten("%a = neg(%x) %y = if(%w) region() { %b = neg(%a) %c = "
                      "abs(%b) return %c } return %y",
                      {Fuse(pattern, "abs", {"a"})}),
            "if(w) abs(x)");
}

TEST(Rewriter, ComesBackToARuleThatALaterOneHasEnabled) {
  const Pattern only = Op("abs", {Op("neg", {"a"}).UsedOnce()}),
                other = Op("cos", {Op("neg", {"a"})});
  EXPECT_EQ(Rewritten("%n = neg(%x) %a = abs(%n) %c = cos(%n) return %a, %c",
                      {Fuse(only, "norm", {"a"}), Fuse(other, "cos", {"a"})}),
            "norm(x) cos(x)");
}

TEST(Rewriter, DropsWhatADecliningRuleHasMade) {
  const Pattern pattern = AnyOp();
  const Rule rule = {"decline", &pattern, [](const Match& m, Block& fresh) {
                       fresh.Append("effect", {m.root().input()}, {});
                       return Replacement();
                     }};
  EXPECT_EQ(Rewritten("%y = neg(%x) return %y", {rule}), "unchanged");
}

TEST(Rewriter, OnceOffersAResultOnlyToLaterRules) {
  const Pattern a = Op("a", {"x"}), b = Op("b", {"x"});
  const std::vector<Rule> circle = {Fuse(a, "b", {"x"}), Fuse(b, "a", {"x"})};
  EXPECT_EQ(
      Rewritten("%p = a(%x) %q = b(%p) return %q", circle, {.once = true}),
      "a(x) a(a)");
  EXPECT_THAT(Rewritten("%p = a(%x) return %p", circle),
              HasSubstr("the rule fuse keeps matching its own result"));
}

TEST(Rewriter, UndoesARuleThatMakesAForbiddenNode) {
  const Pattern pattern = Op("a", {"x"});
  EXPECT_EQ(
      Rewritten("%y = a(%x) return %y", {Fuse(pattern, "b", {"x"})},
                {.forbids = [](Node& node, Match&) { return node.Is("b"); }}),
      "unchanged");
}

TEST(Rewriter, NamesARuleThatGivesTooFewValues) {
  const Pattern pattern = Op("split", {"x"});
  const Rule rule = {"halfway", &pattern,
                     [](const Match& m, Block&) { return m["x"]; }};
  EXPECT_THAT(Rewritten("%p, %q = split(%x) return %q", {rule}),
              HasSubstr("the rule halfway does not give"));
}

TEST(Rewriter, MergesOnlyPureNodesThatAreInScope) {
  const auto merged = [](std::string_view body) {
    return Rewritten(body, {}, {.merge_duplicates = true});
  };
  EXPECT_EQ(merged("%a = neg(%x) %b = neg(%x) %y = add(%a, %b) return %y"),
            "neg(x) add(neg,neg)");
  EXPECT_EQ(merged("%a = random(%x) %b = random(%x) return %a, %b"),
            "unchanged");
  EXPECT_EQ(merged("%a = neg(%x) %e = effect(%w) %b = neg(%x) return %a, %b"),
            "unchanged");
  EXPECT_EQ(merged("%a = if(%w) region() { %n = neg(%x) return %n } %b = "
                   "neg(%x) return %a, %b"),
            "unchanged");
}

TEST(Rewriter, DoesNotMergeWithANodeThatARuleHasLeftUnused) {
  const Pattern pattern = Op("abs", {Op("neg", {"a"}).UsedOnce()});
  EXPECT_EQ(
      Rewritten("%a = neg(%x) %b = abs(%a) %c = neg(%x) %d = neg(%x) return "
                "%b, %c, %d",
                {Fuse(pattern, "norm", {"a"})}, {.merge_duplicates = true}),
      "norm(x) neg(x)");
}

struct State {
  const Program& program() const { return graph; }
  Program graph = Parse("%a = neg(%x) %y = neg(%a) return %y");
};

struct Listener : PassObserver {
  bool Skips(const PassInfo& pass) override {
    return pass.kind == PassKind::kOptimization;
  }
  absl::Status After(const PassInfo& pass, bool changed,
                     const Program&) override {
    heard.push_back(pass.name + (changed ? "!" : ""));
    return absl::OkStatus();
  }
  std::vector<std::string> heard;
};

TEST(Pipeline, ReportsEachPassAndNamesOneThatBreaksTheGraph) {
  const auto breaks = [](State& state) {
    std::ranges::reverse(state.graph.graph.nodes);
    return true;
  };
  const std::vector<Pass<State>> passes = {
      {{"idle"}, [](State&) { return false; }},
      {{"skipped", PassKind::kOptimization}, breaks},
      {{"busy"}, [](State&) { return true; }},
      {{"reverse"}, breaks}};
  State state;
  Listener listener;
  EXPECT_THAT(RunPasses(passes, state, &listener).message(),
              HasSubstr("after the pass reverse: "));
  EXPECT_THAT(listener.heard, ElementsAre("idle", "busy!"));
}

}  // namespace
}  // namespace ferry::rewrite
