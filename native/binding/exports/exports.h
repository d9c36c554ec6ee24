// The addon's operations, one family a file. Each checks its arguments, and posts its work to a dispatcher.
#pragma once

#include "binding/call.h"

namespace sf {

constexpr int kMostImageSide = 1 << 15;
constexpr int kMostThreads = 1024;

void exportMachine(Napi::Env env, Napi::Object exports);
void exportArrays(Napi::Env env, Napi::Object exports);
void exportBank(Napi::Env env, Napi::Object exports);
void exportSparse(Napi::Env env, Napi::Object exports);
void exportMorph(Napi::Env env, Napi::Object exports);
void exportRecognition(Napi::Env env, Napi::Object exports);
void exportFields(Napi::Env env, Napi::Object exports);

Dictionary dictionaryOf(Call& call);
std::vector<Wavelet> waveletsOf(Call& call, const Dictionary& dictionary);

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
