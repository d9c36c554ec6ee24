// The multifrontal Cholesky factor of one sparse matrix, on one thread.
#pragma once

#include <memory>
#include <vector>

#include "core/dissection.h"
#include "core/memory.h"
#include "cpu/linalg/matrix.h"

namespace sf::cpu::SF_ISA {

struct Scratch {
  std::vector<double> slots;  // a matrix's entries, in the order of Dissection::slot
  Aligned<double> stacks[2], rows, inverse, narrow;
};

class Factor {
 public:
  explicit Factor(const Dissection& plan);

  // Factors the matrix in scratch.slots.
  void compute(Scratch& scratch);
  double logDet() const { return logDet_; }

  // The two halves of a solve, in place on nodes x width.
  void forward(double* x, int width, Scratch& scratch) const;
  void backward(double* x, int width, Scratch& scratch) const;

  // Writes to scratch.slots the inverse's entries where the matrix has any (Takahashi's recursion).
  void invert(Scratch& scratch) const;

 private:
  ConstBlock panel(const Front& front) const { return {&panels_[front.panelAt], front.width}; }
  std::span<const int32_t> pivots(const Front& front) const {
    return std::span(plan_.order).subspan(front.first, front.pivots);
  }
  void expect(int front) const;
  bool scaleLone(const Front& front, double* x, int width) const;

  const Dissection& plan_;
  std::unique_ptr<double[], void (*)(void*)> panels_;
  double logDet_ = 0;
};

}  // namespace sf::cpu::SF_ISA
