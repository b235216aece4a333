#include <fstream>
#include <map>

#include "ferry/core/io/json.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::Ferry;
using test::Mentions;
using test::NewPath;
using test::ReadFile;

constexpr char kCnn[] = "tests/pt2/fixtures/2.13/cnn.pt2";
constexpr char kUnsupported[] = "tests/pt2/fixtures/2.13/unsupported.pt2";

TEST(Json, DescribesAnExport) {
  const test::Exit exit = Ferry({"export", kCnn, "-o", NewPath(), "--json",
                                 "--dynamic", "image:0=batch"});
  const auto document = JsonDocument::Parse(exit.out);
  ASSERT_OK(document);
  const Json root = document->root(), shape = root["inputs"].at(0)["shape"];
  EXPECT_EQ(root["ok"].AsBool(), true);
  EXPECT_EQ(root["backend"].text(), "dynamo");
  EXPECT_EQ(shape.at(0).text(), "batch");
  EXPECT_EQ(shape.at(1).AsInt(), 2);
  EXPECT_EQ(root["verification"]["outcome"].text(), "passed");
}

TEST(Json, DescribesEachKindOfFailure) {
  const std::pair<std::vector<std::string>, int> cases[] = {
      {{"export", "missing.pt2", "-o", NewPath(), "--json"}, 1},
      {{"export", kCnn, "--json"}, 2},
      {{"export", kCnn, "-o", NewPath(), "--json", "--rtol=0", "--atol=0"}, 3}};
  for (const auto& [words, code] : cases) {
    const test::Exit exit = Ferry(words);
    const auto document = JsonDocument::Parse(exit.out);
    ASSERT_OK(document);
    EXPECT_EQ(exit.code, code);
    EXPECT_EQ(document->root()["exit_code"].AsInt(), code);
    EXPECT_FALSE(document->root()["output"]);
    EXPECT_EQ(exit.err,
              "error: " + std::string(document->root()["error"].text()) + "\n");
  }
}

TEST(Report, HasTheErrorOfEachLayerAndTheGraph) {
  const std::string path = NewPath("report.json");
  ASSERT_EQ(Ferry({"export", kCnn, "-o", NewPath(), "--report", path}).code, 0);
  const auto document = JsonDocument::Parse(ReadFile(path));
  ASSERT_OK(document);
  const Json root = document->root(),
             first = root["verification"]["layers"].at(0);
  EXPECT_GE(root["verification"]["layers"].items().size(), 3);
  EXPECT_LT(first["max_relative_error"].AsDouble().value_or(1), 1e-5);
  EXPECT_EQ(root["graph"].at(1)["op"].text(), "Conv");
  EXPECT_EQ(root["graph"].at(1)["reads"].at(0).AsInt(), 0);
}

TEST(Report, CountsTheBytesAndTheFusions) {
  const std::string path = NewPath("report.json"), model = NewPath();
  ASSERT_EQ(Ferry({"export", kCnn, "-o", model, "--report", path}).code, 0);
  const auto document = JsonDocument::Parse(ReadFile(path));
  ASSERT_OK(document);
  const Json root = document->root(), fusion = root["fusions"].at(0);
  EXPECT_EQ(root["bytes"].AsInt(), ReadFile(model).size());
  std::map<std::string_view, int64_t> bytes;
  for (const Json weight : root["weights"].items())
    bytes[weight["name"].text()] = weight["bytes"].AsInt().value_or(0);
  EXPECT_EQ(bytes["head.weight"], 3 * 4 * sizeof(float));
  EXPECT_EQ(fusion["layer"].text(), "batch norm");
  EXPECT_EQ(fusion["source_calls"].AsInt(), 1);
  EXPECT_EQ(fusion["nodes"]["Conv"].AsInt(), 1);
}

TEST(Report, SaysWhatWasNotFused) {
  for (const auto& [opset, row] :
       {std::pair("--opset=16", "| Layer norm | plain operators | 0 of 1 |"),
        std::pair("--opset=17",
                  "| Layer norm | LayerNormalization | 1 of 1 |")}) {
    const std::string source = NewPath("norm.txt"), path = NewPath("report.md");
    std::ofstream(source) << R"(graph(%x: f32[2, 4]) {
      %y = aten::layer_norm(%x, [4])
      return %y
    })";
    ASSERT_EQ(Ferry({"export", source, "-o", NewPath(), opset,
                     "--backend=legacy", "--report", path})
                  .code,
              0);
    EXPECT_THAT(ReadFile(path), Mentions({row}));
  }
}

TEST(Report, MarkdownLeadsWithTheVerdictAndFoldsTheRest) {
  const std::string path = NewPath("report.md");
  ASSERT_EQ(Ferry({"export", kCnn, "-o", NewPath(), "--precision=int8",
                   "--report", path})
                .code,
            0);
  const std::string text = ReadFile(path);
  size_t place = 0;
  for (const char* part :
       {"# cnn.pt2", "## Verified", "## Error by layer",
        "## Where the bytes go", "## What was fused", "## What was quantized",
        "<details><summary>Inputs and outputs"}) {
    place = text.find(part, place);
    ASSERT_NE(place, std::string::npos) << part << " in\n" << text;
  }
}

TEST(Report, IsNamedAfterTheModel) {
  for (const auto& [source, title] :
       {std::pair("/data/runs/net.pt2", "# net.pt2\n"),
        std::pair("../smollm2/", "# smollm2\n"),
        std::pair("/hub/models--Org--Tiny-1B/snapshots/12fd",
                  "# Org/Tiny-1B\n"),
        std::pair(".", "# Export\n")}) {
    EXPECT_THAT(Report{.source = source}.ToMarkdown(),
                testing::StartsWith(title));
  }
}

TEST(ReportCommand, GivesWhatTheExportWouldHaveWritten) {
  const std::string json = NewPath("report.json"), model = NewPath();
  ASSERT_EQ(Ferry({"export", kCnn, "-o", model, "--report", json}).code, 0);
  for (const std::string name : {"report.html", "report.md"}) {
    const std::string direct = NewPath(name), converted = NewPath(name);
    ASSERT_EQ(Ferry({"export", kCnn, "-o", model, "--report", direct}).code, 0);
    ASSERT_EQ(Ferry({"report", json, "-o", converted}).code, 0);
    EXPECT_EQ(ReadFile(converted), ReadFile(direct));
  }
  EXPECT_EQ(Ferry({"report", json, "-o", json}).code, 2);
  EXPECT_EQ(Ferry({"report", json, "-o", NewPath("report.txt")}).code, 2);
}

TEST(ReportCommand, RefusesOtherFilesAndSurvivesOddMembers) {
  const auto convert = [](const std::string& content) {
    const std::string json = NewPath("report.json");
    std::ofstream(json) << content;
    return Ferry({"report", json, "-o", NewPath("report.md")}).code;
  };
  EXPECT_EQ(convert("{"), 1);
  EXPECT_EQ(convert(R"({"architectures": []})"), 1);
  EXPECT_EQ(convert(R"({"ok": true, "parts": )" + std::string(100000, '[')), 1);
  EXPECT_EQ(convert(R"({"ok": true, "parts": [3], "weights": [{"bytes": -1}],
                        "verification": {"trials": [[]], "layers": [0]},
                        "quantization": {"layers": [null]}, "fusions": [1]})"),
            0);
}

TEST(Report, IsWrittenOnFailureInEachFormat) {
  for (const std::string name : {"report.html", "report.md", "report.json"}) {
    const std::string path = NewPath(name);
    EXPECT_EQ(
        Ferry({"export", kUnsupported, "-o", NewPath(), "--report", path}).code,
        1);
    EXPECT_THAT(ReadFile(path), Mentions({"dynamo", "legacy", "mylib::swish",
                                          "return self.inner(swish"}))
        << name;
  }
  EXPECT_EQ(Ferry({"export", kCnn, "-o", NewPath(), "--report",
                   NewPath("report.txt")})
                .code,
            2);
}

TEST(Report, NamesFromTheModelStayText) {
  const std::string name = "</script><b>x|*y*\xFF";
  Report report;
  ASSERT_OK(Export(nn::ReLU(), Inputs(Named(name, Ones({2}))), "",
                   {.verify = false, .report = &report}));
  EXPECT_THAT(report.ToHtml(),
              AllOf(Not(Mentions({"<b>"})), Not(Mentions({"src="})),
                    Mentions({"\\u003c/script>"})));
  EXPECT_THAT(report.ToMarkdown(), Mentions({R"(\</script\>\<b\>x\|\*y\*)"}));
  EXPECT_OK(JsonDocument::Parse(report.ToJson()));
}

}  // namespace
}  // namespace ferry
