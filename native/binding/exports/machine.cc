// Tells JavaScript what was built and what hardware is present, and opens the back ends.
#include "binding/exit_gate.h"
#include "binding/exports/exports.h"
#include "core/streams.h"

namespace sf {
namespace {

constexpr int kMostLanes = 4096;  // a batch's threads have one each

// Starting the driver can take seconds, so it happens off the event loop.
class CudaQuery : public Napi::AsyncWorker {
 public:
  explicit CudaQuery(Napi::Env env) : AsyncWorker(env), deferred(env) {}
  Napi::Promise::Deferred deferred;

 private:
  void Execute() override {
    if (const ExitGate gate; gate.isOpen()) status_ = cudaStatus();
  }
  void OnError(const Napi::Error& error) override { deferred.Reject(error.Value()); }
  void OnOK() override {
    auto devices = Napi::Array::New(Env());
    for (const CudaDevice& device : status_.devices) {
      auto entry = Napi::Object::New(Env());
      entry["name"] = device.name;
      entry["capability"] = std::to_string(device.major) + "." + std::to_string(device.minor);
      entry["memory"] = static_cast<double>(device.memory);
      devices[devices.Length()] = entry;
    }
    auto result = Napi::Object::New(Env());
    result["built"] = status_.built;
    result["driverVersion"] = status_.driverVersion;
    result["runtimeVersion"] = status_.runtimeVersion;
    result["error"] = status_.error;
    result["devices"] = devices;
    deferred.Resolve(result);
  }

  CudaStatus status_;
};

Napi::Value queryCuda(const Napi::CallbackInfo& info) {
  auto* query = new CudaQuery(info.Env());
  query->Queue();
  return query->deferred.Promise();
}

Napi::Value open(Call& call) {
  if (call.has("device")) {
    const int device = call.integer("device", 0, cuda::kMostDevices - 1);
    call.runOn(Dispatcher::of(device));
    return call.create([=] { return openCuda(device); });
  }
  call.runOn(Dispatcher::of(Dispatcher::kCpu - call.integer("lane", 0, kMostLanes)));
  return call.create([set = call.text("instructionSet"), threads = call.integer("threads", 1, kMostThreads)] {
    return openCpu(set, threads);
  });
}

}  // namespace

void exportMachine(Napi::Env env, Napi::Object exports) {
  auto sets = Napi::Array::New(env);
  for (const std::string& name : instructionSets()) sets[sets.Length()] = name;
  exports["instructionSets"] = sets;
  exports["cudaStatus"] = Napi::Function::New(env, queryCuda);
  SF_EXPORT(open);
  exports["beforeExit"] =
      Napi::Function::New(env, [](const Napi::CallbackInfo& /*info*/) { ExitGate::close(); });
}

}  // namespace sf
