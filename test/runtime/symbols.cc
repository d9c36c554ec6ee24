// The test addon's dlsym. It can pretend that Node was built without the symbols that binding/pin.cc looks
// for.
#include "internal.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names
extern "C" void* __real_dlsym(void* library, const char* name);

extern "C" void* __wrap_dlsym(void* library, const char* name) {
  return host::panel().hideSymbols != 0 ? nullptr : __real_dlsym(library, name);
}
// NOLINTEND(bugprone-reserved-identifier)
