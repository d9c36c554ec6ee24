#include "cuda/bank.cuh"

namespace sf::cuda {
namespace {

// Up to this half size, a Gabor's scale of 2, a window takes under 16 KB, which leaves registers as the only
// limit on occupancy. Beyond it, transforms need under a tenth of the arithmetic.
constexpr int kWidestFolded = 24;

bool isFolded(const Band& band) { return band.filters > 1 && band.half <= kWidestFolded; }

float foldedTap(const Dictionary& dictionary, const Band& band, int part, int dy, int dx) {
  const int channel = std::min(part, mirrorOf(part));
  const float* centre =
      &dictionary
           .taps[band.tapsOf(band.firstFilter + channel / 2, channel % 2) + band.half * (band.side() + 1)];
  double total = 0;
  for (const int y : {1, -1}) {
    for (const int x : {1, -1}) {
      total +=
          double{centre[y * dy * band.side() + x * dx]} * (oddInY(part) ? y : 1) * (oddInX(part) ? x : 1);
    }
  }
  // On an axis, the kernels meet each pixel twice.
  return static_cast<float>(total / 4 / (dy == 0 ? 2 : 1) / (dx == 0 ? 2 : 1));
}

}  // namespace

DeviceBank::DeviceBank(Device& device, Dictionary source)
    : Bank(std::move(source)),
      device(device),
      grid{dictionary.height, dictionary.width, dictionary.filters, dictionary.channels},
      taps(device, dictionary.taps),
      bands_(device, dictionary.bands.size()) {
  for (const Band& band : dictionary.bands) {
    if (isFolded(band)) continue;
    workItems = std::max(workItems, spectral.emplace_back(device, dictionary, band, taps.get()).workItems());
    pieceFloats += grid.pixels();
  }
  std::vector<FoldedBand> table;
  for (const Band& band : dictionary.bands) {
    if (!isFolded(band)) continue;
    FoldedBand own{};
    own.band = band;
    own.reachY = std::min(band.half, grid.height - 1);
    own.reachX = std::min(band.half, grid.width - 1);
    std::vector<float> values;
    std::vector<int> depths(own.reachX + 1);
    for (int dx = 0; dx <= own.reachX; ++dx) {
      for (int dy = 0; dy <= own.reachY; ++dy) {
        for (int part = 0; part < band.channels(); ++part) {
          if (values.emplace_back(foldedTap(dictionary, band, part, dy, dx)) != 0) depths[dx] = dy;
        }
      }
    }
    own.taps = foldedTaps_.emplace_back(device, values).get();
    own.depths = depths_.emplace_back(device, depths).get();

    own.scratch = pieceFloats;
    pieceFloats += static_cast<size_t>(grid.tiles()) * own.windowSize();
    windowBytes = std::max(windowBytes, own.windowSize() * sizeof(float));
    table.push_back(own);
  }
  device.upload(bands_.get(), table.data(), table.size() * sizeof(FoldedBand));
  folded = bands_.get();
  foldedCount = static_cast<int>(table.size());
  hostBytes = dictionary.taps.size() * sizeof(float);
}

const Poses* DeviceBank::poses(int shift) const {
  const std::lock_guard lock(mutex_);
  if (!poses_.contains(shift)) {
    std::vector<Poses> table;
    table.reserve(dictionary.filters);
    for (int filter = 0; filter < dictionary.filters; ++filter) {
      table.push_back({dictionary.bandOf(filter), dictionary.slides(filter, shift)});
    }
    Buffer<Poses> uploaded(device, table);
    // Other calls, and other streams, may use it at once.
    device.round().wait();
    poses_.try_emplace(shift, std::move(uploaded));
  }
  return poses_.at(shift).get();
}

}  // namespace sf::cuda
