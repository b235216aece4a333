// Faults in quantized files, planted during an export and after it.

#include "ferry/tests/support/subjects.h"
#include "onnx/onnx_pb.h"

namespace ferry::test {
namespace {

// A copy in which `change` has had the bytes of the largest initializer whose
// name has this part.
std::string Damaged(const std::string& path, std::string_view part,
                    const std::function<void(std::string&)>& change) {
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(ReadFile(path)));
  std::string* largest = nullptr;
  for (onnx::TensorProto& each :
       *model.mutable_graph()->mutable_initializer()) {
    if (each.name().find(part) != std::string::npos &&
        (largest == nullptr || each.raw_data().size() > largest->size()))
      largest = each.mutable_raw_data();
  }
  EXPECT_NE(largest, nullptr) << part;
  if (largest != nullptr) change(*largest);
  return WriteFile("damaged.onnx", model.SerializeAsString());
}

std::string DifferenceOf(const Subject& subject, const std::string& path) {
  const auto verification =
      Verify(subject.Source(), path, {.precision = DType::kI4});
  return verification.ok() ? verification->DescribeDifference()
                           : ErrorOf(verification);
}

TEST(QuantizedFile, HasAFaultInOneBlockLocated) {
  const Subject subject = Perceptron();
  ExportOptions options = Strictly(Precision::kInt4, "onnxruntime");
  options.calibration = subject.Samples(32);
  options.max_error = 1;
  const std::string path = NewPath();
  ASSERT_OK(Export(subject.Source(), path, options));
  EXPECT_EQ(DifferenceOf(subject, path), "");
  // The first layer has four blocks in a row, of 16 bytes each.
  const auto swap_nibbles = [](std::string& bytes) {
    for (char& byte : std::span(bytes).subspan((7 * 4 + 2) * 16, 16))
      byte = static_cast<char>(byte << 4 | (byte >> 4 & 15));
  };
  EXPECT_THAT(DifferenceOf(subject, Damaged(path, ".codes", swap_nibbles)),
              Mentions({"MatMulNBits", "row 7, block 2"}));
  EXPECT_THAT(
      DifferenceOf(subject, Damaged(path, ".zero_points",
                                    [](auto& bytes) { bytes[10] ^= 16; })),
      Mentions({"MatMulNBits", "row 5, block 1"}));
  EXPECT_THAT(
      DifferenceOf(subject, Damaged(path, ".scales",
                                    [](auto& bytes) { bytes[17] ^= 1; })),
      Mentions({"MatMulNBits", "row 1, block 0"}));
}

TEST(QuantizedFile, HasAFaultCaughtInAnyStoredPart) {
  for (const Precision precision : {Precision::kInt8, Precision::kInt4}) {
    for (const auto make :
         {Perceptron, TiedTable, +[] { return ResidualBlock(); }}) {
      const Subject subject = make();
      const std::string path = NewPath();
      ASSERT_OK(
          Export(subject.Source(), path,
                 {.precision = precision, .calibration = subject.Samples(16)}));
      for (const char* part : {".codes", ".zero_points", ".scales", ".bias"}) {
        const auto flip = [](std::string& bytes) { bytes[6] ^= 16; };
        EXPECT_THAT(DifferenceOf(subject, Damaged(path, part, flip)),
                    Mentions({"differs from the source", "at the node"}))
            << part;
      }
    }
  }
}

TEST(QuantizedFile, DoesNotPassForOtherWeightsOrWithoutLeave) {
  const nn::Linear layer(64, 64, /*has_bias=*/false);
  const Subject subject = {[&](const Tensor& x) { return layer.forward(x); },
                           [](int64_t count) { return Randn({count, 64}); }};
  const std::string path = NewPath();
  ASSERT_OK(Export(subject.Source(), path, {.precision = Precision::kInt4}));
  for (const DType allowed : {DType::kUnknown, DType::kI8}) {
    EXPECT_THAT(ErrorOf(Verify(subject.Source(), path,
                               {.strict = true, .precision = allowed})),
                Mentions({"not checked", "--precision int4"}));
  }
  EXPECT_THAT(DifferenceOf(Perceptron(), path), Mentions({"does not fit"}));
  layer.state_dict()["weight"].mul_(1.001);
  EXPECT_THAT(DifferenceOf(subject, path), Mentions({"from another"}));
}

TEST(QuantizedFile, WithADamagedRecipeIsAnErrorOrADifference) {
  const Subject subject = ResidualBlock();
  const std::string path = NewPath();
  ASSERT_OK(Export(
      subject.Source(), path,
      {.precision = Precision::kInt8, .calibration = subject.Samples(8)}));
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(ReadFile(path)));
  std::string& recipe =
      *std::ranges::find(*model.mutable_metadata_props(), "ferry.quantization",
                         &onnx::StringStringEntryProto::key)
           ->mutable_value();
  const std::string whole = recipe;
  for (size_t at = whole.find_first_of(" \n"); at != std::string::npos;
       at = whole.find_first_of(" \n", at + 1)) {
    for (const std::string& text :
         {whole.substr(0, at),
          whole.substr(0, at + 1) + "99999999999" + whole.substr(at + 1)}) {
      recipe = text;
      EXPECT_NE(DifferenceOf(subject, WriteFile("damaged.onnx",
                                                model.SerializeAsString())),
                "")
          << "at " << at;
    }
  }
}

// It is far smaller than what the rounding itself costs.
TEST(QuantizedExport, NamesThePassThatChangesAnActivationsScale) {
  const Subject subject = ResidualBlock();
  Extensions extensions;
  extensions.AddPass("stretch", [](OnnxProgram& model) {
    for (const auto& node : model.program.graph.nodes) {
      if (!node->Is("QuantizeLinear")) continue;
      Node& scale = *node->input(1)->producer;
      const double stretched = scale.arg(0).tensor()->ToDoubles()[0] * 1.002;
      scale.args = {HostTensor::FromDoubles(DType::kF32, {}, {&stretched, 1})};
      break;
    }
    return absl::OkStatus();
  });
  EXPECT_THAT(ErrorOf(Export(subject.Source(), "",
                             {.precision = Precision::kInt8,
                              .extensions = &extensions,
                              .calibration = subject.Samples(8)})),
              Mentions({"differs from the source", "stretch"}));
}

TEST(QuantizedExport, ComparesExpectedOutputsBeforeRounding) {
  const nn::Linear layer(64, 64);
  const Tensor x = Randn({2, 64});
  for (const double factor : {1.0, 1.01}) {
    const auto exported = Export(
        layer, Inputs(x), "",
        {.precision = Precision::kInt4,
         .verification = {.expected = {(layer.forward(x) * factor).data()}}});
    EXPECT_EQ(IsDifference(exported.status()), factor != 1)
        << ErrorOf(exported);
  }
}

}  // namespace
}  // namespace ferry::test
