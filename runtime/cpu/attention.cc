#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "ferry/runtime/cpu/fast_paths.h"
#include "ferry/runtime/cpu/product.h"

namespace ferry::runtime {
namespace {

// Turns the products of one query with all keys into their weights.
void Weigh(const VectorRoutines& routines, const kernels::Attention& kernel,
           int64_t row, float* scores) {
  using enum kernels::BinaryOp;
  const int64_t keys = kernel.rows.length, query = row % kernel.queries,
                mask_start = kernel.mask_layout.Offsets(row)[0];
  if (kernel.softcap > 0 ||
      reinterpret_cast<uintptr_t>(kernel.mask.data) % alignof(float) != 0) {
    for (int64_t j = 0; j < keys; ++j)
      scores[j] = kernel.Score(scores[j], query, j, mask_start);
    return routines.softmax(scores, scores, keys, false);
  }
  const int64_t visible =
      kernel.causal ? std::min(query + kernel.past + 1, keys) : keys;
  const auto scale = static_cast<float>(kernel.scale);
  routines.binary(kMul, scores, &scale, true, scores, visible);
  if (kernel.mask.present()) {
    routines.binary(
        kAdd, scores,
        reinterpret_cast<const float*>(kernel.mask.data) + mask_start, false,
        scores, visible);
  }
  routines.softmax(scores, scores, visible, false);
  std::fill(scores + visible, scores + keys, 0);
}

kernels::View From(kernels::View view, int64_t element) {
  view.data += element * sizeof(float);
  return view;
}

}  // namespace

// As two products for each band of queries. The heads that share their keys
// count as one, so that a decoding step reads its cache once.
bool RunFast(Cpu& cpu, const kernels::Attention& kernel) {
  constexpr int64_t kBand = 96, kMaxKeys = 1 << 20;
  const int64_t keys = kernel.rows.length,
                queries = kernel.queries * kernel.heads_per_key,
                bands = kernels::CeilDivide(queries, kBand);
  if (kernel.q.dtype != DType::kF32 || keys == 0 || keys > kMaxKeys)
    return false;
  const auto attend = [&](int64_t task, float* scores) {
    const int64_t query = task % bands * kBand,
                  count = std::min(kBand, queries - query),
                  first = task / bands * queries + query,
                  key = kernel.FirstKey(first);
    const kernels::View weights = {.data = reinterpret_cast<char*>(scores),
                                   .dtype = DType::kF32,
                                   .element_size = sizeof(float)};
    MultiplyOnThisThread(
        cpu.routines,
        {.batches = 1,
         .rows = count,
         .columns = keys,
         .depth = kernel.key_size,
         .a = {From(kernel.q, first * kernel.key_size), kernel.key_size, 1},
         .b = {From(kernel.k, key * kernel.key_size), 1, kernel.key_size},
         .out = weights});
    for (int64_t i = 0; i < count; ++i)
      Weigh(cpu.routines, kernel, first + i, scores + i * keys);
    MultiplyOnThisThread(
        cpu.routines,
        {.batches = 1,
         .rows = count,
         .columns = kernel.value_size,
         .depth = keys,
         .a = {weights, keys, 1},
         .b = {From(kernel.v, key * kernel.value_size), kernel.value_size, 1},
         .out = From(kernel.out, first * kernel.value_size)});
  };
  const int64_t rows = std::min(kBand, queries);
  cpu.threads.ForRanges(kernel.rows.count / queries * bands,
                        rows * keys * kernel.key_size / 2,
                        [&](int64_t begin, int64_t end) {
                          std::vector<float> scores(rows * keys);
                          for (int64_t task = begin; task < end; ++task)
                            attend(task, scores.data());
                        });
  return true;
}

}  // namespace ferry::runtime
