// Files as users really have them, and commands whose output cannot be written.

#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "ferry/core/io/tensor_formats.h"
#include "ferry/tests/fuzz/archives.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"
#include "ferry/tools/cli/cli.h"
#include "onnx/defs/parser.h"

namespace ferry::test {
namespace {

constexpr char kCnn[] = "tests/pt2/fixtures/2.13/cnn.pt2";

std::string Doubler() {
  return WriteFile("double.txt", R"(
    graph(%x: f32[n=2]) { %y = aten::mul(%x, 2) return %y })");
}

// Two elements of zeros, whatever their size.
std::string Npy(std::string_view type) {
  const std::string header = absl::StrCat(
      "{'descr': ", type, ", 'fortran_order': False, 'shape': (2,), }");
  return absl::StrCat("\x93NUMPY", LittleEndian(1, 2),
                      LittleEndian(header.size(), 2), header,
                      std::string(64, '\0'));
}

std::string ZipFile(const fuzz::Entries& entries) {
  return WriteFile("given.zip", fuzz::Zip(entries, true));
}

TEST(Npz, MayHoldOtherThingsThanTensorsUnlessTheyAreNeeded) {
  const std::string onnx = ExportFile(Doubler(), {}), floats = Npy("'<f4'");
  for (const char* type : {"'<U5'", "'|S3'", "'|O'", "'<M8[D]'", "'<m8[s]'",
                           "'<f16'", "'|V2'", "[('shape', '<f4', (2,))]"}) {
    SCOPED_TRACE(type);
    for (const std::string name : {"x", "arr_0"}) {
      const std::string npz = ZipFile({{"arr_1.npy", Npy(type)},
                                       {"README", "Two zeros."},
                                       {name + ".npy", floats}});
      ExportFile(Doubler(), {"--inputs", npz, "--expected", npz});
      EXPECT_EQ(Ferry({"run", onnx, "--inputs", npz}).code, 0);
    }
    // The other array does not move into the place of this one.
    for (const std::string name : {"x", "arr_0"}) {
      const std::string npz =
          ZipFile({{name + ".npy", Npy(type)}, {"arr_1.npy", floats}});
      const auto blames = Mentions({"cannot use '" + name + "': its elements"});
      EXPECT_THAT(Refusal(Doubler(), {"--inputs", npz}), blames);
    }
  }
  EXPECT_THAT(
      Refusal(Doubler(), {"--inputs", ZipFile({{"s.npy", Npy("'<U5'")}})}),
      Mentions({"holds 0 tensors", "These are no tensors: s"}));
}

TEST(Npz, OfSamplesMayHoldTheirLabelsAsText) {
  const auto error = [](const std::string& name) {
    return Refusal(
        kCnn, {"--precision=int8", "--calibration",
               ZipFile({{name, Npy("'<U5'")}, {"arr_1.npy", Npy("'<f4'")}})});
  };
  EXPECT_THAT(error("labels.npy"), Mentions({"the samples for", "are f32[2]"}));
  EXPECT_THAT(error("arr_0.npy"), Mentions({"cannot use 'arr_0'"}));
}

TEST(InputTypes, AreNamedWhereAnOperatorRefusesThem) {
  const auto error = [](std::string_view type, std::string_view call) {
    return Refusal(WriteFile("m.txt", absl::Substitute(R"(
      graph(%unrelated: f64[1], %x: $0[1, 2]) {
        %w = constant(f32[1, 2]{1, 2})
        %twice = aten::add(%x, %x)
        %y = aten::$1
        return %y
      })",
                                                       type, call)));
  };
  EXPECT_THAT(error("f64", "linear(%twice, %w)"),
              Mentions({"one type; the input x is f64, and the other tensors "
                        "are f32",
                        "astype(numpy.float32)"}));
  EXPECT_THAT(error("u8", "linear(%twice, %w)"), Mentions({"input x is u8"}));
  EXPECT_THAT(error("f32", "embedding(%w, %twice)"),
              Mentions({"indices must be i64", "the input x is f32"}));
  EXPECT_THAT(error("i64", "masked_fill(%w, %twice, 0)"),
              Mentions({"must be bool; the input x is i64"}));
}

TEST(Wrappers, AreToBeUnpacked) {
  for (const std::string name :
       {"model.pt2", "v2/traced.PT", "net-symbol.json", "bert/config.json",
        "model.onnx", "inner.zip", "checkpoint_final"}) {
    EXPECT_THAT(Refusal(ZipFile({{name, ReadFile(kCnn)},
                                 {"__MACOSX/._model.pt2", "fork"}})),
                Mentions({"a zip archive that holds " + name + "; unpack it"}));
  }
  EXPECT_THAT(Refusal(ZipFile({{"model.pt2", ""}, {"x.npy", Npy("'<f4'")}})),
              Mentions({"holds model.pt2;"}));
  EXPECT_THAT(Ferry({"run", ZipFile({{"model.onnx", ""}})}).err,
              Mentions({"holds model.onnx; unpack it"}));
  EXPECT_THAT(Refusal(kCnn, {"--inputs", ZipFile({{"in.npz", "PK"}})}),
              Mentions({"holds in.npz; unpack it"}));
  const std::pair<std::string, std::string> kinds[] = {
      {"gzip", "\x1F\x8B\x08"},
      {"bzip2", "BZh91AY&SY"},
      {"xz", "\xFD\x37zXZ"},
      {"Zstandard", "\x28\xB5\x2F\xFD"},
      {"7-Zip", "7z\xBC\xAF\x27\x1C"},
      {"tar", "model.pt2" + std::string(248, '\0') + "ustar"}};
  for (const auto& [kind, start] : kinds) {
    const std::string path = WriteFile("packed", start + std::string(64, '\0'));
    const auto advice = Mentions({kind, "unpack it first"});
    EXPECT_THAT(Refusal(path), advice);
    EXPECT_THAT(Refusal(kCnn, {"--inputs", path}), advice);
    EXPECT_THAT(Ferry({"run", path}).err, advice);
  }
}

TEST(FullDisk, FailsEveryCommandThatPrints) {
  const std::string model = Doubler(), onnx = ExportFile(model, {});
  const std::vector<std::string> commands[] = {
      {"export", model, "-o", NewPath()},
      {"export", model, "-o", NewPath(), "--json"},
      {"verify", model, onnx, "--json"},
      {"run", onnx, "--inputs", ZipFile({{"x.npy", Npy("'<f4'")}})},
      {"inspect", model},
      {"inspect", onnx, "--target=web", "--json"},
      {"ops"},
      {"export", "--help"},
      {"--version"}};
  for (const std::vector<std::string>& words : commands) {
    std::ofstream full("/dev/full");
    std::ostringstream err;
    EXPECT_EQ(cli::Execute(words, {}, full, err), 1) << words[0];
    EXPECT_EQ(err.str(),
              "error: cannot write to standard output: No space left on "
              "device\n");
  }
}

TEST(FullDisk, FailsOnlyIfAWarningIsLostAndKeepsAnotherStatus) {
  const auto status = [](const std::vector<std::string>& words) {
    std::ofstream full("/dev/full");
    std::ostringstream out;
    return cli::Execute(words, {}, out, full);
  };
  const std::string warns =
      WriteFile("m.txt", "graph(%x: bf16[2]) { %y = aten::neg(%x) return %y }");
  EXPECT_EQ(status({"export", Doubler(), "-o", NewPath()}), 0);
  EXPECT_EQ(Ferry({"export", warns, "-o", NewPath()}).code, 0);
  EXPECT_EQ(status({"export", warns, "-o", NewPath()}), 1);
  EXPECT_EQ(status({"export"}), 2);
}

TEST(Report, ThatCannotBeWrittenGivesAWarning) {
  const std::string report = NewPath("report.json");
  std::filesystem::create_directories(report + "/in_the_way");
  const Exit exit = Ferry({"verify", Doubler(), ExportFile(Doubler(), {}),
                           "--json", "--report", report});
  EXPECT_EQ(exit.code, 0);
  EXPECT_THAT(exit.err, Mentions({"warning: ", report}));
}

// Runs the command with a last word that names a pipe, which gives `content`
// this many times.
Exit FerryOnPipe(std::vector<std::string> words, const std::string& content,
                 size_t times = 1) {
  words.push_back(NewPath("pipe"));
  EXPECT_EQ(mkfifo(words.back().c_str(), 0600), 0);
  const std::jthread writer([&] {
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    std::ofstream pipe(words.back());
    for (size_t i = 0; i < times && pipe; ++i) pipe << content;
  });
  return Ferry(words);
}

TEST(Pipes, GiveTheSameExportAsAFile) {
  const std::string path = NewPath();
  ASSERT_EQ(FerryOnPipe({"export", "-o", path}, ReadFile(kCnn)).code, 0);
  EXPECT_TRUE(ReadFile(path) == ReadFile(ExportFile(kCnn, {})));
}

TEST(Pipes, HaveALimit) {
  EXPECT_THAT(FerryOnPipe({"inspect"}, std::string(1 << 20, 'y'), SIZE_MAX).err,
              Mentions({"at most 2 GiB", "save it to a file"}));
}

TEST(Pipes, AreRefusedForAFileThatIsReadTwice) {
  const std::string pipe = NewPath("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_THAT(Ferry({"verify", kCnn, pipe}).err, Mentions({"is a pipe"}));
}

std::string Function(std::string_view name, std::string_view body) {
  return absl::Substitute(
      R"(<domain: "my", opset_import: ["": 20, "my": 1]>
         $0 <g> (x) => (y) { $1 })",
      name, body);
}

// f0 calls f1 as `body` says, in which $0 is the callee, and so on to `last`.
std::string Chain(int length, std::string_view body,
                  std::string_view last = "y = Neg(x)") {
  std::string text = Function(absl::StrCat("f", length), last);
  for (int i = 0; i < length; ++i) {
    text += Function(absl::StrCat("f", i),
                     absl::Substitute(body, absl::StrCat("my.f", i + 1)));
  }
  return text;
}

TEST(Functions, MayNotRecurseOrExpandWithoutLimit) {
  const std::pair<std::string, std::string> cases[] = {
      {Function("f0", "y = my.f0(x)"), "my::f0 calls my::f0"},
      {Chain(2, "y = $0(x)", "y = my.f0(x)"),
       "my::f0 calls my::f1 calls my::f2 calls my::f0"},
      {Function("f0",
                "y = If(x) <then_branch = b () => (r) { r = my.f0(x) }, "
                "else_branch = b () => (r) { r = Not(x) }>"),
       "recursive"},
      {Chain(20'000, "y = $0(x)"), "nested more than 64 deep"},
      {Chain(40, "t = $0(x) y = $0(t)"), "expands to more than"},
      // Each doubles the subgraph that it is given, with a single call.
      {Chain(40,
             "y = $0 <g = b () => (r) { r = If(x) <then_branch: graph = @g, "
             "else_branch: graph = @g> }> (x)",
             "y = If(x) <then_branch: graph = @g, else_branch: graph = @g>"),
       "expands to more than"}};
  for (const auto& [functions, cause] : cases) {
    EXPECT_THAT(
        Refusal(Doubler(), {"--custom-ops", WriteFile("ops.txt", functions)}),
        Mentions({"ops.txt", cause}));
    const std::string text = absl::StrCat(
        R"(<ir_version: 9, opset_import: ["": 20, "my": 1]>
           main (float[2] x) => (float[2] y) { y = my.f0(x) })",
        functions);
    onnx::ModelProto model;
    ASSERT_TRUE(onnx::OnnxParser::Parse(model, text.c_str()).IsOK());
    const std::string path = WriteFile("m.onnx", model.SerializeAsString());
    EXPECT_THAT(Ferry({"run", path}).err, Mentions({cause}));
    EXPECT_THAT(Ferry({"verify", Doubler(), path}).err, Mentions({cause}));
  }
  EXPECT_OK(Extensions().AddFunctions(Chain(63, "y = $0(x)")));
  EXPECT_OK(Extensions().AddFunctions(Chain(10, "t = $0(x) y = $0(t)")));
}

TEST(Functions, MayNotRecurseThroughAnotherFile) {
  Extensions extensions;
  ASSERT_OK(extensions.AddFunctions(Function("a", "y = my.b(x)")));
  EXPECT_THAT(ErrorOf(extensions.AddFunctions(Function("b", "y = my.a(x)"))),
              Mentions({"my::a calls my::b calls my::a"}));
  EXPECT_OK(extensions.AddFunctions(Function("b", "y = Neg(x)")));
}

}  // namespace
}  // namespace ferry::test
