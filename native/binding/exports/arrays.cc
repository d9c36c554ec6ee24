// Arrays in a back end, their sums, and dense algebra on the host.
#include "binding/exports/exports.h"

namespace sf {
namespace {

constexpr int kMostUnknowns = 1 << 13;  // of a system

Napi::Value createArray(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const double size = call.number("length");
  if (size < 1 || size > 0x1p40) call.refuse("length", "a number from 1 to 2^40");
  const auto length = static_cast<size_t>(size);
  const float* values = call.has("values") ? call.input<float>("values", length).data() : nullptr;
  return call.create([=, &backend] { return backend.createArray(length, values); });
}

Napi::Value sumSquares(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Floats values = call.resident("values");
  double* total = call.array<double>("total", 1).data();
  return call.run([=, &backend] { backend.sumSquares(values, total); });
}

Napi::Value sumRows(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  RowSums job{};
  job.values = call.floats("values");
  job.width = call.integer("width", 1);
  call.itemsIn("values", job.values.size, job.width);
  const auto sums = call.array<float>("sums");
  job.groups = call.itemsIn("sums", sums.size(), job.width);
  job.sums = sums.data();
  job.absolute = call.flag("absolute");
  return call.run(backend, &Backend::sumRows, job);
}

Napi::Value copy(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Floats from = call.floats("from"), to = call.floats("to", from.size);
  call.checkApart("to", to, from);
  return call.run([&backend, from, to] { backend.copy(from, to); });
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
  const Matrix a = matrixOf(call, "a", depth, call.flag("transposeA"));
  const Matrix b = matrixOf(call, "b", depth, !call.flag("transposeB")).transposed();
  float* product = call.array<float>("product", static_cast<size_t>(a.rows) * b.columns).data();
  return call.run([=, &backend] { backend.multiply(a, b, product); });
}

Napi::Value solve(Call& call) {
  auto& backend = call.handle<HostBackend>("backend");
  Systems job{};
  job.size = call.integer("size", 1, kMostUnknowns);
  job.half = call.flag("half");
  const size_t size = job.size;
  const auto matrices = call.array<float>("matrices"), values = call.array<float>("values");
  job.count = call.itemsIn("matrices", matrices.size(), size * size);
  job.sides = call.itemsIn("values", values.size(), job.count * size);
  job.matrices = matrices.data();
  job.values = values.data();
  return call.run(backend, &HostBackend::solve, job);
}

}  // namespace

void exportArrays(Napi::Env env, Napi::Object exports) {
  SF_EXPORT(createArray);
  SF_EXPORT(sumSquares);
  SF_EXPORT(sumRows);
  SF_EXPORT(copy);
  SF_EXPORT(multiply);
  SF_EXPORT(solve);
}

}  // namespace sf
