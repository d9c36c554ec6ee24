#include "binding/recognition.h"

#include <algorithm>
#include <cstring>

#include "binding/exports.h"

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
  return call.run([&backend, job = std::move(job)] { backend.extract(job); });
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
  return call.run([&backend, job = std::move(job)] { backend.scan(job); });
}

Napi::Value correlate(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Correlation job{};
  job.shape = shapeOf(call);
  job.rows = sideOf(call, "windowRows");
  job.columns = sideOf(call, "windowColumns");
  const int top = call.integer("top", -kMostCells, kMostCells),
            left = call.integer("left", -kMostCells, kMostCells);
  const std::vector<int32_t> origins = call.copied<int32_t>("origins");
  if (!std::ranges::all_of(origins, [](int cell) { return cell >= -kMostCells && cell <= kMostCells; }))
    call.refuse("origins", "offsets within " + std::to_string(kMostCells));
  for (size_t i = 0, count = call.itemsIn("origins", origins.size(), 2); i < count; ++i)
    job.origins.push_back({top + origins[2 * i], left + origins[2 * i + 1]});
  job.weights = call.floats("weights", job.origins.size() * job.volume());
  readMaps(call, job);
  return call.run([&backend, job = std::move(job)] { backend.correlate(job); });
}

Napi::Value warp(Call& call) {
  auto& backend = call.handle<HostBackend>("backend");
  const auto side = [&](const char* name) { return call.integer(name, 1, 1 << 15); };
  Warp job{nullptr, side("imageWidth"), side("imageHeight"), {}, side("width"), side("height"), nullptr};
  job.image = call.array<float>("image", static_cast<size_t>(job.imageWidth) * job.imageHeight).data();
  const std::vector<double> views = call.copied<double>("views");
  job.views.resize(call.itemsIn("views", views.size(), 6));
  std::memcpy(job.views.data(), views.data(), views.size() * sizeof(double));
  const auto ordinary = [](double value) { return std::abs(value) < 1e9; };
  const auto moves = [](const View& view) { return std::hypot(view.rightX, view.rightY) > 1e-9; };
  if (!std::ranges::all_of(views, ordinary) || !std::ranges::all_of(job.views, moves))
    call.refuse("views", "finite places, and steps that are not zero");
  job.windows = call.array<float>("windows", job.views.size() * job.width * job.height).data();
  return call.run([&backend, job = std::move(job)] { backend.warp(job); });
}

// A matrix that has `depth` columns once it is transposed, or not.
Matrix matrixOf(Call& call, const char* name, int depth, bool transposed) {
  const auto values = call.array<float>(name);
  const int rows = call.itemsIn(name, values.size(), depth);
  return transposed ? Matrix{values.data(), rows, depth, 1, static_cast<size_t>(rows)}
                    : Matrix{values.data(), rows, depth, static_cast<size_t>(depth), 1};
}

Napi::Value multiply(Call& call) {
  auto& backend = call.handle<HostBackend>("backend");
  const int depth = call.integer("depth", 1);
  const Matrix a = matrixOf(call, "a", depth, call.integer("transposeA", 0, 1) == 1);
  const Matrix b = matrixOf(call, "b", depth, call.integer("transposeB", 0, 1) == 0).transposed();
  float* product = call.array<float>("product", static_cast<size_t>(a.rows) * b.columns).data();
  return call.run([=, &backend] { backend.multiply(a, b, product); });
}

Napi::Value solve(Call& call) {
  auto& backend = call.handle<HostBackend>("backend");
  Systems job{};
  job.size = sideOf(call, "size");
  job.half = call.integer("half", 0, 1) == 1;
  const size_t size = job.size;
  const auto matrices = call.array<float>("matrices"), values = call.array<float>("values");
  job.count = call.itemsIn("matrices", matrices.size(), size * size);
  job.sides = call.itemsIn("values", values.size(), job.count * size);
  job.matrices = matrices.data();
  job.values = values.data();
  return call.run([&backend, job] { backend.solve(job); });
}

}  // namespace

void exportRecognition(Napi::Env env, Napi::Object exports) {
  SF_EXPORT(extract);
  SF_EXPORT(scan);
  SF_EXPORT(correlate);
  SF_EXPORT(warp);
  SF_EXPORT(multiply);
  SF_EXPORT(solve);
}

}  // namespace sf
