// The GPU's operations, one family a file. Backend documents what each computes. They only note
// work in the round of their stream.
#pragma once

#include "core/backend.h"
#include "cuda/bank.cuh"

namespace sf::cuda {

void pull(const DeviceBank& bank, Floats images, Floats weights, Floats pulls, double* potentials);
void leapfrog(const DeviceBank& bank, Floats positions, Floats momenta, Floats weights, Leapfrog settings);
void transition(const DeviceBank& bank, const Transition& job);
void randomize(const DeviceBank& bank, Floats positions, RandomKey key, uint32_t firstChain);
void measure(const DeviceBank& bank, Floats images, float keep, float share, Floats moments);
void ascend(const DeviceBank& bank, const Ascent& job);

void survey(const Survey& job);
void sweep(const Sweep& job);
void pool(const Pooling& job);

void extract(Device& device, const Extraction& job);
void scan(Device& device, const Scan& job);
void correlate(Device& device, const Correlation& job);

void describe(Device& device, const Description& job);
void smooth(Device& device, const Smoothing& job);
void match(Device& device, const Comparison& job);

void anneal(const Anneal& job);
void precondition(const Preconditioning& job);

// Writes the four normals of one counter, as far as they fall below `count`.
__device__ __forceinline__ void writeNormals(const RandomStream& stream, int counter, int count,
                                             float deviation, float* out) {
  float values[4];
  normals<ScalarLanes>(stream, counter, values);
  SF_UNROLL
  for (int i = 0; i < 4; ++i) {
    const int index = firstNormalOf(counter) + i * kNormalStride;
    if (index < count) out[index] = deviation * values[i];
  }
}

}  // namespace sf::cuda
