#include <filesystem>

#include "absl/strings/str_replace.h"
#include "ferry/tests/support/checkpoints.h"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;

// The error of an export, which must leave nothing behind.
std::string RefusalOf(const std::string& checkpoint,
                      const std::vector<std::string>& flags = {}) {
  const fs::path out = NewPath("out");
  std::vector<std::string> words = {"export", checkpoint, "-o", out};
  words.insert(words.end(), flags.begin(), flags.end());
  const Exit exit = Ferry(words);
  EXPECT_EQ(exit.code, 1) << exit.err;
  EXPECT_TRUE(fs::is_empty(out.parent_path()));
  return exit.err;
}

std::string RefusalOfLlama(const std::string& settings) {
  return RefusalOf(CopyOfFixture("llama", settings));
}

TEST(BadCheckpoints, WeightsThatDoNotFitTheConfigAreNamed) {
  EXPECT_THAT(RefusalOfLlama(R"("num_hidden_layers": 3)"),
              Mentions({"lacks", "model.layers.2.", " more"}));
  EXPECT_THAT(RefusalOfLlama(R"("num_hidden_layers": 1)"),
              Mentions({"nothing in the model uses", "model.layers.1."}));
  EXPECT_THAT(RefusalOfLlama(R"("intermediate_size": 25)"),
              Mentions({"model.layers.0.mlp.gate_proj.weight has the shape "
                        "[24, 16], but the config implies [25, 16]"}));
}

TEST(BadCheckpoints, MalformedSettingsAreNamed) {
  for (const auto& [settings, named] : std::map<std::string, std::string>{
           {R"("hidden_size": "wide")", "hidden_size must be a whole number"},
           {R"("num_hidden_layers": 1e9)", "num_hidden_layers must be from 1"},
           {R"("num_attention_heads": 0)", "num_attention_heads must be from"},
           {R"("num_key_value_heads": 3)", "num_key_value_heads"},
           {R"("rope_parameters": [1])", "rope_parameters must be an object"},
           {R"("model_type": null)", "model_type must name"},
           {R"("architectures": [])", "--task can be"},
           {"oops", "config.json"}})
    EXPECT_THAT(RefusalOfLlama(settings), Mentions({named})) << settings;
}

TEST(BadCheckpoints, WhatFerryLacksIsNamedWithThePythonCallThatWorks) {
  for (const auto& [settings, named] : std::map<std::string, std::string>{
           {R"("model_type": "mamba")", "'mamba'"},
           {R"("hidden_act": "wiggle")", "hidden_act = \"wiggle\""},
           {R"("rope_parameters": {"rope_type": "spiral"})", "\"spiral\""},
           {R"("architectures": ["LlamaForDancing"])", "LlamaForDancing"},
           {R"("auto_map": {"AutoModel": "own.Llama"})",
            "trust_remote_code=True"}}) {
    const std::string copy = CopyOfFixture("llama", settings);
    EXPECT_THAT(RefusalOf(copy),
                Mentions({named, "ferry.export_pretrained(\"" + copy + "\""}));
  }
}

TEST(BadCheckpoints, QuantizationThatFerryLacksIsNamed) {
  const std::string gptq = R"("quant_method": "gptq", "bits": 4, )",
                    awq = R"("quant_method": "awq", )";
  for (const auto& [settings, named] : std::map<std::string, std::string>{
           {R"("quant_method": "bitsandbytes")", "quantized with bitsandbytes"},
           {R"("quant_method": "gptq", "bits": 3)", "bits = 3"},
           {gptq + R"("checkpoint_format": "marlin")", "format = \"marlin\""},
           {gptq + R"("dynamic": {"-:.*": {}})", "quantization_config.dynamic"},
           {gptq + R"("group_size": 0)", "group_size must be positive"},
           {gptq + R"("group_size": 16, "desc_act": true)", "q_proj.g_idx"},
           {awq + R"("version": "gemv")", "version = \"gemv\""},
           {awq + R"("zero_point": false)", "zero_point = false"},
           {awq + R"("group_size": 8)", "qzeros has the shape"}}) {
    EXPECT_THAT(RefusalOf(CopyOfFixture(
                    "awq", R"("quantization_config": {)" + settings + "}")),
                Mentions({named}))
        << settings;
  }
}

TEST(BadCheckpoints, GptqLayersWithoutOneMeaningAreRefused) {
  const auto read_as = [](const std::string& name, const std::string& rest) {
    return RefusalOf(CopyOfFixture(
        name,
        R"("quantization_config": {"quant_method": "gptq", )" + rest + "}"));
  };
  EXPECT_THAT(read_as("gptq_reordered", R"("bits": 4, "group_size": 17)"),
              Mentions({"q_proj: g_idx does not put 17 inputs in each group"}));
  EXPECT_THAT(read_as("gptq_v2_bytes_fused", R"("bits": 8, "group_size": -1)"),
              Mentions({"a zero point in qzeros overflows", "gptq_v2"}));
}

TEST(BadCheckpoints, AdaptersAreRefused) {
  const std::string copy = CopyOfFixture("llama");
  Overwrite(copy + "/adapter_config.json", "{}");
  EXPECT_THAT(RefusalOf(copy), Mentions({"PEFT", "merge_and_unload"}));
}

TEST(BadCheckpoints, AShardThatWasNotDownloadedIsNamed) {
  const std::string copy = CopyOfFixture("llama_sharded"),
                    name = "model-00002-of-00004.safetensors",
                    shard = copy + "/" + name, whole = ReadFile(shard);
  Overwrite(shard, whole.substr(0, whole.size() - 1));
  EXPECT_THAT(RefusalOf(copy), Mentions({name}));
  Overwrite(shard, "version https://git-lfs.github.com/spec/v1\nsize 9\n");
  EXPECT_THAT(RefusalOf(copy), Mentions({name, "Git LFS pointer"}));
  Overwrite(shard, "<!DOCTYPE html><title>404</title>");
  EXPECT_THAT(RefusalOf(copy), Mentions({name, "web page"}));
  fs::remove(shard);
  EXPECT_THAT(RefusalOf(copy), Mentions({name, "is missing"}));
  fs::create_symlink("../../blobs/gone", shard);
  EXPECT_THAT(RefusalOf(copy), Mentions({name, "../../blobs/gone"}));
}

TEST(BadCheckpoints, MissingFilesAreNamed) {
  const std::string copy = CopyOfFixture("llama");
  fs::remove(copy + "/model.safetensors");
  EXPECT_THAT(RefusalOf(copy),
              Mentions({"model.safetensors", "pytorch_model.bin"}));
  fs::remove(copy + "/config.json");
  EXPECT_THAT(RefusalOf(copy), Mentions({"has no config.json"}));
}

TEST(BadCheckpoints, OneOfItsFilesLeadsToTheFolder) {
  EXPECT_THAT(RefusalOf(Fixture("llama/model.safetensors")),
              Mentions({"checkpoint", "folder"}));
}

TEST(BadCheckpoints, ATaskNeedsItsWeights) {
  EXPECT_THAT(RefusalOf(Fixture("bert_model"), {"--task=text-classification"}),
              Mentions({"lacks classifier.weight"}));
  EXPECT_THAT(RefusalOf(Fixture("llama"), {"--task=image-classification"}),
              Mentions({"for llama, --task can be", "text-generation"}));
  EXPECT_THAT(
      ErrorOf(ExportCheckpoint(Fixture("llama"), NewPath("out"), {}, "chat")),
      Mentions({"'chat'", "text-generation"}));
}

TEST(BadCheckpoints, AnUnknownSentenceModuleIsNotLeftOut) {
  const std::string copy = CopyOfFixture("sentence_mean"),
                    modules = copy + "/modules.json";
  Overwrite(modules, absl::StrReplaceAll(
                         ReadFile(modules),
                         {{"]", R"(, {"path": "", "type": "own.Router"}])"}}));
  EXPECT_THAT(RefusalOf(copy), Mentions({"Router"}));
}

}  // namespace
}  // namespace ferry::test
