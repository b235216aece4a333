#include <sys/resource.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ferry/core/io/pickle.h"
#include "ferry/core/io/value_files.h"
#include "ferry/tests/fuzz/archives.h"
#include "ferry/tests/support/support.h"

namespace ferry {
namespace {

using test::ErrorOf;
using test::Ferry;
using test::Mentions;
using test::NewPath;
using test::ReadFile;
using test::WriteFile;

std::string Fixture(const std::string& name) {
  return "tests/pt2/fixtures/" + name;
}

std::string ExportOf(const std::string& source) {
  const std::string path = NewPath();
  const test::Exit exit = Ferry({"export", source, "-o", path});
  EXPECT_EQ(exit.code, 0) << exit.err;
  return ReadFile(path);
}

// The archive, with `from` replaced in each of its entries.
std::string Edited(const std::string& fixture, std::string_view from,
                   std::string_view to) {
  fuzz::Entries entries = fuzz::Unzip(Fixture(fixture));
  for (auto& [name, content] : entries)
    absl::StrReplaceAll({{from, to}}, &content);
  return WriteFile("edited.pt2", fuzz::Zip(entries));
}

std::string Repeated(std::string_view text, size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(BadFiles, CorruptedWeightIsCaughtByItsChecksum) {
  for (const std::string version : {"2.6", "2.8", "2.13"}) {
    const std::string path = Fixture(version + "/tied.pt2");
    const auto source = LoadModel(path);
    ASSERT_OK(source);
    std::string content = ReadFile(path);
    const size_t at = content.find(
        source->graph.nodes[0]->arg(0).tensor()->bytes().view().substr(0, 64));
    ASSERT_NE(at, std::string::npos);
    content[at + 5] ^= 1;
    EXPECT_THAT(ErrorOf(LoadModel(WriteFile("model.pt2", content))),
                Mentions({"does not match its checksum"}))
        << version;
  }
}

TEST(BadFiles, OnlyInspectSkipsTheChecksumOfALargeWeight) {
  const std::string padding = Repeated("padding.", 10000);
  fuzz::Entries entries = fuzz::Unzip(Fixture("2.13/tied.pt2"));
  for (auto& [name, content] : entries) {
    if (name.ends_with("/weight_0")) content += padding;
  }
  std::string content = fuzz::Zip(entries);
  const size_t at = content.find(padding);
  ASSERT_NE(at, std::string::npos);
  const auto damaged_at = [&](size_t offset) {
    std::string copy = content;
    copy[offset] ^= 1;
    return WriteFile("model.pt2", copy);
  };
  const std::string path = damaged_at(at - 1);
  EXPECT_THAT(Ferry({"inspect", path}).out, Mentions({"a source model"}));
  const auto mismatch = Mentions({"does not match its checksum"});
  EXPECT_THAT(Ferry({"export", path, "-o", NewPath(), "--no-verify"}).err,
              mismatch);
  EXPECT_THAT(Ferry({"verify", path, NewPath()}).err, mismatch);
  EXPECT_THAT(Ferry({"inspect", damaged_at(content.find("aten."))}).err,
              mismatch);
}

TEST(BadFiles, OffsetsAndStridesAreCheckedAgainstTheirStorage) {
  EXPECT_THAT(ErrorOf(LoadModel(
                  Edited("2.13/tied.pt2", R"("storage_offset": {"as_int": 43})",
                         R"("storage_offset": {"as_int": 143})"))),
              Mentions({"strided reaches outside its storage"}));
  EXPECT_THAT(ErrorOf(LoadModel(Edited("2.13/tied.pt2", R"({"as_int": 20})",
                                       R"({"as_int": 4611686018427387904})"))),
              Mentions({"strided reaches outside its storage"}));
}

TEST(BadFiles, PickleMayNameNoOtherGlobal) {
  EXPECT_THAT(ErrorOf(ReadPickle("\x80\x02"
                                 "cmylib\nhelper\n)R.",
                                 {})),
              Mentions({"mylib.helper"}));
}

TEST(BadFiles, ArchiveThatWasZippedAgainReadsTheSame) {
  for (const std::string version : {"2.6", "2.8", "2.13"}) {
    const std::string path = Fixture(version + "/cnn.pt2");
    fuzz::Entries moved = {{"__MACOSX/._model", "x"}};
    for (const auto& [name, content] : fuzz::Unzip(path))
      moved["my model/" + name] = content;
    EXPECT_EQ(
        ExportOf(WriteFile("again.zip", fuzz::Zip(moved, /*deflate=*/true))),
        ExportOf(path))
        << version;
  }
}

TEST(BadFiles, CompressedFortranOrderedNpzReadsTheSame) {
  const std::string header =
      "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3), }\n";
  const std::string array =
      absl::StrCat(std::string_view("\x93NUMPY\1\0", 8),
                   std::string(1, static_cast<char>(header.size())),
                   std::string(1, '\0'), header, "\1\4\2\5\3\6");
  const auto file = ReadTensorFile(
      WriteFile("in.npz", fuzz::Zip({{"x.npy", array}}, /*deflate=*/true)));
  ASSERT_OK(file);
  EXPECT_THAT(file->tensors.at(0).tensor.ToInts(),
              testing::ElementsAre(1, 2, 3, 4, 5, 6));
}

struct OddNames : nn::Module {
  nn::Child<nn::Linear> layer = Add("层 \"één\"", nn::Linear(64, 64));

  Dict forward(const Tensor& x) const { return {{"вы'вод 1", layer(x)}}; }
};

TEST(BadFiles, NamesMayHaveSpacesQuotesAndAnyLetters) {
  const OddNames model;
  const std::string path = NewPath("mō del's \"x\".onnx");
  ASSERT_OK(Export(model, Inputs(Named("入 力:a=b", Randn({2, 64}))), path,
                   {.dynamic_shapes = Sizes{kNone, 64},
                    .keep_modules = {"层 \"één\""},
                    .external_data = true}));
  test::ExpectRuns(path, model, Randn({3, 64}));
  const std::string source =
      WriteFile("源 'a'.pt2", ReadFile(Fixture("2.13/cnn.pt2")));
  EXPECT_THAT(
      Ferry({"export", source, "-o", path, "--dynamic", " image : 0 = 批量"})
          .out,
      Mentions({"f32[批量, 2"}));
}

// Each must be refused within a gigabyte more of memory and 60 seconds of work.
void ExpectQuickRefusal(const std::string& path, const std::string& cause) {
  const auto capped = [&] {
    const rlimit seconds = {60, 60};
    setrlimit(RLIMIT_CPU, &seconds);
#if !defined(__SANITIZE_ADDRESS__) && \
    !defined(FERRY_TSAN)  // They reserve terabytes.
    const rlim_t bytes =
        std::stoull(ReadFile("/proc/self/statm")) * getpagesize() + (1 << 30);
    const rlimit memory = {bytes, bytes};
    setrlimit(RLIMIT_AS, &memory);
#endif
    const test::Exit exit = Ferry({"export", path, "-o", NewPath()});
    std::fputs(exit.err.substr(0, 400).c_str(), stderr);
    _exit(exit.code);
  };
  EXPECT_EXIT(capped(), testing::ExitedWithCode(1), cause);
}

TEST(Limits, OnNesting) {
  ExpectQuickRefusal(WriteFile("m.txt", "graph(%x: f32[2]) { %y = aten::cat(" +
                                            Repeated("[", 1'000'000)),
                     "nest");
  ExpectQuickRefusal(
      WriteFile("m.txt", "graph(%x: f32[2]) {" +
                             Repeated("prim::If(%x) region() {", 100'000)),
      "nest");
  ExpectQuickRefusal(Edited("2.13/cnn.pt2", R"({"graph_module": )",
                            R"({"a": )" + Repeated("[", 1'000'000)),
                     "JSON|deep");
}

TEST(Limits, OnCounts) {
  const std::string pickle = "\x80\x02" + Repeated("N", 5'000'000) + ".";
  fuzz::Entries entries = fuzz::Unzip(Fixture("2.6/cnn.pt2"));
  entries["serialized_state_dict.pt"] =
      fuzz::Zip({{"archive/data.pkl", pickle}});
  ExpectQuickRefusal(WriteFile("m.pt2", fuzz::Zip(entries)),
                     "too many|more than");
  ExpectQuickRefusal(
      WriteFile(
          "m.txt",
          "graph(%x: f32[1000000000]) { %y = aten::unbind(%x) return %y }"),
      "1000000000 results");
}

TEST(Limits, OnInflatedSize) {
  std::string archive =
      fuzz::Zip(fuzz::Unzip(Fixture("2.6/cnn.pt2")), /*deflate=*/true);
  for (size_t at = 0;
       (at = archive.find("PK\1\2", at + 1)) != std::string::npos;)
    archive.replace(at + 24, 4, "\xF0\xFF\xFF\xFF");
  ExpectQuickRefusal(WriteFile("m.pt2", archive), "claims to inflate");
}

TEST(Limits, OnEntriesThatOverlap) {
  std::string archive = fuzz::Zip({{"a", std::string(1000, 'x')}, {"b", ""}});
  archive.replace(archive.rfind("PK\1\2") + 20, 4,
                  archive.substr(archive.find("PK\1\2") + 20, 4));
  ExpectQuickRefusal(WriteFile("m.pt2", archive), "claim more bytes");
}

TEST(Limits, OnTensorSize) {
  ExpectQuickRefusal(WriteFile("m.txt",
                               "graph(%x: f32[1]) { %y = aten::repeat(%x, "
                               "[4000000000, 4000000000]) return %y }"),
                     "too large");
}

TEST(Limits, FoldingAndVerificationLeaveAHugeTensorAlone) {
  const std::string path = NewPath();
  const test::Exit exit =
      Ferry({"export", WriteFile("m.txt", R"(graph(%x: f32[1]) {
      %big = aten::ones([1000000, 1000000])
      %sines = aten::sin(%big)
      %y = aten::add(%x, %sines)
      return %y })"),
             "-o", path});
  EXPECT_THAT(exit.err, Mentions({"not checked", "does not fit in memory"}));
  EXPECT_LT(ReadFile(path).size(), 1000);
}

TEST(Limits, InputTooLargeToInventIsNotChecked) {
  const test::Exit exit = Ferry(
      {"export",
       WriteFile(
           "m.txt",
           "graph(%x: f32[1000000, 1000000]) { %y = aten::sin(%x) return %y }"),
       "-o", NewPath()});
  EXPECT_EQ(exit.code, 0);
  EXPECT_THAT(exit.err, Mentions({"not checked", "too large"}));
}

TEST(Limits, DeepGraphNeedsNoDeepStack) {
  constexpr int kDepth = 30'000;
  std::string text = "graph(%v0: f32[n=2, 3]) {\n";
  for (int i = 0; i < kDepth; ++i)
    absl::StrAppend(&text, "%v", i + 1,
                    i % 100 == 0 ? " = aten::sin(%v" : " = aten::t(%v", i,
                    ")\n");
  absl::StrAppend(&text, "return %v", kDepth, "}");
  EXPECT_OK(Export(test::Parse(text), NewPath(),
                   {.optimize = false, .verify = false}));
}

}  // namespace
}  // namespace ferry
