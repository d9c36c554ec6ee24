#include "cuda/device/round.cuh"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace sf::cuda {
namespace {

constexpr size_t kBoxBytes = Stream::kSlotBytes;
// The bus takes about as long over this much as over starting a transfer.
constexpr size_t kSmallBytes = size_t{128} << 10;
// The most that waits to be freed, and so the most by which a round needs more memory than its calls one by
// one.
constexpr size_t kMostReleasedBytes = size_t{1} << 30;
// What every GPU allows a launch.
constexpr unsigned kMostBlocksY = 65535;
constexpr size_t kMostSharedBytes = size_t{48} << 10;

using Word = uint32_t;

// Each direction is a kernel of its own, so that an upload never joins a download.
template <bool kUpload>
SF_KERNEL copyWords(Word* __restrict__ to, const Word* __restrict__ from, size_t count) {
  if (threadInGrid() < count) to[threadInGrid()] = from[threadInGrid()];
}

bool isSmall(size_t bytes) { return bytes <= kSmallBytes && bytes % sizeof(Word) == 0; }

void append(std::vector<char>& to, const void* from, size_t bytes) {
  to.insert(to.end(), static_cast<const char*>(from), static_cast<const char*>(from) + bytes);
}

}  // namespace

void Round::open(bool pooled) {
  stream_.open(pooled);
  if (inbox_ == nullptr) SF_CHECK(cudaMalloc(reinterpret_cast<void**>(&inbox_), kBoxBytes));
  if (outbox_ == nullptr) SF_CHECK(cudaMalloc(reinterpret_cast<void**>(&outbox_), kBoxBytes));
}

void Round::startCall() { calls_.push_back({steps_.size(), steps_.size()}); }

void* Round::allocate(size_t bytes) {
  used_ = true;
  if (releasedBytes_ >= kMostReleasedBytes) flush();
  try {
    return stream_.allocate(bytes);
  } catch (const std::runtime_error&) {
    if (released_.empty()) throw;
    flush();
    return stream_.allocate(bytes);
  }
}

void Round::release(void* data, size_t bytes) noexcept {
  if (steps_.empty()) return stream_.release(data);
  released_.push_back(data);
  releasedBytes_ += bytes;
}

void Round::upload(void* to, const void* from, size_t bytes, bool fresh) {
  if (bytes == 0) return;
  used_ = true;
  if (isSmall(bytes)) {
    makeRoom(bytes, 0);
    const auto* boxed = reinterpret_cast<const Word*>(inbox_ + inbound_.size());
    append(inbound_, from, bytes);
    const size_t count = bytes / sizeof(Word);
    note<copyWords<true>, kThreads>(Kind::kUpload, blocksFor(count), 0, static_cast<Word*>(to), boxed, count);
    // It can then go with the round's other uploads, ahead of all kernels.
    if (fresh)
      std::rotate(steps_.begin() + static_cast<ptrdiff_t>(calls_.back().next), steps_.end() - 1,
                  steps_.end());
    return;
  }
  // It is queued now, while `from` is sure to be there, so it must not overtake a step that uses `to`.
  const auto isUpload = [](const Step& step) { return step.kind == Kind::kUpload; };
  if (!fresh && !std::ranges::all_of(std::span(steps_).subspan(calls_.back().next), isUpload)) flush();
  stream_.upload(to, from, bytes);
}

void Round::download(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (!isSmall(bytes)) {
    return add({.kind = Kind::kDownload,
                .queue = [=, this](cudaStream_t /*stream*/) { stream_.download(to, from, bytes); }});
  }
  makeRoom(0, bytes);
  auto* boxed = reinterpret_cast<Word*>(outbox_ + outboundBytes_);
  deliveries_.push_back({to, outboundBytes_, bytes});
  outboundBytes_ += bytes;
  const size_t count = bytes / sizeof(Word);
  note<copyWords<false>, kThreads>(Kind::kDownload, blocksFor(count), 0, boxed,
                                   static_cast<const Word*>(from), count);
}

void Round::alone(std::function<void(cudaStream_t)> queue) {
  add({.kind = Kind::kWork, .queue = std::move(queue)});
}

void Round::add(Step step, const void* entry) {
  // The launch would fail later, and take the round's other calls with it.
  if (step.grid.y > kMostBlocksY || step.sharedBytes > kMostSharedBytes)
    throw std::length_error(
        "the job is too large for one of the GPU's kernels. Make it smaller, or use the CPU");
  if (step.grid.x == 0 || step.grid.y == 0) return;
  used_ = true;
  const Kind kind = step.kind;
  step.entry = entries_.size();
  append(entries_, entry, step.entryBytes);
  steps_.push_back(std::move(step));
  calls_.back().end = steps_.size();
  if (kind == Kind::kWork) makeRoom(0, 0);
}

// Leaves room for one more entry too, which like any kernel's arguments has at most 4 KB.
void Round::makeRoom(size_t inbound, size_t outbound) {
  constexpr size_t kMostEntryBytes = 4096;
  const size_t tables = entries_.size() + kMostEntryBytes + (steps_.size() + 1) * kAlignment;
  if (inbound_.size() + inbound + 2 * tables > kBoxBytes || outboundBytes_ + outbound > kBoxBytes) flush();
}

// Puts the steps in one order that keeps each call's own, and adds their tables to the inbox. The call with
// most left to do leads, and every call whose next step is the same kernel joins it.
std::vector<Round::Step> Round::weave() {
  std::vector<Step> woven;
  const auto isDone = [](const Call& call) { return call.next == call.end; };
  const auto leads = [this](const Call& a, const Call& b) {
    return std::pair(steps_[a.next].kind, b.end - b.next) < std::pair(steps_[b.next].kind, a.end - a.next);
  };
  for (std::erase_if(calls_, isDone); !calls_.empty(); std::erase_if(calls_, isDone)) {
    Call& leader = *std::ranges::min_element(calls_, leads);
    if (steps_[leader.next].launcher == nullptr) {
      woven.push_back(std::move(steps_[leader.next++]));
      continue;
    }
    inbound_.resize(roundUp(inbound_.size(), kAlignment));
    Step all{steps_[leader.next].kind, steps_[leader.next].launcher, dim3(0, 0, 0), 0, inbound_.size()};
    for (Call& call : calls_) {
      while (!isDone(call) && steps_[call.next].launcher == all.launcher) {
        const Step& step = steps_[call.next++];
        all.grid = dim3(std::max(all.grid.x, step.grid.x), std::max(all.grid.y, step.grid.y), all.grid.z + 1);
        all.sharedBytes = std::max(all.sharedBytes, step.sharedBytes);
        append(inbound_, &entries_[step.entry], step.entryBytes);
        // One call's transfers are independent of each other, but its kernels are not.
        if (step.kind == Kind::kWork) break;
      }
    }
    woven.push_back(std::move(all));
  }
  return woven;
}

void Round::queueAll() {
  const std::vector<Step> woven = weave();
  stream_.upload(inbox_, inbound_.data(), inbound_.size());
  for (const Step& step : woven) {
    if (step.launcher == nullptr)
      step.queue(stream_.handle());
    else
      step.launcher(step.grid, step.sharedBytes, stream_.handle(), &inbound_[step.entry],
                    inbox_ + step.entry);
    SF_CHECK(cudaGetLastError());
  }
  if (outboundBytes_ > 0) stream_.download(deliveries_, outbox_, outboundBytes_);
}

// Queues the steps so far. It may come at any point of a call, at the price of less sharing.
void Round::flush() {
  try {
    if (!failure_) queueAll();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
  steps_.clear();
  calls_.assign(1, {0, 0});
  entries_.clear();
  inbound_.clear();
  deliveries_.clear();
  outboundBytes_ = 0;
  for (void* data : released_) stream_.release(data);
  released_.clear();
  releasedBytes_ = 0;
}

void Round::wait() {
  flush();
  if (!std::exchange(used_, false) && !failure_) return;
  try {
    if (failure_) std::rethrow_exception(failure_);
    stream_.wait();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    stream_.abandon();
    throw;
  }
}

void Round::finish() {
  try {
    wait();
  } catch (const std::exception&) {
    failure_ = nullptr;
    throw;
  }
}

}  // namespace sf::cuda
