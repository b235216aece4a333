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
