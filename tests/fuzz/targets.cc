#include "ferry/tests/fuzz/targets.h"

#include <algorithm>
#include <filesystem>

#include "absl/base/no_destructor.h"
#include "ferry/api/export.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/frontends/input_spec.h"
#include "ferry/core/frontends/load.h"
#include "ferry/core/frontends/mxnet/params.h"
#include "ferry/core/frontends/parse_model.h"
#include "ferry/core/frontends/pt2/srepr.h"
#include "ferry/core/io/tensor_formats.h"
#include "ferry/core/io/zip.h"
#include "ferry/core/ir/parser.h"
#include "ferry/core/ir/printer.h"
#include "ferry/core/passes/dynamic_axes.h"
#include "ferry/runtime/session.h"
#include "ferry/shapes/parse.h"
#include "ferry/tests/fuzz/archives.h"

namespace ferry::fuzz {
namespace {

using Inputs = std::vector<std::string>;

constexpr char kPt2[] = "tests/pt2/fixtures/2.13/";
constexpr char kScript[] = "tests/torchscript/fixtures/";
constexpr char kMxnet[] = "tests/mxnet/fixtures/";

std::string Read(const std::string& path) {
  return std::string(MapFile(path).value_or(Bytes()).view());
}

Inputs Paths(const std::string& folder, std::string_view suffix) {
  Inputs paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().string().ends_with(suffix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

Inputs Files(const std::string& folder, std::string_view suffix) {
  Inputs contents = Paths(folder, suffix);
  for (std::string& path : contents) path = Read(path);
  return contents;
}

const std::string& Scratch() {
  static const absl::NoDestructor folder(
      *StagingFolder::Beside(std::filesystem::temp_directory_path() / "fuzz"));
  static const absl::NoDestructor path((*folder)->PathOf("model.onnx"));
  return *path;
}

// A program that was read must also get through a backend, or be refused.
bool Converts(absl::StatusOr<Program> source) {
  return source.ok() &&
         Exported::Convert(*std::move(source), {.backend = "dynamo"}).ok();
}

bool Touch(const absl::StatusOr<std::vector<NamedTensor>>& tensors) {
  for (const NamedTensor& each : tensors.value_or(std::vector<NamedTensor>()))
    each.tensor.Copy();
  return tensors.ok();
}

// The entries of the fixtures whose names have a given ending. An input is one
// byte that picks an entry, and then the content that replaces it.
class Slots {
 public:
  Slots(const std::string& folder, std::string_view suffix,
        std::string_view ending) {
    for (const std::string& path : Paths(folder, suffix)) {
      archives_.push_back(Unzip(path));
      for (const auto& [name, content] : archives_.back()) {
        if (name.ends_with(ending) && slots_.size() < 256)
          slots_.emplace_back(archives_.size() - 1, name);
      }
    }
  }

  Inputs Seeds() const {
    Inputs seeds;
    for (const auto& [archive, name] : slots_)
      seeds.push_back(static_cast<char>(seeds.size()) +
                      archives_[archive].at(name));
    return seeds;
  }

  bool Run(std::string_view input) const {
    if (input.empty()) return false;
    const auto& [archive, name] =
        slots_[static_cast<uint8_t>(input[0]) % slots_.size()];
    Entries entries = archives_[archive];
    entries[name] = input.substr(1);
    return Converts(ParseModel(Bytes::CopyOf(Zip(entries)), "model"));
  }

 private:
  std::vector<Entries> archives_;
  std::vector<std::pair<size_t, std::string>> slots_;
};

const Slots& Graphs() {
  static const absl::NoDestructor<Slots> slots(kPt2, ".pt2", ".json");
  return *slots;
}

const Slots& Code() {
  static const absl::NoDestructor<Slots> slots(kScript, ".pt", ".py");
  return *slots;
}

const Slots& Pickles() {
  static const absl::NoDestructor<Slots> slots(kScript, ".pt", "pkl");
  return *slots;
}

bool RunZip(std::string_view input) {
  auto archive = ZipArchive::Open(Bytes::CopyOf(input));
  return archive.ok() &&
         std::ranges::count_if(archive->names(), [&](const std::string& name) {
           return !archive->Read(name).ok();
         }) == 0;
}

bool RunSizes(std::string_view input) {
  const std::optional<Condition> condition = ParseCond(input);
  if (condition) {
    ShapeEnv sizes;
    for (const std::string& name : condition->Symbols())
      sizes.AddSymbol({name});
    if (sizes.Decide(*condition) == Truth::kUnknown) sizes.Assume(*condition);
  }
  return pt2::ParseSrepr(input).valid() || condition || ParseExpr(input);
}

bool RunMxnet(std::string_view input) {
  if (mxnet::LooksLikeParams(input))
    return mxnet::ParseParams(Bytes::CopyOf(input)).ok();
  const LoadOptions options = {
      .inputs = {*InputSpec::Parse("f32[?,3,8,8]")},
      .params = std::string(kMxnet) + "resnet-0000.params"};
  return Converts(
      ParseModel(Bytes::CopyOf(input), "model-symbol.json", options));
}

bool RunSpecs(std::string_view input) {
  return InputSpec::Parse(input).ok() || DynamicAxis::Parse(input).ok() ||
         DeclaredShapes().ParseRange(input).ok();
}

bool RunOnnx(std::string_view input) {
  constexpr int64_t kMaxElements = 1 << 12;
  std::filesystem::remove(Scratch());
  OutputFile(Scratch(), "model").WriteAt(0, input);
  const auto session = runtime::Session::Open(
      Scratch(),
      {.threads = 1, .max_memory_bytes = 8 << 20, .max_loop_trips = 100});
  if (!session.ok()) return false;
  std::vector<HostTensor> inputs;
  for (const ValueInfo& info : (*session)->inputs()) {
    Dims shape;
    for (const DeclaredDim& dim :
         info.dims.value_or(std::vector<DeclaredDim>()))
      shape.push_back(dim.size.value_or(3));
    const int64_t count = CountElements(shape).value_or(INT64_MAX);
    if (count > kMaxElements || !IsArithmetic(info.dtype)) return false;
    inputs.push_back(HostTensor::FromInts(info.dtype, shape, Dims(count, 1)));
  }
  return (*session)->Run(inputs).ok();
}

Inputs TextSeeds() {
  Inputs seeds;
  for (const std::string& path : Paths(kPt2, ".pt2")) {
    if (const auto source = LoadModel(path); source.ok())
      seeds.push_back(Print(*source, {.max_elements = 64, .locations = false}));
  }
  return seeds;
}

Inputs OnnxSeeds() {
  Inputs seeds, paths = Paths(kPt2, ".pt2");
  std::ranges::copy(Paths(kScript, ".pt"), std::back_inserter(paths));
  for (const std::string& path : paths) {
    auto source = LoadModel(path);
    if (source.ok() &&
        Export(*std::move(source), Scratch(), {.verify = false}).ok())
      seeds.push_back(Read(Scratch()));
  }
  return seeds;
}

Inputs MxnetSeeds() {
  Inputs seeds = Files(kMxnet, "-symbol.json");
  seeds.push_back(Read(std::string(kMxnet) + "gru-0000.params"));
  return seeds;
}

constexpr Target kTargets[] = {
    {"zip", RunZip,
     [] {
       const std::string path = std::string(kPt2) + "fixed.pt2";
       return Inputs{Read(path), Zip(Unzip(path), true)};
     }},
    {"pickle", [](std::string_view input) { return Pickles().Run(input); },
     [] { return Pickles().Seeds(); }},
    {"pt2", [](std::string_view input) { return Graphs().Run(input); },
     [] { return Graphs().Seeds(); }},
    {"sizes", RunSizes,
     [] {
       return Inputs{
           "Add(Mul(Integer(2), Symbol('s0', positive=True)), Integer(-3))",
           "FloorDiv(Max(Integer(1), Symbol('s1')), Pow(Symbol('s2'), "
           "Integer(2)))",
           "(a + 3) // 2 % b >= min(a, b ** 2) and not max(a, 1) == "
           "broadcast(b, c) or a < 9"};
     }},
    {"torchscript", [](std::string_view input) { return Code().Run(input); },
     [] { return Code().Seeds(); }},
    {"mxnet", RunMxnet, MxnetSeeds},
    {"npz",
     [](std::string_view input) {
       return Touch(
           ReadNpz(Bytes::CopyOf(Zip({{"x.npy", std::string(input)}}))));
     },
     [] {
       Inputs seeds;
       for (const auto& [name, content] :
            Unzip(std::string(kPt2) + "nested.npz"))
         seeds.push_back(content);
       return seeds;
     }},
    {"safetensors",
     [](std::string_view input) {
       return Touch(ReadSafetensors(Bytes::CopyOf(input)));
     },
     [] { return Files("tests/nn/fixtures/sharded", ".safetensors"); }},
    {"ir_text",
     [](std::string_view input) { return Converts(ParseProgram(input)); },
     TextSeeds},
    {"input_specs", RunSpecs,
     [] {
       return Inputs{"data=float32[batch=2, 3, ?, None, -1]", "past.0:1=2*n+1",
                     "n=1:64"};
     }},
    {"onnx", RunOnnx, OnnxSeeds},
};

}  // namespace

std::span<const Target> Targets() { return kTargets; }

}  // namespace ferry::fuzz
