#include "binding/pin.h"

#include <dlfcn.h>

namespace sf {
namespace {

using GetBackingStore = std::shared_ptr<void> (*)(napi_value buffer);

// Before late Node 24, ArrayBuffer.transfer and byte streams take even a buffer that is marked
// untransferable. N-API cannot share a buffer's memory, so this calls V8's own method, whose ABI is frozen in
// those releases.
GetBackingStore findMethod([[maybe_unused]] Napi::Env env) {
#ifdef __GLIBCXX__
  // This name exists only if V8's shared_ptr is libstdc++'s, as ours is.
  const char* witness = "_ZN2v811ArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE";
  if (Napi::VersionManagement::GetNodeVersion(env)->major <= 24 && dlsym(RTLD_DEFAULT, witness) != nullptr)
    return reinterpret_cast<GetBackingStore>(dlsym(RTLD_DEFAULT, "_ZN2v811ArrayBuffer15GetBackingStoreEv"));
#endif
  return nullptr;
}

}  // namespace

std::shared_ptr<void> pinMemory(const Napi::TypedArray& array) {
  static const GetBackingStore method = findMethod(array.Env());
  napi_value buffer = nullptr;
  napi_get_typedarray_info(array.Env(), array, nullptr, nullptr, nullptr, &buffer, nullptr);
  // Shared memory cannot be moved.
  return method != nullptr && Napi::Value(array.Env(), buffer).IsArrayBuffer() ? method(buffer) : nullptr;
}

}  // namespace sf
