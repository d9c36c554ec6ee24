#include "core/dissection.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>

#include "core/portable.h"

namespace sf {
namespace {

using Nodes = std::vector<int32_t>;

constexpr size_t kLeaf = 16;
constexpr int kDeepest = 200;
constexpr size_t kMostEntries = size_t{1} << 28;

void sortUnique(Nodes& nodes) {
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
}

Lists graphOf(const Lists& neighbours, const Lists& cliques) {
  std::vector<Nodes> joined(neighbours.size());
  for (int node = 0; node < neighbours.size(); ++node) {
    joined[node].push_back(node);
    for (const int other : neighbours[node]) {
      joined[node].push_back(other);
      joined[other].push_back(node);
    }
  }
  for (int i = 0; i < cliques.size(); ++i) {
    for (const int node : cliques[i])
      joined[node].insert(joined[node].end(), cliques[i].begin(), cliques[i].end());
  }
  Lists graph;
  for (Nodes& nodes : joined) {
    sortUnique(nodes);
    graph.items.insert(graph.items.end(), nodes.begin(), nodes.end());
    graph.close();
  }
  return graph;
}

// Separators are levels of a breadth-first search. On a grid they run diagonally, which takes fewer
// nodes than a straight cut, and coasts and wrapped longitudes need no care.
class Cutter {
 public:
  Cutter(const Lists& graph, Dissection& out)
      : graph_(graph), out_(out), visit_(graph.size()), level_(graph.size()), placed_(graph.size()) {}

  void dissect(const Nodes& nodes, int depth) {
    for (const int node : nodes) {
      if (placed_[node]) continue;
      const Nodes piece = search(node);
      Nodes cut = piece.size() > kLeaf && depth < kDeepest ? separatorOf(piece) : piece;
      std::ranges::sort(cut);
      for (const int member : cut) placed_[member] = 1;
      dissect(piece, depth + 1);
      out_.fronts.push_back(
          {.first = static_cast<int>(out_.order.size()), .pivots = static_cast<int>(cut.size())});
      out_.order.insert(out_.order.end(), cut.begin(), cut.end());
    }
  }

 private:
  Nodes search(int start) {
    Nodes found{start};
    visit_[start] = ++visits_;
    level_[start] = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      for (const int other : graph_[found[i]]) {
        if (visit_[other] == visits_ || placed_[other]) continue;
        visit_[other] = visits_;
        level_[other] = level_[found[i]] + 1;
        found.push_back(other);
      }
    }
    return found;
  }

  // Tries from a far end of the piece, then from an end of the cut that this gave.
  Nodes separatorOf(const Nodes& piece) {
    Nodes best = piece;
    double least = HUGE_VAL;
    for (int attempt = 0; attempt < 2; ++attempt) {
      const Nodes found = search(best.back());
      const auto total = static_cast<double>(found.size());
      std::span<const int32_t> chosen;
      for (size_t from = 1, to = 1; from < found.size(); from = to) {
        while (to < found.size() && level_[found[to]] == level_[found[from]]) ++to;
        const double cost = static_cast<double>(to - from) / (static_cast<double>(from) * (total - to));
        if (cost >= least) continue;
        least = cost;
        chosen = std::span(found).subspan(from, to - from);
      }
      if (chosen.empty()) continue;
      best.clear();
      for (const int node : chosen) {
        const auto beyond = [&](int other) { return !placed_[other] && level_[other] > level_[node]; };
        if (std::ranges::any_of(graph_[node], beyond)) best.push_back(node);
      }
    }
    return best;
  }

  const Lists& graph_;
  Dissection& out_;
  Nodes visit_, level_;
  std::vector<char> placed_;
  int visits_ = 0;
};

int indexIn(std::span<const int32_t> sorted, int value) {
  return static_cast<int>(std::ranges::lower_bound(sorted, value) - sorted.begin());
}

}  // namespace

Dissection::Dissection(const Lists& neighbours, const Lists& cliques) : rank_(neighbours.size()) {
  const Lists graph = graphOf(neighbours, cliques);
  Nodes all(graph.size());
  std::iota(all.begin(), all.end(), 0);
  Cutter(graph, *this).dissect(all, 0);
  for (int rank = 0; rank < graph.size(); ++rank) rank_[order[rank]] = rank;
  for (const int node : order) {
    for (const int other : graph[node]) {
      if (rank_[other] >= rank_[node]) later_.items.push_back(rank_[other]);
    }
    std::sort(later_.items.begin() + later_.starts.back(), later_.items.end());
    later_.close();
  }
  findBoundaries();
  layOut();
  for (int32_t& rank : boundaries.items) rank = order[rank];
}

int Dissection::slot(int a, int b) const {
  const int row = lesser(rank_[a], rank_[b]);
  return later_.starts[row] + indexIn(later_[row], greater(rank_[a], rank_[b]));
}

void Dissection::findBoundaries() {
  Nodes owner;
  for (size_t f = 0; f < fronts.size(); ++f) owner.insert(owner.end(), fronts[f].pivots, static_cast<int>(f));
  for (int f = 0; f < static_cast<int>(fronts.size()); ++f) {
    Front& front = fronts[f];
    const int end = front.first + front.pivots;
    Nodes boundary(later_.items.begin() + later_.starts[front.first],
                   later_.items.begin() + later_.starts[end]);
    for (int child = front.child; child >= 0; child = fronts[child].sibling)
      boundary.insert(boundary.end(), boundaries[child].begin(), boundaries[child].end());
    std::erase_if(boundary, [&](int rank) { return rank < end; });
    sortUnique(boundary);
    boundaries.items.insert(boundaries.items.end(), boundary.begin(), boundary.end());
    boundaries.close();

    front.edge = roundUp(front.pivots, kPad);
    front.width = front.edge + roundUp(static_cast<int>(boundary.size()), kPad);
    front.panelAt = entries;
    entries += static_cast<size_t>(front.pivots) * front.width;
    widest = greater(widest, front.width);
    if (entries > kMostEntries || static_cast<size_t>(widest) * widest > kMostEntries) {
      throw std::length_error("one step's factor would hold over " + std::to_string(kMostEntries) +
                              " numbers. Use fewer cells, or observations that each span fewer");
    }
    const double p = front.pivots, q = static_cast<double>(boundary.size());
    multiplications += p * (p * p / 6 + p * q / 2 + q * q / 2);
    if (boundary.empty()) continue;
    front.parent = owner[boundary[0]];
    front.sibling = fronts[front.parent].child;
    fronts[front.parent].child = f;
  }
}

void Dissection::layOut() {
  const auto columnOf = [&](int f, int rank) {
    const int own = rank - fronts[f].first;
    return own < fronts[f].pivots ? own : fronts[f].edge + indexIn(boundaries[f], rank);
  };
  const auto square = [](int side) { return static_cast<size_t>(side) * side; };
  for (auto front = fronts.rbegin(); front != fronts.rend(); ++front) {
    if (front->parent >= 0) {
      const Front& parent = fronts[front->parent];
      front->stack = 1 - parent.stack;
      front->inverseAt = parent.inverseAt + square(parent.width);
    }
    inverseSize = greater(inverseSize, front->inverseAt + square(front->width));
  }
  size_t tops[2] = {};
  for (int f = 0; f < static_cast<int>(fronts.size()); ++f) {
    Front& front = fronts[f];
    front.updateAt = tops[front.stack];
    tops[front.stack] += square(front.width - front.edge);
    stackSize[front.stack] = greater(stackSize[front.stack], tops[front.stack]);
    for (int child = front.child; child >= 0; child = fronts[child].sibling)
      tops[1 - front.stack] = fronts[child].updateAt;

    for (const int rank : boundaries[f]) places.items.push_back(columnOf(front.parent, rank));
    places.close();
    for (int row = front.first; row < front.first + front.pivots; ++row) {
      for (const int rank : later_[row]) slots.items.push_back(columnOf(f, rank));
      slots.close();
    }
  }
}

}  // namespace sf
