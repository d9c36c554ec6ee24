#include "core/morph.h"

#include <algorithm>

namespace sf {

Banded::Banded(const float* dense, int rows, int columns, bool transposed)
    : rows(rows), columns(columns), taps(1), firsts(rows) {
  const auto at = [&](size_t row, size_t column) {
    return dense[transposed ? column * rows + row : row * columns + column];
  };
  for (int row = 0; row < rows; ++row) {
    int first = 0;
    int end = columns;
    while (first + 1 < end && at(row, first) == 0) ++first;
    while (first + 1 < end && at(row, end - 1) == 0) --end;
    firsts[row] = first;
    taps = std::max(taps, end - first);
  }
  for (int row = 0; row < rows; ++row) {
    firsts[row] = std::min(firsts[row], columns - taps);
    for (int tap = 0; tap < taps; ++tap) weights.push_back(at(row, firsts[row] + tap));
  }
}

}  // namespace sf
