// Keeps a typed array's memory alive while a kernel uses it.
#pragma once

#include <napi.h>

#include <memory>

namespace sf {

// A reference to the array is not enough, as its memory can be moved to another buffer and collected with
// that. Null where that cannot happen, or cannot be prevented.
std::shared_ptr<void> pinMemory(const Napi::TypedArray& array);

}  // namespace sf
