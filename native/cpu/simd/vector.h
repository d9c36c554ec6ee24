// SIMD vectors of the widest size that the build allows. This folder is compiled once for each
// instruction set, into the namespace that SF_ISA names.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "core/portable.h"
#include "core/random.h"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace sf::cpu::SF_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kRegisters = 32;
#else
constexpr int kLanes = 4, kRegisters = 16;
#endif
constexpr int kDoubleLanes = kLanes / 2;

using Vf = float __attribute__((vector_size(4 * kLanes)));
using Vi = int32_t __attribute__((vector_size(4 * kLanes)));
using Vu = uint32_t __attribute__((vector_size(4 * kLanes)));
using Vd = double __attribute__((vector_size(4 * kLanes)));

SF_INLINE Vf load(const float* from) {
  Vf v;
  memcpy(&v, from, sizeof v);
  return v;
}

// For a value with a few uses, which GCC would otherwise load again for each.
SF_INLINE Vf inRegister(Vf v) {
#ifdef __x86_64__
  asm("" : "+v"(v));
#endif
  return v;
}

SF_INLINE Vd widen(const float* from) {
  Vd v{};
  SF_UNROLL
  for (int lane = 0; lane < kDoubleLanes; ++lane) v[lane] = from[lane];
  return v;
}

// Sums products of floats in float64. It may read a vector past `count`, and ignores what it finds there.
struct Dot {
  SF_INLINE void add(const float* a, const float* b, int count) {
    for (int i = 0; i < count; i += kDoubleLanes) {
      Vd lanes{};
      SF_UNROLL
      for (int lane = 0; lane < kDoubleLanes; ++lane) lanes[lane] = lane;
      const Vd sum = sums[0] + (lanes < static_cast<double>(count - i) ? widen(a + i) * widen(b + i) : Vd{});
      // Two sums take turns, to hide the latency of one.
      sums[0] = std::exchange(sums[1], sum);
    }
  }

  SF_INLINE double total() const {
    double result = 0;
    SF_UNROLL
    for (int lane = 0; lane < kDoubleLanes; ++lane) result += sums[0][lane] + sums[1][lane];
    return result;
  }

  Vd sums[2] = {};
};

SF_INLINE void store(float* to, Vf v) { memcpy(to, &v, sizeof v); }

template <size_t... kLane>
SF_INLINE Vi laneNumbers(std::index_sequence<kLane...> /*lanes*/) {
  return Vi{kLane...};
}
SF_INLINE Vi laneNumbers() { return laneNumbers(std::make_index_sequence<kLanes>()); }

// Touches only the first `count` floats, which may be more than a vector holds.
SF_INLINE Vf loadFirst(const float* from, int count) {
  if (count >= kLanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, bitCast<__m256i>(laneNumbers() < count));
#else
  Vf v{};
  for (int lane = 0; lane < count; ++lane) v[lane] = from[lane];
  return v;
#endif
}

SF_INLINE void storeFirst(float* to, Vf v, int count) {
  if (count >= kLanes) return store(to, v);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1u << count) - 1, v);
#else
  for (int lane = 0; lane < count; ++lane) to[lane] = v[lane];
#endif
}

SF_INLINE Vf maximum(Vf a, Vf b) { return a > b ? a : b; }
SF_INLINE Vf absolute(Vf v) { return bitCast<Vf>(bitCast<Vu>(v) & 0x7FFFFFFFu); }

// Bit i is set if lane i has its sign bit set.
SF_INLINE uint32_t signBits(Vf v) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(bitCast<__m512i>(v));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(v);
#elif defined(__SSE2__)
  return _mm_movemask_ps(v);
#else
  const Vu bits = (bitCast<Vu>(v) >> 31) << bitCast<Vu>(laneNumbers());
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

// Of each pair of kSize-lane blocks, takes the first (or the second) from both a and b.
template <int kSize, bool kSecond, size_t... kLane>
SF_INLINE Vf pairBlocks(Vf a, Vf b, std::index_sequence<kLane...> /*lanes*/) {
#define SF_SOURCE_LANES (kLane + ((kLane & kSize) != 0 ? kLanes - kSize : 0) + (kSecond ? kSize : 0))...
#ifdef __clang__
  return __builtin_shufflevector(a, b, SF_SOURCE_LANES);
#else
  return __builtin_shuffle(a, b, Vi{SF_SOURCE_LANES});
#endif
#undef SF_SOURCE_LANES
}

template <int kSize = kLanes / 2>
SF_INLINE void transpose(Vf (&rows)[kLanes]) {
  constexpr auto kAll = std::make_index_sequence<kLanes>();
  SF_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    if ((i & kSize) != 0) continue;
    const Vf a = rows[i], b = rows[i | kSize];
    rows[i] = pairBlocks<kSize, false>(a, b, kAll);
    rows[i | kSize] = pairBlocks<kSize, true>(a, b, kAll);
  }
  if constexpr (kSize > 1) transpose<kSize / 2>(rows);
}

template <int kSize = kLanes / 2>
SF_INLINE float sum(Vf v) {
  v += pairBlocks<kSize, true>(v, v, std::make_index_sequence<kLanes>());
  if constexpr (kSize > 1) return sum<kSize / 2>(v);
  return v[0];
}

struct VectorLanes {
  using Float = Vf;
  using Bits = Vu;
  static SF_INLINE Vf convert(Vu value) { return __builtin_convertvector(bitCast<Vi>(value), Vf); }
  static SF_INLINE Vf root(Vf value) {
    SF_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) value[lane] = sqrtf(value[lane]);
    return value;
  }
};

// Writes the stream's first `count` normals, rounded up to a multiple of kNormalGroup.
inline void fillNormals(const RandomStream& stream, int count, float* out) {
  for (int counter = 0; counter < countersFor(count); counter += kLanes) {
    Vf values[4];
    normals<VectorLanes>(stream, bitCast<Vu>(laneNumbers() + counter), values);
    for (int i = 0; i < 4; ++i) store(out + firstNormalOf(counter) + i * kNormalStride, values[i]);
  }
}

}  // namespace sf::cpu::SF_ISA
