// A sparse model's couplings on the GPU, in the layouts of core/coupling.h. They are computed there.
#pragma once

#include "cuda/device/device.cuh"

namespace sf::cuda {

static_assert(kPanel == kWarp);

// A warp reads a row of G four floats to a lane, and so this many blocks at once.
constexpr int kLanesInBlock = kBlock / 4, kBlocksInWarp = kWarp / kLanesInBlock;

struct CouplingView {
  SF_INLINE int panelCount() const { return padded / kPanel; }

  int size, padded;
  const int32_t *rowStart, *blockColumn, *panelStart, *panelColumn;
  float *blocks, *panels;
};

struct DeviceSampler : Sampler {
  DeviceSampler(Device& device, const Basis& basis);

  Device& device;
  size_t blockFloats;
  CouplingView view;

 private:
  struct Layout;
  DeviceSampler(Device& device, const Basis& basis, const Layout& layout);

  Buffer<int32_t> rowStart_, blockColumn_, panelStart_, panelColumn_;
  Buffer<float> blocks_, panels_;
};

}  // namespace sf::cuda
