#include "ferry/tools/runtime_benchmark/sample_models.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"
#include "ferry/core/io/tensor_proto.h"
#include "ferry/tools/runtime_benchmark/timing.h"
#include "onnx/defs/parser.h"

namespace ferry::benchmark {
namespace {

// A layer in ONNX's text syntax, which makes x$1 from x$0.
struct Sample {
  const char* name;
  int layers;
  const char *type, *weights, *nodes;
};

constexpr Sample kSamples[] = {
    {"encoder", 6, "float[1,128,768]",
     ", float[768,2304] qkv$0, float[768,768] mix$0, float[768,3072] up$0, "
     "float[3072,768] down$0, float[768] gain$0",
     R"(n$0 = LayerNormalization(x$0, gain$0)
        p$0 = MatMul(n$0, qkv$0)
        q$0, k$0, v$0 = Split<axis=2, num_outputs=3>(p$0)
        a$0 = Attention<q_num_heads=12, kv_num_heads=12>(q$0, k$0, v$0)
        m$0 = MatMul(a$0, mix$0)
        r$0 = Add(x$0, m$0)
        u$0 = MatMul(r$0, up$0)
        g$0 = Gelu(u$0)
        d$0 = MatMul(g$0, down$0)
        x$1 = Add(r$0, d$0)
     )"},
    {"convnet", 12, "float[1,512,28,28]",
     ", float[128,512,1,1] narrow$0, float[128,128,3,3] filter$0, "
     "float[512,128,1,1] widen$0",
     R"(n$0 = Conv(x$0, narrow$0)
        a$0 = Relu(n$0)
        f$0 = Conv<pads=[1,1,1,1]>(a$0, filter$0)
        b$0 = Relu(f$0)
        w$0 = Conv(b$0, widen$0)
        r$0 = Add(x$0, w$0)
        x$1 = Relu(r$0)
     )"},
};

absl::Status Write(const Sample& sample, const std::string& path) {
  std::string weights, nodes;
  for (int i = 0; i < sample.layers; ++i) {
    weights += absl::Substitute(sample.weights, i);
    nodes += absl::Substitute(sample.nodes, i, i + 1);
  }
  const std::string text = absl::Substitute(
      R"(<ir_version: 11, opset_import: ["": 23]> sample ($0 x0 $1) => ($0 x$2) {$3})",
      sample.type, weights, sample.layers, nodes);
  onnx::ModelProto model;
  if (const auto parsed = onnx::OnnxParser::Parse(model, text.c_str());
      !parsed.IsOK())
    return absl::InternalError(parsed.ErrorMessage());
  // Every input but the first becomes a weight.
  for (onnx::GraphProto& graph = *model.mutable_graph(); graph.input_size() > 1;
       graph.mutable_input()->RemoveLast()) {
    const onnx::ValueInfoProto& input = *graph.input().rbegin();
    Dims shape;
    for (const auto& dim : input.type().tensor_type().shape().dim())
      shape.push_back(dim.dim_value());
    onnx::TensorProto& weight = *graph.add_initializer();
    weight.set_name(input.name());
    TensorToProto(SampleTensor(DType::kF32, shape, 0.05), weight);
  }
  OutputFile file(path, path);
  file.WriteAt(0, model.SerializeAsString());
  return file.Close();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> WriteSampleModels(
    const std::string& folder) {
  std::vector<std::string> paths;
  for (const Sample& sample : kSamples) {
    paths.push_back(absl::StrCat(folder, "/", sample.name, ".onnx"));
    FERRY_RETURN_IF_ERROR(Write(sample, paths.back()));
  }
  return paths;
}

}  // namespace ferry::benchmark
