// Correlation with one band's filters by two-dimensional FFT, a tile at a time.
//
// A pair's cos and sin are the real and imaginary parts of one transform, and by their symmetry
// its spectrum is real. A strip is kLanes transforms side by side: in space, columns that run
// down the rows; in frequency, vertical frequencies that run along the horizontal ones. A strip
// fits in L1 and a tile in L2, whose bandwidth and the butterflies bound the speed.
#pragma once

#include <vector>

#include "core/backend.h"
#include "cpu/frame/fft.h"

namespace sf::cpu::SF_ISA {

// How one axis is cut into tiles, each with room for the filter's reach on both sides.
struct Axis {
  Axis(int extent, int half);
  int tiles() const { return ceilDiv(extent, step); }

  int extent, reach, step;
  Fft fft;
};

struct Tile {
  int top, left, rows, columns;
};

class Convolver {
 public:
  Convolver(const Dictionary& dictionary, const Band& band);
  int tiles() const { return down_.tiles() * across_.tiles(); }
  Tile tile(int index) const;
  size_t bytes() const { return spectra_.size() * sizeof(Vf); }
  void prepare(const Dictionary& dictionary, int filter);

  // One thread's buffers for one tile.
  class Pass {
   public:
    Pass(const Convolver& convolver, int tile);

    // Bottom-up: loadImage once, then for each filter, respond and readStrips.
    void loadImage(const float* image);
    void respond(int filter);
    // Calls use(pixel, count, cos and sin) for each run of `count` pixels, of which a vector holds
    // the first. `pixel` is y * pitch + x.
    template <class Use>
    SF_INLINE void readStrips(int pitch, Use use) {
      forEachStrip(pitch, [&](int strip, int first, int rows, int count) {
        owner_.down_.fft.inverse(work_, Fft::Get{stripAt(strip)}, [=](int y, Complex value) {
          if (y < rows) use(first + y * pitch, count, value);
        });
      });
    }

    // Top-down: for each filter, writeStrips and accumulate; then addTo once.
    template <class Get>
    SF_INLINE void writeStrips(int pitch, Get get) {
      forEachStrip(pitch, [&](int strip, int first, int rows, int count) {
        forwardStrip(strip, [=](int y) { return y < rows ? get(first + y * pitch, count) : Complex{}; });
      });
    }
    // Both at once, while a strip is in L1: map(pixel, count, cos and sin) gives what goes back down.
    template <class Map>
    SF_INLINE void mapStrips(int pitch, Map map) {
      forEachStrip(pitch, [&](int strip, int first, int rows, int count) {
        owner_.down_.fft.inverse(work_, Fft::Get{stripAt(strip)}, [=, work = work_](int y, Complex value) {
          work[y] = y < rows ? map(first + y * pitch, count, value) : Complex{};
        });
        forwardStrip(strip, Fft::Get{work_});
      });
    }
    void accumulate(int filter);
    void addTo(float* image);

   private:
    friend Convolver;

    // Calls visit(strip, its first pixel, the tile's rows, the columns from there to the tile's edge).
    template <class Visit>
    SF_INLINE void forEachStrip(int pitch, Visit visit) {
      for (int strip = 0; strip < strips_; ++strip) {
        visit(strip, tile_.top * pitch + tile_.left + strip * kLanes, tile_.rows,
              tile_.columns - strip * kLanes);
      }
    }
    template <class Read>
    SF_INLINE void forwardStrip(int strip, Read read) {
      owner_.down_.fft.forward(work_, read, Fft::Put{stripAt(strip)});
    }
    template <class Write>
    void forwardRows(int strips, Write write);
    template <class Read>
    void inverseRows(int strips, Read read);
    Complex* stripAt(int strip) const { return plane_ + static_cast<size_t>(strip) * height_; }

    const Convolver& owner_;
    Tile tile_;
    int height_, width_, strips_;
    Complex *work_, *plane_, *spectrum_, *total_;
    bool accumulating_ = false;
  };

  const Band band;

 private:
  size_t vectors() const { return static_cast<size_t>(down_.fft.length()) * across_.fft.length() / kLanes; }
  const Vf* spectrumOf(int filter) const { return &spectra_[(filter - band.firstFilter) * vectors()]; }

  Axis down_, across_;
  Aligned<Vf> spectra_;
};

struct SpectralBank : Bank {
  SpectralBank(Dictionary source, int threads);
  std::vector<Convolver> convolvers;
};

}  // namespace sf::cpu::SF_ISA
