// The compiler's vector types, for product_routines.cc alone. Eigen's product
// cannot take an operand that is packed straight from an image or from codes,
// nor one at an odd address.
#ifndef FERRY_RUNTIME_CPU_PACKETS_H_
#define FERRY_RUNTIME_CPU_PACKETS_H_

#include <cstdint>
#include <cstring>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace ferry::runtime::FERRY_ISA {

#if defined(__AVX512F__)
inline constexpr int kPacketBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kPacketBytes = 32;
#else
inline constexpr int kPacketBytes = 16;
#endif

template <typename T>
struct Packets {
  using Packet [[gnu::vector_size(kPacketBytes)]] = T;
  // Unlike memcpy, this leaves a packet in its register.
  using Unaligned
      [[gnu::vector_size(kPacketBytes), gnu::aligned(1), gnu::may_alias]] = T;

  [[gnu::always_inline]] static Packet Load(const void* address) {
    return *static_cast<const Unaligned*>(address);
  }
  [[gnu::always_inline]] static void Store(void* address, Packet packet) {
    *static_cast<Unaligned*>(address) = packet;
  }
  [[gnu::always_inline]] static T Element(const void* address) {
    T element;
    std::memcpy(&element, address, sizeof element);
    return element;
  }
  [[gnu::always_inline]] static Packet Broadcast(const void* address) {
    return Element(address) - Packet{};  // Unlike a sum, this keeps -0.
  }

  // Of the lanes, by halves.
  template <int kHalf = kPacketBytes / sizeof(T) / 2>
  [[gnu::always_inline]] static T Sum(Packet packet) {
    const auto fold = [&]<size_t... kLane>(std::index_sequence<kLane...>) {
      return packet +
             __builtin_shufflevector(packet, packet, (kLane ^ kHalf)...);
    };
    packet = fold(std::make_index_sequence<kPacketBytes / sizeof(T)>());
    if constexpr (kHalf > 1) return Sum<kHalf / 2>(packet);
    return packet[0];
  }

  // These touch only the first `count` elements, which are fewer than all. A
  // call of memcpy would make the caller spill its registers.
#if defined(__AVX512F__)
  [[gnu::always_inline]] static __mmask16 Mask(int64_t count) {
    return (1 << (count * sizeof(T) / sizeof(float))) - 1;
  }
  [[gnu::always_inline]] static Packet LoadFirst(const void* address,
                                                 int64_t count) {
    return reinterpret_cast<Packet>(
        _mm512_maskz_loadu_ps(Mask(count), address));
  }
  [[gnu::always_inline]] static void StoreFirst(void* address, Packet packet,
                                                int64_t count) {
    _mm512_mask_storeu_ps(address, Mask(count),
                          reinterpret_cast<__m512>(packet));
  }
#elif defined(__AVX2__)
  [[gnu::always_inline]] static __m256i Mask(int64_t count) {
    return _mm256_cmpgt_epi32(
        _mm256_set1_epi32(static_cast<int>(count * sizeof(T) / sizeof(float))),
        _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
  [[gnu::always_inline]] static Packet LoadFirst(const void* address,
                                                 int64_t count) {
    return reinterpret_cast<Packet>(
        _mm256_maskload_ps(static_cast<const float*>(address), Mask(count)));
  }
  [[gnu::always_inline]] static void StoreFirst(void* address, Packet packet,
                                                int64_t count) {
    _mm256_maskstore_ps(static_cast<float*>(address), Mask(count),
                        reinterpret_cast<__m256>(packet));
  }
#else
  static Packet LoadFirst(const void* address, int64_t count) {
    Packet packet = {};
    std::memcpy(&packet, address, count * sizeof(T));
    return packet;
  }
  static void StoreFirst(void* address, Packet packet, int64_t count) {
    std::memcpy(address, &packet, count * sizeof(T));
  }
#endif
};

}  // namespace ferry::runtime::FERRY_ISA

#endif  // FERRY_RUNTIME_CPU_PACKETS_H_
