#ifndef FERRY_RUNTIME_KERNELS_ATTENTION_H_
#define FERRY_RUNTIME_KERNELS_ATTENTION_H_

#include <cmath>
#include <cstdint>

#include "ferry/runtime/kernels/rows.h"

namespace ferry::runtime::kernels {

// Softmax(q k^T) v over dense [batch, head, position, size] arrays, all f32 or
// all f64. A row is one query against all keys. The team takes the keys a tile
// at a time and rescales what it has summed, so no scores are ever stored.
struct Attention {
  // The first of the keys and values that a query looks at.
  FERRY_HD int64_t FirstKey(int64_t row) const {
    return row / queries / heads_per_key * rows.length;
  }

  // `mask_start` is the first of `mask_layout.Offsets(row)`.
  template <typename T>
  FERRY_HD T Score(T dot, int64_t query, int64_t key,
                   int64_t mask_start) const {
    T score = dot * static_cast<T>(scale);
    if (softcap > 0) score = softcap * std::tanh(score / softcap);
    if (mask.present()) score += mask.Get<T>(mask_start + key);
    return causal && key > query + past ? -INFINITY : score;
  }

  template <typename Team>
  FERRY_HD void operator()(int64_t row, Team& team) const {
    WithReal(q.number, [&](auto zero) {
      using T = decltype(zero);
      const int64_t first = FirstKey(row),
                    mask_start = mask_layout.Offsets(row)[0];
      const int64_t result = row * value_size;
      for (int64_t d = team.lane(); d < value_size; d += team.size())
        out.Set<T>(result + d, 0);
      T peak = -INFINITY, total = 0;
      for (int64_t tile = 0; tile < rows.length; tile += team.size()) {
        const int64_t key = tile + team.lane();
        T score = -INFINITY;
        if (key < rows.length) {
          T dot = 0;
          for (int64_t d = 0; d < key_size; ++d)
            dot += q.Get<T>(row * key_size + d) *
                   k.Get<T>((first + key) * key_size + d);
          score = Score(dot, row % queries, key, mask_start);
        }
        const T higher = team.Reduce(Combine(BinaryOp::kMax, peak, score),
                                     Combiner<T>{BinaryOp::kMax});
        if (higher == -INFINITY) continue;  // Every key so far is masked.
        const T fade = std::exp(peak - higher),
                weight = std::exp(score - higher);
        peak = higher;
        total = total * fade + team.Reduce(weight, Combiner<T>{BinaryOp::kAdd});
        team.Publish(weight);
        for (int64_t d = team.lane(); d < value_size; d += team.size()) {
          T sum = out.Get<T>(result + d) * fade;
          for (int j = 0; j < team.size() && tile + j < rows.length; ++j) {
            sum += static_cast<T>(team.Read(j)) *
                   v.Get<T>((first + tile + j) * value_size + d);
          }
          out.Set(result + d, sum);
        }
      }
      for (int64_t d = team.lane(); d < value_size && rows.length > 0;
           d += team.size()) {
        out.Set(result + d, out.Get<T>(result + d) / total);
      }
    });
  }

  Rows rows;
  int64_t queries, heads_per_key, key_size, value_size;
  double scale, softcap;
  bool causal;
  int64_t past;  // How many keys come before the first query.
  View q, k, v, out;
  View mask;  // Optional; added to the scores.
  Layout<1> mask_layout;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_ATTENTION_H_
