// A pattern, with the ways to walk it and the buffers that its systems share.
#pragma once

#include <mutex>

#include "core/field.h"
#include "cpu/fields/frontal.h"

namespace sf::cpu::SF_ISA {

// Keeps large buffers for reuse, since fresh pages cost as much as filling them.
template <class T>
class Shelf {
 public:
  template <class... Arguments>
  std::shared_ptr<T> borrow(const Arguments&... arguments) {
    std::unique_ptr<T> item;
    if (const std::lock_guard lock(mutex_); !free_.empty()) {
      item = std::move(free_.back());
      free_.pop_back();
    }
    if (!item) item = std::make_unique<T>(arguments...);
    return {item.release(), [this](T* returned) {
              const std::lock_guard lock(mutex_);
              free_.emplace_back(returned);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> free_;
};

struct HostPattern : Pattern {
  HostPattern(Lists rows, Lists sources, std::vector<double> amounts)
      : Pattern(std::move(rows), std::move(sources), std::move(amounts)) {
    for (int node = 0; node < nodes(); ++node) {
      for (const int other : precision[node]) entrySlots.push_back(plan.slot(node, other));
    }
    for (int probe = 0; probe < probes.size(); ++probe) {
      const auto members = probes[probe];
      for (size_t a = 0; a < members.size(); ++a) {
        for (size_t b = 0; b <= a; ++b) pairSlots.items.push_back(plan.slot(members[a], members[b]));
      }
      pairSlots.close();
    }
    hostBytes = plan.entries * sizeof(double);
  }

  // Calls visit(node, weight) for each node of a probe.
  template <class Visit>
  SF_INLINE void eachNode(int probe, Visit visit) const {
    for (int i = probes.starts[probe]; i < probes.starts[probe + 1]; ++i) visit(probes.items[i], weights[i]);
  }

  // Calls visit(slot, product of weights, whether off the diagonal) for each pair of a probe's nodes.
  template <class Visit>
  SF_INLINE void eachPair(int probe, Visit visit) const {
    const int32_t* slot = pairSlots[probe].data();
    for (int a = probes.starts[probe]; a < probes.starts[probe + 1]; ++a) {
      for (int b = probes.starts[probe]; b <= a; ++b) visit(*slot++, weights[a] * weights[b], a != b);
    }
  }

  // One entry of (a matrix with Q's pattern) times x.
  SF_INLINE double rowTimes(const double* matrix, int node, const double* x) const {
    double total = 0;
    for (int i = precision.starts[node]; i < precision.starts[node + 1]; ++i)
      total += matrix[i] * x[precision.items[i]];
    return total;
  }

  SF_INLINE double read(int probe, const double* x, ptrdiff_t stride = 1) const {
    double total = 0;
    eachNode(probe, [&](int node, double weight) { total += weight * x[node * stride]; });
    return total;
  }

  std::vector<int32_t> entrySlots;
  Lists pairSlots;
  mutable Shelf<Factor> factors;
  mutable Shelf<Scratch> scratches;
};

}  // namespace sf::cpu::SF_ISA
