#include "ferry/tests/fuzz/targets.h"

#include <algorithm>
#include <iterator>

#include "absl/base/no_destructor.h"
#include "ferry/api/export.h"
#include "ferry/core/frontends/input_spec.h"
#include "ferry/core/frontends/load.h"
#include "ferry/core/frontends/parse_model.h"
#include "ferry/core/frontends/pt2/srepr.h"
#include "ferry/core/ir/parser.h"
#include "ferry/core/ir/printer.h"
#include "ferry/runtime/session.h"
#include "ferry/shapes/parse.h"
#include "ferry/tests/fuzz/archives.h"
#include "ferry/tests/fuzz/seeds.h"

namespace ferry::fuzz {
namespace {

// A program that was read must also get through a backend, or be refused.
bool Converts(absl::StatusOr<Program> source) {
  return source.ok() &&
         Exported::Convert(*std::move(source), {.backend = "dynamo"}).ok();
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
  const LoadOptions options = {
      .inputs = {*InputSpec::Parse("f32[?,3,8,8]")},
      .params = std::string(kMxnet) + "resnet-0000.params"};
  return Converts(
      ParseModel(Bytes::CopyOf(input), "model-symbol.json", options));
}

bool RunOnnx(std::string_view input) {
  constexpr int64_t kMaxElements = 1 << 12;
  const auto session = runtime::Session::Open(
      WriteScratch("model.onnx", input),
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
        Export(*std::move(source), Scratch("model.onnx"), {.verify = false})
            .ok())
      seeds.push_back(Read(Scratch("model.onnx")));
  }
  return seeds;
}

constexpr Target kTargets[] = {
    {"pickle", [](std::string_view input) { return Pickles().Run(input); },
     [] { return Pickles().Seeds(); }},
    {"pt2", [](std::string_view input) { return Graphs().Run(input); },
     [] { return Graphs().Seeds(); }},
    {"sizes", RunSizes, SizeSeeds},
    {"torchscript", [](std::string_view input) { return Code().Run(input); },
     [] { return Code().Seeds(); }},
    {"mxnet", RunMxnet, [] { return Files(kMxnet, "-symbol.json"); }},
    {"ir_text",
     [](std::string_view input) { return Converts(ParseProgram(input)); },
     TextSeeds},
    {"onnx", RunOnnx, OnnxSeeds},
};

}  // namespace

std::span<const Target> Targets() {
  static const absl::NoDestructor all([] {
    std::vector<Target> targets(std::begin(kTargets), std::end(kTargets));
    for (const auto more : {FileParsers(), ModelParsers(), SettingParsers()})
      targets.insert(targets.end(), more.begin(), more.end());
    return targets;
  }());
  return *all;
}

}  // namespace ferry::fuzz
