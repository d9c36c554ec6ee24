// The order of the passes in each job of dense correspondence. A back end supplies a Runner, which has:
//
//   Cell              a map's channels, with the interface of Values
//   place(data, n)    the host's items, where passes can read them
//   scratch(n)        floats that last for the job
//   result(data, n)   floats that reach the host's `data` once the job is done
//   run(pass)         runs it after those before it. Every job of one kind runs the same passes, maybe empty
#pragma once

#include "core/morph_passes.h"

namespace sf::morph {

template <class Runner>
BandedView viewOf(Runner& runner, const Banded& matrix) {
  return {matrix.rows, matrix.columns, matrix.taps, runner.place(matrix.firsts.data(), matrix.firsts.size()),
          runner.place(matrix.weights.data(), matrix.weights.size())};
}

// Downwards first, which leaves fewer lines when the matrices shrink the maps.
template <class Item, class Runner>
void mixBoth(Runner& runner, const Separable& matrices, int count, const float* from, float* to) {
  const int lines = count * matrices.down.rows;
  const int columns = matrices.across.columns;
  float* half = runner.scratch(static_cast<size_t>(lines) * columns * sizeof(Item) / sizeof(float));
  runner.run(MixDown<Item>{{lines, columns}, viewOf(runner, matrices.down), from, half});
  runner.run(MixAcross<Item>{{lines, matrices.across.rows}, viewOf(runner, matrices.across), half, to});
}

template <class Runner>
void steps(Runner& runner, const Description& job) {
  using Cell = typename Runner::Cell;
  const int views = job.count * job.views;
  const size_t cells = static_cast<size_t>(job.rows) * job.columns;
  const Pass pixels{views * 2 * (job.rows + kMapReach), 2 * (job.columns + kMapReach)};
  const Pass all{views * job.rows, job.columns};
  float* padded = runner.scratch(pixels.indexOf(pixels.lines, 0));
  float* responses = runner.scratch(views * cells * kMapChannels);
  const float* taps = runner.place(job.taps, size_t{2} * kMapTaps * kMapChannels);
  const float* visible = job.visible != nullptr ? runner.place(job.visible, job.count * cells) : nullptr;

  runner.run(Pad{pixels, 2 * job.rows, job.views, runner.place(job.images, 4 * cells * job.count), padded});
  runner.run(Filter<Cell>{all, job.rows, padded, taps, responses});
  mixBoth<Cell>(runner, job.surround, views, responses, job.maps);
  runner.run(Normalize<Cell>{all, job.rows, job.views, responses, job.maps, visible, job.maps});
}

template <class Runner>
void steps(Runner& runner, const Smoothing& job) {
  mixBoth<typename Runner::Cell>(runner, job.blur, job.count, job.from, job.to);
}

template <class Runner>
void steps(Runner& runner, const Comparison& job) {
  using Cell = typename Runner::Cell;
  const auto count = static_cast<int>(job.trials.size());
  const int rows = job.basis.down.rows;
  const int columns = job.basis.across.rows;
  const size_t cells = static_cast<size_t>(rows) * columns;
  const size_t controls = static_cast<size_t>(job.basis.down.columns) * job.basis.across.columns;
  int members = 0;
  for (int t = 0; t < count; ++t) members += job.trials[t].member == t ? 1 : 0;
  const float memberShare = members > 0 ? 1 / static_cast<float>(members) : 0;

  const Comparison::Trial* trials = runner.place(job.trials.data(), job.trials.size());
  const Pass controlRows{count * rows, job.basis.across.columns};
  float* rowWarps = runner.scratch(2 * controlRows.indexOf(controlRows.lines, 0));
  float* warped = runner.scratch(count * cells * kMapChannels);
  float* terms = runner.scratch((count + 1) * cells * Comparison::kSums);
  float* sums = runner.result(job.sums, (count + 1) * controls * Comparison::kSums);

  runner.run(MixDown<Values<2>>{controlRows, viewOf(runner, job.basis.down),
                                runner.place(job.warps, 2 * controls * count), rowWarps});
  runner.run(Look<Cell>{
      {count * rows, columns}, rows, viewOf(runner, job.basis.across), trials, rowWarps, job.maps, warped});
  runner.run(Average<Cell>{{members > 0 ? rows : 0, columns}, count, trials, warped, job.mean});
  runner.run(Compare<Cell>{
      {(count + 1) * rows, columns}, rows, count, memberShare, trials, warped, job.mean, terms});
  mixBoth<Values<Comparison::kSums>>(runner, job.transposed, count + 1, terms, sums);
}

}  // namespace sf::morph
