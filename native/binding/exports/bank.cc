// Whatever filters whole images: convolutions, the dense model's chains and fit, and the pursuit.
#include <algorithm>

#include "binding/exports/exports.h"

namespace sf {
namespace {

constexpr size_t kMostPixels = size_t{1} << 26;

Scene sceneOf(Call& call) {
  const Bank& bank = call.handle<Bank>("bank");
  const Floats images = call.resident("images");
  return {&bank, images.data, call.itemsIn("images", images.size, bank.dictionary.pixels()),
          call.integer("shift", 0, kMaxShift)};
}

// Images, and the maps that go with them.
std::pair<Floats, Floats> imagesAndMaps(Call& call, const Dictionary& dictionary, const char* mapsName) {
  const Floats images = call.floats("images");
  call.itemsIn("images", images.size, dictionary.pixels());
  const Floats maps = call.floats(mapsName, images.size * dictionary.channels);
  call.checkApart(mapsName, maps, images);
  return {images, maps};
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
  const Leapfrog settings{call.single("stepSize"), call.single("mass"), call.integer("steps", 1, 1 << 20)};
  if (!(settings.mass > 0)) call.refuse("mass", "a positive number");
  return settings;
}

Napi::Value pull(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  const Floats images = call.floats("images"), weights = call.floats("weights", bank.dictionary.volume());
  const int count = call.itemsIn("images", images.size, bank.dictionary.pixels());
  const Floats pulls = call.floats("pulls", images.size);
  call.checkApart("pulls", pulls, images);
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
  call.checkApart("momenta", momenta, positions);
  call.checkApart("weights", weights, positions);
  call.checkApart("weights", weights, momenta);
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
  job.beta = call.single("beta");
  job.leapfrog = leapfrogOf(call);
  job.key = call.key();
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
  return call.run([=, &backend, &bank, key = call.key(), firstChain = call.integer("firstChain", 0)] {
    backend.randomize(bank, positions, key, firstChain);
  });
}

Napi::Value measure(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  const Floats images = call.resident("images");
  call.itemsIn("images", images.size, bank.dictionary.pixels());
  const Floats moments = call.resident("moments", bank.dictionary.volume());
  const auto keep = call.single("keep"), share = call.single("share");
  return call.run([=, &backend, &bank] { backend.measure(bank, images, keep, share, moments); });
}

Napi::Value ascend(Call& call) {
  auto& backend = call.handle<Backend>("backend");
  const Bank& bank = call.handle<Bank>("bank");
  const auto maps = [&](const char* name) { return call.resident(name, bank.dictionary.volume()).data; };
  const Ascent job{maps("weights"),
                   maps("observed"),
                   maps("modelled"),
                   call.single("rate"),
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
  Sweep job{scene, waveletsOf(call, scene.bank->dictionary), call.single("threshold"),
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

}  // namespace

Dictionary dictionaryOf(Call& call) {
  const int width = call.integer("width", 1, kMostImageSide);
  const int height =
      call.integer("height", 1, std::min(kMostImageSide, static_cast<int>(kMostPixels / width)));
  return {width, height, call.copied<int32_t>("bands"), call.copied<float>("taps")};
}

std::vector<Wavelet> waveletsOf(Call& call, const Dictionary& dictionary) {
  std::vector<Wavelet> wavelets = call.records<Wavelet, int32_t>("wavelets");
  dictionary.check(wavelets);
  return wavelets;
}

void exportBank(Napi::Env env, Napi::Object exports) {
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
}

}  // namespace sf
