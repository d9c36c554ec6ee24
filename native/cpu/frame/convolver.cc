#include "cpu/frame/convolver.h"

#include <algorithm>

#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

// Past this length a tile's buffers leave L2, which costs more than the overlap of tiles.
constexpr int kCachedLength = 192;

// One tile needs a margin on one side only, since the transform wraps round to the other.
int transformLength(int extent, int reach) {
  const int whole = Fft::lengthFor(extent + reach);
  const int longest = std::max(kCachedLength, 6 * reach);
  if (whole <= longest + 2 * reach) return whole;
  return Fft::lengthFor(ceilDiv(extent, ceilDiv(extent, longest - 2 * reach)) + 2 * reach);
}

// The coordinate that a transform's index stands for: the margin before the tile comes last.
int coordinate(const Axis& axis, int origin, int index) {
  return origin + (index < axis.fft.length() - axis.reach ? index : index - axis.fft.length());
}

// Turns kLanes vectors at `from` into kLanes at `to`, with lanes and positions exchanged.
SF_INLINE void transposeSquare(const Complex* from, Complex* to) {
  for (Vf Complex::* part : {&Complex::re, &Complex::im}) {
    Vf rows[kLanes];
    SF_UNROLL
    for (int i = 0; i < kLanes; ++i) rows[i] = from[i].*part;
    transpose(rows);
    SF_UNROLL
    for (int i = 0; i < kLanes; ++i) to[i].*part = rows[i];
  }
}

}  // namespace

Axis::Axis(int extent, int half)
    : extent(extent), reach(std::min(half, extent - 1)), step(extent), fft(transformLength(extent, reach)) {
  if (fft.length() < extent + reach) step = fft.length() - 2 * reach;
}

Convolver::Convolver(const Dictionary& dictionary, const Band& band)
    : band(band),
      down_(dictionary.height, band.half),
      across_(dictionary.width, band.half),
      spectra_(band.filters * vectors()) {}

Tile Convolver::tile(int index) const {
  const int top = index / across_.tiles() * down_.step, left = index % across_.tiles() * across_.step;
  return {top, left, std::min(down_.step, down_.extent - top), std::min(across_.step, across_.extent - left)};
}

Convolver::Pass::Pass(const Convolver& convolver, int tile)
    : owner_(convolver),
      tile_(convolver.tile(tile)),
      height_(convolver.down_.fft.length()),
      width_(convolver.across_.fft.length()),
      strips_(ceilDiv(tile_.columns, kLanes)) {
  static thread_local Aligned<Complex> buffer;
  const size_t vectors = convolver.vectors();
  plane_ = reserve(buffer, 3 * vectors + std::max(height_, width_));
  spectrum_ = plane_ + vectors;
  total_ = spectrum_ + vectors;
  work_ = total_ + vectors;
}

// Finishes a forward transform whose first `strips` strips are in the plane; the rest are zero.
template <class Write>
void Convolver::Pass::forwardRows(int strips, Write write) {
  for (int row = 0; row < height_; row += kLanes) {
    for (int strip = 0; strip < strips; ++strip)
      transposeSquare(stripAt(strip) + row, work_ + strip * kLanes);
    std::fill(work_ + strips * kLanes, work_ + width_, Complex{});
    const int first = row / kLanes * width_;
    owner_.across_.fft.forward(work_, Fft::Get{work_},
                               [=](int k, Complex value) { write(first + k, value); });
  }
}

// Starts an inverse transform, leaving its first `strips` strips in the plane.
template <class Read>
void Convolver::Pass::inverseRows(int strips, Read read) {
  for (int row = 0; row < height_; row += kLanes) {
    const int first = row / kLanes * width_;
    owner_.across_.fft.inverse(work_, [=](int k) { return read(first + k); }, Fft::Put{work_});
    for (int strip = 0; strip < strips; ++strip)
      transposeSquare(work_ + strip * kLanes, stripAt(strip) + row);
  }
}

void Convolver::prepare(const Dictionary& dictionary, int filter) {
  Pass pass(*this, 0);
  std::fill_n(pass.plane_, vectors(), Complex{});
  for (int part = 0; part < band.parts(); ++part) {
    const float* centre = &dictionary.taps[band.tapsOf(filter, part) + band.half * (band.side() + 1)];
    for (int dy = -down_.reach; dy <= down_.reach; ++dy) {
      for (int dx = -across_.reach; dx <= across_.reach; ++dx) {
        const int y = dy > 0 ? pass.height_ - dy : -dy, x = dx > 0 ? pass.width_ - dx : -dx;
        Complex& cell = pass.stripAt(x / kLanes)[y];
        (part == 0 ? cell.re : cell.im)[x % kLanes] = centre[dy * band.side() + dx];
      }
    }
  }
  const int strips = pass.width_ / kLanes;
  for (int strip = 0; strip < strips; ++strip) pass.forwardStrip(strip, Fft::Get{pass.stripAt(strip)});
  Vf* spectrum = &spectra_[(filter - band.firstFilter) * vectors()];
  const float scale = 1.0f / static_cast<float>(pass.height_ * pass.width_);
  pass.forwardRows(strips, [=](int k, Complex value) { spectrum[k] = value.re * scale; });
}

void Convolver::Pass::loadImage(const float* image) {
  const Axis &down = owner_.down_, &across = owner_.across_;
  for (int strip = 0; strip < width_ / kLanes; ++strip) {
    int columns[kLanes];
    for (int lane = 0; lane < kLanes; ++lane)
      columns[lane] = coordinate(across, tile_.left, strip * kLanes + lane);
    const bool whole = columns[0] >= 0 && columns[kLanes - 1] == columns[0] + kLanes - 1 &&
                       columns[kLanes - 1] < across.extent;
    for (int i = 0; i < height_; ++i) {
      const int y = coordinate(down, tile_.top, i);
      work_[i] = Complex{};
      if (y < 0 || y >= down.extent) continue;
      const float* row = image + static_cast<size_t>(y) * across.extent;
      if (whole) work_[i].re = load(row + columns[0]);
      for (int lane = 0; lane < kLanes && !whole; ++lane) {
        if (columns[lane] >= 0 && columns[lane] < across.extent) work_[i].re[lane] = row[columns[lane]];
      }
    }
    forwardStrip(strip, Fft::Get{work_});
  }
  forwardRows(width_ / kLanes, Fft::Put{spectrum_});
}

void Convolver::Pass::respond(int filter) {
  inverseRows(strips_,
              [image = spectrum_, taps = owner_.spectrumOf(filter)](int k) { return image[k] * taps[k]; });
}

void Convolver::Pass::accumulate(int filter) {
  if (!std::exchange(accumulating_, true)) std::fill_n(total_, owner_.vectors(), Complex{});
  forwardRows(strips_, [total = total_, taps = owner_.spectrumOf(filter)](int k, Complex value) {
    total[k] = total[k] + value * taps[k];
  });
}

void Convolver::Pass::addTo(float* image) {
  const Axis &down = owner_.down_, &across = owner_.across_;
  inverseRows(width_ / kLanes, Fft::Get{total_});
  for (int strip = 0; strip < width_ / kLanes; ++strip) {
    down.fft.inverse(work_, Fft::Get{stripAt(strip)}, Fft::Put{work_});
    const int left = coordinate(across, tile_.left, strip * kLanes);
    const bool whole =
        left >= 0 && left + kLanes <= across.extent && (strip + 1) * kLanes <= width_ - across.reach;
    for (int i = 0; i < height_; ++i) {
      const int y = coordinate(down, tile_.top, i);
      if (y < 0 || y >= down.extent) continue;
      float* row = image + static_cast<size_t>(y) * across.extent;
      if (whole) store(row + left, load(row + left) + work_[i].re);
      for (int lane = 0; lane < kLanes && !whole; ++lane) {
        const int x = coordinate(across, tile_.left, strip * kLanes + lane);
        if (x >= 0 && x < across.extent) row[x] += work_[i].re[lane];
      }
    }
  }
}

SpectralBank::SpectralBank(Dictionary source, int threads) : Bank(std::move(source)) {
  convolvers.reserve(dictionary.bands.size());
  for (const Band& band : dictionary.bands) {
    Convolver& convolver = convolvers.emplace_back(dictionary, band);
    parallelFor(threads, band.filters, [&](int k) { convolver.prepare(dictionary, band.firstFilter + k); });
    hostBytes += convolver.bytes();
  }
}

}  // namespace sf::cpu::SF_ISA
