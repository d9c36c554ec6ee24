// A sparse model's basis, its chains, and the Newton step of its fit.
#include "binding/exports/exports.h"

namespace sf {
namespace {

// A fit's chains have at most 20 stages, and those that estimate log Z more.
constexpr size_t kMostStagesOfShortChain = 20;

Napi::Value createBasis(Call& call) {
  auto& backend = call.handle<HostBackend>("backend");
  Dictionary dictionary = dictionaryOf(call);
  std::vector<Wavelet> wavelets = waveletsOf(call, dictionary);
  if (dictionary.weightsOf(wavelets) > kMaxWeights)
    call.refuse("wavelets", "at most " + std::to_string(kMaxWeights) + " weights");
  return call.create(
      [&backend, dictionary = std::move(dictionary), wavelets = std::move(wavelets)]() mutable {
        return backend.createBasis(std::move(dictionary), wavelets);
      });
}

Napi::Value draw(Call& call) {
  const Basis& basis = call.handle<Basis>("basis");
  float* images = call.array<float>("images", basis.size * basis.pixels).data();
  return call.run([&basis, images] { basis.draw(images); });
}

Napi::Value analyze(Call& call) {
  const Basis& basis = call.handle<Basis>("basis");
  const auto images = call.array<float>("images");
  const int count = call.itemsIn("images", images.size(), basis.pixels);
  float* responses = call.array<float>("responses", count * basis.size).data();
  return call.run([=, &basis] { basis.analyze(images.data(), count, responses); });
}

Napi::Value combine(Call& call) {
  const Basis& basis = call.handle<Basis>("basis");
  const auto coefficients = call.array<float>("coefficients");
  const int count = call.itemsIn("coefficients", coefficients.size(), basis.size);
  float* images = call.array<float>("images", count * basis.pixels).data();
  return call.run([=, &basis] { basis.combine(coefficients.data(), count, images); });
}

Napi::Value project(Call& call) {
  const Basis& basis = call.handle<Basis>("basis");
  const auto images = call.array<float>("images");
  const int count = call.itemsIn("images", images.size(), basis.pixels);
  float* coefficients = call.array<float>("coefficients", count * basis.size).data();
  float* rebuilt = call.array<float>("rebuilt", images.size()).data();
  return call.run([=, &basis] { basis.project(images.data(), count, coefficients, rebuilt); });
}

Napi::Value synthesize(Call& call) {
  const Basis& basis = call.handle<Basis>("basis");
  const auto responses = call.array<float>("responses");
  const int count = call.itemsIn("responses", responses.size(), basis.size);
  float* images = call.array<float>("images", count * basis.pixels).data();
  const bool noisy = call.has("key");
  const RandomKey key = noisy ? call.key() : RandomKey{};
  const int firstChain = noisy ? call.integer("firstChain", 0) : 0;
  return call.run([=, &basis] { basis.synthesize(responses.data(), count, noisy, key, firstChain, images); });
}

Napi::Value createSampler(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const auto& basis = call.foreign<Basis>("basis");
  call.setPace(Pace::kChains);
  return call.create([&backend, &basis] { return backend.createSampler(basis); });
}

size_t signWords(const Sampler& sampler, int count) {
  return static_cast<size_t>(ceilDiv(count, kChainsInWord)) * sampler.size;
}

Napi::Value precondition(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Preconditioning job{};
  job.sampler = &call.handle<Sampler>("sampler");
  job.count = call.integer("count", 1, 1 << 20);
  job.signs = call.input<uint32_t>("signs", signWords(*job.sampler, job.count)).data();
  job.damping = call.input<float>("damping", job.sampler->size).data();
  job.gradient = call.input<float>("gradient", job.sampler->size).data();
  job.step = call.array<float>("step", job.sampler->size).data();
  call.setPace(Pace::kChains);
  return call.run(backend, &Backend::precondition, job);
}

Napi::Value anneal(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Anneal job{};
  job.sampler = &call.handle<Sampler>("sampler");
  job.weights = call.input<float>("weights", job.sampler->size).data();
  const std::vector<float> schedule = call.copied<float>("schedule");
  for (int t = 0, stages = call.itemsIn("schedule", schedule.size(), 3); t < stages; ++t) {
    const float* stage = &schedule[size_t{3} * t];
    if (!(stage[2] >= 1 && stage[2] <= 1e4f)) call.refuse("schedule", "from 1 to 10000 steps in each stage");
    job.stages.emplace_back(stage[0], stage[1], static_cast<int>(stage[2]));
  }
  job.key = call.key();
  job.firstChain = call.integer("firstChain", 0);
  const auto logWeights = call.array<double>("logWeights");
  job.logWeights = logWeights.data();
  job.count = call.itemsIn("logWeights", logWeights.size(), 1);
  const size_t size = job.sampler->size;
  if (call.has("offsets")) job.offsets = call.input<float>("offsets", job.count * size).data();
  if (call.has("responses")) job.responses = call.array<float>("responses", job.count * size).data();
  job.acceptance = call.array<float>("acceptance", job.count * job.stages.size()).data();
  if (call.has("sums")) {
    job.tally = {call.array<double>("sums", size).data(), call.array<double>("squares", size).data(),
                 call.array<uint32_t>("signs", signWords(*job.sampler, job.count)).data()};
  }
  call.setPace(job.stages.size() > kMostStagesOfShortChain ? Pace::kLongChains : Pace::kChains);
  return call.run(backend, &Backend::anneal, std::move(job));
}

}  // namespace

void exportSparse(Napi::Env env, Napi::Object exports) {
  SF_EXPORT(createBasis);
  SF_EXPORT(draw);
  SF_EXPORT(analyze);
  SF_EXPORT(combine);
  SF_EXPORT(project);
  SF_EXPORT(synthesize);
  SF_EXPORT(createSampler);
  SF_EXPORT(precondition);
  SF_EXPORT(anneal);
}

}  // namespace sf
