#include "binding/handle.h"

namespace sf {
namespace {

// The address tells apart two builds of the addon in one process.
const napi_type_tag& tag() {
  static const napi_type_tag value{0x5350415253452d46, reinterpret_cast<uintptr_t>(&value)};
  return value;
}

void reportBytes(napi_env env, int64_t change) {
  int64_t total = 0;
  napi_adjust_external_memory(env, change, &total);
}

struct Release : Task {
  explicit Release(std::shared_ptr<Resource> resource) : resource(std::move(resource)) {}
  void run() override { resource.reset(); }
  std::shared_ptr<Resource> resource;
};

}  // namespace

void releaseOn(Dispatcher& dispatcher, std::shared_ptr<Resource> resource) {
  if (resource) dispatcher.post(std::make_unique<Release>(std::move(resource)));
}

Napi::Value Handle::wrap(Napi::Env env, std::shared_ptr<Resource> resource, Dispatcher& dispatcher) {
  const auto bytes = static_cast<int64_t>(resource->hostBytes);
  const auto external = Napi::External<Handle>::New(env, new Handle{std::move(resource), dispatcher},
                                                    [](Napi::Env owner, Handle* handle) {
                                                      handle->dispose(owner);
                                                      delete handle;
                                                    });
  external.TypeTag(&tag());
  reportBytes(env, bytes);
  return external;
}

Handle* Handle::of(const Napi::Value& value) {
  if (!value.IsExternal()) return nullptr;
  const auto external = value.As<Napi::External<Handle>>();
  return external.CheckTypeTag(&tag()) ? external.Data() : nullptr;
}

void Handle::dispose(napi_env env) {
  if (!resource) return;
  reportBytes(env, -static_cast<int64_t>(resource->hostBytes));
  releaseOn(dispatcher, std::move(resource));
}

}  // namespace sf
