// Compares the export of every fixture, in ONNX Runtime, with the results that
// transformers gave for it.

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/io/tensor_file.h"
#include "ferry/tests/support/checkpoints.h"

namespace ferry::test {
namespace {

using Values = std::map<std::string, Tensor>;

std::vector<std::string> FixtureNames() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(Fixture("")))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

// The tensors of expected.safetensors whose names start with `prefix`.
Values Saved(const std::string& fixture, const std::string& prefix) {
  const absl::StatusOr<TensorFile> file =
      ReadTensorFile(fixture + "/expected.safetensors");
  EXPECT_OK(file);
  Values values;
  for (const auto& [name, tensor] : file->tensors) {
    if (name.starts_with(prefix))
      values[name.substr(prefix.size())] = Tensor(tensor);
  }
  return values;
}

// A cache that `inputs` lacks is fed empty.
Values RunByName(const std::string& path, const Values& inputs) {
  const absl::StatusOr<ModelFile> model = ModelFile::Open(path);
  EXPECT_OK(model);
  Tensors feed;
  for (const ValueInfo& input : model->inputs()) {
    if (inputs.contains(input.name)) {
      feed.push_back(inputs.at(input.name));
      continue;
    }
    EXPECT_THAT(input.name, testing::StartsWith("past_key_values."));
    feed.push_back(Zeros({inputs.at("input_ids").size(0),
                          (*input.dims)[1].size.value_or(0), 0,
                          (*input.dims)[3].size.value_or(0)}));
  }
  const auto results = RunInOnnxRuntime(path, DataOf(feed));
  EXPECT_OK(results);
  Values outputs;
  for (size_t i = 0; results.ok() && i < results->size(); ++i)
    outputs[model->outputs()[i].name] = Tensor((*results)[i]);
  return outputs;
}

// Feeds the inputs in `growing` a few tokens at a time, through the cache, and
// joins the logits.
Tensor Decode(const std::string& path, const Values& growing, Values feed,
              const std::vector<int64_t>& steps) {
  Tensors logits;
  int64_t done = 0;
  for (const int64_t step : steps) {
    for (const auto& [name, whole] : growing)
      feed[name] = name == "attention_mask" ? whole.narrow(1, 0, done + step)
                                            : whole.narrow(1, done, step);
    for (const auto& [name, value] : RunByName(path, feed)) {
      if (name == "logits") logits.push_back(value);
      feed[absl::StrReplaceAll(name, {{"present", "past_key_values"}})] = value;
    }
    done += step;
  }
  return Cat(logits, 1);
}

void ExpectSame(const Tensor& actual, const Tensor& expected) {
  ExpectClose(DataOf({actual}), DataOf({expected}));
}

// Results for padding mean nothing.
void ExpectSameOutput(const std::string& name, const Values& actual,
                      const Values& expected, const Values& inputs) {
  SCOPED_TRACE(name);
  ASSERT_TRUE(actual.contains(name));
  Tensor keep = Ones({});
  if (inputs.contains("attention_mask") && expected.at(name).dim() == 3)
    keep = inputs.at("attention_mask").unsqueeze(2);
  ExpectSame(actual.at(name) * keep, expected.at(name) * keep);
}

// The second row is padded on the left, so it loses its last tokens.
void ExpectGenerates(const std::string& path, const Tensor& ids,
                     const Tensor& expected,
                     const std::vector<int64_t>& steps) {
  constexpr int64_t kPadding = 3, kKept = 9;
  const auto padded = [&](const Tensor& rows, double filler) {
    return Stack(
        {rows.select(0, 0), Cat({Full({kPadding}, filler, DType::kI64),
                                 rows.select(0, 1).narrow(0, 0, kKept)},
                                0)},
        0);
  };
  const Tensor mask = padded(Full({2, kPadding + kKept}, 1, DType::kI64), 0);
  const Tensor logits = Decode(path,
                               {{"input_ids", padded(ids, 1)},
                                {"attention_mask", mask},
                                {"position_ids", (mask.cumsum(1) - 1) * mask}},
                               {}, steps);
  ExpectSame(logits.select(0, 0), expected.select(0, 0));
  ExpectSame(logits.select(0, 1).narrow(0, kPadding, kKept),
             expected.select(0, 1).narrow(0, 0, kKept));
}

// `steps` are the numbers of tokens that a decoder gets at a time.
void ExpectResultsOfTransformers(const std::string& name,
                                 const std::string& target,
                                 std::vector<int64_t> steps) {
  const std::string fixture = Fixture(name), out = NewPath("out");
  ASSERT_OK(ExportCheckpoint(
      fixture, out,
      {.verification = {.onnxruntime_library = OnnxRuntimeLibrary(),
                        .strict = true},
       .target = target},
      ReadFile(fixture + "/task")));
  const Values inputs = Saved(fixture, "input."),
               expected = Saved(fixture, "output.");
  // Some rotary embeddings depend on the length of the pass.
  if (std::filesystem::exists(fixture + "/one_pass")) steps = {12};

  if (inputs.contains("decoder_input_ids")) {
    const Values encoded = RunByName(out + "/onnx/encoder_model.onnx", inputs);
    ExpectSameOutput("last_hidden_state", encoded, expected, inputs);
    Values fixed = {{"encoder_hidden_states", encoded.at("last_hidden_state")}};
    if (inputs.contains("attention_mask"))
      fixed["encoder_attention_mask"] = inputs.at("attention_mask");
    ExpectSame(
        Decode(out + "/onnx/decoder_model_merged.onnx",
               {{"input_ids", inputs.at("decoder_input_ids")}}, fixed, steps),
        expected.at("logits"));
  } else if (inputs.contains("input_ids") && inputs.size() == 1) {
    ExpectGenerates(out + "/onnx/model.onnx", inputs.at("input_ids"),
                    expected.at("logits"), steps);
  } else {
    const Values actual = RunByName(out + "/onnx/model.onnx", inputs);
    EXPECT_EQ(actual.size(), expected.size());
    for (const auto& [name, value] : expected)
      ExpectSameOutput(name, actual, expected, inputs);
  }
}

class Families : public testing::TestWithParam<std::string> {};

TEST_P(Families, GiveTheResultsOfTransformers) {
  ExpectResultsOfTransformers(GetParam(), "portable", {5, 1, 4, 1, 1});
}

// A batch takes only single tokens after its prompt there.
TEST_P(Families, GiveThemAlsoWhenFusedForOnnxRuntime) {
  ExpectResultsOfTransformers(GetParam(), "onnxruntime", {9, 1, 1, 1});
}

INSTANTIATE_TEST_SUITE_P(All, Families, testing::ValuesIn(FixtureNames()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace ferry::test
