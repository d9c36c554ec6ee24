#include "core/failure.h"

#include <system_error>

#include "core/backend.h"

namespace sf {

Failure failureOf(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::invalid_argument& error) {
    return {"ERR_USAGE", error.what()};
  } catch (const std::domain_error& error) {
    return {"ERR_INPUT", error.what()};
  } catch (const std::length_error& error) {
    return {"ERR_LIMIT", error.what()};
  } catch (const std::bad_alloc&) {
    return {"ERR_MEMORY", "out of memory. Free some, or make the job smaller"};
  } catch (const std::system_error&) {
    return {"ERR_MEMORY",
            "the system has no room for another thread. Free some memory, or use fewer threads"};
  } catch (const OutOfDeviceMemory& error) {
    return {"ERR_MEMORY", error.what()};
  } catch (const DeviceFailure& error) {
    return {"ERR_DEVICE", error.what()};
  } catch (const std::exception& error) {
    return {"ERR_INTERNAL", error.what()};
  }
}

}  // namespace sf
