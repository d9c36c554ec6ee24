// How a dispatcher's threads drive a GPU. Each has one stream. Calls of the CUDA back end only note their
// work on the calling thread's stream, and a round of them is then run together.
#pragma once

namespace sf::cuda {

constexpr int kMostDevices = 256;
constexpr int kStreams = 5;

// Gives the calling thread its stream, for good. It makes no call of the CUDA runtime.
void bindThread(int device, int stream);
// What follows does not depend on the round's earlier calls.
void startCall();
// Runs the round, and waits until its results are on the host. If it throws, all of the round's calls have
// failed.
void finishRound();
// Hands the memory that is not in use back to the driver.
void releaseIdleMemory() noexcept;

}  // namespace sf::cuda
