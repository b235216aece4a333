// The parsers of a checkpoint's JSON files, of flags, and of what an export
// records about itself.

#include <filesystem>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "ferry/api/conversion.h"
#include "ferry/backends/onnx/quantize/recipe.h"
#include "ferry/core/frontends/input_spec.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/io/weight_files.h"
#include "ferry/core/ir/parser.h"
#include "ferry/core/models/families.h"
#include "ferry/core/models/packed_weights.h"
#include "ferry/core/models/sentence_modules.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/tests/fuzz/seeds.h"
#include "ferry/tests/fuzz/targets.h"
#include "nlohmann/json.hpp"
#include "onnx/onnx_pb.h"

namespace ferry::fuzz {
namespace {

using models::Config;

// The files of this name in the fixtures, or one member of each.
Inputs SettingSeeds(const std::string& name, const std::string& member = "") {
  Inputs seeds;
  for (const std::string& folder : Paths(kCheckpoints, "")) {
    nlohmann::json settings = nlohmann::json::parse(
        Read(absl::StrCat(folder, "/", name)), nullptr, false);
    if (settings.is_discarded()) continue;
    if (!member.empty()) settings = settings[member];
    if (!settings.is_null()) seeds.push_back(settings.dump());
  }
  return Small(seeds, 2 << 10);
}

// Up to the description of the architecture, from which a model is built.
bool RunConfig(std::string_view input) {
  const absl::StatusOr<Config> config =
      Config::Read(WriteScratch("config.json", input));
  if (!config.ok()) return false;
  const std::string type = (*config)["model_type"].Text();
  for (const auto families :
       {models::Decoders(), models::Encoders(), models::EncoderDecoders()}) {
    for (const models::Family& family : families) {
      if (family.model_type != type) continue;
      family.describe(*config, "");
      return config->status().ok();
    }
  }
  return false;
}

// GPTQ's and AWQ's settings, and a layer that is unpacked by them.
bool RunPacking(std::string_view input) {
  constexpr int64_t kIn = 16, kOut = 8;
  const absl::StatusOr<Config> config =
      Config::Read(WriteScratch("config.json", input));
  if (!config.ok()) return false;
  const std::optional<models::Packing> packing =
      ReadPacking(*config, "folder").value_or(std::nullopt);
  if (!packing) return false;
  const auto zeros = [](const Dims& shape) {
    return HostTensor::FromInts(DType::kI32, shape,
                                Dims(*CountElements(shape)));
  };
  return Unpack(*packing, kIn, kOut, zeros(packing->CodesShape(kIn, kOut)),
                zeros(packing->ZerosShape(kIn, kOut)), nullptr)
      .ok();
}

constexpr char kSharded[] = "tests/nn/fixtures/sharded";

bool RunShardIndex(std::string_view input) {
  [[maybe_unused]] static const bool has_shards = [] {
    for (const std::string& path : Paths(kSharded, ".safetensors"))
      WriteScratch(std::filesystem::path(path).filename(), Read(path));
    return true;
  }();
  return ReadWeightFiles(WriteScratch("index.json", input)).ok();
}

// The input is modules.json, a line feed, and the pooling module's config.
bool RunSentenceModules(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  WriteScratch("sentence/modules.json", input.substr(0, end));
  WriteScratch("sentence/1_Pooling/config.json", input.substr(end));
  TensorsByName tensors;
  std::vector<std::string> warnings;
  return models::ReadSentenceHead(Scratch("sentence"), tensors, warnings).ok();
}

Inputs SentenceModuleSeeds() {
  Inputs seeds;
  for (const std::string& modules : SettingSeeds("modules.json")) {
    for (const std::string& pooling : SettingSeeds("1_Pooling/config.json"))
      seeds.push_back(absl::StrCat(modules, "\n", pooling));
  }
  return seeds;
}

// A convolution and a product, with weights large enough to be quantized.
Program QuantizedSource() {
  Program program = *ParseProgram(R"(
    graph(%x: f32[1, 8, 1, 1]) {
      %kernel = constant(f32[1]{0})
      %matrix = constant(f32[1]{0})
      %planes = aten::conv2d(%x, %kernel)
      %rows = aten::flatten(%planes, 1)
      %y = aten::linear(%rows, %matrix)
      return %y
    })");
  const Dims shapes[] = {{16, 8, 1, 1}, {8, 16}};
  for (const int i : {0, 1}) {
    Node& constant = *program.graph.nodes[i];
    const HostTensor weight =
        HostTensor::FromInts(DType::kF32, shapes[i], AxisRange(-64, 64));
    constant.args[0] = weight;
    constant.output()->type = Type::Of(weight);
  }
  return program;
}

bool RunRecipe(std::string_view input) {
  static const absl::NoDestructor source(QuantizedSource());
  return quantize::ReadRecipe(input,
                              *PrimitivesOf(*source, {}, Overrides(nullptr)))
      .ok();
}

Inputs RecipeSeeds() {
  const TensorFile samples = {
      .tensors = {{"x", HostTensor::FromInts(DType::kF32, {32, 8, 1, 1},
                                             AxisRange(-100, 156))}}};
  Inputs seeds;
  for (const ExportOptions& options :
       {ExportOptions{.precision = Precision::kInt4, .verify = false},
        ExportOptions{.precision = Precision::kInt8, .verify = false},
        ExportOptions{.precision = Precision::kInt8,
                      .verify = false,
                      .calibration = samples}}) {
    const std::string path = Scratch("quantized.onnx");
    if (!Export(QuantizedSource(), path, options).ok()) continue;
    const absl::StatusOr<ModelFile> file = ModelFile::Open(path);
    for (const auto& entry : file->proto().metadata_props()) {
      if (entry.key() == quantize::kRecipeKey) seeds.push_back(entry.value());
    }
  }
  return seeds;
}

bool RunSpecs(std::string_view input) {
  return InputSpec::Parse(input).ok() || DynamicAxis::Parse(input).ok() ||
         DeclaredShapes().ParseRange(input).ok();
}

constexpr Target kSettingParsers[] = {
    {"config", RunConfig, [] { return SettingSeeds("config.json"); }, true},
    {"packing", RunPacking,
     [] { return SettingSeeds("config.json", "quantization_config"); }, true},
    {"shard_index", RunShardIndex, [] { return Files(kSharded, ".json"); },
     true},
    {"sentence_modules", RunSentenceModules, SentenceModuleSeeds, true},
    {"recipe", RunRecipe, RecipeSeeds, true},
    {"input_specs", RunSpecs,
     [] {
       return Inputs{"data=float32[batch=2, 3, ?, None, -1]", "past.0:1=2*n+1",
                     "n=1:64"};
     },
     true},
};

}  // namespace

std::span<const Target> SettingParsers() { return kSettingParsers; }

}  // namespace ferry::fuzz
