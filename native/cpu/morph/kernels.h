// Dense correspondence on the CPU. core/morph.h says what each job computes.
#pragma once

#include "core/morph.h"

namespace sf::cpu::SF_ISA {

void describe(const Description& job, int threads);
void smooth(const Smoothing& job, int threads);
void match(const Comparison& job, int threads);
void deform(const Deformation& job, int threads);

}  // namespace sf::cpu::SF_ISA
