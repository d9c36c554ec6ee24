// The float64 algebra of probabilistic PCA, which runs on the CPU. The binding has checked every length.
//
// Step t observes y = H (W z + e) + noise, where e has the sparse precision Q. The mean is column 0 of W,
// with z[0] = 1. Matrices are row-major, and `width` is their padded number of columns.
#pragma once

#include <memory>
#include <vector>

#include "core/backend.h"
#include "core/dissection.h"

namespace sf {

// Where Q has entries, and every row that an H may have. All steps share one ordering of it.
struct Pattern : Resource, std::enable_shared_from_this<Pattern> {
  Pattern(Lists precision, Lists probes, std::vector<double> weights)
      : precision(std::move(precision)),
        probes(std::move(probes)),
        weights(std::move(weights)),
        plan(this->precision, this->probes) {}
  int nodes() const { return precision.size(); }

  const Lists precision, probes;
  const std::vector<double> weights;  // of each probe's nodes
  const Dissection plan;
};

struct Observing {
  std::vector<double> precision;  // Q's values
  std::vector<double> noise;      // the variance of each probe
  Lists steps;                    // the probes that each step reads
  std::vector<double> variances;  // added to the noise of each observation, or empty
  double cacheBytes;              // the steps' factors are kept up to this
};

// Some steps of a system, each with a nodes x width matrix.
struct Run {
  int first, count, width;
  double* fields;
};

// With R the noise, step t has the matrix A = Q + H'H / R.
struct System : Resource {
  System(std::shared_ptr<const Pattern> pattern, Observing observing)
      : pattern(std::move(pattern)), observing(std::move(observing)) {}

  // pulled = Q columns, and gram = columns' Q columns.
  virtual void pull(const double* columns, int width, double* pulled, double* gram) const = 0;

  struct Conditioning {
    const double *values, *loadings, *pulled;
    double* evidence;  // width x width a step: z' evidence z is the squared, whitened misfit of y
    double* logDets;   // log |A| + log |R|
    Lists targets;     // probes h for each step, or no lists
    double* spreads;   // h' inverse(A) h for each target
  };
  // Writes the fields X for which E[e | y, z] = X z.
  virtual void condition(const Run& run, const Conditioning& job) = 0;

  // For values that are e alone, writes kPad columns: E[e | y]; its derivative along each of the
  // `changes` of Q; then along a scaling of the probes' noise; last, each node's share of the misfit.
  virtual void krige(const Run& run, const double* values, std::span<const double> changes) = 0;

  // Applies the inverse of A to the fields, or with `half` a square root of it, which colours noise.
  virtual void divide(const Run& run, bool half) = 0;

  // The mean and variance of h' (W + X) z at each target h.
  virtual void predict(const Run& run, const double* loadings, const double* moments, const Lists& targets,
                       double* means, double* variances) const = 0;

  const std::shared_ptr<const Pattern> pattern;
  const Observing observing;
};

// Each component of z is a stationary first-order autoregression of variance 1.
struct Chain {
  int count, width;
  const double* evidence;
  double scale;                    // divides the evidence
  const double *penalty, *counts;  // counts[t] * penalty is added to its diagonal
  const double* carries;           // width a step: the correlation with the step before
  double* moments;                 // width x width a step: E[z] in row and column 0, Cov[z] in the rest
  double* lagged;                  // width a step: the covariance with the step before
  double* logMasses;               // they sum to log E[exp(-z' evidence z / 2)] under the prior
};

struct Algebra : Resource {
  virtual std::shared_ptr<Pattern> createPattern(Lists precision, Lists probes,
                                                 std::vector<double> weights) = 0;
  virtual std::shared_ptr<System> createSystem(std::shared_ptr<const Pattern> pattern,
                                               Observing observing) = 0;
  virtual void smooth(const Chain& chain) = 0;
  // Adds each field (rows x width) times its factor (width x columns) to `total`, in order.
  virtual void accumulate(const Run& run, int rows, const double* factors, int columns, double* total) = 0;
  virtual void normals(RandomKey key, std::span<float> out) = 0;
};

std::shared_ptr<Algebra> openAlgebra(const std::string& instructionSet, int threads);

}  // namespace sf
