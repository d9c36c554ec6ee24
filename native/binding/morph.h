#pragma once

#include <napi.h>

namespace sf {

// Dense correspondence, and images through its warps.
void exportMorph(Napi::Env env, Napi::Object exports);

}  // namespace sf
