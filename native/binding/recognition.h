#pragma once

#include <napi.h>

namespace sf {

// Feature maps, scans, windows and dense algebra.
void exportRecognition(Napi::Env env, Napi::Object exports);

}  // namespace sf
