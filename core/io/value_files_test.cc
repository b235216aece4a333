#include "ferry/core/io/value_files.h"

#include <filesystem>

#include "ferry/core/io/tensor_formats.h"
#include "ferry/runtime/testing/models.h"
#include "gmock/gmock.h"

namespace ferry {
namespace {

using runtime::Noise;
using runtime::TemporaryPath;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(TensorFiles, ReadBackWhatWasWritten) {
  const std::vector<ValueInfo> infos = {
      {"x"}, {"größe \"1\"\\"}, {"past.0/key"}, {"none"}};
  const std::vector<HostValue> values = {
      Noise(DType::kF16, {2, 3}).Permute({1, 0}), Noise(DType::kI64, {}),
      Noise(DType::kBool, {5}), Noise(DType::kF32, {0, 2})};
  for (const char* suffix : {".npz", ".safetensors", ""}) {
    const std::string path = TemporaryPath(suffix);
    ASSERT_EQ(WriteValues(path, infos, values), absl::OkStatus());
    EXPECT_EQ(ReadValues(path, infos, "output").value(), values) << suffix;
    ASSERT_EQ(WriteValues(path, {}, {}), absl::OkStatus());
    EXPECT_THAT(ReadTensorFile(path, "output").value().tensors,
                testing::IsEmpty())
        << suffix;
  }
}

TEST(TensorFiles, OnlyAFolderHoldsSequencesAndOptionals) {
  const std::vector<ValueInfo> infos = {{.name = "s", .is_sequence = true},
                                        {.name = "o", .is_optional = true}};
  const std::vector<HostValue> values = {std::vector{Noise(DType::kF32, {2})},
                                         std::monostate()};
  const std::string folder = TemporaryPath(), archive = TemporaryPath(".npz");
  ASSERT_EQ(WriteValues(folder, infos, values, "input"), absl::OkStatus());
  EXPECT_EQ(ReadValues(folder, infos).value(), values);
  EXPECT_THAT(WriteValues(archive, infos, values).message(),
              HasSubstr("'s' is not a tensor"));
  EXPECT_FALSE(std::filesystem::exists(archive));
}

TEST(TensorFiles, MatchByNameAndThenByOrder) {
  TensorFile file = {"f", TensorFile::Format::kNpz, {{"a", {}}, {"b", {}}}};
  const auto match = [&](const std::vector<std::string>& names) {
    const auto matched = MatchTensors(file, names);
    std::string text(matched.status().message());
    for (const NamedTensor& tensor :
         matched.value_or(std::vector<NamedTensor>()))
      text += tensor.name;
    return text;
  };
  EXPECT_EQ(match({"b", "a"}), "ba");
  EXPECT_EQ(match({"b"}), "b");
  EXPECT_EQ(match({"x", "y"}), "ab");
  EXPECT_EQ(match({"b", "y"}),
            "f holds 2 tensors (a, b), but the model takes 2 (b, y)");
  file.format = TensorFile::Format::kSafetensors;
  EXPECT_THAT(match({"x", "y"}), HasSubstr("but the model takes"));
}

absl::StatusOr<HostTensor> ReadArray(std::string_view dict,
                                     std::string_view data) {
  return ReadNpy(Bytes::CopyOf("\x93NUMPY" + LittleEndian(1, 2) +
                               LittleEndian(dict.size(), 2) +
                               std::string(dict) + std::string(data)));
}

TEST(TensorFiles, ReadFortranOrderAndBigEndianArrays) {
  EXPECT_THAT(
      ReadArray("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3), }",
                "\1\2\3\4\5\6")
          ->ToInts(),
      ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(
      ReadArray("{'descr': '>i2', 'fortran_order': False, 'shape': (), }",
                "\1\2")
          ->ToInts(),
      ElementsAre(258));
}

TEST(TensorFiles, RefuseBadArrays) {
  EXPECT_EQ(
      ReadArray("{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }",
                "abc")
          .status()
          .message(),
      "it is cut short");
  EXPECT_EQ(
      ReadArray("{'descr': '|O', 'fortran_order': False, 'shape': (), }", "")
          .status()
          .message(),
      "its elements (|O) are not numbers");
  EXPECT_EQ(
      ReadArray("{'descr': '|u1', 'fortran_order': False, 'shape': (-1,), }",
                "")
          .status()
          .message(),
      "its shape (-1,) is impossible");
}

TEST(TensorFiles, RefuseEveryTruncation) {
  for (const char* suffix : {".npz", ".safetensors"}) {
    const std::string path = TemporaryPath(suffix);
    ASSERT_EQ(WriteValues(path, {{{"x"}}}, {{Noise(DType::kF32, {3})}}),
              absl::OkStatus());
    for (size_t size = std::filesystem::file_size(path); size-- > 0;) {
      std::filesystem::resize_file(path, size);
      EXPECT_THAT(ReadTensorFile(path).status().message(), HasSubstr(path))
          << size;
    }
  }
}

}  // namespace
}  // namespace ferry
