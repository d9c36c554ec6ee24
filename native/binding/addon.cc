// The addon's entry point. lib/addon/addon.ts loads it.
#include "binding/exports/exports.h"

namespace sf {
namespace {

Napi::Value dispose(const Napi::CallbackInfo& info) {
  if (Handle* handle = Handle::of(info[0])) handle->dispose(info.Env());
  return info.Env().Undefined();
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  Mailbox::install(env);
  exports["dispose"] = Napi::Function::New(env, dispose);
  exportMachine(env, exports);
  exportArrays(env, exports);
  exportBank(env, exports);
  exportSparse(env, exports);
  exportMorph(env, exports);
  exportRecognition(env, exports);
  exportFields(env, exports);
  return exports;
}

}  // namespace
}  // namespace sf

using sf::initialize;
NODE_API_MODULE(sparse_frame, initialize)
