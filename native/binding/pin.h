// Keeps a typed array's values within a kernel's reach until its call has settled.
//
// A reference to the array is not enough, as its memory can be moved to another buffer and collected with
// that. So the memory itself is shared, or, where it cannot be, the kernel works on a copy.
#pragma once

#include <napi.h>

#include <memory>
#include <vector>

namespace sf {

class Pin {
 public:
  explicit Pin(const Napi::TypedArray& array);

  void* data() const { return data_; }
  // Called when the work starts, and when it has ended. Both are for the array's own JavaScript thread.
  void hold(napi_env env);
  void release(napi_env env);

 private:
  napi_value array_;
  napi_ref reference_ = nullptr;
  void* data_ = nullptr;
  std::shared_ptr<void> memory_;
  std::vector<char> copy_;
  size_t hashOfCopy_ = 0;  // as it was taken
};

}  // namespace sf
