// Dense correspondence on the GPU. core/morph.h says what each job computes.
#pragma once

#include "cuda/device/device.cuh"

namespace sf::cuda {

void describe(Device& device, const Description& job);
void smooth(Device& device, const Smoothing& job);
void match(Device& device, const Comparison& job);

}  // namespace sf::cuda
