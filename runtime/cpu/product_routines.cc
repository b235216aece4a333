// FERRY_ISA names the instruction set.
#include "ferry/runtime/cpu/product_routines.h"

#include "ferry/runtime/cpu/code_loops.h"
#include "ferry/runtime/cpu/multiplier.h"
#include "ferry/runtime/cpu/panel_loops.h"

namespace ferry::runtime::FERRY_ISA {
namespace {

// AVX-512 has twice as many registers.
constexpr int kFloatPackets = kPacketBytes == 64 ? 4 : 2;

// `Bits` is an integer as wide as T.
template <typename T, typename Bits, int kPackets>
constexpr BlockMultiplier kMultiplier = {
    Multiplier<T, kPackets>::kLanes, Multiplier<T, kPackets>::kWidth,
    Multiplier<T, kPackets>::Multiply, PanelLoops<Bits, kPackets>::Pack,
    PanelLoops<Bits, kPackets>::Gather};

void SumTaps(const TapSums& taps) {
  using P = Packets<float>;
  constexpr int64_t kPackets = 8, kLanes = kPacketBytes / sizeof(float);
  static_assert(kPackets * kLanes <= TapSums::kMaxExcess);
  for (int64_t j = 0; j < taps.count; j += kPackets * kLanes) {
    P::Packet sums[kPackets] = {};
    for (int64_t t = 0; t < taps.taps; ++t) {
      const P::Packet weight = P::Broadcast(taps.weights + t * sizeof(float));
      const float* const pixels = taps.pixels + taps.offsets[t] + j;
#pragma GCC unroll 8
      for (int p = 0; p < kPackets; ++p)
        sums[p] += weight * P::Load(pixels + p * kLanes);
    }
#pragma GCC unroll 8
    for (int p = 0; p < kPackets; ++p)
      P::Store(taps.sums + j + p * kLanes, sums[p]);
  }
}

using Codes = CodeLoops<Multiplier<float, kFloatPackets>::kWidth>;

}  // namespace

constinit const ProductRoutines kProductRoutines = {
    kMultiplier<float, uint32_t, kFloatPackets>,
    kMultiplier<double, uint64_t, 2>,
    kMultiplier<uint64_t, uint64_t, 1>,
    Multiplier<float, kFloatPackets>::MultiplyRow,
    SumTaps,
    {Codes::Decode, Codes::Spread, Codes::Encode, Codes::Accumulate,
     Codes::kCodeWidth, Codes::Multiply}};

}  // namespace ferry::runtime::FERRY_ISA
