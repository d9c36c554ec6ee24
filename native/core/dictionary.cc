#include "core/dictionary.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace sf {
namespace {

double gainOf(const Atom& atom, const std::vector<float>& taps) {
  std::vector<double> squares(atom.columns);
  for (int y = atom.top; y < atom.top + atom.rows; ++y) {
    const float* row = &taps[atom.tapAt(y, atom.left)];
    for (int x = 0; x < atom.columns; ++x) squares[x] += double{row[x]} * row[x];
  }
  const double gain = 1 / std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
  if (!std::isfinite(gain)) throw std::invalid_argument("a wavelet is zero everywhere on the image");
  return gain;
}

}  // namespace

Dictionary::Dictionary(int width, int height, const std::vector<int32_t>& shapes, std::vector<float> allTaps)
    : width(width), height(height), taps(std::move(allTaps)) {
  size_t tapCount = 0;
  for (size_t i = 0; i + 2 < shapes.size(); i += 3) {
    const Band band{shapes[i], shapes[i + 1], shapes[i + 2], filters, channels, tapCount};
    if (band.margin < 0 || band.margin > band.half || band.half > 1024 ||
        (band.filters != 1 && band.filters != kOrientations)) {
      throw std::invalid_argument("a band needs 0 <= margin <= half size <= 1024, and 1 or 16 filters");
    }
    bands.push_back(band);
    filters += band.filters;
    channels += band.channels();
    tapCount = band.tapsOf(filters, 0);
  }
  if (bands.empty() || tapCount != taps.size())
    throw std::invalid_argument("the taps do not match the bands");
  taps.resize(tapCount + kSlack);
}

const Band& Dictionary::bandOf(int filter) const {
  for (const Band& band : bands) {
    if (filter >= band.firstFilter && filter < band.firstFilter + band.filters) return band;
  }
  throw std::invalid_argument("a wavelet names a filter that the dictionary lacks");
}

Slides Dictionary::slides(int filter, int shift) const {
  const Band& band = bandOf(filter);
  Slides result{1, {}};
  const auto addBothWays = [&](int dy, int dx) {
    const Offset last = result.offsets[result.count - 1];
    if (last.dy == -dy && last.dx == -dx) return;
    result.offsets[result.count++] = {dy, dx};
    result.offsets[result.count++] = {-dy, -dx};
  };
  const double angle = std::numbers::pi * (filter - band.firstFilter) / kOrientations;
  for (int d = 1; d <= shift; ++d) {
    addBothWays(static_cast<int>(std::lround(d * std::cos(angle))),
                static_cast<int>(std::lround(d * std::sin(angle))));
    if (band.filters == 1) addBothWays(0, d);
  }
  return result;
}

void Dictionary::check(const std::vector<Wavelet>& wavelets) const {
  for (const Wavelet& wavelet : wavelets) {
    bandOf(wavelet.filter);
    if (!inside(wavelet.y, wavelet.x, height, width)) {
      throw std::invalid_argument("a wavelet's centre lies outside the image");
    }
  }
}

size_t Dictionary::weightsOf(const std::vector<Wavelet>& wavelets) const {
  size_t count = 0;
  for (const Wavelet& wavelet : wavelets) count += bandOf(wavelet.filter).parts();
  return count;
}

std::vector<Atom> Dictionary::atomsOf(const std::vector<Wavelet>& wavelets) const {
  std::vector<Atom> atoms;
  // Most atoms are whole filters, whose gains are found once.
  std::vector<double> wholeGains(channels);
  for (const Wavelet& wavelet : wavelets) {
    const Band& band = bandOf(wavelet.filter);
    const Window window(band, wavelet.y, wavelet.x, height, width);
    const bool whole = window.rows == band.side() && window.columns == band.side();
    for (int part = 0; part < band.parts(); ++part) {
      Atom& atom = atoms.emplace_back(Atom{window, band.tapsOf(wavelet.filter, part), band.side(), 0});
      double& known =
          wholeGains[band.firstChannel + (wavelet.filter - band.firstFilter) * band.parts() + part];
      atom.gain = whole && known != 0 ? known : gainOf(atom, taps);
      if (whole) known = atom.gain;
    }
  }
  return atoms;
}

}  // namespace sf
