#include "binding/pin.h"

#include <dlfcn.h>

#include <cstring>
#include <string_view>

namespace sf {
namespace {

using GetBackingStore = std::shared_ptr<void> (*)(napi_value buffer);

// Until late in this release of Node, ArrayBuffer.transfer and byte streams take even a buffer that is marked
// untransferable.
constexpr uint32_t kLastNodeThatMovesMemory = 24;

// N-API cannot share a buffer's memory, so this calls V8's own method, whose ABI is frozen in those releases.
GetBackingStore findMethod() {
#ifdef __GLIBCXX__
  // This name exists only if V8's shared_ptr is libstdc++'s, as ours is.
  const char* witness = "_ZN2v811ArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE";
  if (dlsym(RTLD_DEFAULT, witness) != nullptr)
    return reinterpret_cast<GetBackingStore>(dlsym(RTLD_DEFAULT, "_ZN2v811ArrayBuffer15GetBackingStoreEv"));
#endif
  return nullptr;
}

size_t hashOf(const std::vector<char>& bytes) {
  return std::hash<std::string_view>()({bytes.data(), bytes.size()});
}

}  // namespace

Pin::Pin(const Napi::TypedArray& array) : array_(array) {
  static const bool movable =
      Napi::VersionManagement::GetNodeVersion(array.Env())->major <= kLastNodeThatMovesMemory;
  static const GetBackingStore share = findMethod();
  napi_value buffer = nullptr;
  napi_get_typedarray_info(array.Env(), array, nullptr, nullptr, &data_, &buffer, nullptr);
  // A SharedArrayBuffer is not an ArrayBuffer, and cannot be moved.
  if (!movable || !Napi::Value(array.Env(), buffer).IsArrayBuffer()) return;
  if (share != nullptr) {
    memory_ = share(buffer);
    return;
  }
  const auto* bytes = static_cast<const char*>(data_);
  copy_.assign(bytes, bytes + array.ByteLength());
  hashOfCopy_ = hashOf(copy_);
  data_ = copy_.data();
}

void Pin::hold(napi_env env) { napi_create_reference(env, array_, 1, &reference_); }

void Pin::release(napi_env env) {
  // Only results go back. The caller may have put new values in an input by now.
  if (!copy_.empty() && hashOf(copy_) != hashOfCopy_) {
    napi_value array = nullptr;
    size_t length = 0;  // which stays 0 if the memory was moved away
    void* values = nullptr;
    napi_get_reference_value(env, reference_, &array);
    napi_get_typedarray_info(env, array, nullptr, &length, &values, nullptr, nullptr);
    if (length > 0) std::memcpy(values, copy_.data(), copy_.size());
  }
  napi_delete_reference(env, reference_);
}

}  // namespace sf
