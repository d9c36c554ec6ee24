// Large fronts are bound by arithmetic. The many small ones are bound by moving their updates.
#include "cpu/fields/frontal.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/portable.h"

namespace sf::cpu::SF_ISA {
namespace {

SF_INLINE void copyRow(const double* from, double* to, int width) {
  for (int j = 0; j < width; j += kPad) std::memcpy(to + j, from + j, kPad * sizeof(double));
}

void gather(std::span<const int32_t> nodes, Block x, Block rows) {
  for (size_t i = 0; i < nodes.size(); ++i) copyRow(x[nodes[i]], rows[i], x.stride);
}

void scatter(std::span<const int32_t> nodes, Block rows, Block x) {
  for (size_t i = 0; i < nodes.size(); ++i) copyRow(rows[i], x[nodes[i]], x.stride);
}

// Calls visit(column, place, length) for the runs of neighbouring places, from column `from` on.
class Runs {
 public:
  void find(std::span<const int32_t> places) {
    places_ = places;
    const int size = static_cast<int>(places.size());
    ends_.resize(size);
    for (int i = size - 1; i >= 0; --i)
      ends_[i] = i + 1 < size && places[i + 1] == places[i] + 1 ? ends_[i + 1] : i + 1;
  }

  template <class Visit>
  SF_INLINE void each(int from, Visit visit) const {
    for (int j = from; j < static_cast<int>(ends_.size()); j = ends_[j]) visit(j, places_[j], ends_[j] - j);
  }

 private:
  std::span<const int32_t> places_;
  std::vector<int> ends_;
};

SF_INLINE void add(const double* __restrict from, double* __restrict to, int length) {
  for (int j = 0; j < length; ++j) to[j] += from[j];
}

// Large pages, where the system offers them, are several times quicker to obtain and to walk.
double* allocate(size_t count) {
  constexpr size_t kLargePage = size_t{1} << 21;
  const size_t unit = count * sizeof(double) < kLargePage / 2 ? 64 : kLargePage;
  const size_t bytes = roundUp(count * sizeof(double), unit);
  void* data = std::aligned_alloc(unit, bytes);
  if (data == nullptr) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (unit == kLargePage) madvise(data, count * sizeof(double), MADV_HUGEPAGE);
#endif
  return static_cast<double*>(data);
}

}  // namespace

Factor::Factor(const Dissection& plan) : plan_(plan), panels_(allocate(plan.entries), std::free) {}

void Factor::expect(int front) const {
  if (front >= 0 && front < static_cast<int>(plan_.fronts.size()))
    prefetch(panel(plan_.fronts[front]), plan_.fronts[front].pivots);
}

// A diagonal Q makes every node a front of its own, which needs none of the machinery.
bool Factor::scaleLone(const Front& front, double* x, int width) const {
  if (front.width > kPad || front.pivots > 1) return false;
  double* row = x + static_cast<size_t>(plan_.order[front.first]) * width;
  const double reciprocal = panels_[front.panelAt];
  for (int j = 0; j < width; ++j) row[j] *= reciprocal;
  return true;
}

void Factor::compute(Scratch& scratch) {
  double* const stacks[2] = {reserve(scratch.stacks[0], plan_.stackSize[0] + 1),
                             reserve(scratch.stacks[1], plan_.stackSize[1] + 1)};
  const auto updateOf = [&](const Front& front) {
    return Block{stacks[front.stack] + front.updateAt, front.width - front.edge};
  };
  Runs runs;
  logDet_ = 0;
  for (int f = 0; f < static_cast<int>(plan_.fronts.size()); ++f) {
    const Front& front = plan_.fronts[f];
    const Block rows{&panels_[front.panelAt], front.width}, update = updateOf(front);
    const int boundary = static_cast<int>(plan_.boundaries[f].size());
    std::fill(rows[0], rows[front.pivots], 0.0);
    std::fill(update[0], update[boundary], 0.0);
    for (int i = 0; i < front.pivots; ++i) {
      const double* value = &scratch.slots[plan_.slots.starts[front.first + i]];
      for (const int column : plan_.slots[front.first + i]) rows[i][column] = *value++;
    }
    for (int child = front.child; child >= 0; child = plan_.fronts[child].sibling) {
      const Block from = updateOf(plan_.fronts[child]);
      const auto places = plan_.places[child];
      runs.find(places);
      for (int i = 0; i < static_cast<int>(places.size()); ++i) {
        const int skip = places[i] < front.edge ? 0 : front.edge;
        double* to = skip == 0 ? rows[places[i]] : update[places[i] - skip];
        runs.each(i, [&](int j, int place, int length) { add(from[i] + j, to + (place - skip), length); });
      }
    }
    logDet_ += factorRows(rows, front.pivots, front.width);
    const Block outer = rows.from(0, front.edge);
    multiply(boundary, update.stride, front.pivots, transposed(outer), outer, update, Into::kSubtract, true);
  }
}

void Factor::forward(double* x, int width, Scratch& scratch) const {
  const Block all{x, width}, own{reserve(scratch.rows, static_cast<size_t>(plan_.widest) * width), width};
  for (int f = 0; f < static_cast<int>(plan_.fronts.size()); ++f) {
    const Front& front = plan_.fronts[f];
    const auto boundary = plan_.boundaries[f];
    const Block outer = own.from(front.pivots, 0);
    if (scaleLone(front, x, width)) continue;
    expect(f + 1);
    gather(pivots(front), all, own);
    solveLower(panel(front), front.pivots, own, width);
    scatter(pivots(front), own, all);
    if (boundary.empty()) continue;
    gather(boundary, all, outer);
    multiply(boundary.size(), width, front.pivots, transposed(panel(front).from(0, front.edge)), own, outer,
             Into::kSubtract);
    scatter(boundary, outer, all);
  }
}

void Factor::backward(double* x, int width, Scratch& scratch) const {
  const Block all{x, width}, own{reserve(scratch.rows, static_cast<size_t>(plan_.widest) * width), width};
  for (int f = static_cast<int>(plan_.fronts.size()) - 1; f >= 0; --f) {
    const Front& front = plan_.fronts[f];
    const Block outer = own.from(front.pivots, 0);
    if (scaleLone(front, x, width)) continue;
    expect(f - 1);
    gather(pivots(front), all, own);
    gather(plan_.boundaries[f], all, outer);
    multiply(front.pivots, width, plan_.boundaries[f].size(), plain(panel(front).from(0, front.edge)), outer,
             own, Into::kSubtract);
    solveUpper(panel(front), front.pivots, own, width);
    scatter(pivots(front), own, all);
  }
}

// With 1 the pivots and 2 the boundary: U11 Z12 = -U12 Z22, and U11 Z11 = inverse(U11') - U12 Z21.
void Factor::invert(Scratch& scratch) const {
  double* const stack = reserve(scratch.inverse, plan_.inverseSize);
  Runs runs;
  for (int f = static_cast<int>(plan_.fronts.size()) - 1; f >= 0; --f) {
    const Front& front = plan_.fronts[f];
    const auto places = plan_.places[f];
    const int p = front.pivots, q = static_cast<int>(places.size()), edge = front.edge,
              rest = front.width - edge;
    const Block z{stack + front.inverseAt, front.width}, z12 = z.from(0, edge);
    const ConstBlock u = panel(front);
    std::fill(z[0], z[p], 0.0);
    runs.find(places);
    for (int i = 0; i < q; ++i) {
      const Front& parent = plan_.fronts[front.parent];
      const double* from = ConstBlock{stack + parent.inverseAt, parent.width}[places[i]];
      double* to = z[edge + i];
      std::fill_n(to + edge - kPad, kPad, 0.0);
      std::fill_n(to + front.width - kPad, kPad, 0.0);
      runs.each(0, [&](int j, int place, int length) { std::copy_n(from + place, length, to + edge + j); });
    }
    const Left u12 = plain(u.from(0, edge));
    if (q > 0) {
      multiply(p, rest, q, u12, z.from(edge, edge), z12, Into::kSubtract);
      solveUpper(u, p, z12, rest);
    }
    for (int j = 0; j < q; ++j) {
      for (int i = 0; i < p; ++i) z[edge + j][i] = z12[i][j];
    }
    for (int i = 0; i < p; ++i) z[i][i] = 1;
    solveLower(u, p, z, edge);
    multiply(p, edge, q, u12, z.from(edge, 0), z, Into::kSubtract);
    solveUpper(u, p, z, edge);
    for (int i = 0; i < p; ++i) {
      double* value = &scratch.slots[plan_.slots.starts[front.first + i]];
      for (const int column : plan_.slots[front.first + i]) *value++ = z[i][column];
    }
  }
}

}  // namespace sf::cpu::SF_ISA
