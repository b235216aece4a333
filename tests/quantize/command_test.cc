// Quantization through the command, on checkpoints.

#include <filesystem>

#include "ferry/core/io/value_files.h"
#include "ferry/tests/support/checkpoints.h"

namespace ferry::test {
namespace {

std::string SamplesFile(const std::vector<NamedTensor>& tensors) {
  std::vector<ValueInfo> names;
  std::vector<HostValue> values;
  for (const auto& [name, tensor] : tensors) {
    names.push_back({name});
    values.emplace_back(tensor);
  }
  std::string path = NewPath("samples.npz");
  EXPECT_OK(WriteValues(path, names, values));
  return path;
}

HostTensor Ids(int64_t count, int64_t length) {
  return RandInt(0, 24, {count, length}).to(DType::kI32).data();
}

TEST(QuantizeCommand, SaysWhatACheckpointCostsAndOnWhatData) {
  for (const char* name : {"llama", "gpt2", "mixtral", "bert_classifier"}) {
    const std::string out = NewPath("out");
    const Exit exported =
        Ferry({"export", Fixture(name), "-o", out, "--precision=int4",
               "--target=onnxruntime", "--onnxruntime", OnnxRuntimeLibrary()});
    ASSERT_EQ(exported.code, 0) << exported.err;
    EXPECT_THAT(
        exported.out,
        Mentions(
            {"Precision int4, not calibrated", "4 bits", "mean KL divergence",
             std::string_view(name) == "bert_classifier" ? "random tokens"
                                                         : "generated tokens",
             "in onnxruntime"}));
    const Exit verified =
        Ferry({"verify", Fixture(name), out, "--precision=int4"});
    EXPECT_EQ(verified.code, 0) << verified.err;
  }
}

TEST(QuantizeCommand, NeedsOnlyTheIdsOfSamples) {
  const std::string report = NewPath("report.html");
  const Exit exported = Ferry({"export", Fixture("llama"), "-o", NewPath("out"),
                               "--precision=int8", "--calibration",
                               SamplesFile({{"input_ids", Ids(16, 12)}}),
                               "--json", "--report", report});
  ASSERT_EQ(exported.code, 0) << exported.err;
  EXPECT_THAT(exported.out, Mentions({R"("measured_on":"2 held-out samples")",
                                      R"("calibration_samples":14)",
                                      R"("activations":"dynamic")"}));
  EXPECT_THAT(ReadFile(report),
              Mentions({"What was quantized", "q_proj.weight (7 bits)"}));
}

TEST(QuantizeCommand, CalibratesADecoderOnlyWithItsOwnIds) {
  const auto run = [](const std::vector<NamedTensor>& samples) {
    return Ferry({"export", Fixture("t5"), "-o", NewPath("out"),
                  "--precision=int8", "--calibration", SamplesFile(samples)});
  };
  const Exit half = run({{"input_ids", Ids(8, 9)}});
  ASSERT_EQ(half.code, 0) << half.err;
  EXPECT_THAT(half.err, Mentions({"decoder is not calibrated"}));
  const Exit whole =
      run({{"input_ids", Ids(8, 9)}, {"decoder_input_ids", Ids(8, 5)}});
  ASSERT_EQ(whole.code, 0) << whole.err;
  EXPECT_THAT(whole.out, testing::Not(Mentions({"not calibrated"})));
}

TEST(QuantizeCommand, RefusesSamplesThatTheModelCannotTake) {
  const auto error_for = [](const std::vector<NamedTensor>& samples) {
    const Exit exit =
        Ferry({"export", Fixture("gpt2"), "-o", NewPath("out"),
               "--precision=int8", "--calibration", SamplesFile(samples)});
    EXPECT_EQ(exit.code, 1);
    return exit.err;
  };
  EXPECT_THAT(error_for({{"ids", Ids(4, 5)}}),
              Mentions({"input input_ids", "holds ids"}));
  EXPECT_THAT(
      error_for({{"input_ids", Ids(4, 5)}, {"attention_mask", Ids(3, 5)}}),
      Mentions({"attention_mask has 3 samples"}));
  EXPECT_THAT(error_for({{"input_ids", Full({4, 5}, 99, DType::kI64).data()}}),
              Mentions({"input_ids", "99"}));
}

TEST(QuantizeCommand, ExitsWith3IfTheBudgetIsMissed) {
  const std::string out = NewPath("out");
  const Exit exit = Ferry({"export", Fixture("llama"), "-o", out,
                           "--precision=int4", "--max-error=1e-12", "--json"});
  EXPECT_EQ(exit.code, 3);
  EXPECT_THAT(exit.err, Mentions({"best mean KL divergence", "blame"}));
  EXPECT_THAT(exit.out, Mentions({R"("exit_code":3)"}));
  EXPECT_FALSE(std::filesystem::exists(out + "/onnx/model.onnx"));
}

TEST(QuantizeCommand, RefusesFlagsThatMakeNoSense) {
  for (const std::vector<std::string>& flags :
       std::vector<std::vector<std::string>>{
           {"--max-error=0.1"},
           {"--calibration=missing.npz", "--precision=fp32"},
           {"--precision=int2"},
           {"--precision=int8", "--max-error=small"},
           {"--precision=int8", "--max-error=0"},
           {"--precision=int8", "--max-error=nan"}}) {
    std::vector<std::string> words = {"export", Fixture("llama"), "-o",
                                      NewPath("out")};
    words.insert(words.end(), flags.begin(), flags.end());
    EXPECT_EQ(Ferry(words).code, 2) << flags.back();
  }
}

}  // namespace
}  // namespace ferry::test
