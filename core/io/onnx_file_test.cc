#include "ferry/core/io/onnx_file.h"

#include <filesystem>
#include <fstream>

#include "ferry/core/io/tensor_proto.h"
#include "ferry/runtime/testing/devices.h"
#include "ferry/runtime/testing/models.h"
#include "gmock/gmock.h"
#include "onnx/onnx_pb.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using runtime::Noise;
using ::testing::HasSubstr;

onnx::ModelProto ModelWithWeight(const HostTensor& weight) {
  onnx::ModelProto model =
      ModelFile::Open(
          runtime::WriteModel("(float[?,?] x) => (float[?,?] y, float[?,?] z) "
                              "{ y = MatMul(x, w)  z = Exp(w) }"))
          ->proto();
  onnx::TensorProto& proto = *model.mutable_graph()->add_initializer();
  proto.set_name("w");
  proto.set_data_location(onnx::TensorProto::DEFAULT);
  TensorToProto(weight, proto);
  return model;
}

TEST(ModelFile, LeavesLargeWeightsInTheFile) {
  const HostTensor weight = Noise(DType::kF32, {100, 100});
  const Bytes content =
      Bytes::CopyOf(ModelWithWeight(weight).SerializeAsString());
  EXPECT_TRUE(LooksLikeOnnx(content.view()));
  auto file = ModelFile::Parse(content, "nowhere.onnx");
  ASSERT_TRUE(file.ok()) << file.status();
  EXPECT_LT(file->proto().ByteSizeLong(), 1000);
  const HostTensor read =
      file->Tensor(file->proto().graph().initializer(0)).value();
  EXPECT_EQ(read, weight);
  EXPECT_GT(read.bytes().data(), content.data());
  EXPECT_LT(read.bytes().data(), content.data() + content.size());
}

TEST(ModelFile, WeightsRunAtAnyAlignment) {
  onnx::ModelProto model = ModelWithWeight(Noise(DType::kF32, {100, 100}));
  std::vector<std::vector<HostTensor>> results;
  for (const char* padding : {"a", "aa", "aaa", "aaaa"}) {
    model.set_producer_name(padding);
    const std::string path = runtime::TemporaryPath();
    std::ofstream(path) << model.SerializeAsString();
    results.push_back(runtime::Session::Open(path)
                          .value()
                          ->Run({{Noise(DType::kF32, {7, 100})}})
                          .value());
    EXPECT_EQ(runtime::Difference(results.back(), results.front(), 1e-6, 0),
              "");
  }
}

TEST(ModelFile, RefusesEveryTruncationOfItsGraph) {
  onnx::ModelProto model = ModelWithWeight(Noise(DType::kF32, {70, 70}));
  model.clear_opset_import();  // The graph is then the last field.
  const std::string content = model.SerializeAsString();
  for (size_t size = 0; size < content.size(); size += size < 200 ? 1 : 97) {
    EXPECT_THAT(
        ModelFile::Parse(Bytes::CopyOf(content.substr(0, size)), "m.onnx")
            .status()
            .message(),
        HasSubstr(size < 4 ? "is not an ONNX model" : "cut short"));
  }
}

TEST(ModelFile, ExternalDataStaysInsideTheFolderAndTheFile) {
  const fs::path root = runtime::TemporaryPath(), folder = root / "model";
  const HostTensor weight = Noise(DType::kF32, {2});
  fs::create_directories(folder / "sub");
  for (const fs::path& path : {root / "outside", folder / "sub/data"})
    std::ofstream(path) << "abc" << weight.bytes().view();
  fs::create_symlink(root / "outside", folder / "link");
  auto file = ModelFile::Parse(
      Bytes::CopyOf(ModelWithWeight(weight).SerializeAsString()),
      folder / "m.onnx");
  const auto read = [&](const std::string& location,
                        const std::string& offset) {
    onnx::TensorProto tensor = file->proto().graph().initializer(0);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", location), {"offset", offset}}) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return file->Tensor(tensor);
  };
  EXPECT_EQ(read("sub/data", "3").value(), weight);
  EXPECT_THAT(read("sub/data", "4").status().message(),
              HasSubstr("run past the end"));
  EXPECT_THAT(read("sub/data", "-1").status().message(),
              HasSubstr("is not a byte count"));
  EXPECT_THAT(read("gone", "0").status().message(),
              HasSubstr("tensor 'w': its external data 'gone' is not a file"));
  for (const std::string& location :
       {std::string("../outside"), std::string("link"),
        (root / "outside").string()}) {
    EXPECT_THAT(read(location, "3").status().message(),
                HasSubstr("outside the model's folder"));
  }
}

TEST(TensorProto, PacksNarrowTypesAndChecksSizes) {
  onnx::TensorProto proto;
  proto.set_data_type(onnx::TensorProto::UINT4);
  proto.add_dims(3);
  proto.add_int32_data(0x21);
  EXPECT_EQ(TensorFromProto(proto).status().message(),
            "it holds 1 bytes, but u4[3] needs 2");
  proto.add_int32_data(0x0F);
  const HostTensor tensor = TensorFromProto(proto).value();
  EXPECT_EQ(tensor.bytes().view(), "\x01\x02\x0F");
  TensorToProto(tensor, proto);
  EXPECT_EQ(proto.raw_data(), "\x21\x0F");
}

}  // namespace
}  // namespace ferry
