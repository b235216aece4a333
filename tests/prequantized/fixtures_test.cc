// Models that PyTorch has quantized, against its own results.

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/tests/fuzz/archives.h"
#include "ferry/tests/support/saved_cases.h"
#include "ferry/tests/support/support.h"
#include "onnx/onnx_pb.h"

namespace ferry::test {
namespace {

using enum DType;

std::string Saved(const std::string& name) {
  return "tests/prequantized/fixtures/" + name;
}

struct SavedModel {
  std::string file;
  DType largest_weight;
  std::vector<std::string> flags;
};

void PrintTo(const SavedModel& model, std::ostream* out) { *out << model.file; }

DType TypeOfLargestWeight(const std::string& path) {
  const absl::StatusOr<ModelFile> model = ModelFile::Open(path);
  DType dtype = kUnknown;
  int64_t most = 0;
  for (const auto& weight : model.value().proto().graph().initializer()) {
    const int64_t count =
        *CountElements({weight.dims().begin(), weight.dims().end()});
    if (count <= most) continue;
    most = count;
    dtype = DTypeFromOnnx(weight.data_type());
  }
  return dtype;
}

class Prequantized : public testing::TestWithParam<SavedModel> {
 protected:
  static std::string Export(std::vector<std::string> flags) {
    const SavedModel& model = GetParam();
    flags.insert(flags.end(), model.flags.begin(), model.flags.end());
    return ExportFile(Saved(model.file), flags);
  }
  static void ExpectResultsOfPyTorch(const std::string& path) {
    const std::string& file = GetParam().file;
    ExpectSavedResults(path, Saved(file.substr(0, file.find('.'))));
  }
};

TEST_P(Prequantized, KeepsItsCodesAndMatchesPyTorch) {
  const std::string path = Export({"--strict"});
  EXPECT_EQ(TypeOfLargestWeight(path), GetParam().largest_weight);
  ExpectResultsOfPyTorch(path);
}

TEST_P(Prequantized, MatchesPyTorchForOnnxRuntime) {
  ExpectResultsOfPyTorch(Export({"--target=onnxruntime"}));
}

TEST_P(Prequantized, MatchesPyTorchUnoptimizedAtAnEarlyOpset) {
  ExpectResultsOfPyTorch(Export(
      {"--backend=legacy", "--no-optimize",
       GetParam().largest_weight == kF8E4M3 ? "--opset=19" : "--opset=12"}));
}

TEST_P(Prequantized, HasNoObstacleForTensorRtOrIsRefused) {
  const bool casts_f8 = GetParam().largest_weight == kF8E4M3;
  if (casts_f8 || GetParam().file.starts_with("int4_groups")) {
    std::vector<std::string> flags = GetParam().flags;
    flags.emplace_back("--target=tensorrt");
    EXPECT_THAT(Refusal(Saved(GetParam().file), flags),
                Mentions({"tensorrt refuses",
                          casts_f8 ? "8-bit float" : "zero point"}));
    return;
  }
  const Exit exit = Ferry({"inspect", Export({"--target=tensorrt"}),
                           "--target=tensorrt", "--strict"});
  EXPECT_EQ(exit.code, 0) << exit.out;
}

// Signed weights that meet quantized activations are stored without a sign.
INSTANTIATE_TEST_SUITE_P(
    Fixtures, Prequantized,
    testing::ValuesIn(std::vector<SavedModel>{
        {"pt2e_static.pt2", kU8},
        {"pt2e_dynamic.pt2", kU8},
        {"trained.pt2", kU8},
        {"trained.core.pt2", kU8},
        {"trained.pt", kU8, {"--input=X=f32[batch=3,4,5,5]"}},
        {"int8_weights.pt2", kI8},
        {"int8_weights.core.pt2", kI8},
        {"int8_products.pt2", kU8},
        {"int8_products.core.pt2", kU8},
        {"int4_groups.pt2", kI4},
        {"int4_groups.core.pt2", kI4},
        {"int4_rows.pt2", kI4},
        {"int4_tokens.pt2", kI4},
        {"table.pt2", kI8},
        {"nested.pt2", kI8},
        {"opaque.core.pt2", kI8},
        {"float8.pt2", kF8E4M3},
        {"float8.pt", kF8E4M3, {"--input=x=f32[batch=3,46]"}}}),
    [](const auto& info) {
      return absl::StrReplaceAll(info.param.file, {{".", "_"}});
    });

TEST(Observers, OneThatIsOnIsRefusedWithTheCallThatStopsIt) {
  EXPECT_THAT(Refusal(Saved("observing.pt2")),
              Mentions({"the observer is on", "disable_observer"}));
}

TEST(Subclasses, AnOperatorOnTheWrapperItselfIsRefused) {
  EXPECT_THAT(Refusal(Saved("opaque.pt2")),
              Mentions({"aten::matmul takes weight", "models.Product",
                        "run_decompositions()", "models.py"}));
}

// nested.pt2 with another pickle for its weight.
std::string WithPickle(const std::function<void(std::string&)>& change) {
  fuzz::Entries outer = fuzz::Unzip(Saved("nested.pt2"));
  for (auto& [name, content] : outer) {
    if (!name.ends_with("/weight_0")) continue;
    fuzz::Entries inner = fuzz::Unzip(WriteFile("weight.pt", content));
    for (auto& [entry, bytes] : inner) {
      if (entry.ends_with("/data.pkl")) change(bytes);
    }
    content = fuzz::Zip(inner);
  }
  return WriteFile("changed.pt2", fuzz::Zip(outer));
}

TEST(Subclasses, APickleOfAnythingElseIsRefused) {
  EXPECT_THAT(Refusal(WithPickle([](std::string& pickle) {
                pickle =
                    "\x80\x02"
                    "cbuiltins\nprint\n)R.";
              })),
              Mentions({"weight", "nor a subclass that wraps"}));
}

TEST(Subclasses, AMissingAttributeIsNamed) {
  EXPECT_THAT(Refusal(WithPickle([](std::string& pickle) {
                absl::StrReplaceAll({{"right", "wrong"}}, &pickle);
              })),
              Mentions({"no data for the tensor weight.", "right"}));
}

TEST(Subclasses, AWrapperThatHoldsItselfIsRefused) {
  // The state is stored before the wrapper is made, and gains it afterwards.
  EXPECT_THAT(Refusal(WithPickle([](std::string& pickle) {
                pickle =
                    "ctorch._tensor\n_rebuild_from_type_v2\n("
                    "ctorch._utils\n_rebuild_wrapper_subclass\n"
                    "cm\nC\n)}q\x01tRq\x02h\x01U\x01xh\x02sh\x02.";
              })),
              Mentions({"weight", "too many attributes"}));
}

}  // namespace
}  // namespace ferry::test
