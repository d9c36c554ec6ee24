// Feature maps, the scores of templates on them, and windows of images.
#include <algorithm>

#include "binding/exports/exports.h"

namespace sf {
namespace {

constexpr int kMostCells = 1 << 13;  // on a side
constexpr size_t kMostPlaneFloats = size_t{1} << 30;

int sideOf(Call& call, const char* name) { return call.integer(name, 1, kMostCells); }

// `bands` holds, for each in turn, its samples, its half size, and that many spans.
size_t readBands(Call& call, Extraction& job) {
  const std::vector<int32_t> shapes = call.copied<int32_t>("bands");
  size_t at = 0;
  const auto next = [&](int most) {
    if (at == shapes.size() || shapes[at] < 1 || shapes[at] > most)
      call.refuse("bands", "1 or 2 samples, and filters that stay within the inset");
    return shapes[at++];
  };
  size_t taps = 0;
  for (const float floor : call.copied<float>("floors")) {
    FeatureBand band{.half = 0, .samples = next(2), .floor = floor, .firstTap = taps, .spans = {}};
    band.half = next(lesser(kMostHalf, job.grid.inset + band.corner(0)));
    for (int row = 0; row < band.half; ++row) taps += size_t{kFolded} * (band.spans[row] = next(band.half));
    job.bands.push_back(band);
  }
  if (job.bands.empty() || job.bands.size() > 16) call.refuse("floors", "1 to 16 values");
  return taps;
}

Napi::Value extract(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Extraction job{};
  job.grid = {sideOf(call, "rows"), sideOf(call, "columns"), call.integer("inset", 0, 64),
              call.integer("radius", 0, 64)};
  job.taps = call.resident("taps", readBands(call, job));
  call.onlyReads();
  job.images = call.floats("images");
  const size_t count = call.itemsIn("images", job.images.size, job.grid.pixels());
  job.maps = call.floats("maps", count * job.grid.cells() * job.bands.size() * kOrientations);
  return call.run(backend, &Backend::extract, std::move(job));
}

ScanShape shapeOf(Call& call) {
  ScanShape shape{};
  shape.rows = sideOf(call, "rows");
  shape.columns = sideOf(call, "columns");
  shape.channels = sideOf(call, "channels");
  shape.height = sideOf(call, "height");
  shape.width = sideOf(call, "width");
  shape.pool = sideOf(call, "pool");
  return shape;
}

// Reads the maps, and the array that their scores go to.
template <class Job>
void readMaps(Call& call, Job& job) {
  job.maps = call.floats("maps");
  const size_t count = call.itemsIn("maps", job.maps.size, job.shape.mapSize());
  const auto scores = call.array<float>("scores");
  if (call.itemsIn("scores", scores.size(), count * job.shape.outSize()) != job.templates())
    call.refuse("scores", "a map for each image and template");
  job.scores = scores.data();
}

// Sizes the planes to hold every term at every anchor, and finds each term's place in them.
void placeTerms(Call& call, Scan& job) {
  const std::vector<int32_t> places = call.copied<int32_t>("terms");
  const std::vector<float> weights = call.copied<float>("weights", call.itemsIn("terms", places.size(), 3));
  ScanShape& shape = job.shape;
  int least[3] = {kMostCells, kMostCells, kMostCells}, most[3] = {-kMostCells, -kMostCells, -kMostCells};
  for (size_t i = 0; i < places.size(); i += 3) {
    for (int axis = 0; axis < 3; ++axis) {
      least[axis] = std::min(least[axis], places[i + axis]);
      most[axis] = std::max(most[axis], places[i + axis]);
    }
  }
  if (least[0] < 0 || most[0] >= shape.channels || std::min(least[1], least[2]) < -kMostCells ||
      std::max(most[1], most[2]) > kMostCells) {
    call.refuse("terms", "channels of the maps, at offsets within " + std::to_string(kMostCells));
  }
  shape.planeTop = call.integer("top", -kMostCells, kMostCells) + least[1];
  shape.planeLeft = call.integer("left", -kMostCells, kMostCells) + least[2];
  shape.planeRows = shape.height + most[1] - least[1];
  shape.pitch = shape.width + most[2] - least[2];
  if (shape.channels * shape.planeSize() > kMostPlaneFloats) call.refuse("height", "fewer anchors");
  job.terms.reserve(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const int32_t* place = &places[3 * i];
    const int row = place[0] * shape.planeRows + place[1] - least[1];
    job.terms.push_back({row * shape.pitch + place[2] - least[2], weights[i]});
  }
}

Napi::Value scan(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Scan job{};
  job.shape = shapeOf(call);
  placeTerms(call, job);
  job.starts = call.copied<int32_t>("starts");
  if (job.starts.size() < 2 || job.starts.front() != 0 || !std::ranges::is_sorted(job.starts) ||
      static_cast<size_t>(job.starts.back()) != job.terms.size()) {
    call.refuse("starts", "a list that rises from 0 to the number of terms");
  }
  readMaps(call, job);
  return call.run(backend, &Backend::scan, std::move(job));
}

Napi::Value correlate(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Correlation job{};
  job.shape = shapeOf(call);
  job.rows = sideOf(call, "windowRows");
  job.columns = sideOf(call, "windowColumns");
  const int top = call.integer("top", -kMostCells, kMostCells),
            left = call.integer("left", -kMostCells, kMostCells);
  const auto isNear = [](int cells) { return cells >= -kMostCells && cells <= kMostCells; };
  for (const auto [dy, dx] : call.records<Offset, int32_t>("origins")) {
    if (!isNear(dy) || !isNear(dx)) call.refuse("origins", "offsets within " + std::to_string(kMostCells));
    job.origins.push_back({top + dy, left + dx});
  }
  job.weights = call.floats("weights", job.origins.size() * job.volume());
  readMaps(call, job);
  return call.run(backend, &Backend::correlate, std::move(job));
}

Napi::Value warp(Call& call) {
  auto& backend = call.handle<HostBackend>("backend");
  const auto side = [&](const char* name) { return call.integer(name, 1, kMostImageSide); };
  Warp job{nullptr, side("imageWidth"), side("imageHeight"), {}, side("width"), side("height"), nullptr};
  job.image = call.array<float>("image", static_cast<size_t>(job.imageWidth) * job.imageHeight).data();
  job.views = call.records<View, double>("views");
  const auto isSound = [](const View& view) {
    const auto numbers = {view.x, view.y, view.rightX, view.rightY, view.downX, view.downY};
    return std::ranges::all_of(numbers, [](double number) { return std::abs(number) < 1e9; }) &&
           std::hypot(view.rightX, view.rightY) > 1e-9;
  };
  if (!std::ranges::all_of(job.views, isSound))
    call.refuse("views", "finite places, and steps that are not zero");
  job.windows = call.array<float>("windows", job.views.size() * job.width * job.height).data();
  return call.run(backend, &HostBackend::warp, std::move(job));
}

}  // namespace

void exportRecognition(Napi::Env env, Napi::Object exports) {
  SF_EXPORT(extract);
  SF_EXPORT(scan);
  SF_EXPORT(correlate);
  SF_EXPORT(warp);
}

}  // namespace sf
