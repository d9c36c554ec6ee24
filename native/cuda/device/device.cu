#include "cuda/device/device.cuh"

#include <atomic>
#include <limits>
#include <mutex>

namespace sf::cuda {
namespace {

std::atomic<Device*> opened[kMostDevices];

// What a dispatcher's thread drives.
struct Binding {
  int device = 0, stream = 0;
  bool current = false;  // whether the runtime has been told the device
};
thread_local Binding binding;

SF_KERNEL zeroWords(uint32_t* words, size_t count) {
  if (threadInGrid() < count) words[threadInGrid()] = 0;
}

cudaMemPool_t poolOf(int device) {
  int supported = 0;
  SF_CHECK(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, device));
  if (supported == 0) return nullptr;
  cudaMemPool_t pool = nullptr;
  SF_CHECK(cudaDeviceGetDefaultMemPool(&pool, device));
  // Freed memory stays with the process until the device is idle, since most calls need the same scratch
  // again.
  uint64_t kept = std::numeric_limits<uint64_t>::max();
  SF_CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
  // Or a stream could be made to wait behind another's long chains, for the sake of their memory.
  int allowed = 0;
  SF_CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &allowed));
  return pool;
}

}  // namespace

Device& Device::open(int index) {
  static auto& mutex = *new std::mutex;
  // What a failure leaves is kept for the next try.
  static Device* unfinished[kMostDevices];
  const std::lock_guard lock(mutex);
  if (opened[index] != nullptr) return *opened[index];
  SF_CHECK(cudaSetDevice(index));
  if (unfinished[index] == nullptr) unfinished[index] = new Device;
  Device& device = *unfinished[index];
  device.pool_ = poolOf(index);
  for (Round& round : device.rounds_) round.open(device.pool_ != nullptr);
  opened[index] = &device;
  return device;
}

Round& Device::round() {
  // It has worked on another thread, so it can fail only if the device is lost, which the next call reports.
  if (!std::exchange(binding.current, true)) cudaSetDevice(binding.device);
  return rounds_[binding.stream];
}

void Device::zero(void* data, size_t bytes) {
  const size_t count = bytes / sizeof(uint32_t);
  share<zeroWords>(blocksFor(count), 0, static_cast<uint32_t*>(data), count);
}

void Device::copy(void* to, const void* from, size_t bytes) {
  round().alone([=](cudaStream_t stream) {
    SF_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream));
  });
}

void Device::releaseIdleMemory() noexcept {
  if (pool_ == nullptr) return;
  // The pool gives up only what the host has seen freed.
  cudaDeviceSynchronize();
  cudaMemPoolTrimTo(pool_, 0);
}

void bindThread(int device, int stream) { binding = {device, stream}; }

void startCall() {
  if (Device* device = opened[binding.device]) device->round().startCall();
}

void finishRound() {
  if (Device* device = opened[binding.device]) device->round().finish();
}

void releaseIdleMemory() noexcept {
  if (Device* device = opened[binding.device]) device->releaseIdleMemory();
}

}  // namespace sf::cuda

namespace sf {

CudaStatus cudaStatus() {
  CudaStatus status;
  status.built = true;
  int count = 0;
  cudaError_t error = cudaDriverGetVersion(&status.driverVersion);
  if (error == cudaSuccess) error = cudaRuntimeGetVersion(&status.runtimeVersion);
  if (error == cudaSuccess) error = cudaGetDeviceCount(&count);
  for (int index = 0; index < count && error == cudaSuccess; ++index) {
    cudaDeviceProp properties{};
    error = cudaGetDeviceProperties(&properties, index);
    if (error == cudaSuccess) {
      status.devices.push_back(
          {properties.name, properties.major, properties.minor, properties.totalGlobalMem});
    }
  }
  if (error != cudaSuccess) status.error = cudaGetErrorString(error);
  return status;
}

}  // namespace sf
