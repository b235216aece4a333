// `ferry inspect --target`, on the files of other exporters and on Ferry's own.

#include "ferry/tests/documented_targets/onnx_text.h"
#include "nlohmann/json.hpp"

namespace ferry::test {
namespace {

using Remedy = Inspection::Remedy;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;

constexpr char kDeterminant[] = "(float[2,2] x) => (y) { y = Det(x) }";

nlohmann::json Inspected(const std::string& path,
                         const std::string& target = "tensorrt") {
  return nlohmann::json::parse(
      Ferry({"inspect", path, "--target", target, "--json"}).out);
}

TEST(Inspect, ListsEachObstacleWithItsNodesAndTheirLines) {
  onnx::ModelProto model = OnnxModel(
      "(float[2,2] x, int32[2] i) => (y, z, w) { [first] y = Det(x) z = Det(x) "
      "w = BitwiseNot(i) }");
  onnx::StringStringEntryProto& trace =
      *model.mutable_graph()->mutable_node(0)->add_metadata_props();
  trace.set_key("pkg.torch.onnx.stack_trace");
  trace.set_value("File \"net.py\", line 7, in forward\n    return x.det()");
  model.mutable_graph()->mutable_node(1)->set_doc_string(
      "/lib/torch/nn/module.py(15): _call\nold.py(12): forward\n");
  const std::string path = OnnxFile(model);
  const Exit text = Ferry({"inspect", path, "--target=tensorrt"});
  EXPECT_EQ(text.code, 0);
  EXPECT_THAT(
      text.out,
      Mentions({"has 2 obstacles for the target tensorrt", "documentation only",
                "bitwise: 1 node", "Ferry rewrites this",
                "missing-operators: 2 nodes", "Ferry has no rewrite",
                "first (Det) at net.py:7: return x.det()",
                "z (Det) at old.py:12"}));
  const nlohmann::json missing = Inspected(path)["obstacles"][1];
  EXPECT_EQ(missing["row"], "missing-operators");
  EXPECT_EQ(missing["remedy"], "none");
  EXPECT_EQ(missing["count"], 2);
  EXPECT_EQ(missing["nodes"][0]["location"]["line"], 7);
}

TEST(Inspect, SeesIntoBranchesAndFunctions) {
  const nlohmann::json found = Inspected(OnnxFile(R"(
      (bool c, int32[2] x) => (y) {
        y = If(c) <then_branch = a () => (r) { r = local.Outer(x) },
                   else_branch = b () => (s) { s = BitwiseNot(x) }> }
      <domain: "local", opset_import: ["local": 1]> Outer (x) => (y) { y = local.Inner(x) }
      <domain: "local", opset_import: ["": 18]> Inner (x) => (y) { y = BitwiseOr(x, x) })"));
  ASSERT_EQ(found["obstacles"].size(), 1);
  EXPECT_EQ(found["obstacles"][0]["count"], 2);
  EXPECT_EQ(found["not_judged"].size(), 0);
}

TEST(Inspect, SaysWhatItCouldNotJudge) {
  const std::string path = OnnxFile(
      "(float[] x, float[n] v, int64[1] k) => (a, b, c) { g = "
      "com.microsoft.FastGelu(v) "
      "a = Relu(g) b = GridSample(x, x) c, i = TopK(v, k) }");
  const nlohmann::json found = Inspected(path);
  ASSERT_EQ(found["not_judged"].size(), 3);
  const auto expect = [&](int i, const char* missing, const char* op,
                          const char* row) {
    const nlohmann::json& group = found["not_judged"][i];
    EXPECT_EQ(group["missing"], missing);
    EXPECT_THAT(group["nodes"].dump(), Mentions({op}));
    EXPECT_THAT(group["rows"].dump(), Mentions({row}));
  };
  expect(0, "type", "Relu", "doubles");
  expect(1, "rank", "GridSample", "sampling-of-volumes");
  expect(2, "size", "TopK", "other-top-k");
  EXPECT_THAT(
      Ferry({"inspect", path, "--target=portable"}).out,
      Mentions({"some nodes were not judged", "is not ONNX's", "FastGelu"}));
}

TEST(Inspect, DoesNotPromiseARefusalThatShapesCouldAvert) {
  EXPECT_THAT(
      ObstaclesIn(OnnxFile("(float[] x) => (y) { y = DFT(x) }"), "tensorrt"),
      ElementsAre(Pair("other-dft", Remedy::kUnknown)));
}

TEST(Inspect, TellsOfSizesThatAnExportWouldDeclare) {
  const std::string path = OnnxFile(
      "(float[n] x) => (float[n] y) <int64[n] i> { k = Shape(x) y, i = TopK(x, "
      "k) }");
  EXPECT_THAT(ObstaclesIn(path, "tensorrt"),
              ElementsAre(Pair("dynamic-top-k", Remedy::kDeclare)));
}

TEST(Inspect, ReadsWeightsOfText) {
  const std::string path = OnnxFile(
      R"((string[1] x) => (y) <string[1] s = {"a"}> { y = Equal(x, s) })");
  EXPECT_THAT(ObstaclesIn(path, "tensorrt"),
              ElementsAre(Pair("other-types", Remedy::kNone),
                          Pair("types-of-ports", Remedy::kNone)));
}

TEST(Inspect, TakesNoTimeForEachElementOfALongVector) {
  const nlohmann::json found = Inspected(OnnxFile(
      "(int64[4000000000] x) => (y, z) { y = Add(x, x) z = Expand(x, x) }"));
  ASSERT_EQ(found["not_judged"].size(), 1);
  EXPECT_EQ(found["not_judged"][0]["nodes"][0]["op"], "Expand");
}

TEST(Inspect, ReadsOldOpsets) {
  const std::string path =
      OnnxFile("(float[4000] x) => (y) { y, i = TopK<k=4000>(x) }", 8);
  EXPECT_THAT(ObstaclesIn(path, "tensorrt"),
              ElementsAre(Pair("large-top-k", Remedy::kRewrite),
                          Pair("opsets", Remedy::kNone)));
}

TEST(Inspect, TriesTheRowsOfFerrysOwnOperatorsOnOnnxs) {
  const std::string path = OnnxFile(
      "(float[3,2] x, float[2] w, bfloat16[1] h) => (y, z) <int64[1] s = {3}> "
      "{ "
      "y = LayerNormalization(x, w) z = Expand(h, s) }");
  EXPECT_THAT(ObstaclesIn(path, "portable"),
              ElementsAre(Pair("layer-norm-of-short-rows", Remedy::kRewrite),
                          Pair("types-of-repeats", Remedy::kRewrite)));
}

TEST(Inspect, TakesFerrysGuardsAsAppliedOnlyInFerrysFiles) {
  const std::string path = NewPath();
  ASSERT_OK(Export(
      Parse("graph(%x: f32[n=2]) { %y = aten::erf(%x) return %y }"), path));
  EXPECT_THAT(ObstaclesIn(path, "portable"), IsEmpty());
  EXPECT_THAT(ObstaclesIn(path, "web"), IsEmpty());
  EXPECT_THAT(
      ObstaclesIn(OnnxFile("(float[2] x) => (y) { y = Erf(x) }"), "web"),
      ElementsAre(Pair("erf-of-nan", Remedy::kRewrite)));
}

TEST(Inspect, FollowsAUsersTarget) {
  namespace ob = onnx_backend;
  Extensions extensions;
  extensions.AddTarget({.name = "tiny",
                        .workarounds = {{.name = "no-det",
                                         .reason = "Det is slow",
                                         .pattern = ob::Op("Det")}}});
  EXPECT_THAT(
      Ferry({"inspect", OnnxFile("(x) => (y) { y = Det(x) }"), "--target=tiny"},
            extensions)
          .out,
      Mentions({"no-det: 1 node", "Det is slow."}));
}

TEST(Inspect, KeepsNamesAsText) {
  onnx::ModelProto model = OnnxModel(kDeterminant);
  model.mutable_graph()->mutable_node(0)->set_name("a\n\x1b[2J\xc2\x9b\"\xff");
  const std::string path = OnnxFile(model);
  EXPECT_THAT(Ferry({"inspect", path, "--target=tensorrt"}).out,
              Mentions({R"(a\x0a\x1b[2J\x9b")"}));
  EXPECT_EQ(Inspected(path)["obstacles"][0]["nodes"][0]["name"],
            "a\n\x1b[2J\xc2\x9b\"\uFFFD");
}

TEST(Inspect, FailsOnAnObstacleOnlyIfStrict) {
  const std::string path = OnnxFile(kDeterminant);
  const Exit strict = Ferry({"inspect", path, "--target=tensorrt", "--strict"});
  EXPECT_EQ(strict.code, 1);
  EXPECT_THAT(strict.err, Mentions({"has 1 obstacle"}));
  EXPECT_EQ(Ferry({"inspect", path, "--target=web", "--strict"}).code, 0);
}

TEST(Inspect, NamesTheCauseOfBadInput) {
  const std::string path = OnnxFile(kDeterminant);
  EXPECT_EQ(Ferry({"inspect", path, "--json"}).code, 2);
  const Exit unknown = Ferry({"inspect", path, "--target=abacus"});
  EXPECT_EQ(unknown.code, 2);
  EXPECT_THAT(unknown.err, Mentions({"no target 'abacus'", "tensorrt"}));
  const nlohmann::json source =
      Inspected(WriteFile("net.txt", "graph(%x: f32[1]) { return %x }"));
  EXPECT_EQ(source["exit_code"], 1);
  EXPECT_THAT(source["error"].dump(),
              Mentions({"not an ONNX model", "ferry export"}));
  EXPECT_THAT(Inspected(OnnxFile(R"((float[2] x) => (y) { y = local.F(x) }
      <domain: "local", opset_import: ["local": 1]> F (x) => (y) { y = local.F(x) })"))
                  ["error"]
                      .dump(),
              Mentions({"recursive"}));
}

TEST(Inspect, DoesNotJudgeAMalformedNode) {
  const std::string path = OnnxFile(
      "(float[2] x, bool c) => (a, b, d) { a = MaxPool(x) b = If(c) t = "
      "Transpose() d = MatMul(t, x) }");
  for (const onnx_backend::Target* target : onnx_backend::BuiltInTargets()) {
    const nlohmann::json group =
        Inspected(path, target->name)["not_judged"].back();
    EXPECT_EQ(group["missing"], "definition");
    EXPECT_EQ(group["count"], 3);
    EXPECT_EQ(group["nodes"][0]["op"], "MaxPool");
  }
}

TEST(Inspect, DoesNotTrustTheTypesAfterAnUnknownOperator) {
  const std::string path = OnnxFile(
      R"((float[1,9] x, float[1,1,3,3] v) => (float[1,1,3] a, float[1,1,5,5] b) {
      f = local.Unknown(x)
      a = MaxPool<kernel_shape=[2], dilations=[2]>(x)
      b = ConvTranspose<strides=[3], output_padding=[3,3]>(v, v) })");
  for (const onnx_backend::Target* target : onnx_backend::BuiltInTargets()) {
    const nlohmann::json group =
        Inspected(path, target->name)["not_judged"].back();
    EXPECT_EQ(group["missing"], "definition");
    EXPECT_THAT(group["nodes"].dump(), Mentions({"MaxPool", "ConvTranspose"}));
  }
}

TEST(Inspect, TakesFerrysArithmeticOnSizesAsItIs) {
  const std::string path = NewPath();
  ASSERT_OK(
      Export(Parse("graph(%x: f32[n=7]) { %s = aten::slice(%x, 0, 0, 5) %k = "
                   "aten::sym_size(%s, 0) %y = aten::ones([%k]) return %y }"),
             path));
  EXPECT_THAT(ReadFile(path), Mentions({"Min"}));
  EXPECT_THAT(ObstaclesIn(path, "portable"), IsEmpty());
}

TEST(Export, RecordsItsTargetUnlessThatIsPortable) {
  const std::string source = WriteFile(
                        "net.txt",
                        "graph(%x: f32[1]) { %y = aten::neg(%x) return %y }"),
                    path = NewPath();
  const auto report = [&](const std::string& target) {
    return nlohmann::json::parse(
        Ferry({"export", source, "-o", path, "--target", target, "--json"})
            .out);
  };
  EXPECT_EQ(report("web")["target"], "web");
  EXPECT_EQ(Inspected(path)["made_for"], "web");
  EXPECT_TRUE(report("portable")["target"].is_null());
  EXPECT_THAT(ReadFile(path), Not(Mentions({"ferry.target"})));
}

}  // namespace
}  // namespace ferry::test
