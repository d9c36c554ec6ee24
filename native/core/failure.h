// How native code fails. An exception's type decides the `code` that JavaScript sees:
//
//   std::invalid_argument               ERR_USAGE    a wrong call
//   std::domain_error                   ERR_INPUT    data that the mathematics cannot take
//   std::length_error                   ERR_LIMIT    input past a stated limit
//   std::bad_alloc, OutOfDeviceMemory   ERR_MEMORY
//   DeviceFailure                       ERR_DEVICE
#pragma once

#include <exception>
#include <stdexcept>
#include <string>

namespace sf {

// A GPU is missing, refused a call, or was lost.
struct DeviceFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Failure {
  const char* code;
  std::string message;
};

Failure failureOf(const std::exception_ptr& exception);

}  // namespace sf
