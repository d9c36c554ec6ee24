// The inner loop of every dense product, in either precision.
#pragma once

#include "cpu/simd/vector.h"

namespace sf::cpu::SF_ISA {

// A tile has this many rows, so that with three vectors a row its sums fill three quarters of the registers.
constexpr int kTileRows = kRegisters / 4;

// Adds the number left(row, k) times the vector right(k, v) to sums[row][v], for each k in order.
template <class Vector, int kRows, int kVectors, class LeftOf, class RightOf>
SF_INLINE void sumTile(Vector (&sums)[kRows][kVectors], int depth, LeftOf left, RightOf right) {
  for (int k = 0; k < depth; ++k) {
    Vector vectors[kVectors];
    SF_UNROLL
    for (int v = 0; v < kVectors; ++v) vectors[v] = right(k, v);
    SF_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const auto number = left(row, k);
      SF_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[row][v] += number * vectors[v];
    }
  }
}

}  // namespace sf::cpu::SF_ISA
