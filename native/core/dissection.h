// The order in which a sparse symmetric matrix is factored, and where its factor is kept. Nested
// dissection cuts the graph into fronts: dense blocks of pivots, with the later nodes that they touch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sf {

// Rows of doubles are padded to a multiple of this, which is a whole number of vectors everywhere.
constexpr int kPad = 8;

// Lists of numbers, laid end to end.
struct Lists {
  int size() const { return static_cast<int>(starts.size()) - 1; }
  std::span<const int32_t> operator[](int list) const {
    return {items.data() + starts[list], items.data() + starts[list + 1]};
  }
  void close() { starts.push_back(static_cast<int32_t>(items.size())); }

  std::vector<int32_t> starts{0}, items;
};

// Its panel is pivots x width: the pivots' own columns, then from `edge` those of its boundary.
struct Front {
  int first = 0, pivots = 0, edge = 0, width = 0;
  int parent = -1, child = -1, sibling = -1;
  // Fronts at odd and even depths keep their updates on two stacks, so that none is ever moved.
  int stack = 0;
  size_t panelAt = 0, updateAt = 0, inverseAt = 0;
};

class Dissection {
 public:
  // Each list of `neighbours` is a row of the matrix, and the nodes of each clique are all joined.
  Dissection(const Lists& neighbours, const Lists& cliques);

  // Which of the matrix's entries on or above the diagonal joins two nodes.
  int slot(int a, int b) const;

  std::vector<int32_t> order;  // the nodes, as they are eliminated
  std::vector<Front> fronts;   // children come before their parent
  Lists boundaries;            // of each front
  Lists places;                // the columns that a boundary has in the parent's panel
  Lists slots;                 // for each node in `order`, the column in its panel of each of its entries
  size_t entries = 0, stackSize[2] = {}, inverseSize = 0;
  int widest = 0;
  double multiplications = 0;

 private:
  void findBoundaries();
  void layOut();

  std::vector<int32_t> rank_;  // the inverse of `order`
  Lists later_;                // for each rank, those not before it that it is joined to
};

}  // namespace sf
