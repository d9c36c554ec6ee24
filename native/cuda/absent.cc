// Stands in for the CUDA back end in a build without nvcc.
#include "core/backend.h"
#include "core/failure.h"
#include "core/streams.h"

namespace sf {

CudaStatus cudaStatus() { return {}; }

std::shared_ptr<Backend> openCuda(int /*device*/) { throw DeviceFailure("this build has no CUDA back end"); }

void cuda::bindThread(int /*device*/, int /*stream*/) {}
void cuda::startCall() {}
void cuda::finishRound() {}
void cuda::releaseIdleMemory() noexcept {}

}  // namespace sf
