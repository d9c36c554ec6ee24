// A small kernel with one planted fault, named on the command line, to show that the runtime
// catches it. It reverses 64 numbers through shared memory, and exits with 3 if they come out wrong.
#include <cuda_runtime.h>

#include <string>

namespace {

constexpr int kSize = 64;

struct Faults {
  bool noBarrier, divergent;
  int readPast, writePast, sharedPast, vectorOffset;
};

__global__ void reverse(const float* in, float* out, Faults faults) {
  auto* shared = dynamicShared<float>();
  const int i = static_cast<int>(threadIdx.x);
  const float4 four = __ldg(reinterpret_cast<const float4*>(in + faults.vectorOffset));
  shared[i + faults.sharedPast] = in[i + faults.readPast] + four.x;
  if (!faults.noBarrier && !(faults.divergent && i == 5)) __syncthreads();
  out[i + faults.writePast] = shared[kSize - 1 - i];
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const std::string fault = arguments[1];
  const auto is = [&](const char* name) { return fault == name ? 1 : 0; };
  constexpr size_t kBytes = kSize * sizeof(float);
  cudaStream_t stream = nullptr, earlier = nullptr;
  float *pinned = nullptr, *in = nullptr, *out = nullptr;
  cudaSetDevice(arguments[2][0] - '0');
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&earlier, cudaStreamNonBlocking);
  cudaMallocHost(reinterpret_cast<void**>(&pinned), kBytes);
  cudaMallocAsync(reinterpret_cast<void**>(&in), kBytes, earlier);
  cudaMallocAsync(reinterpret_cast<void**>(&out), kBytes, stream);

  for (int i = 0; i < kSize; ++i) pinned[i] = static_cast<float>(i);
  if (fault != "uninitialised") cudaMemcpyAsync(in, pinned, kBytes, cudaMemcpyHostToDevice, earlier);
  if (fault != "no-wait-between-streams") cudaStreamSynchronize(earlier);
  const Faults faults{fault == "barrier", fault == "divergence", is("read"),
                      is("write"),        is("shared"),          is("alignment")};
  launchKernel(reverse, 1, fault == "threads" ? 2048 : kSize, fault == "shared-limit" ? 49153 : kBytes,
               stream, static_cast<const float*>(fault == "host-pointer" ? pinned : in), out, faults);
  if (const cudaError_t error = cudaGetLastError()) host::fault(cudaGetErrorString(error));
  cudaMemcpyAsync(pinned, out, kBytes, cudaMemcpyDeviceToHost, stream);
  if (fault != "no-wait") cudaStreamSynchronize(stream);

  const float* result = fault == "host-read" ? out : pinned;
  for (int i = 0; i < kSize; ++i) {
    if (result[i] != static_cast<float>(kSize - 1 - i)) return 3;
  }
  return 0;
}
