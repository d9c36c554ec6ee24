#include "cuda/device/check.cuh"

#include "core/backend.h"
#include "core/failure.h"

namespace sf::cuda {
namespace {

const char* remedyFor(cudaError_t status) {
  switch (status) {
    case cudaErrorUnsupportedPtxVersion:
      return ". The build has no machine code for this card, and the driver is older than the toolkit. "
             "Update the driver, or rebuild with a toolkit that knows the card";
    case cudaErrorNoKernelImageForDevice:
      return ". The toolkit does not support this card. Rebuild with one that does";
    default:
      return "";
  }
}

}  // namespace

void check(cudaError_t status, const char* call, const char* file, int line) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report this failure as its own
  if (status == cudaErrorMemoryAllocation)
    throw OutOfDeviceMemory(
        "the GPU is out of memory. Use a smaller size or fewer images, or free the card.");
  throw DeviceFailure(std::string("CUDA failed: ") + cudaGetErrorString(status) + " (" + call + ", " + file +
                      ":" + std::to_string(line) + ")" + remedyFor(status));
}

}  // namespace sf::cuda
