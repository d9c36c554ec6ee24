// Dense correspondence on the GPU. core/morph.h says what each job computes.
#pragma once

#include "cuda/device.cuh"

namespace sf::cuda {

void describe(Device& device, std::span<const Description> jobs);
void smooth(Device& device, std::span<const Smoothing> jobs);
void match(Device& device, std::span<const Comparison> jobs);

}  // namespace sf::cuda
