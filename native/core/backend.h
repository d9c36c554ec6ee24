// What a processor must do for the algorithms in lib/. The binding has checked every length.
// A back end is only ever called from its dispatcher's threads. A GPU's results reach the host after the call
// has returned, and before JavaScript is told.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/coupling.h"
#include "core/dictionary.h"
#include "core/features.h"
#include "core/fit.h"
#include "core/hmc.h"
#include "core/morph.h"
#include "core/random.h"

namespace sf {

// Thrown before a run of items has changed anything, so that it can be split and tried again.
struct OutOfDeviceMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Anything that JavaScript holds a handle to.
struct Resource {
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;
  size_t hostBytes = 0;  // told to the garbage collector
};

// Floats in JavaScript's memory, or `resident` in the back end's.
struct Floats {
  float* data;
  size_t size;
  bool resident;
};

struct Array : Resource {
  Floats floats{};
};

// A dictionary, prepared for convolving images of its size.
struct Bank : Resource {
  explicit Bank(Dictionary source) : dictionary(std::move(source)) {}
  Dictionary dictionary;
};

// A coupling, placed where the chains run.
struct Sampler : Resource {
  int size = 0;
};

// A sparse model's wavelets B, each cut to the image and scaled to unit norm, with float64
// algebra on their span. It stays on the host whichever back end runs the chains.
struct Basis : Resource {
  Basis(Dictionary source, const std::vector<Wavelet>& wavelets)
      : dictionary(std::move(source)),
        atoms(dictionary.atomsOf(wavelets)),
        pixels(dictionary.pixels()),
        size(atoms.size()) {}

  // Writes B as size x pixels.
  virtual void draw(float* out) const = 0;
  // Each image's responses B'I, and the adjoint: each set of coefficients' sum of wavelets.
  virtual void analyze(const float* images, int count, float* responses) const = 0;
  virtual void combine(const float* coefficients, int count, float* images) const = 0;
  // The least-squares coefficients of each image, and the image that they rebuild.
  virtual void project(const float* images, int count, float* coefficients, float* rebuilt) const = 0;
  // For each chain's responses r, the image of least norm with B'I = r, plus, if `noisy`, white
  // noise from the rest of the space.
  virtual void synthesize(const float* responses, int count, bool noisy, RandomKey key, uint32_t firstChain,
                          float* images) const = 0;
  // G and its factor, which are computed at their first use. A GPU's sampler has no need of them.
  virtual std::shared_ptr<const Coupling> coupling() const = 0;

  const Dictionary dictionary;
  const std::vector<Atom> atoms;
  const size_t pixels, size;
};

// Images that stay in the back end, with the filters and poses that are tried on them.
struct Scene {
  const Bank* bank;
  float* images;
  int count, shift;
};

// Scores every wavelet by its energy, pooled over poses and summed over images, and reports
// the best local maximum for each filter and cell.
struct Survey {
  Scene scene;
  int step;  // from one of the scene's images to the next, in the array that holds them
  Peak* peaks;
};

// Scores each candidate in turn. One that reaches `threshold` is taken: its best pose in each
// image is subtracted from that image. After `limit` are taken, the rest get a score of -1.
struct Sweep {
  Scene scene;
  std::vector<Wavelet> candidates;
  float threshold;
  int limit;
  float* scores;
};

// Writes image x wavelet x part: each part's largest absolute response over the poses.
struct Pooling {
  Scene scene;
  std::vector<Wavelet> wavelets;
  float* pooled;
};

// Runs `count` chains from the reference through the stages, one HMC transition each. The reference is white
// noise about an image whose responses are the chain's offsets.
struct Anneal {
  const Sampler* sampler;
  const float* weights;
  const float* offsets;  // chain x weight, or null for zeros
  std::vector<Stage> stages;
  RandomKey key;
  uint32_t firstChain;
  int count;
  float* responses;    // chain x weight, or null
  float* acceptance;   // chain x stage
  double* logWeights;  // each chain's importance weight, whose mean estimates Z
  Tally tally;         // its pointers may be null
};

// Solves (G * mean(s s') + diag(damping)) step = gradient, s being the signs of each of `count` chains.
struct Preconditioning {
  const Sampler* sampler;
  const uint32_t* signs;  // as a Tally has them
  int count;
  const float *damping, *gradient;
  float* step;
};

// One HMC transition on the pixels of each chain, at the weights times `beta`.
struct Transition {
  Floats positions, weights;
  float beta;
  Leapfrog leapfrog;
  RandomKey key;
  uint32_t firstChain, step;
  float* acceptance;   // for each chain
  double* potentials;  // each chain's sum of weight * |response| before the transition
};

// One step of the dense fit, on resident maps.
struct Ascent {
  // The gradient is observed - modelled. Scaling it by the weight, above a floor, and by the
  // larger moment lets one rate serve filters of every size.
  SF_INLINE double update(size_t i, float floor) const {
    const float gap = observed[i] - modelled[i];
    if (gap != 0)
      weights[i] += rate * (greater(weights[i], 0.0f) + floor) * gap / greater(observed[i], modelled[i]);
    return double{gap} * gap;
  }

  float* weights;
  const float *observed, *modelled;
  float rate;
  const float* floors;  // for each channel
  double* squaredGaps;  // for each channel
};

// Writes image x row x column x filter: each cell's mean energy, over the mean of its band's
// energies around it plus that band's floor, through featureOf.
struct Extraction {
  Floats images, taps, maps;
  FeatureGrid grid;
  std::vector<FeatureBand> bands;
};

// Sparse templates, each a run of terms.
struct Scan {
  int templates() const { return static_cast<int>(starts.size()) - 1; }

  ScanShape shape;
  Floats maps;
  std::vector<Term> terms;
  std::vector<int32_t> starts;  // of each template's terms, and the end of the last
  float* scores;                // image x template x row x column
};

// Dense templates, each a window of weights. Beyond the maps, features are zero.
struct Correlation {
  int templates() const { return static_cast<int>(origins.size()); }
  size_t volume() const { return static_cast<size_t>(rows) * columns * shape.channels; }

  ScanShape shape;
  Floats maps, weights;  // the weights are template x row x column x channel
  int rows, columns;
  std::vector<Offset> origins;  // each window's top left cell, at the first anchor
  float* scores;                // image x template x row x column
};

// A window's centre in an image, and where a step right and a step down in it lead.
struct View {
  double x, y, rightX, rightY, downX, downY;
};

// Cuts windows of one size out of an image, whose edge pixels go on for ever.
struct Warp {
  const float* image;
  int imageWidth, imageHeight;
  std::vector<View> views;
  int width, height;
  float* windows;
};

struct Matrix {
  const float* at(size_t row, size_t column) const { return values + row * down + column * across; }
  Matrix transposed() const { return {values, columns, rows, across, down}; }

  const float* values;
  int rows, columns;
  size_t down, across;  // strides
};

// Positive definite matrices L L', each with size x sides values, which the solution replaces.
struct Systems {
  const float* matrices;
  float* values;
  int count, size, sides;
  bool half;  // divide by L alone
};

// Adds up the rows of a matrix, or their absolute values. They go to `groups` sums in turn.
struct RowSums {
  Floats values;
  size_t width;
  int groups;
  bool absolute;
  float* sums;  // group x column
};

// A GPU runs many jobs' calls together, and a job's result never depends on the others.
struct Backend : Resource {
  // Without `values`, which are the host's, it starts as zeros.
  virtual std::shared_ptr<Array> createArray(size_t size, const float* values) = 0;
  virtual void copy(Floats from, Floats to) = 0;
  virtual void sumSquares(Floats resident, double* total) = 0;
  virtual void sumRows(const RowSums& job) = 0;

  virtual std::shared_ptr<Bank> createBank(Dictionary dictionary) = 0;
  // Bottom-up: image x pixel to image x channel x pixel. Images are zero outside.
  virtual void respond(const Bank& bank, Floats images, Floats responses) = 0;
  // Top-down: the adjoint of respond.
  virtual void superpose(const Bank& bank, Floats coefficients, Floats images) = 0;

  // Bottom-up, sign, weight and top-down in one pass; `weights` is channel x pixel. Also gives
  // each image's sum of weight * |response|.
  virtual void pull(const Bank& bank, Floats images, Floats weights, Floats pulls, double* potentials) = 0;
  virtual void leapfrog(const Bank& bank, Floats positions, Floats momenta, Floats weights,
                        Leapfrog settings) = 0;
  virtual void transition(const Bank& bank, const Transition& job) = 0;
  // Starts chains from white noise.
  virtual void randomize(const Bank& bank, Floats positions, RandomKey key, uint32_t firstChain) = 0;
  // Sets moments to keep * moments + share * the sum over images of |response|.
  virtual void measure(const Bank& bank, Floats images, float keep, float share, Floats moments) = 0;
  virtual void ascend(const Bank& bank, const Ascent& job) = 0;

  virtual void survey(const Survey& job) = 0;
  virtual void sweep(const Sweep& job) = 0;
  virtual void pool(const Pooling& job) = 0;

  virtual void extract(const Extraction& job) = 0;
  virtual void scan(const Scan& job) = 0;
  virtual void correlate(const Correlation& job) = 0;

  virtual void describe(const Description& job) = 0;
  virtual void smooth(const Smoothing& job) = 0;
  virtual void match(const Comparison& job) = 0;

  virtual std::shared_ptr<Sampler> createSampler(const Basis& basis) = 0;
  virtual void anneal(const Anneal& job) = 0;
  virtual void precondition(const Preconditioning& job) = 0;
};

struct HostBackend : Backend {
  virtual std::shared_ptr<Basis> createBasis(Dictionary dictionary, const std::vector<Wavelet>& wavelets) = 0;
  virtual void warp(const Warp& job) = 0;
  virtual void deform(const Deformation& job) = 0;
  virtual void multiply(const Matrix& a, const Matrix& b, float* out) = 0;
  virtual void solve(const Systems& job) = 0;
};

template <class Own, class Any>
const Own& owned(const Any& resource) {
  const auto* own = dynamic_cast<const Own*>(&resource);
  if (own == nullptr) throw std::invalid_argument("a handle belongs to another back end");
  return *own;
}

// Those that this processor runs, fastest first.
std::vector<std::string> instructionSets();
std::shared_ptr<HostBackend> openCpu(const std::string& instructionSet, int threads);

struct CudaDevice {
  std::string name;
  int major, minor;
  size_t memory;
};

struct CudaStatus {
  bool built = false;
  int driverVersion = 0, runtimeVersion = 0;
  std::string error;
  std::vector<CudaDevice> devices;
};

CudaStatus cudaStatus();
std::shared_ptr<Backend> openCuda(int device);

}  // namespace sf
