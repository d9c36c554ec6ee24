// Each pass transforms all the rows, or all the columns, of a stack of planes. A block takes some
// neighbouring lines into shared memory, and its threads share each radix-2 stage. What a pass reads and
// writes is a parameter, so cutting tiles, multiplying spectra and writing maps cost no pass of their own.
// Shared memory bounds the speed.
#include "cuda/spectral.cuh"

#include <bit>
#include <cmath>
#include <numbers>

namespace sf::cuda {
namespace {

// 16 KB, which leaves room for eight blocks on a multiprocessor.
constexpr int kLogBlockItems = 11;
// Smaller tiles would be mostly overlap.
constexpr int kLeastTile = 256, kLeastReachesInTile = 4;

__device__ __forceinline__ Complex times(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
__device__ __forceinline__ Complex conjugate(Complex a) { return {a.re, -a.im}; }

// A place in a stack of planes.
struct Spot {
  size_t plane;
  int y, x;
};

struct Planes {
  __device__ __forceinline__ Complex& at(const Transform& shape, Spot spot) const {
    return values[spot.plane * shape.area() + static_cast<size_t>(spot.y) * shape.across.size + spot.x];
  }
  Complex* values;
};

// A spot as the image has it, in planes that run over images, then tiles, then `filters`.
struct Pixel {
  __device__ __forceinline__ Pixel(const Transform& shape, Spot spot, int filters)
      : image(spot.plane / filters / shape.tiles()), filter(static_cast<int>(spot.plane % filters)) {
    const int tile = static_cast<int>(spot.plane / filters % shape.tiles());
    const int y = shape.down.pixelAt(tile / shape.across.tiles, spot.y);
    const int x = shape.across.pixelAt(tile % shape.across.tiles, spot.x);
    onImage = inside(y, x, shape.down.length, shape.across.length);
    owned = shape.down.owns(tile / shape.across.tiles, spot.y) &&
            shape.across.owns(tile % shape.across.tiles, spot.x);
    offset = onImage ? y * shape.across.length + x : 0;
  }
  __device__ __forceinline__ float* in(const Transform& shape, const Maps& maps, int map) const {
    return maps.values + image * maps.imageStride + (maps.first + map) * shape.pixels() + offset;
  }

  size_t image;
  int filter, offset = 0;
  bool onImage = false, owned = false;
};

// Where a pass reads.

// Each filter reversed about the plane's corner, and scaled so that a transform and its inverse cancel.
struct FromTaps {
  __device__ __forceinline__ Complex operator()(const Transform& shape, Spot spot) const {
    const int dy = spot.y <= shape.down.reach ? -spot.y : shape.down.size - spot.y;
    const int dx = spot.x <= shape.across.reach ? -spot.x : shape.across.size - spot.x;
    if (dy > shape.down.reach || dx > shape.across.reach) return {0, 0};
    const float* tap = taps + (band.half + dy) * band.side() + band.half + dx;
    const int filter = band.firstFilter + static_cast<int>(spot.plane);
    const float gain = 1 / static_cast<float>(shape.area());
    return {gain * tap[band.tapsOf(filter, 0)], band.parts() > 1 ? gain * tap[band.tapsOf(filter, 1)] : 0};
  }
  Band band;
  const float* taps;
};

struct FromMaps {
  __device__ __forceinline__ Complex operator()(const Transform& shape, Spot spot) const {
    const Pixel pixel(shape, spot, filters);
    if (!pixel.onImage) return {0, 0};
    const float* value = pixel.in(shape, maps, parts * pixel.filter);
    return {*value, parts > 1 ? value[shape.pixels()] : 0};
  }
  Maps maps;
  int filters, parts;
};

struct FromPlanes {
  __device__ __forceinline__ Complex operator()(const Transform& shape, Spot spot) const {
    return planes.at(shape, spot);
  }
  Planes planes;
};

// A tile's spectrum times a filter's.
struct FromProducts {
  __device__ __forceinline__ Complex operator()(const Transform& shape, Spot spot) const {
    return times(tiles.at(shape, {spot.plane / filters, spot.y, spot.x}),
                 spectra.at(shape, {spot.plane % filters, spot.y, spot.x}));
  }
  Planes tiles, spectra;
  int filters;
};

// The sum over filters of their coefficients' spectra, each times the conjugate of the filter's.
struct FromSums {
  __device__ __forceinline__ Complex operator()(const Transform& shape, Spot spot) const {
    Complex total{0, 0};
    for (size_t filter = 0; filter < static_cast<size_t>(filters); ++filter) {
      const Complex term = times(coefficients.at(shape, {spot.plane * filters + filter, spot.y, spot.x}),
                                 conjugate(spectra.at(shape, {filter, spot.y, spot.x})));
      total = {total.re + term.re, total.im + term.im};
    }
    return total;
  }
  Planes coefficients, spectra;
  int filters;
};

// Where a pass writes.

struct ToPlanes {
  __device__ __forceinline__ void operator()(const Transform& shape, Spot spot, Complex value) const {
    planes.at(shape, spot) = value;
  }
  Planes planes;
};

struct ToMaps {
  __device__ __forceinline__ void operator()(const Transform& shape, Spot spot, Complex value) const {
    const Pixel pixel(shape, spot, filters);
    if (!pixel.owned) return;
    const float odd = parts > 1 ? value.im : 0;
    float* to = pixel.in(shape, maps, energy ? pixel.filter : parts * pixel.filter);
    *to = energy ? value.re * value.re + odd * odd : value.re;
    if (!energy && parts > 1) to[shape.pixels()] = odd;
  }
  Maps maps;
  int filters, parts;
  bool energy;
};

enum class Way : uint8_t { kRowsForward, kColumnsForward, kColumnsBack, kRowsBack };

SF_INLINE constexpr bool takesRows(Way way) { return way == Way::kRowsForward || way == Way::kRowsBack; }

// The lines that a block takes. They lie in one plane, and their pitch puts neighbours on different banks.
struct Lines {
  SF_INLINE Lines(const Transform& shape, bool rows)
      : logLength((rows ? shape.across : shape.down).logSize),
        logInPlane((rows ? shape.down : shape.across).logSize),
        logCount(lesser(logInPlane, greater(kLogBlockItems - logLength, 0))) {}
  SF_INLINE int pitch() const { return (1 << logLength) + 1; }
  SF_INLINE int items() const { return 1 << (logLength + logCount); }
  // NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): it does not know that a tile has a size
  SF_INLINE unsigned blocksInPlane() const { return 1u << (logInPlane - logCount); }

  int logLength, logInPlane, logCount;
};

// Forward, by decimation in frequency, which leaves the order bit-reversed; back, by decimation in time,
// which restores it.
template <bool kForward>
__device__ __forceinline__ void transformLines(const Transform& shape, const Lines& lines, Complex* values) {
  for (int stage = 0; stage < lines.logLength; ++stage) {
    const int logSpan = kForward ? lines.logLength - 1 - stage : stage;
    const int span = 1 << logSpan;
    for (int pair = threadInBlock(); pair < lines.items() / 2; pair += kThreads) {
      const int k = pair & (span - 1);
      const int item = 2 * (pair - k) + k;
      Complex* low = values + item + (item >> lines.logLength);
      const Complex twiddle = shape.twiddles[k * (shape.turn >> (logSpan + 1))];
      const Complex a = *low;
      const Complex b = kForward ? low[span] : times(low[span], conjugate(twiddle));
      const Complex difference{a.re - b.re, a.im - b.im};
      *low = {a.re + b.re, a.im + b.im};
      low[span] = kForward ? times(difference, twiddle) : difference;
    }
    __syncthreads();
  }
}

template <Way kWay, class From, class To>
SF_KERNEL passKernel(Transform shape, From from, To to) {
  const Lines lines(shape, takesRows(kWay));
  auto* values = dynamicShared<Complex>();
  const size_t plane = blockIdx.x / lines.blocksInPlane();
  const int firstLine = static_cast<int>(blockIdx.x % lines.blocksInPlane()) << lines.logCount;
  // Neighbouring threads take neighbours in a row, whichever way the lines run.
  const auto forEachItem = [&](auto visit) {
    for (int item = threadInBlock(); item < lines.items(); item += kThreads) {
      const int line = takesRows(kWay) ? item >> lines.logLength : item & ((1 << lines.logCount) - 1);
      const int i = takesRows(kWay) ? item & ((1 << lines.logLength) - 1) : item >> lines.logCount;
      visit(takesRows(kWay) ? Spot{plane, firstLine + line, i} : Spot{plane, i, firstLine + line},
            values[line * lines.pitch() + i]);
    }
  };
  forEachItem([&](Spot spot, Complex& value) { value = from(shape, spot); });
  __syncthreads();
  transformLines<kWay == Way::kRowsForward || kWay == Way::kColumnsForward>(shape, lines, values);
  forEachItem([&](Spot spot, const Complex& value) { to(shape, spot, value); });
}

template <Way kWay, class From, class To>
void pass(Device& device, const Transform& shape, size_t planes, From from, To to) {
  const Lines lines(shape, takesRows(kWay));
  const size_t bytes = sizeof(Complex) * lines.pitch() << lines.logCount;
  device.share<passKernel<kWay, From, To>>(planes * lines.blocksInPlane(), bytes, shape, from, to);
}

template <class From>
void forward(Device& device, const Transform& shape, size_t planes, From from, Planes spectra) {
  pass<Way::kRowsForward>(device, shape, planes, from, ToPlanes{spectra});
  pass<Way::kColumnsForward>(device, shape, planes, FromPlanes{spectra}, ToPlanes{spectra});
}

template <class From>
void back(Device& device, const Transform& shape, size_t planes, From from, Planes between, ToMaps to) {
  pass<Way::kColumnsBack>(device, shape, planes, from, ToPlanes{between});
  pass<Way::kRowsBack>(device, shape, planes, FromPlanes{between}, to);
}

std::vector<Complex> twiddlesOf(int turn) {
  std::vector<Complex> twiddles(turn / 2);
  for (int k = 0; k < turn / 2; ++k) {
    const double angle = -2 * std::numbers::pi * k / turn;
    twiddles[k] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
  return twiddles;
}

int powerOfTwoFrom(int value) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(value))); }

}  // namespace

Tiling::Tiling(int length, int half) : length(length), reach(std::min(half, length - 1)) {
  // One tile needs zeros on one side only, as they wrap round to the other.
  const int whole = powerOfTwoFrom(length + reach);
  size = std::min(whole, powerOfTwoFrom(std::max(kLeastTile, kLeastReachesInTile * reach)));
  logSize = std::countr_zero(static_cast<unsigned>(size));
  lead = size == whole ? 0 : reach;
  step = size == whole ? length : size - 2 * reach;
  tiles = ceilDiv(length, step);
}

SpectralBand::SpectralBand(Device& device, const Dictionary& dictionary, const Band& band, const float* taps)
    : band(band),
      device_(device),
      transform_{{dictionary.height, band.half}, {dictionary.width, band.half}, nullptr, 0},
      twiddles_(device, twiddlesOf(std::max(transform_.down.size, transform_.across.size))),
      spectra_(device, band.filters * transform_.area()) {
  transform_.twiddles = twiddles_.get();
  transform_.turn = std::max(transform_.down.size, transform_.across.size);
  forward(device, transform_, band.filters, FromTaps{band, taps}, {spectra_.get()});
}

void SpectralBand::bottomUp(const float* images, int count, bool energy, Maps out, Complex* work) const {
  const size_t tiles = static_cast<size_t>(count) * transform_.tiles();
  const Planes spectra{work};
  const Planes products{work + tiles * transform_.area()};
  const Maps in{const_cast<float*>(images), transform_.pixels(), 0};
  forward(device_, transform_, tiles, FromMaps{in, 1, 1}, spectra);
  back(device_, transform_, tiles * band.filters, FromProducts{spectra, {spectra_.get()}, band.filters},
       products, {out, band.filters, band.parts(), energy});
}

void SpectralBand::topDown(Maps coefficients, int count, Maps out, Complex* work) const {
  const size_t tiles = static_cast<size_t>(count) * transform_.tiles();
  const Planes sums{work};
  const Planes spectra{work + tiles * transform_.area()};
  forward(device_, transform_, tiles * band.filters, FromMaps{coefficients, band.filters, band.parts()},
          spectra);
  back(device_, transform_, tiles, FromSums{spectra, {spectra_.get()}, band.filters}, sums,
       {out, 1, 1, false});
}

}  // namespace sf::cuda
