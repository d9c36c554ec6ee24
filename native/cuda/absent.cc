// Stands in for the CUDA back end in a build without nvcc.
#include "core/backend.h"
#include "core/failure.h"

namespace sf {

CudaStatus cudaStatus() { return {}; }

std::shared_ptr<Backend> openCuda(int /*device*/) {
  throw DeviceFailure("this build has no CUDA back end");
}

}  // namespace sf
