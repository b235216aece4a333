#include "ferry/runtime/testing/kernel_cases.h"

#include "ferry/core/base/status_macros.h"
#include "ferry/runtime/testing/devices.h"
#include "ferry/runtime/testing/models.h"

namespace ferry::runtime {
namespace {

constexpr const char* kCases[] = {
    // Products.
    R"((float[131,300] a, float[300,277] b) => (float[] y)
       { y = MatMul(a, b) })",
    R"((float[400,40] a, float[40,9] b) => (float[] y) { y = MatMul(a, b) })",
    R"((float[3,150] a, float[150,1400] b) => (float[] y)
       { y = MatMul(a, b) })",
    R"((double[2,1,67,35] a, double[3,35,70] b) => (double[] y)
       { y = MatMul(a, b) })",
    R"((int64[9,270] a, int64[270,21] b) => (int64[] y) { y = MatMul(a, b) })",
    R"((float[3,0] a, float[0,5] b) => (float[] y) { y = MatMul(a, b) })",
    R"((float[290,23] a, float[141,290] b, float[141] c) => (float[] y)
       { y = Gemm<transA=1, transB=1, beta=0.5>(a, b, c) })",
    R"((float[2,5,7] a, float[7,3] b, float[3,2] c) => (float[] y) { y = Einsum<equation="bij,jk,kb->ib">(a, b, c) })",
    // Windows.
    R"((float[2,32,19,17] x, float[10,32,3,3] w, float[10] b) => (float[] y)
       { y = Conv<pads=[1,2,0,1]>(x, w, b) })",
    // Rows as wide as the image are packed in one piece.
    R"((float[2,30,13,14] x, float[13,30,3,3] w, float[13] b) => (float[] y)
       { y = Conv<pads=[1,1,1,1]>(x, w, b) })",
    R"((float[1,2,450] x, float[3,2,301] w) => (float[] y)
       { y = Conv<pads=[160,7]>(x, w) })",
    R"((float[1,6,33,29] x, float[9,2,3,2] w) => (float[] y)
       { y = Conv<group=3, strides=[2,3], dilations=[2,1], pads=[3,3,3,3]>(x, w) })",
    R"((float[1,2,5,6,7] x, float[3,2,2,3,2] w) => (float[] y)
       { y = Conv<auto_pad="SAME_LOWER">(x, w) })",
    R"((float[2,4,9,8] x, float[4,3,3,4] w, float[6] b) => (float[] y)
       { y = ConvTranspose<group=2, strides=[2,3], pads=[1,0,1,2], output_padding=[1,2]>(x, w, b) })",
    R"((float[2,5,37,41] x) => (float[] y)
       { y = MaxPool<kernel_shape=[3,2], strides=[2,3], pads=[1,1,1,0], ceil_mode=1>(x) })",
    R"((float[1,2,5,6,40] x) => (float[] y)
       { y = MaxPool<kernel_shape=[2,2,3], dilations=[1,2,3], pads=[1,0,2,0,1,2]>(x) })",
    R"((float[2,3,9,8] x) => (float[] y, int64[] i)
       { y, i = MaxPool<kernel_shape=[3,2], dilations=[2,1]>(x) })",
    R"((float[2,3,9,8] x) => (float[] y)
       { y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], count_include_pad=1, ceil_mode=1>(x) })",
    // Rows.
    R"((float[13,1500] x) => (float[] y, float[] z)
       { y = Softmax(x)  z = LogSoftmax(x) })",
    R"((float[3,200,5] x) => (float[] y) { y = Softmax<axis=1>(x) })",
    R"((float[9,1100] x, float[1100] s, float[1100] b) => (float[] y, float[] z)
       { y = LayerNormalization(x, s, b)  z = RMSNormalization(x, s) })",
    R"((float[2,3,20,20] x, float[3] s) => (float[] y)
       { y = InstanceNormalization(x, s, s) })",
    R"((float[30,4,50] x) => (float[] y, float[] z) <int64[2] a = {0,2}>
       { y = ReduceMean(x, a)  z = ReduceMax(x, a) })",
    R"((int32[7,900] x) => (int64[] y, int64[] z)
       { y = ArgMax<axis=1>(x)  z = ArgMin<axis=1, select_last_index=1>(x) })",
    R"((int64[8,1300] x) => (int64[] y, int64[] z) <int64 a = {1}>
       { y = CumSum<exclusive=1, reverse=1>(x, a)  z = NonZero(x) })",
    R"((int64[333,3] x) => (int64[] y, int64[] i) <int64[1] k = {200}>
       { y, i = TopK<axis=0>(x, k) })",
    R"((float[1,4,100,8] q, float[1,2,150,8] k, float[1,2,150,40] v, float[100,150] m)
       => (float[] y)
       { y = Attention<is_causal=1>(q, k, v, m) })",
    R"((float[2,300,4] b, float[2,4,300] s)
       => (int64[] y) <int64[1] n = {90}, float[1] t = {0.3}>
       { y = NonMaxSuppression(b, s, n, t) })",
    // Elements.
    R"((float[70,1,130] a, float[9,1] b) => (float[] y, float[] z)
       { y = Mul(b, a)  z = Sub(b, a) })",
    R"((float[70,1,130] a, float[9,1] b, float[130] c) => (float[] y)
       { m = Less(a, b)  y = Where(m, b, c) })",
    R"((float[3,5,2100] x, int64[4,2] i) => (float[] y)
       { y = Gather<axis=1>(x, i) })",
    R"((float[40000] x) => (float[] y, float[] z, float[] t)
       { y = Gelu(x)  z = Sigmoid(x)  t = Gelu<approximate="tanh">(x) })",
    R"((float[30,40,50] x) => (float[] y) { y = Transpose<perm=[2,0,1]>(x) })",
    R"((int64[4,3] x, int64[3000,1] i, int64[3000,3] u)
       => (int64[] y, int64[] z)
       { y = ScatterND<reduction="add">(x, i, u)  z = GatherND(x, i) })",
    R"((float[1,2,7,9] x) => (float[] y) <int64[4] s = {1,2,20,4}>
       { y = Resize<mode="cubic", antialias=1>(x, , , s) })",
    R"((float[2,2,7,9] x, float[2,11,5,2] g) => (float[] y)
       { y = GridSample<mode="cubic", padding_mode="reflection">(x, g) })",
    R"((float[5,3,4] x, float[2,8,4] w, float[2,8,2] r)
       => (float[] y, float[] h) <int32[3] n = {5,2,3}>
       { y, h = LSTM<direction="bidirectional", hidden_size=2>(x, w, r, , n) })",
    R"((float[5,3,4] x, float[1,6,4] w, float[1,6,2] r, float[1,12] b)
       => (float[] y)
       { y = GRU<direction="reverse", hidden_size=2, linear_before_reset=1>(x, w, r, b) })",
};

}  // namespace

std::span<const char* const> KernelCases() { return kCases; }

absl::StatusOr<std::vector<HostTensor>> RunKernelCase(
    const char* graph, const SessionOptions& options, int opset) {
  FERRY_ASSIGN_OR_RETURN(const auto session,
                         Session::Open(WriteModel(graph, opset), options));
  std::vector<HostTensor> inputs;
  for (const ValueInfo& info : session->inputs()) {
    Dims shape;
    for (const DeclaredDim& dim : *info.dims) shape.push_back(*dim.size);
    inputs.push_back(Noise(info.dtype, shape, std::ssize(inputs)));
  }
  FERRY_ASSIGN_OR_RETURN(auto outputs, session->Run(inputs));
  // The CPU packs its weights in the second run.
  if (options.device == "cpu" && session->Run(inputs).value() != outputs)
    return absl::InternalError("a second run gives other bits");
  return outputs;
}

std::string CaseDifference(
    const absl::StatusOr<std::vector<HostTensor>>& got,
    const absl::StatusOr<std::vector<HostTensor>>& want) {
  if (!got.ok() || !want.ok())
    return (got.ok() ? want : got).status().ToString();
  std::string difference;
  // A float sum of 300 terms of this size is good to about 1e-5.
  for (size_t i = 0; i < want->size() && difference.empty(); ++i)
    difference = Difference((*got)[i], (*want)[i], 1e-5, 1e-4);
  return difference;
}

}  // namespace ferry::runtime
