// Matrix products and convolutions. A block computes a square tile of the
// output from thin tiles of both operands in shared memory, and each of its
// threads keeps a small square of sums in registers.
#ifndef FERRY_RUNTIME_CUDA_TILED_PRODUCT_CUH_
#define FERRY_RUNTIME_CUDA_TILED_PRODUCT_CUH_

#include <cstdint>

#include "ferry/runtime/cuda/platform.cuh"
#include "ferry/runtime/kernels/product.h"

namespace ferry::runtime {
namespace {

constexpr int kTile = 64, kTileDepth = 16;
constexpr int kThreadsAcross = 16, kSumsAcross = kTile / kThreadsAcross;
constexpr int kProductThreads = kThreadsAcross * kThreadsAcross;
// The padding spreads a column of a shared tile over the memory banks.
constexpr int kTilePitch = kTile + 1, kTileElements = kTileDepth * kTilePitch;

// Fills a shared tile [depth][line] with `fetch(depth, line)`. Neighbouring
// threads read along the axis on which the operand is dense.
template <typename T, typename Fetch>
__device__ void LoadTile(const kernels::View& shared, int start,
                         bool dense_in_depth, Fetch fetch) {
  for (int i = threadIdx.x; i < kTile * kTileDepth; i += kProductThreads) {
    const int k = dense_in_depth ? i % kTileDepth : i / kTile;
    const int line = dense_in_depth ? i / kTileDepth : i % kTile;
    shared.Set<T>(start + k * kTilePitch + line, fetch(k, line));
  }
}

template <typename T>
__device__ void MultiplyTile(const kernels::Product& p, int64_t batch,
                             int64_t top, int64_t left) {
  const kernels::View shared = SharedMemory();
  const auto at = p.batch.Offsets(batch);
  // A thread's rows and columns are interleaved with the others'.
  const int x = threadIdx.x % kThreadsAcross, y = threadIdx.x / kThreadsAcross;
  const bool has_work = top + y < p.rows && left + x < p.columns;
  T sums[kSumsAcross][kSumsAcross] = {};
  for (int64_t done = 0; done < p.depth; done += kTileDepth) {
    LoadTile<T>(shared, 0, p.a.column_stride == 1, [&](int k, int row) {
      const bool inside = done + k < p.depth && top + row < p.rows;
      return inside ? p.a.view.Get<T>(at[0] + p.a.At(top + row, done + k))
                    : T{0};
    });
    LoadTile<T>(
        shared, kTileElements, p.b.column_stride != 1, [&](int k, int column) {
          const bool inside = done + k < p.depth && left + column < p.columns;
          const int64_t offset =
              inside ? p.OffsetInB(done + k, left + column) : -1;
          return offset >= 0 ? p.b.view.Get<T>(at[1] + offset) : T{0};
        });
    __syncthreads();
    for (int k = 0; k < kTileDepth && has_work; ++k) {
      T a[kSumsAcross], b[kSumsAcross];
      for (int i = 0; i < kSumsAcross; ++i) {
        a[i] = shared.Get<T>(k * kTilePitch + y + i * kThreadsAcross);
        b[i] = shared.Get<T>(kTileElements + k * kTilePitch + x +
                             i * kThreadsAcross);
      }
      for (int i = 0; i < kSumsAcross; ++i) {
        for (int j = 0; j < kSumsAcross; ++j) sums[i][j] += a[i] * b[j];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < kSumsAcross; ++i) {
    for (int j = 0; j < kSumsAcross; ++j) {
      const int64_t row = top + y + i * kThreadsAcross,
                    column = left + x + j * kThreadsAcross;
      if (row >= p.rows || column >= p.columns) continue;
      const T bias = p.bias.view.present()
                         ? p.bias.view.Get<T>(at[2] + p.bias.At(row, column))
                         : T{0};
      p.out.Set<T>((batch * p.rows + row) * p.columns + column,
                   sums[i][j] + bias);
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(kProductThreads)
    TiledProduct(const __grid_constant__ kernels::Product p) {
  const int64_t across = kernels::CeilDivide(p.columns, kTile),
                down = kernels::CeilDivide(p.rows, kTile);
  for (int64_t tile = blockIdx.x; tile < p.batches * down * across;
       tile += gridDim.x) {
    MultiplyTile<T>(p, tile / across / down, tile / across % down * kTile,
                    tile % across * kTile);
  }
}

void Dispatch(const kernels::Product& p, const Queue& queue) {
  const int64_t tiles = p.batches * kernels::CeilDivide(p.rows, kTile) *
                        kernels::CeilDivide(p.columns, kTile);
  const LaunchShape shape = {tiles, kProductThreads,
                             2 * kTileElements * p.out.element_size};
  if (p.out.dtype == DType::kF32)
    return Start(TiledProduct<float>, shape, p, queue);
  Start(p.out.dtype == DType::kF64 ? TiledProduct<double>
                                   : TiledProduct<uint64_t>,
        shape, p, queue);
}

}  // namespace
}  // namespace ferry::runtime

#endif  // FERRY_RUNTIME_CUDA_TILED_PRODUCT_CUH_
