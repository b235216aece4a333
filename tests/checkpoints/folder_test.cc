// What an exported folder holds, and how it is published.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/io/value_files.h"
#include "ferry/tests/support/checkpoints.h"
#include "onnx/onnx_pb.h"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Key;
using testing::Not;

std::map<std::string, std::string> FilesIn(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory())
      files[entry.path().lexically_relative(folder)] = ReadFile(entry.path());
  }
  return files;
}

std::string FolderOf(const std::string& checkpoint,
                     const ExportOptions& options = {}) {
  std::string out = NewPath("out");
  EXPECT_OK(ExportCheckpoint(checkpoint, out, options));
  return out;
}

onnx::GraphProto GraphOf(const std::string& checkpoint) {
  return ModelFile::Open(FolderOf(checkpoint) + "/onnx/model.onnx")
      ->proto()
      .graph();
}

TEST(Folders, HoldWhatLoadersRead) {
  const std::string copy = CopyOfFixture("llama");
  for (const char* name :
       {"tokenizer.json", "chat_template.jinja", "README.md"})
    Overwrite(fs::path(copy) / name, "{}");
  auto files = FilesIn(FolderOf(copy, {.external_data = true}));
  EXPECT_THAT(files,
              ElementsAre(Key("chat_template.jinja"), Key("config.json"),
                          Key("ferry_manifest.json"), Key("genai_config.json"),
                          Key("generation_config.json"), Key("onnx/model.onnx"),
                          Key("onnx/model.onnx_data"), Key("tokenizer.json")));
  EXPECT_THAT(files["config.json"],
              Mentions({"transformers.js_config", R"("model.onnx": 1)"}));
  EXPECT_THAT(files["genai_config.json"],
              Mentions({R"("filename": "onnx/model.onnx")",
                        R"("num_key_value_heads": 2)"}));
}

TEST(Folders, ADecoderForOnnxRuntimeSharesItsCacheBuffers) {
  const auto settings = [](const char* name, ExportOptions options) {
    options.verify = false;
    return FilesIn(FolderOf(Fixture(name), options))["genai_config.json"];
  };
  const std::string shares = R"("past_present_share_buffer": true)";
  for (const char* name : {"llama3_rope", "gemma3_defaults", "gpt2",
                           "gpt_neox_v4", "phi3_window_partial_rope"})
    EXPECT_THAT(settings(name, {.target = "onnxruntime"}), Mentions({shares}))
        << name;
  EXPECT_THAT(settings("gpt2", {}), testing::Not(Mentions({shares})));
  // Its heads have a size of 4, which GroupQueryAttention does not take.
  EXPECT_THAT(settings("llama", {.target = "onnxruntime"}),
              testing::Not(Mentions({shares})));
}

TEST(Folders, NameTheHeadOfTheTask) {
  const std::string out = NewPath("out");
  ASSERT_OK(ExportCheckpoint(Fixture("llama"), out, {}, "feature-extraction"));
  EXPECT_THAT(ReadFile(out + "/config.json"), Mentions({"\"LlamaModel\""}));
  EXPECT_FALSE(fs::exists(out + "/genai_config.json"));
}

TEST(Folders, ADecoderThatGivesNoCacheIsNotOfferedToGenAi) {
  const std::string out = FolderOf(Fixture("llama"), {.outputs = {"logits"}});
  EXPECT_FALSE(fs::exists(out + "/genai_config.json"));
}

TEST(Folders, AnExportIsNotTakenForACheckpoint) {
  EXPECT_THAT(Ferry({"inspect", FolderOf(Fixture("bert_model"))}).err,
              Mentions({"an export already"}));
}

TEST(Folders, ASnapshotInTheCacheGivesTheSameBytes) {
  const fs::path repository = NewPath("models--a--b"),
                 snapshot = repository / "snapshots/1234";
  fs::create_directories(snapshot);
  int count = 0;
  for (const auto& [name, content] : FilesIn(Fixture("llama_sharded"))) {
    const std::string blob = absl::StrCat("blobs/", count++);
    Overwrite(repository / blob, content);
    fs::create_symlink("../../" + blob, snapshot / name);
  }
  EXPECT_EQ(FilesIn(FolderOf(snapshot)),
            FilesIn(FolderOf(Fixture("llama_sharded"))));
  EXPECT_THAT(ErrorOf(ExportCheckpoint(repository, NewPath("out"))),
              Mentions({"one of the folders in", "snapshots"}));
}

TEST(Folders, ATiedTableIsStoredOnce) {
  // A table of a few kilobytes would be stored transposed too.
  const std::string copy =
      CopyOfFixture("llama_tied_only_head_stored", R"("vocab_size": 1000)");
  const absl::StatusOr<TensorFile> file =
      ReadTensorFile(copy + "/model.safetensors");
  std::vector<ValueInfo> names;
  std::vector<HostValue> weights;
  for (const auto& [name, weight] : file->tensors) {
    names.push_back({name});
    weights.emplace_back(name == "lm_head.weight"
                             ? Randn({1000, 16}).to(DType::kBF16).data()
                             : weight);
  }
  ASSERT_OK(WriteValues(copy + "/model.safetensors", names, weights));
  const onnx::GraphProto graph = GraphOf(copy);
  std::vector<std::string> tables;
  for (const onnx::TensorProto& weight : graph.initializer()) {
    if (weight.dims_size() == 2 && !weight.name().starts_with("model.layers."))
      tables.push_back(weight.name());
  }
  EXPECT_THAT(tables, testing::SizeIs(1));
}

TEST(Folders, AnExpertGetsOnlyItsOwnTokens) {
  const onnx::GraphProto graph = GraphOf(Fixture("mixtral"));
  std::map<std::string, std::string> makers;
  int products = 0;
  for (const onnx::NodeProto& node : graph.node()) {
    makers[node.output(0)] = node.op_type();
    if (node.input_size() < 2 ||
        node.input(1).find(".w1.") == std::string::npos)
      continue;
    ++products;
    EXPECT_EQ(makers[node.input(0)], "Gather");
  }
  EXPECT_GT(products, 2);
}

TEST(Folders, AnotherExportReplacesOnlyFerrysFiles) {
  const std::string out = FolderOf(Fixture("t5"), {.external_data = true});
  Overwrite(out + "/notes.txt", "mine");
  Overwrite(out + "/onnx/model_q4.onnx", "mine");
  ASSERT_OK(ExportCheckpoint(Fixture("llama"), out));
  auto expected = FilesIn(FolderOf(Fixture("llama")));
  expected["notes.txt"] = expected["onnx/model_q4.onnx"] = "mine";
  EXPECT_EQ(FilesIn(out), expected);
}

TEST(Folders, AnotherProgramsFileIsNotOverwritten) {
  const std::string out = NewPath("out");
  Overwrite(out + "/onnx/model.onnx", "mine");
  EXPECT_THAT(ErrorOf(ExportCheckpoint(Fixture("llama"), out)),
              Mentions({"onnx/model.onnx is in the way"}));
  EXPECT_THAT(FilesIn(out),
              ElementsAre(testing::Pair("onnx/model.onnx", "mine")));
}

TEST(Folders, AManifestCannotNameFilesOutside) {
  const std::string out = NewPath("out");
  Overwrite(out + "/../precious", "mine");
  Overwrite(out + "/ferry_manifest.json",
            R"({"format": 1, "files": ["../precious"]})");
  EXPECT_THAT(ErrorOf(ExportCheckpoint(Fixture("llama"), out)),
              Mentions({"must be a file in the folder"}));
  EXPECT_EQ(ReadFile(out + "/../precious"), "mine");
}

TEST(Folders, AFailedVerificationChangesNothing) {
  const std::string out = FolderOf(Fixture("llama"));
  const auto before = FilesIn(out);
  const Exit exit =
      Ferry({"export", Fixture("t5"), "-o", out, "--rtol=0", "--atol=0"});
  EXPECT_EQ(exit.code, 3) << exit.err;
  EXPECT_EQ(FilesIn(out), before);
}

TEST(Folders, TheOutputIsNeitherAFileNorTheCheckpoint) {
  const std::string copy = CopyOfFixture("llama");
  EXPECT_THAT(ErrorOf(ExportCheckpoint(copy, copy + "/")),
              Mentions({"would change the checkpoint"}));
  EXPECT_THAT(ErrorOf(ExportCheckpoint(copy, NewPath("model.onnx"))),
              Mentions({"becomes a folder"}));
  EXPECT_THAT(ErrorOf(ExportCheckpoint(copy, WriteFile("file", ""))),
              Mentions({"is not a folder"}));
}

TEST(Folders, VerifyTellsAnotherCheckpointsExport) {
  const std::string out = FolderOf(Fixture("t5"));
  const Exit same = Ferry({"verify", Fixture("t5"), out});
  EXPECT_EQ(same.code, 0) << same.err;
  EXPECT_THAT(same.out, Mentions({"encoder_model", "decoder_model_merged"}));
  EXPECT_EQ(Ferry({"verify",
                   CopyOfFixture("t5", R"("layer_norm_epsilon": 0.5)"), out})
                .code,
            3);
}

TEST(Folders, JsonAndInspectDescribeEachGraph) {
  const Exit exit =
      Ferry({"export", Fixture("t5"), "-o", NewPath("out"), "--json"});
  EXPECT_THAT(exit.out, Mentions({"\"text2text-generation\"", "\"parts\"",
                                  "onnx/encoder_model.onnx"}));
  EXPECT_THAT(Ferry({"inspect", Fixture("t5")}).out,
              Mentions({"encoder_hidden_states", "last_hidden_state"}));
}

TEST(Folders, OtherOptionsOfAnExportApply) {
  for (const char* flag :
       {"--opset=23", "--precision=fp16", "--no-optimize", "--opset=14"}) {
    for (const char* name : {"gemma2", "qwen3_moe", "whisper"}) {
      const Exit exit = Ferry({"export", Fixture(name), "-o", NewPath("out"),
                               flag, "--device=onnxruntime", "--onnxruntime",
                               OnnxRuntimeLibrary()});
      EXPECT_EQ(exit.code, 0) << name << flag << exit.err;
      EXPECT_THAT(exit.err, Not(Mentions({"not checked"})));
    }
  }
}

}  // namespace
}  // namespace ferry::test
