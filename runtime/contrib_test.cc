// The operators of com.microsoft, against ONNX Runtime itself.

#include "absl/strings/str_cat.h"
#include "ferry/runtime/testing/devices.h"
#include "ferry/runtime/testing/kernel_cases.h"
#include "ferry/runtime/testing/models.h"
#include "ferry/runtime/testing/onnxruntime.h"
#include "gmock/gmock.h"

namespace ferry::runtime {
namespace {

using ::testing::HasSubstr;

constexpr const char* kContribCases[] = {
    R"((float[2,3,10] x, float[10] b) => (float[] y)
       { y = com.microsoft.BiasGelu(x, b) })",
    R"((float[2,3,10] x, float[2,3,10] s, float[10] g, float[10] a, float[10] b)
       => (float[] y, float[] sum)
       { y, "", "", sum =
           com.microsoft.SkipLayerNormalization<epsilon=0.1>(x, s, g, a, b) })",
    R"((float[2,3,10] x, float[1,3,10] s, float[10] g) => (float[] y)
       { y = com.microsoft.SkipLayerNormalization(x, s, g) })",
    R"((float[3,10] x, float[3,10] s, float[10] g, float[10] b)
       => (float[] y, float[] sum)
       { y, "", "", sum = com.microsoft.SkipSimplifiedLayerNormalization
           <epsilon=0.1>(x, s, g, b) })",

    R"((float[2,3,16] x, float[6,4] c, float[6,4] s) => (float[] y)
       <int64[2,3] p = {0,1,2, 5,3,3}>
       { y = com.microsoft.RotaryEmbedding(x, p, c, s) })",
    R"((float[2,3,16] x, float[6,2] c, float[6,2] s) => (float[] y)
       <int64[1] p = {2}>
       { y = com.microsoft.RotaryEmbedding
           <interleaved=1, num_heads=2, rotary_embedding_dim=4>(x, p, c, s) })",
    R"((float[2,2,3,8] x, float[6,3] c, float[6,3] s) => (float[] y)
       <int64[1] p = {0}>
       { y = com.microsoft.RotaryEmbedding
           <num_heads=2, rotary_embedding_dim=6>(x, p, c, s) })",

    R"((float[2,5,3] x, float[3,24] w, float[24] b, float[2,1,5,5] m)
       => (float[] y)
       { y = com.microsoft.Attention<num_heads=2, scale=0.1>(x, w, b, , , m) })",
    R"((float[2,3,3] x, float[3,20] w, float[20] b) => (float[] y)
       <int32[2,3] m = {1,1,0, 1,0,1}>
       { y = com.microsoft.Attention<num_heads=2, qkv_hidden_sizes=[8,8,4],
                                     unidirectional=1>(x, w, b, m) })",
    R"((float[2,3,3] x, float[3,12] w, float[12] b) => (float[] y)
       <int32[2] n = {3, 1}>
       { y = com.microsoft.Attention<num_heads=2>(x, w, b, n) })",

    R"((float[2,3,8] q, float[2,5,8] k, float[2,5,6] v, float[22] b,
        float[1,2,3,5] m) => (float[] y)
       { y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v, b, , m) })",
    R"((float[2,3,8] q, float[2,2,5,4] k, float[2,2,5,4] v) => (float[] y)
       { y = com.microsoft.MultiHeadAttention<num_heads=2, scale=-0.3>(q, k, v) })",
    R"((float[2,2,8] q, float[2,2,8] k, float[2,2,8] v, float[2,2,1,4] pk,
        float[2,2,1,4] pv) => (float[] y, float[] nk, float[] nv)
       <int32[2,3] m = {0,1,1, 1,1,1}>
       { y, nk, nv = com.microsoft.MultiHeadAttention
           <num_heads=2, unidirectional=1>(q, k, v, , m, , pk, pv) })",

    // A prompt.
    R"((float[2,4,32] q, float[2,4,16] k, float[2,4,16] v, float[2,1,4,4] m)
       => (float[] y, float[] nk, float[] nv)
       <int32[2] n = {3, 3}, int32 t = {4}>
       { y, nk, nv = com.microsoft.GroupQueryAttention
           <num_heads=4, kv_num_heads=2, softcap=1.5, local_window_size=3>
           (q, k, v, , , n, t, , , , m) })",
    // Packed. For padded queries, ONNX Runtime would read stale memory.
    R"((float[2,4,64] x, float[9,8] c, float[9,8] s)
       => (float[] y, float[] nk, float[] nv)
       <int32[2] n = {3, 3}, int32 t = {4}>
       { y, nk, nv = com.microsoft.GroupQueryAttention
           <num_heads=2, kv_num_heads=1, do_rotary=1>(x, , , , , n, t, c, s) })",
    // A step in which each row has its own length and position.
    R"((float[2,1,32] q, float[2,1,16] k, float[2,1,16] v, float[2,1,3,16] pk,
        float[2,1,3,16] pv, float[9,8] c, float[9,8] s)
       => (float[] y, float[] nk, float[] nv)
       <int32[2] n = {3, 1}, int32 t = {4}, int64[2,1] p = {7, 2}>
       { y, nk, nv = com.microsoft.GroupQueryAttention
           <num_heads=2, kv_num_heads=1, do_rotary=1, rotary_interleaved=1>
           (q, k, v, pk, pv, n, t, c, s, p) })",
    // Several tokens, into a buffer with room to spare.
    R"((float[1,2,16] q, float[1,2,8] k, float[1,2,8] v, float[1,1,9,8] pk,
        float[1,1,9,8] pv, float[1,2,2,5] m) => (float[] y, float[] nk, float[] nv)
       <int32[1] n = {4}, int32 t = {5}>
       { y, nk, nv = com.microsoft.GroupQueryAttention
           <num_heads=2, kv_num_heads=1, scale=0.2>(q, k, v, pk, pv, n, t, , , , m) })",
};

TEST(Contrib, AgreesWithOnnxRuntime) {
  for (const char* graph : kContribCases) {
    const auto want = RunKernelCase(graph, PinnedOnnxRuntime());
    for (const std::string& device : DevicesUnderTest()) {
      EXPECT_EQ(CaseDifference(RunKernelCase(graph, {.device = device}), want),
                "")
          << device << graph;
    }
  }
}

std::string GroupQueryCase(std::string_view rows, std::string_view size,
                           std::string_view lengths, std::string_view bias) {
  return absl::StrCat(
      "(float[", rows, ",2,", size, "] x, float[", rows, ",1,1,", size,
      "] p, float[", bias, "] m) => (float[] y, float[] k, float[] v) <int32[",
      rows, "] n = {", lengths,
      "}, int32 t = {3}> { y, k, v = com.microsoft.GroupQueryAttention"
      "<num_heads=1, kv_num_heads=1>(x, x, x, p, p, n, t, , , , m) }");
}

TEST(Contrib, FailsWhereOnnxRuntimeDoes) {
  EXPECT_TRUE(
      RunKernelCase(GroupQueryCase("1", "8", "2", "1,1,2,3").c_str(), {}).ok());
  const std::pair<std::string, std::string> cases[] = {
      {GroupQueryCase("2", "8", "2,2", "1,1,2,3"), "need a batch of 1"},
      {GroupQueryCase("1", "4", "2", "1,1,2,3"), "a multiple of 8"},
      {GroupQueryCase("1", "8", "2", "1,1,1,3"), "attention_bias"},
      {GroupQueryCase("1", "8", "7", "1,1,2,3"), "seqlens_k"},
      {R"((float[1,2,8] x, float[2,4] c) => (float[] y) <int64[1,2] p = {0,2}>
          { y = com.microsoft.RotaryEmbedding(x, p, c, c) })",
       "RotaryEmbedding"},
      {R"((float[2,4] x, float[3] b) => (float[] y)
          { y = com.microsoft.BiasGelu(x, b) })",
       "the bias f32[3]"},
  };
  for (const auto& [graph, cause] : cases) {
    EXPECT_THAT(RunKernelCase(graph.c_str(), {}).status().message(),
                HasSubstr(cause));
    EXPECT_FALSE(RunKernelCase(graph.c_str(), PinnedOnnxRuntime()).ok())
        << graph;
  }
}

TEST(Contrib, SaysWhatItLacks) {
  for (const char* graph :
       {"(float[2] x) => (float[] y) { y = com.microsoft.Rfft(x) }",
        R"((float[1,2,8] x, float[1] s) => (float[] y, float[] k, float[] v)
           <int32[1] n = {1}, int32 t = {2}>
           { y, k, v = com.microsoft.GroupQueryAttention
               <num_heads=1, kv_num_heads=1>(x, x, x, , , n, t, , , , , s) })"})
    EXPECT_TRUE(absl::IsUnimplemented(RunKernelCase(graph, {}).status()));
}

}  // namespace
}  // namespace ferry::runtime
