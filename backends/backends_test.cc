#include <map>

#include "ferry/backends/onnx/targets/big_operators.h"
#include "ferry/backends/onnx/targets/target.h"
#include "ferry/core/base/cause.h"
#include "ferry/core/ir/parser.h"
#include "ferry/core/rewrite/pipeline.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace ferry::onnx_backend {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Names = std::vector<std::string>;

// The operators after each pass, without constants.
struct Snapshots : rewrite::PassObserver {
  bool Skips(const rewrite::PassInfo&) override { return false; }
  absl::Status After(const rewrite::PassInfo& pass, bool,
                     const Program& program) override {
    order.push_back(pass.name);
    Names& ops = after[pass.name];
    Walk(program.graph, [&](const Node& node) {
      if (!node.Is(kConstantOp)) ops.push_back(node.op);
    });
    return absl::OkStatus();
  }

  Names order;
  std::map<std::string, Names> after;
};

Snapshots Watch(std::string_view text, BackendOptions options = {}) {
  Snapshots snapshots;
  options.observer = &snapshots;
  EXPECT_EQ(
      DynamoBackend().Export(ParseProgram(text).value(), options).status(),
      absl::OkStatus());
  return snapshots;
}

constexpr std::string_view kBlock = R"(
  graph(%x: f32[b=2, 3, n=5, 8], %cos: f32[n, 8], %sin: f32[n, 8], %w: f32[8]) {
    %normal = aten::rms_norm(%x, [8], %w)
    %front = aten::slice(%normal, 3, 0, 4)
    %back = aten::slice(%normal, 3, 4)
    %negated = aten::neg(%back)
    %turned = aten::cat([%negated, %front], -1)
    %p = aten::mul(%normal, %cos)
    %q = aten::mul(%turned, %sin)
    %query = aten::add(%p, %q)
    %mixed = aten::scaled_dot_product_attention(%query, %x, %x)
    %y = aten::layer_norm(%mixed, [8], %w)
    return %y })";

TEST(Backends, DynamoRefusesWhatLegacyAssumes) {
  const Program source =
      ParseProgram(
          R"(graph(%x: f32[n=4, 6]) { %y = aten::squeeze(%x, 0) loc("net.py":7) return %y })")
          .value();
  const absl::Status refusal = DynamoBackend().Export(source, {}).status();
  EXPECT_TRUE(HasCause(refusal, Cause::kSizesLeaveAChoiceOpen)) << refusal;
  EXPECT_THAT(
      LegacyBackend().Export(source, {}).value().warnings,
      ElementsAre(AllOf(HasSubstr("right only where"), HasSubstr("net.py:7"))));
}

TEST(Backends, EachHasItsOwnFirstOpset) {
  const Program source =
      ParseProgram("graph(%x: f32[2]) { return %x }").value();
  EXPECT_THAT(DynamoBackend().Export(source, {.opset = 17}).status().message(),
              HasSubstr("18 to 25"));
  EXPECT_EQ(LegacyBackend().Export(source, {.opset = 11}).value().opset, 11);
}

TEST(Lowering, WritesPlainOnnxWhichTheTargetThenChanges) {
  Snapshots seen = Watch(
      "graph(%x: i64[3], %y: i64[3]) { %z = aten::maximum(%x, %y) return %z }");
  EXPECT_THAT(seen.after["settle-big-operators"], ElementsAre("Max"));
  EXPECT_THAT(seen.after["workarounds"], ElementsAre("Less", "Where"));
}

TEST(Target, WithoutRowsKeepsThePlainForm) {
  const Target bare = {.name = "bare"};
  EXPECT_THAT(Watch("graph(%x: f64[3]) { %y = aten::erf(%x) return %y }",
                    {.target = &bare})
                  .after["outline-modules"],
              ElementsAre("Erf"));
}

TEST(BigOperators, StayWholeUntilTheyAreSettled) {
  Snapshots seen = Watch(kBlock);
  EXPECT_THAT(seen.after["recognize-big-operators"],
              ElementsAre("rms_norm", "rotary", "attention", "layer_norm"));
  EXPECT_THAT(seen.after["settle-big-operators"],
              AllOf(Contains("Softmax"), Contains("Neg"),
                    Contains("ReduceMean"), Contains("LayerNormalization")));
}

TEST(BigOperators, AreReplacedOrDecomposedAsTheTargetSays) {
  const auto fuse = [](Emitter& e, const Match& m) {
    return e.Like("my::Rotary", {m["x"], m["cos"], m["sin"]});
  };
  const Target target = {
      .name = "mine",
      .workarounds = {{.pattern = Op(kRotaryOp, {"x", "cos", "sin"}),
                       .rewrite = fuse,
                       .stage = Workaround::Stage::kBigOperators},
                      {.pattern = Op(kAttentionOp),
                       .rewrite = Decompose,
                       .stage = Workaround::Stage::kBigOperators}}};
  EXPECT_THAT(
      Watch(kBlock, {.opset = 23, .target = &target}).after["outline-modules"],
      AllOf(Contains("RMSNormalization"), Contains("my::Rotary"),
            Contains("Softmax"), Not(Contains("Attention"))));
}

TEST(BigOperators, ARotationNeedsTwoEqualHalves) {
  EXPECT_THAT(Watch(R"(graph(%x: f32[2, 8], %cos: f32[8], %sin: f32[8]) {
    %first, %back, %rest = aten::split_with_sizes(%x, [1, 4, 3], 1)
    %front = aten::slice(%x, 1, 0, 4)
    %negated = aten::neg(%back)
    %turned = aten::cat([%negated, %front], -1)
    %p = aten::mul(%x, %cos) %q = aten::mul(%turned, %sin) %y = aten::add(%p, %q)
    return %y })")
                  .after["recognize-big-operators"],
              Not(Contains("rotary")));
}

TEST(Simplifying, DoesNotBringBackWhatTheTargetRulesOut) {
  // Where(flag, x, y), by way of a negation that simplifying would like to
  // undo.
  const auto negate = [](Emitter& e, const Match& m) {
    return e.Op(kWhere, {e.Like(kNot, {m["flag"]}), m["b"], m["a"]}, m.type());
  };
  const Pattern plain =
      Op(kWhere, {Pattern("flag").Where(
                      [](const Value& flag) { return !flag.DefinedBy(kNot); }),
                  "a", "b"});
  const Target target = {
      .name = "odd", .workarounds = {{.pattern = plain, .rewrite = negate}}};
  EXPECT_THAT(Watch("graph(%f: bool[2], %x: f32[2], %y: f32[2]) { %z = "
                    "aten::where(%f, %x, %y) return %z }",
                    {.target = &target})
                  .after["simplify-again"],
              ElementsAre("Not", "Where"));
}

TEST(Target, RefusesANodeThatOnlyALaterPassMakes) {
  const Target target = {
      .name = "static",
      .workarounds = {{.reason = "it has no shapes", .pattern = Op(kShape)}}};
  const Program source =
      ParseProgram("graph(%x: f32[n=2]) { %y = aten::arange(n) return %y }")
          .value();
  EXPECT_THAT(
      DynamoBackend().Export(source, {.target = &target}).status().message(),
      HasSubstr("the target static refuses Shape: it has no shapes"));
}

TEST(Target, TakesWindowsWhoseAttributesAreLeftToTheirDefaults) {
  const auto strip = [](OnnxProgram& model) {
    Walk(model.program.graph, [](Node& node) {
      for (const char* name : {"pads", "strides", "output_padding"})
        node.attrs = WithAttribute(node.attrs, name, {});
    });
    return absl::OkStatus();
  };
  Snapshots seen =
      Watch(R"(graph(%x: f32[1, 1, 4], %w: f32[1, 1, 2]) {
    %a = aten::conv_transpose1d(%x, %w)
    %b = aten::max_pool1d(%a, [2], [1])
    %y = aten::avg_pool1d(%b, [2], [1])
    return %y })",
            {.passes = {{"strip", strip, {.before = "workarounds"}}}});
  EXPECT_THAT(seen.after["final-workarounds"],
              ElementsAre("ConvTranspose", "MaxPool", "AveragePool"));
}

TEST(Folding, WrapsNarrowIntegersAsTheOperatorWould) {
  const Program source = ParseProgram(
                             "graph(%x: f32[1]) { %a = constant(i8[1]{100}) %y "
                             "= aten::add(%a, %a) return %y }")
                             .value();
  const OnnxProgram model = DynamoBackend().Export(source, {}).value();
  ASSERT_NE(model.program.graph.results[0]->constant(), nullptr);
  EXPECT_THAT(model.program.graph.results[0]->constant()->ToInts(),
              ElementsAre(-56));
}

TEST(Pipeline, PutsPassesInTheirPlacesAndLeavesOutOptimizations) {
  const auto idle = [](OnnxProgram&) { return absl::OkStatus(); };
  const Target target = {.name = "mine", .passes = {{"targets-own", idle}}};
  const Snapshots seen =
      Watch("graph(%x: f32[2]) { return %x }",
            {.optimize = false,
             .target = &target,
             .passes = {{"third", idle, {.before = "second"}},
                        {"first", idle, {.after = "simplify"}},
                        {"second", idle, {.after = "simplify"}},
                        {"early", idle, {.before = "lower"}}}});
  EXPECT_THAT(
      seen.order,
      ElementsAre("elaborate", "functionalize", "declare-index-bounds",
                  "store-codes", "early", "lower", "widen-weights", "first",
                  "third", "second", "targets-own", "settle-big-operators",
                  "workarounds", "late-workarounds", "materialize-sizes",
                  "final-workarounds", "outline-modules"));
}

}  // namespace
}  // namespace ferry::onnx_backend
