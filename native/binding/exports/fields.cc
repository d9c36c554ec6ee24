// The exports of probabilistic PCA. lib/fields/algebra/native.ts gives their types.
#include <algorithm>

#include "binding/exports/exports.h"
#include "core/field.h"

namespace sf {
namespace {

constexpr int kWidest = 264;
constexpr int kMostNodes = 1 << 24;
constexpr int kMostSteps = 1 << 22;
constexpr size_t kMostPairs = size_t{1} << 28;

// Checked lists whose items are still JavaScript's. Copying millions of them would hold up the event
// loop, so the task does it, and forces them into range in case they have changed since.
struct LentLists {
  Lists copy() const {
    Lists lists{starts, {items.begin(), items.end()}};
    for (int32_t& item : lists.items) item = std::clamp(item, 0, bound - 1);
    return lists;
  }

  std::vector<int32_t> starts;
  std::span<const int32_t> items;
  int bound = 0;
};

std::vector<double> copyOf(std::span<const double> values) { return {values.begin(), values.end()}; }

LentLists listsOf(Call& call, const char* starts, const char* items, int bound,
                  size_t count = Call::kAnyLength) {
  LentLists lists{call.copied<int32_t>(starts, count == Call::kAnyLength ? count : count + 1),
                  call.array<int32_t>(items), bound};
  if (lists.starts.empty() || lists.starts[0] != 0 || !std::ranges::is_sorted(lists.starts) ||
      static_cast<size_t>(lists.starts.back()) != lists.items.size()) {
    call.refuse(starts, "offsets that rise from 0 to the number of items");
  }
  uint32_t most = 0;
  for (const int32_t item : lists.items) most = std::max(most, static_cast<uint32_t>(item));
  if (!lists.items.empty() && most >= static_cast<uint32_t>(bound))
    call.refuse(items, "indices below " + std::to_string(bound));
  return lists;
}

int widthOf(Call& call, const char* name = "width") {
  const int width = call.integer(name, kPad, kWidest);
  if (width % kPad != 0) call.refuse(name, "a multiple of " + std::to_string(kPad));
  return width;
}

double* doubles(Call& call, const char* name, size_t a, size_t b = 1, size_t c = 1) {
  return call.array<double>(name, a * b * c).data();
}

Run runOf(Call& call, int steps, int rows) {
  const int first = call.integer("first", 0, steps), count = call.integer("count", 0, steps - first);
  const int width = widthOf(call);
  return {first, count, width, doubles(call, "fields", count, rows, width)};
}

Run runOf(Call& call, const System& system) {
  return runOf(call, system.observing.steps.size(), system.pattern->nodes());
}

LentLists targetsOf(Call& call, const System& system, const Run& run) {
  return listsOf(call, "starts", "probes", system.pattern->probes.size(), run.count);
}

Napi::Value createAlgebra(Call& call) {
  call.runOn(Dispatcher::of(Dispatcher::kCpu));
  return call.create([threads = call.integer("threads", 1, kMostThreads), set = call.text("instructionSet")] {
    return openAlgebra(set, threads);
  });
}

Napi::Value createPattern(Call& call) {
  auto& algebra = call.handle<Algebra>("algebra");
  const int nodes = call.integer("nodes", 1, kMostNodes);
  const LentLists precision = listsOf(call, "rowStarts", "columns", nodes, nodes);
  const LentLists probes = listsOf(call, "starts", "members", nodes);
  size_t pairs = 0;
  for (size_t i = 1; i < probes.starts.size(); ++i) {
    const size_t size = probes.starts[i] - probes.starts[i - 1];
    pairs += size * size;
    if (size == 0 || pairs > kMostPairs) call.refuse("starts", "probes that each read a few nodes");
  }
  const auto weights = call.array<double>("weights", probes.items.size());
  double* cost = doubles(call, "cost", 2);
  return call.create([=, &algebra] {
    auto pattern = algebra.createPattern(precision.copy(), probes.copy(), copyOf(weights));
    cost[0] = static_cast<double>(pattern->plan.entries);
    cost[1] = pattern->plan.multiplications;
    return pattern;
  });
}

Napi::Value createSystem(Call& call) {
  auto& algebra = call.handle<Algebra>("algebra");
  auto pattern = call.handle<Pattern>("pattern").shared_from_this();
  const auto precision = call.array<double>("precision", pattern->precision.items.size());
  const auto noise = call.array<double>("noise", pattern->probes.size());
  const LentLists steps = listsOf(call, "starts", "probes", pattern->probes.size());
  const double cacheBytes = call.number("cacheBytes");
  const auto variances =
      call.has("variances") ? call.array<double>("variances", steps.items.size()) : std::span<double>();
  return call.create([=, &algebra] {
    return algebra.createSystem(
        pattern, {copyOf(precision), copyOf(noise), steps.copy(), copyOf(variances), cacheBytes});
  });
}

Napi::Value pullColumns(Call& call) {
  const auto& system = call.handle<System>("system");
  const int nodes = system.pattern->nodes(), width = widthOf(call);
  const double* columns = doubles(call, "columns", nodes, width);
  double *pulled = doubles(call, "pulled", nodes, width), *gram = doubles(call, "gram", width, width);
  return call.run([=, &system] { system.pull(columns, width, pulled, gram); });
}

Napi::Value condition(Call& call) {
  auto& system = call.handle<System>("system");
  const Run run = runOf(call, system);
  System::Conditioning job{};
  job.values = doubles(call, "values", system.observing.steps.items.size());
  job.loadings = doubles(call, "loadings", system.pattern->nodes(), run.width);
  job.pulled = doubles(call, "pulled", system.pattern->nodes(), run.width);
  job.evidence = doubles(call, "evidence", run.count, run.width, run.width);
  job.logDets = doubles(call, "logDets", run.count);
  LentLists targets{{0}, {}};
  if (call.has("spreads")) {
    targets = targetsOf(call, system, run);
    job.spreads = doubles(call, "spreads", targets.items.size());
  }
  return call.run([=, &system]() mutable {
    job.targets = targets.copy();
    system.condition(run, job);
  });
}

Napi::Value krige(Call& call) {
  auto& system = call.handle<System>("system");
  const Run run = runOf(call, system);
  const double* values = doubles(call, "values", system.observing.steps.items.size());
  const auto changes = call.array<double>("changes");
  if (run.width != kPad) call.refuse("width", std::to_string(kPad));
  const size_t entries = system.observing.precision.size();
  if (entries == 0 || call.itemsIn("changes", changes.size(), entries) > kPad - 3)
    call.refuse("changes", "at most " + std::to_string(kPad - 3) + " matrices");
  return call.run([=, &system] { system.krige(run, values, changes); });
}

Napi::Value divide(Call& call) {
  auto& system = call.handle<System>("system");
  return call.run(
      [&system, run = runOf(call, system), half = call.flag("half")] { system.divide(run, half); });
}

Napi::Value predict(Call& call) {
  const auto& system = call.handle<System>("system");
  const Run run = runOf(call, system);
  const double* loadings = doubles(call, "loadings", system.pattern->nodes(), run.width);
  const double* moments = doubles(call, "moments", run.count, run.width, run.width);
  const LentLists targets = targetsOf(call, system, run);
  double* means = doubles(call, "means", targets.items.size());
  double* variances = doubles(call, "variances", targets.items.size());
  return call.run([=, &system] { system.predict(run, loadings, moments, targets.copy(), means, variances); });
}

Napi::Value smooth(Call& call) {
  auto& algebra = call.handle<Algebra>("algebra");
  const int count = call.integer("count", 1, kMostSteps), width = widthOf(call);
  const Chain chain{.count = count,
                    .width = width,
                    .evidence = doubles(call, "evidence", count, width, width),
                    .scale = call.number("scale"),
                    .penalty = doubles(call, "penalty", width),
                    .counts = doubles(call, "counts", count),
                    .carries = doubles(call, "carries", count, width),
                    .moments = doubles(call, "moments", count, width, width),
                    .lagged = doubles(call, "lagged", count, width),
                    .logMasses = doubles(call, "logMasses", count)};
  return call.run([&algebra, chain] { algebra.smooth(chain); });
}

Napi::Value accumulate(Call& call) {
  auto& algebra = call.handle<Algebra>("algebra");
  const int rows = call.integer("rows", 1, kMostNodes), columns = widthOf(call, "columns");
  const Run run = runOf(call, kMostSteps, rows);
  const double* factors = doubles(call, "factors", run.count, run.width, columns);
  double* total = doubles(call, "total", rows, columns);
  return call.run([=, &algebra] { algebra.accumulate(run, rows, factors, columns, total); });
}

Napi::Value drawNormals(Call& call) {
  auto& algebra = call.handle<Algebra>("algebra");
  const RandomKey key = call.key();
  const auto out = call.array<float>("out");
  if (out.size() > size_t{1} << 30) call.refuse("out", "at most 2^30 values");
  return call.run([=, &algebra] { algebra.normals(key, out); });
}

}  // namespace

void exportFields(Napi::Env env, Napi::Object exports) {
  SF_EXPORT(createAlgebra);
  SF_EXPORT(createPattern);
  SF_EXPORT(createSystem);
  SF_EXPORT(pullColumns);
  SF_EXPORT(condition);
  SF_EXPORT(krige);
  SF_EXPORT(divide);
  SF_EXPORT(predict);
  SF_EXPORT(smooth);
  SF_EXPORT(accumulate);
  SF_EXPORT(drawNormals);
}

}  // namespace sf
