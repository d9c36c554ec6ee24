// The addon's exports. lib/addon/addon.ts gives their types.
#include <algorithm>
#include <cstring>

#include "binding/exports.h"
#include "binding/fields.h"
#include "binding/machine.h"
#include "binding/morph.h"
#include "binding/recognition.h"

namespace sf {
namespace {

constexpr int kMaxSide = 1 << 15;
constexpr size_t kMaxPixels = size_t{1} << 26;
// A fit's chains have at most 20 stages, and those that estimate log Z more.
constexpr size_t kMostStagesOfShortChain = 20;

Dictionary dictionaryOf(Call& call) {
  const int width = call.integer("width", 1, kMaxSide);
  const int height = call.integer("height", 1, std::min(kMaxSide, static_cast<int>(kMaxPixels / width)));
  return {width, height, call.copied<int32_t>("bands"), call.copied<float>("taps")};
}

std::vector<Wavelet> waveletsOf(Call& call, const Dictionary& dictionary) {
  const std::vector<int32_t> values = call.copied<int32_t>("wavelets");
  std::vector<Wavelet> wavelets(call.itemsIn("wavelets", values.size(), 3));
  std::memcpy(wavelets.data(), values.data(), values.size() * sizeof(int32_t));
  dictionary.check(wavelets);
  return wavelets;
}

RandomKey keyOf(Call& call) {
  const std::vector<uint32_t> key = call.copied<uint32_t>("key", 3);
  return {key[0], key[1], key[2]};
}

Scene sceneOf(Call& call) {
  const Bank& bank = call.handle<Bank>("bank");
  const Floats images = call.resident("images");
  return {&bank, images.data, call.itemsIn("images", images.size, bank.dictionary.pixels()),
          call.integer("shift", 0, kMaxShift)};
}

void checkApart(const Call& call, const char* name, Floats output, Floats input) {
  const std::less<> before;
  if (before(output.data, input.data + input.size) && before(input.data, output.data + output.size)) {
    call.refuse(name, "an array that does not overlap the call's other arrays");
  }
}

// Images, and the maps that go with them.
std::pair<Floats, Floats> imagesAndMaps(Call& call, const Dictionary& dictionary, const char* mapsName) {
  const Floats images = call.floats("images");
  call.itemsIn("images", images.size, dictionary.pixels());
  const Floats maps = call.floats(mapsName, images.size * dictionary.channels);
  checkApart(call, mapsName, maps, images);
  return {images, maps};
}

Napi::Value open(Call& call) {
  if (call.has("device")) {
    const int device = call.integer("device", 0, 255);
    call.runOn(Dispatcher::of(device));
    return call.create([=] { return openCuda(device); });
  }
  call.runOn(Dispatcher::of(Dispatcher::kCpu - call.integer("lane", 0, 4096)));
  return call.create([set = call.text("instructionSet"), threads = call.integer("threads", 1, 1024)] {
    return openCpu(set, threads);
  });
}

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
  job.absolute = call.integer("absolute", 0, 1) == 1;
  return call.run(backend, &Backend::sumRows, job);
}

Napi::Value copy(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Floats from = call.floats("from"), to = call.floats("to", from.size);
  checkApart(call, "to", to, from);
  return call.run([&backend, from, to] { backend.copy(from, to); });
}

Napi::Value createBank(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  return call.create([&backend, dictionary = dictionaryOf(call)]() mutable {
    return backend.createBank(std::move(dictionary));
  });
}

Napi::Value respond(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  return call.run([&backend, &bank, arrays = imagesAndMaps(call, bank.dictionary, "responses")] {
    backend.respond(bank, arrays.first, arrays.second);
  });
}

Napi::Value superpose(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  return call.run([&backend, &bank, arrays = imagesAndMaps(call, bank.dictionary, "coefficients")] {
    backend.superpose(bank, arrays.second, arrays.first);
  });
}

Leapfrog leapfrogOf(Call& call) {
  const Leapfrog settings{static_cast<float>(call.number("stepSize")),
                          static_cast<float>(call.number("mass")), call.integer("steps", 1, 1 << 20)};
  if (!(settings.mass > 0)) call.refuse("mass", "a positive number");
  return settings;
}

Napi::Value pull(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  const Floats images = call.floats("images"), weights = call.floats("weights", bank.dictionary.volume());
  const int count = call.itemsIn("images", images.size, bank.dictionary.pixels());
  const Floats pulls = call.floats("pulls", images.size);
  checkApart(call, "pulls", pulls, images);
  double* potentials = call.array<double>("potentials", count).data();
  return call.run([=, &backend, &bank] { backend.pull(bank, images, weights, pulls, potentials); });
}

Napi::Value leapfrog(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  const Floats positions = call.floats("positions");
  call.itemsIn("positions", positions.size, bank.dictionary.pixels());
  const Floats momenta = call.floats("momenta", positions.size),
               weights = call.floats("weights", bank.dictionary.volume());
  checkApart(call, "momenta", momenta, positions);
  checkApart(call, "weights", weights, positions);
  checkApart(call, "weights", weights, momenta);
  return call.run([=, &backend, &bank, settings = leapfrogOf(call)] {
    backend.leapfrog(bank, positions, momenta, weights, settings);
  });
}

Napi::Value transition(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  Transition job{};
  job.positions = call.resident("positions");
  job.weights = call.resident("weights", bank.dictionary.volume());
  job.beta = static_cast<float>(call.number("beta"));
  job.leapfrog = leapfrogOf(call);
  job.key = keyOf(call);
  job.firstChain = call.integer("firstChain", 0);
  job.step = call.integer("step", 1);
  const int count = call.itemsIn("positions", job.positions.size, bank.dictionary.pixels());
  job.acceptance = call.array<float>("acceptance", count).data();
  job.potentials = call.array<double>("potentials", count).data();
  return call.run([&backend, &bank, job] { backend.transition(bank, job); });
}

Napi::Value randomize(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  const Floats positions = call.resident("positions");
  call.itemsIn("positions", positions.size, bank.dictionary.pixels());
  return call.run([=, &backend, &bank, key = keyOf(call), firstChain = call.integer("firstChain", 0)] {
    backend.randomize(bank, positions, key, firstChain);
  });
}

Napi::Value measure(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  const Floats images = call.resident("images");
  call.itemsIn("images", images.size, bank.dictionary.pixels());
  const Floats moments = call.resident("moments", bank.dictionary.volume());
  const auto keep = static_cast<float>(call.number("keep")), share = static_cast<float>(call.number("share"));
  return call.run([=, &backend, &bank] { backend.measure(bank, images, keep, share, moments); });
}

Napi::Value ascend(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  const auto maps = [&](const char* name) { return call.resident(name, bank.dictionary.volume()).data; };
  const Ascent job{maps("weights"),
                   maps("observed"),
                   maps("modelled"),
                   static_cast<float>(call.number("rate")),
                   call.array<float>("floors", bank.dictionary.channels).data(),
                   call.array<double>("squaredGaps", bank.dictionary.channels).data()};
  return call.run([&backend, &bank, job] { backend.ascend(bank, job); });
}

Napi::Value survey(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  Scene scene = sceneOf(call);
  const Dictionary& dictionary = scene.bank->dictionary;
  const int step = call.integer("step", 1, scene.count), first = call.integer("first", 0, step - 1);
  scene.images += first * dictionary.pixels();
  scene.count = ceilDiv(scene.count - first, step);
  const auto peaks =
      call.array<uint32_t>("peaks", static_cast<size_t>(dictionary.filters) * cellCount(dictionary));
  return call.run(backend, &Backend::survey, Survey{scene, step, reinterpret_cast<Peak*>(peaks.data())});
}

Napi::Value sweep(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Scene scene = sceneOf(call);
  Sweep job{scene, waveletsOf(call, scene.bank->dictionary), static_cast<float>(call.number("threshold")),
            call.integer("limit", 0), nullptr};
  job.scores = call.array<float>("scores", job.candidates.size()).data();
  return call.run(backend, &Backend::sweep, std::move(job));
}

Napi::Value pool(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Scene scene = sceneOf(call);
  Pooling job{scene, waveletsOf(call, scene.bank->dictionary), nullptr};
  job.pooled = call.array<float>("pooled", 2 * job.wavelets.size() * scene.count).data();
  return call.run(backend, &Backend::pool, std::move(job));
}

Napi::Value gains(Call& call) {
  const Dictionary& dictionary = call.handle<Bank>("bank").dictionary;
  std::vector<Wavelet> wavelets = waveletsOf(call, dictionary);
  float* out = call.array<float>("gains", dictionary.weightsOf(wavelets)).data();
  return call.run([&dictionary, out, wavelets = std::move(wavelets)]() mutable {
    for (const Atom& atom : dictionary.atomsOf(wavelets)) *out++ = static_cast<float>(atom.gain);
  });
}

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
  const RandomKey key = noisy ? keyOf(call) : RandomKey{};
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
  job.key = keyOf(call);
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

Napi::Value dispose(const Napi::CallbackInfo& info) {
  if (Handle* handle = Handle::of(info[0])) handle->dispose(info.Env());
  return info.Env().Undefined();
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  Mailbox::install(env);
  exportMachine(env, exports);
  exportFields(env, exports);
  exports["dispose"] = Napi::Function::New(env, dispose);
  exportRecognition(env, exports);
  exportMorph(env, exports);
  SF_EXPORT(open);
  SF_EXPORT(createArray);
  SF_EXPORT(copy);
  SF_EXPORT(sumRows);
  SF_EXPORT(sumSquares);
  SF_EXPORT(createBank);
  SF_EXPORT(respond);
  SF_EXPORT(superpose);
  SF_EXPORT(pull);
  SF_EXPORT(leapfrog);
  SF_EXPORT(transition);
  SF_EXPORT(randomize);
  SF_EXPORT(measure);
  SF_EXPORT(ascend);
  SF_EXPORT(survey);
  SF_EXPORT(sweep);
  SF_EXPORT(pool);
  SF_EXPORT(gains);
  SF_EXPORT(createBasis);
  SF_EXPORT(draw);
  SF_EXPORT(analyze);
  SF_EXPORT(combine);
  SF_EXPORT(project);
  SF_EXPORT(synthesize);
  SF_EXPORT(precondition);
  SF_EXPORT(createSampler);
  SF_EXPORT(anneal);
  return exports;
}

}  // namespace
}  // namespace sf

using sf::initialize;
NODE_API_MODULE(sparse_frame, initialize)
