#include "binding/fields.h"

#include "binding/exports.h"

namespace sf {

void exportFields(Napi::Env, Napi::Object) {}

}  // namespace sf
