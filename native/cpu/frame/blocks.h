// Arithmetic on matrices that have the block layout of a coupling's G.
#pragma once

#include "core/coupling.h"
#include "cpu/simd/vector.h"

namespace sf::cpu::SF_ISA {

// out += amount * one row of `blocks`.
SF_INLINE void addRow(const Coupling& layout, const float* blocks, int row, float amount, float* out) {
  const int first = layout.rowStart[row], end = layout.rowStart[row + 1];
  const int32_t* columns = layout.blockColumn.data();
  const float* block = blocks + static_cast<size_t>(first) * kBlock;
  for (int b = first; b < end; ++b, block += kBlock) {
    float* target = out + columns[b];
    SF_UNROLL
    for (int i = 0; i < kBlock; i += kLanes) store(target + i, load(target + i) + amount * load(block + i));
  }
}

}  // namespace sf::cpu::SF_ISA
