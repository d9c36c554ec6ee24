#pragma once

#include <napi.h>

namespace sf {

void exportFields(Napi::Env env, Napi::Object exports);

}  // namespace sf
