#include <fstream>

#include "ferry/core/io/onnx_file.h"
#include "ferry/core/io/tensor_proto.h"
#include "ferry/runtime/testing/models.h"
#include "gmock/gmock.h"
#include "onnx/onnx_pb.h"

namespace ferry::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Adds a sparse initializer to a sparse Constant. Each holds 5 and 7.
absl::StatusOr<std::vector<HostTensor>> RunSparse(const Dims& shape,
                                                  const HostTensor& indices) {
  const std::string path = WriteModel(
      "(float[2,3] w) => (float[2,3] y) { k = Constant()  y = Add(w, k) }");
  onnx::ModelProto model = ModelFile::Open(path)->proto();
  onnx::GraphProto& graph = *model.mutable_graph();
  onnx::SparseTensorProto& sparse = *graph.add_sparse_initializer();
  sparse.mutable_dims()->Assign(shape.begin(), shape.end());
  TensorToProto(indices, *sparse.mutable_indices());
  TensorToProto(Floats({2}, {5, 7}), *sparse.mutable_values());
  sparse.mutable_values()->set_name("w");
  onnx::AttributeProto& value = *graph.mutable_node(0)->add_attribute();
  value.set_name("sparse_value");
  value.set_type(onnx::AttributeProto::SPARSE_TENSOR);
  *value.mutable_sparse_tensor() = sparse;
  std::ofstream(path) << model.SerializeAsString();
  const auto session = Session::Open(path);
  return session.ok() ? (*session)->Run({}) : session.status();
}

TEST(SparseTensors, TakePositionsOrCoordinates) {
  for (const HostTensor& indices :
       {Ints({2}, {1, 5}), Ints({2, 2}, {0, 1, 1, 2})}) {
    const auto outputs = RunSparse({2, 3}, indices);
    ASSERT_TRUE(outputs.ok()) << outputs.status();
    EXPECT_THAT((*outputs)[0].ToDoubles(), ElementsAre(0, 10, 0, 0, 0, 14));
  }
}

TEST(SparseTensors, RefuseBadIndicesAndHugeShapes) {
  EXPECT_THAT(RunSparse({2, 3}, Ints({2, 2}, {0, 1, 0, 3})).status().message(),
              HasSubstr("shape [2,3] has no index 3"));
  EXPECT_THAT(RunSparse({2, 3}, Ints({3}, {0, 1, 2})).status().message(),
              HasSubstr("needs i64 indices for its 2 values"));
  EXPECT_THAT(
      RunSparse({1 << 20, 1 << 20}, Ints({2}, {0, 1})).status().message(),
      HasSubstr("cannot be made dense"));
}

}  // namespace
}  // namespace ferry::runtime
