// Turns the CUDA runtime's statuses into exceptions.
#pragma once

#include <cuda_runtime.h>

namespace sf::cuda {

// Throws OutOfDeviceMemory, or a DeviceFailure that names the call and its place.
void check(cudaError_t status, const char* call, const char* file, int line);

}  // namespace sf::cuda

#define SF_CHECK(call) ::sf::cuda::check((call), #call, __FILE_NAME__, __LINE__)
#ifndef __FILE_NAME__
#define __FILE_NAME__ __FILE__  // NOLINT(bugprone-reserved-identifier)
#endif
