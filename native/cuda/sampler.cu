// The Gram matrix G of a model's wavelets, and its Cholesky factor L, both in float64 until they are packed.
// The host only says where they have zeros, which the wavelets' places decide.
#include "cuda/sampler.cuh"

namespace sf::cuda {

// The index arrays of a Coupling, and the lengths of its values.
struct DeviceSampler::Layout {
  explicit Layout(const std::vector<Atom>& atoms) {
    const int size = static_cast<int>(atoms.size());
    std::vector<int32_t> columns;  // of the row in hand
    for (int row = 0; row < roundUp(size, kPanel); ++row) {
      // A sin has the window of the cos before it.
      if (row >= size)
        columns.clear();
      else if (row == 0 || !atoms[row].coincides(atoms[row - 1]))
        columns = blocksMeeting(atoms, atoms[row]);
      blockColumn.insert(blockColumn.end(), columns.begin(), columns.end());
      rowStart.push_back(static_cast<int32_t>(blockColumn.size()));
      if (row % kPanel == 0) panelColumn.push_back(row);
      if (!columns.empty())
        panelColumn.back() = std::min(panelColumn.back(), columns.front() / kPanel * kPanel);
    }
    for (size_t panel = 0; panel < panelColumn.size(); ++panel) {
      panelStart.push_back(static_cast<int32_t>(panelFloats));
      panelFloats += ((panel + 1) * kPanel - panelColumn[panel]) * kPanel;
    }
  }

  static std::vector<int32_t> blocksMeeting(std::span<const Atom> atoms, const Atom& own) {
    std::vector<int32_t> columns;
    for (size_t first = 0; first < atoms.size(); first += kBlock) {
      const auto block = atoms.subspan(first, std::min<size_t>(kBlock, atoms.size() - first));
      if (std::ranges::any_of(block, [&](const Atom& other) { return own.meets(other); }))
        columns.push_back(static_cast<int32_t>(first));
    }
    return columns;
  }

  std::vector<int32_t> rowStart = {0}, blockColumn, panelStart, panelColumn;
  size_t panelFloats = 0;
};

namespace {

constexpr int kTileThreads = kPanel * kPanel;
// Up to this many panels, one block factors G in a single launch. Beyond, each panel is a launch of many
// blocks.
constexpr int kMostPanelsInBlock = 32;

// Writes the tiles of `gram` (padded x padded) on and below the diagonal, a thread an entry. The padding gets
// ones on the diagonal. Scattered loads of taps from L1 bound the speed.
SF_KERNEL gramKernel(const Atom* __restrict__ atoms, const float* __restrict__ taps, int size, int padded,
                     double* __restrict__ gram) {
  const int i = static_cast<int>(threadInGrid() / padded);
  const int j = static_cast<int>(threadInGrid() % padded);
  if (i >= padded || j / kPanel > i / kPanel) return;
  double total = i == j ? 1 + kRidge : 0;
  if (j < i && i < size && atoms[i].meets(atoms[j])) {
    const Atom a = atoms[i];
    const Atom b = atoms[j];
    const int left = greater(a.left, b.left);
    const int columns = lesser(a.left + a.columns, b.left + b.columns) - left;
    for (int y = greater(a.top, b.top); y < lesser(a.top + a.rows, b.top + b.rows); ++y) {
      const float* first = taps + a.tapAt(y, left);
      const float* second = taps + b.tapAt(y, left);
      for (int x = 0; x < columns; ++x) total += double{first[x]} * second[x];
    }
    total *= a.gain * b.gain;
  }
  gram[threadInGrid()] = total;
}

// A warp copies one row of G into its blocks.
SF_KERNEL packKernel(const CouplingView& coupling, const double* __restrict__ gram) {
  const int row = static_cast<int>(threadInGrid() / kWarp);
  if (row >= coupling.size) return;
  for (int i = coupling.rowStart[row] * kBlock + threadInBlock() % kWarp;
       i < coupling.rowStart[row + 1] * kBlock; i += kWarp) {
    const int column = coupling.blockColumn[i / kBlock] + i % kBlock;
    coupling.blocks[i] =
        static_cast<float>(gram[greater(row, column) * coupling.padded + lesser(row, column)]);
  }
}

// A block at work on the square tiles of one matrix, which turns from G into L. Each thread has one entry of
// a tile: its warp is the row, and its lane the column.
class Factoring {
 public:
  using Tile = double[kPanel][kPanel + 1];
  struct Shared {
    Tile own, other, diagonal;
    double pivots[kPanel];  // a column while the diagonal tile is factored, and then the reciprocals of its
                            // diagonal
  };

  __device__ __forceinline__ Factoring(const CouplingView& coupling, double* matrix)
      : coupling_(coupling),
        matrix_(matrix),
        shared_(*dynamicShared<Shared>()),
        row_(threadInBlock() / kWarp),
        column_(threadInBlock() % kWarp) {}

  // Every block needs this tile, so each factors it for itself, and it stays G in the matrix.
  __device__ __forceinline__ void factorDiagonal(int panel) const {
    double value = reduced(panel, panel);
    for (int t = 0; t < kPanel; ++t) {
      if (column_ == t) shared_.pivots[row_] = value;
      __syncthreads();
      const double reciprocal = rsqrt(shared_.pivots[t]);
      if (column_ == t) value *= reciprocal;
      if (column_ > t) value -= (shared_.pivots[row_] * reciprocal) * (shared_.pivots[column_] * reciprocal);
      __syncthreads();
    }
    shared_.diagonal[row_][column_] = value;
    if (row_ == column_) shared_.pivots[row_] = 1 / value;
    if (blockIdx.x == 0) pack(panel, panel, row_ >= column_ ? value : 0);
    __syncthreads();
  }

  __device__ __forceinline__ void solve(int tile, int panel) const {
    double value = reduced(tile, panel);
    for (int t = 0; t < kPanel; ++t) {
      const double solved = __shfl_sync(kAllLanes, value, t) * shared_.pivots[t];
      if (column_ == t) value = solved;
      if (column_ > t) value -= solved * shared_.diagonal[column_][t];
    }
    entry(tile, panel) = value;
    pack(tile, panel, value);
  }

  __device__ __forceinline__ int firstPanelOf(int tile) const { return coupling_.panelColumn[tile] / kPanel; }

 private:
  __device__ __forceinline__ double& entry(int tile, int panel) const {
    return matrix_[(tile * kPanel + row_) * coupling_.padded + panel * kPanel + column_];
  }

  // G's entry, less what L's earlier panels account for.
  __device__ __forceinline__ double reduced(int tile, int panel) const {
    double value = entry(tile, panel);
    for (int earlier = greater(firstPanelOf(tile), firstPanelOf(panel)); earlier < panel; ++earlier) {
      shared_.own[row_][column_] = entry(tile, earlier);
      shared_.other[row_][column_] = entry(panel, earlier);
      __syncthreads();
      for (int t = 0; t < kPanel; ++t) value -= shared_.own[row_][t] * shared_.other[column_][t];
      __syncthreads();
    }
    return value;
  }

  __device__ __forceinline__ void pack(int tile, int panel, double value) const {
    const int column = panel * kPanel + column_ - coupling_.panelColumn[tile];
    coupling_.panels[coupling_.panelStart[tile] + column * kPanel + row_] =
        tile * kPanel + row_ < coupling_.size ? static_cast<float>(value) : 0;
  }

  const CouplingView& coupling_;
  double* matrix_;
  Shared& shared_;
  int row_, column_;
};

// Left-looking Cholesky, whose blocks share out the tiles below the diagonal. Only a single block may take
// more than one panel. Shared memory bounds the speed.
SF_KERNEL factorKernel(const CouplingView& coupling, double* matrix, int firstPanel, int endPanel,
                       int blocks) {
  const Factoring factoring(coupling, matrix);
  for (int panel = firstPanel; panel < endPanel; ++panel) {
    factoring.factorDiagonal(panel);
    for (int tile = panel + 1 + static_cast<int>(blockIdx.x); tile < coupling.panelCount(); tile += blocks) {
      if (factoring.firstPanelOf(tile) <= panel) factoring.solve(tile, panel);
    }
    __syncthreads();
  }
}

}  // namespace

DeviceSampler::DeviceSampler(Device& device, const Basis& basis)
    : DeviceSampler(device, basis, Layout(basis.atoms)) {}

DeviceSampler::DeviceSampler(Device& device, const Basis& basis, const Layout& layout)
    : device(device),
      blockFloats(layout.blockColumn.size() * kBlock),
      view{},
      rowStart_(device, layout.rowStart),
      blockColumn_(device, layout.blockColumn),
      panelStart_(device, layout.panelStart),
      panelColumn_(device, layout.panelColumn),
      blocks_(device, blockFloats),
      panels_(device, layout.panelFloats) {
  size = static_cast<int>(basis.size);
  view = {size,
          roundUp(size, kPanel),
          rowStart_.get(),
          blockColumn_.get(),
          panelStart_.get(),
          panelColumn_.get(),
          blocks_.get(),
          panels_.get()};

  const size_t entries = static_cast<size_t>(view.padded) * view.padded;
  const Buffer<Atom> atoms(device, basis.atoms);
  const Buffer<float> taps(device, basis.dictionary.taps);
  const Buffer<double> matrix(device, entries);
  device.share<gramKernel>(blocksFor(entries), 0, atoms.get(), taps.get(), size, view.padded, matrix.get());
  device.share<packKernel>(blocksFor(static_cast<size_t>(size) * kWarp), 0, view, matrix.get());
  const int panels = view.panelCount();
  const int blocks = panels <= kMostPanelsInBlock ? 1 : panels / 2;
  const int panelsInLaunch = blocks == 1 ? panels : 1;
  for (int panel = 0; panel < panels; panel += panelsInLaunch) {
    device.share<factorKernel, kTileThreads>(blocks, sizeof(Factoring::Shared), view, matrix.get(), panel,
                                             panel + panelsInLaunch, blocks);
  }
}

}  // namespace sf::cuda
