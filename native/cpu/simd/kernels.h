// The CPU kernels, one family a file. Backend documents what each computes.
#pragma once

#include "core/backend.h"

namespace sf::cpu::SF_ISA {

void respond(const Bank& bank, Floats images, Floats responses, int threads);
void superpose(const Bank& bank, Floats coefficients, Floats images, int threads);
void measure(const Bank& bank, Floats images, float keep, float share, Floats moments, int threads);
// For one image. Returns its sum of weight * |response|.
double pull(const Bank& bank, const float* image, const float* weights, float* out);

void leapfrog(const Bank& bank, Floats positions, Floats momenta, Floats weights, Leapfrog settings,
              int threads);
void transition(const Bank& bank, const Transition& job, int threads);
void randomize(const Bank& bank, Floats positions, RandomKey key, uint32_t firstChain);

void survey(const Survey& job, int threads);
void sweep(const Sweep& job, int threads);
void pool(const Pooling& job, int threads);

void extract(const Extraction& job, int threads);
void scan(const Scan& job, int threads);
// Pools a map of anchors' scores, which it overwrites, and may read a vector past.
void keepBest(const ScanShape& shape, int pitch, float* scores, float* out);
void correlate(const Correlation& job, int threads);
void warp(const Warp& job, int threads);
void multiply(const Matrix& a, const Matrix& b, float* out, int threads);
void solve(const Systems& job, int threads);

void describe(const Description& job, int threads);
void smooth(const Smoothing& job, int threads);
void match(const Comparison& job, int threads);
void deform(const Deformation& job, int threads);

void anneal(const Coupling& coupling, Anneal job, int threads);
void precondition(const Coupling& coupling, const Preconditioning& job);

std::shared_ptr<Basis> createBasis(Dictionary dictionary, const std::vector<Wavelet>& wavelets, int threads);

}  // namespace sf::cpu::SF_ISA
