// Dense correspondence, and images through its warps.
#include "binding/exports/exports.h"

namespace sf {
namespace {

constexpr int kMostSide = 1 << 12;
// So that a pass's lines, over all its images, can be counted in an int.
constexpr int kMostMaps = 1 << 14;

int sideOf(Call& call, const char* name) { return call.integer(name, 2, kMostSide); }

int countOf(Call& call, const char* name, size_t length, size_t size) {
  const int count = call.itemsIn(name, length, size);
  if (count > kMostMaps) call.refuse(name, "at most " + std::to_string(kMostMaps) + " items");
  return count;
}

// A dense matrix with one row for each of `side` cells, or its transpose.
Banded bandedOf(Call& call, const char* name, int side, bool transposed) {
  const std::vector<float> dense = call.copied<float>(name);
  const int other = call.itemsIn(name, dense.size(), side);
  if (other > kMostSide) call.refuse(name, "at most " + std::to_string(kMostSide) + " columns");
  return transposed ? Banded(dense.data(), other, side, true) : Banded(dense.data(), side, other);
}

Separable separableOf(Call& call, int rows, int columns, bool transposed = false) {
  return {bandedOf(call, "down", rows, transposed), bandedOf(call, "across", columns, transposed)};
}

size_t mapSize(int rows, int columns) { return static_cast<size_t>(rows) * columns * kMapChannels; }

size_t controlsOf(const Separable& basis) {
  return static_cast<size_t>(basis.down.columns) * basis.across.columns;
}

Napi::Value describe(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Description job{};
  job.rows = sideOf(call, "rows");
  job.columns = sideOf(call, "columns");
  job.views = call.integer("views", 1, 2);
  job.surround = separableOf(call, job.rows, job.columns);
  if (job.surround.down.columns != job.rows || job.surround.across.columns != job.columns)
    call.refuse("down", "a square matrix, and another across");
  const size_t cells = static_cast<size_t>(job.rows) * job.columns;
  const auto images = call.array<float>("images");
  job.images = images.data();
  job.count = countOf(call, "images", images.size(), 4 * cells);
  job.visible = call.has("visible") ? call.array<float>("visible", job.count * cells).data() : nullptr;
  job.taps = call.input<float>("taps", size_t{2} * kMapTaps * kMapChannels).data();
  job.maps = call.resident("maps", cells * job.count * job.views * kMapChannels).data;
  return call.run(backend, &Backend::describe, std::move(job));
}

Napi::Value smoothMaps(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Smoothing job{};
  job.blur = separableOf(call, sideOf(call, "rows"), sideOf(call, "columns"));
  const Floats from = call.resident("from");
  job.from = from.data;
  job.count = countOf(call, "from", from.size, mapSize(job.blur.down.columns, job.blur.across.columns));
  job.to = call.resident("to", job.count * mapSize(job.blur.down.rows, job.blur.across.rows)).data;
  return call.run(backend, &Backend::smooth, std::move(job));
}

Napi::Value match(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const int rows = sideOf(call, "rows");
  const int columns = sideOf(call, "columns");
  Comparison job{};
  job.basis = separableOf(call, rows, columns);
  job.transposed = separableOf(call, rows, columns, true);
  const Floats maps = call.resident("maps");
  job.maps = maps.data;
  const int mapCount = countOf(call, "maps", maps.size, mapSize(rows, columns));
  job.trials = call.records<Comparison::Trial, int32_t>("trials");
  const int count = countOf(call, "trials", job.trials.size(), 1);
  for (const auto [map, member] : job.trials) {
    if (map < 0 || map >= mapCount || member < -1 || member >= count)
      call.refuse("trials", "maps and trials that exist");
  }
  job.warps = call.array<float>("warps", 2 * controlsOf(job.basis) * count).data();
  job.mean = call.resident("mean", mapSize(rows, columns)).data;
  job.sums = call.array<float>("sums", controlsOf(job.basis) * (count + 1) * Comparison::kSums).data();
  return call.run(backend, &Backend::match, std::move(job));
}

Napi::Value deform(Call& call) {
  auto& backend = call.handle<HostBackend>("backend");
  Deformation job{};
  job.width = sideOf(call, "width");
  job.height = sideOf(call, "height");
  job.basis = separableOf(call, job.height, job.width);
  job.inverse = call.flag("inverse");
  job.flips = call.copied<int32_t>("flips");
  job.count = call.itemsIn("flips", job.flips.size(), 1);
  const auto from = call.array<float>("from");
  job.from = from.data();
  job.planes = call.itemsIn("from", from.size(), static_cast<size_t>(job.count) * job.width * job.height);
  job.warps = call.array<float>("warps", 2 * controlsOf(job.basis) * job.count).data();
  job.to = call.array<float>("to", from.size()).data();
  return call.run(backend, &HostBackend::deform, std::move(job));
}

}  // namespace

void exportMorph(Napi::Env env, Napi::Object exports) {
  SF_EXPORT(describe);
  SF_EXPORT(smoothMaps);
  SF_EXPORT(match);
  SF_EXPORT(deform);
}

}  // namespace sf
