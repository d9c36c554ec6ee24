// How an operation becomes one of the addon's exports.
#pragma once

#include "binding/call.h"

namespace sf {

template <Napi::Value (*kOperation)(Call&)>
Napi::Value guarded(const Napi::CallbackInfo& info) {
  try {
    Call call(info);
    return kOperation(call);
  } catch (const Napi::Error&) {
    throw;
  } catch (const std::exception&) {
    throw errorOf(info.Env(), std::current_exception());
  }
}

#define SF_EXPORT(name) exports[#name] = Napi::Function::New(env, guarded<name>, #name)

}  // namespace sf
