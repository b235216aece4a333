// The parsers of graphs and code, without a backend after them.

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/str_cat.h"
#include "ferry/api/extensions.h"
#include "ferry/core/frontends/mxnet/reader.h"
#include "ferry/core/frontends/onnx/reader.h"
#include "ferry/core/frontends/parse_model.h"
#include "ferry/core/frontends/pt2/srepr.h"
#include "ferry/core/frontends/torchscript/source_map.h"
#include "ferry/core/frontends/torchscript/syntax.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/shapes/parse.h"
#include "ferry/tests/fuzz/archives.h"
#include "ferry/tests/fuzz/seeds.h"
#include "ferry/tests/fuzz/targets.h"
#include "nlohmann/json.hpp"
#include "onnx/defs/parser.h"

namespace ferry::fuzz {
namespace {

bool RunSourceMap(std::string_view input) {
  const torchscript::SourceMap map("code.py", "def f(x):\n  return x\n", input);
  bool knows_a_line = false;
  for (const size_t offset : {0, 12, 200, 1000})
    knows_a_line |= map.At(offset).location.file != "code.py";
  return knows_a_line;
}

// The input is the graph of an archive that has no weights.
bool RunPt2Graph(std::string_view input) {
  return ParseModel(Bytes::CopyOf(Zip({{"serialized_exported_program.json",
                                        std::string(input)},
                                       {"serialized_state_dict.pt", ""},
                                       {"serialized_constants.pt", ""}})),
                    "model")
      .ok();
}

// Most of a graph's text is in the members that this shortens or drops.
void Shorten(nlohmann::json& value) {
  if (!value.is_structured()) return;
  if (value.is_object()) {
    for (const char* key : {"metadata", "device", "requires_grad"})
      value.erase(key);
    if (value.contains("target") && value.size() > 1)
      value["metadata"]["stack_trace"] = "File \"a.py\", line 1, in f\n  x";
  }
  for (nlohmann::json& part : value) Shorten(part);
}

Inputs Pt2GraphSeeds() {
  Inputs seeds;
  for (const std::string& text : EntriesOf(kPt2, ".pt2", "models/model.json")) {
    nlohmann::json graph = nlohmann::json::parse(text, nullptr, false);
    Shorten(graph);
    if (RunPt2Graph(graph.dump())) seeds.push_back(graph.dump());
  }
  return Small(seeds, 8 << 10);
}

bool RunMxnetSymbol(std::string_view input) {
  return mxnet::ReadProgram(input, "absent/model-symbol.json", {}).ok();
}

// One symbol for each operator and set of attribute names in the fixtures.
Inputs MxnetNodeSeeds() {
  Inputs seeds;
  std::set<std::string> seen;
  Inputs symbols;
  for (const char* folder : {"", "numpy1", "numpy2"}) {
    std::ranges::copy(Files(absl::StrCat(kMxnet, folder), "-symbol.json"),
                      std::back_inserter(symbols));
  }
  for (const std::string& text : symbols) {
    nlohmann::json symbol = nlohmann::json::parse(text);
    for (nlohmann::json& node : symbol["nodes"]) {
      std::string kind = node["op"];
      for (const auto& [name, value] : node["attrs"].items()) kind += name;
      if (node["op"] == "null" || !seen.insert(kind).second) continue;
      for (nlohmann::json& input : node["inputs"]) input = {0, 0};
      node["name"] = "y";
      seeds.push_back(absl::StrCat(
          R"({"nodes":[{"op":"null","name":"x","attrs":{"__dtype__":"0",)",
          R"("__shape__":")", seeds.size() % 2 == 0 ? "(2,2)" : "(-1,4,4,4)",
          R"("}},)", node.dump(),
          R"(],"heads":[[1,0]],"attrs":{"is_np_shape":["int",)",
          kind.starts_with("_np") ? 1 : 0, "]}}"));
    }
  }
  return seeds;
}

constexpr std::string_view kFunctionTexts = R"(
  <domain: "my", opset_import: ["": 20, "my": 1]>
  swish <beta, n: int = 2> (x) => (y) {
    k = Constant <value_float: float = @beta> ()  # The factor.
    z = Mul (x, k)
    y = my.gate <body = g () => (float[2, n] r) { r = my.same (z) }> (z)
  }
  <domain: "my", opset_import: ["": 20]>
  gate <body> (x) => (y) {
    c = Constant <value = bool[1] {1}> ()
    y = If <then_branch: graph = @body, else_branch: graph = @body> (c)
  }
  <domain: "my", opset_import: ["": 20]>
  same (x) => (y) { y = Transpose <perm = [0, 1]> (x) })";

bool RunOnnxFile(std::string_view input) {
  absl::StatusOr<ModelFile> file =
      ModelFile::Parse(Bytes::CopyOf(input), "absent/model.onnx");
  return file.ok() && ReadOnnxGraph(*file).ok();
}

Inputs OnnxFileSeeds() {
  const std::string text = absl::StrCat(R"(
    <ir_version: 9, opset_import: ["": 20, "my": 1],
     metadata_props: ["ferry.sizes": "n >= 2"]>
    main (float[2, n] x, seq(float) s) => (float[2, n] y)
    <float[2] w = {1, 2}, int64[1] i = {3}, bool[0] raw = {}> {
      y = my.swish <beta = 1.5> (x)
    })",
                                        kFunctionTexts);
  onnx::ModelProto model;
  if (!onnx::OnnxParser::Parse(model, text.c_str()).IsOK()) return {};
  Inputs seeds = {model.SerializeAsString()};
  // Large enough to stay in the file.
  onnx::TensorProto& raw = *model.mutable_graph()->mutable_initializer(2);
  raw.set_dims(0, 16 << 10);
  raw.set_raw_data(std::string(16 << 10, '\1'));
  seeds.push_back(model.SerializeAsString());
  return seeds;
}

constexpr Target kModelParsers[] = {
    {"torchscript_parser",
     [](std::string_view input) {
       return torchscript::ParseCode(input, "code.py").ok();
     },
     [] { return Small(EntriesOf(kScript, ".pt", ".py"), 1200); }, true},
    {"source_map", RunSourceMap,
     [] { return Small(EntriesOf(kScript, ".pt", ".debug_pkl"), 1200); }},
    {"pt2_parser", RunPt2Graph, Pt2GraphSeeds, true},
    {"size_parser",
     [](std::string_view input) {
       return pt2::ParseSrepr(input).valid() || ParseCond(input) ||
              ParseExpr(input);
     },
     SizeSeeds, true},
    {"mxnet_parser", RunMxnetSymbol, MxnetNodeSeeds, true},
    {"custom_ops",
     [](std::string_view input) {
       return Extensions().AddFunctions(input).ok();
     },
     [] { return Inputs{std::string(kFunctionTexts)}; }, true},
    {"onnx_parser", RunOnnxFile, OnnxFileSeeds},
};

}  // namespace

std::span<const Target> ModelParsers() { return kModelParsers; }

}  // namespace ferry::fuzz
