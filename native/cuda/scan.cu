// Templates' scores on feature maps. A sparse one has a thread for each image and anchor, so that a
// warp's load of a term is one run of a plane. A dense one has a warp, which runs along the window's
// rows. Loads from L1 and L2 bound both.
#include "cuda/kernels.cuh"

namespace sf::cuda {
namespace {

SF_KERNEL spreadKernel(ScanShape shape, size_t size, const float* __restrict__ maps,
                       float* __restrict__ planes) {
  if (threadInGrid() >= size) return;
  const size_t plane = threadInGrid() / shape.planeSize();
  const int place = static_cast<int>(threadInGrid() % shape.planeSize());
  const int y = shape.planeTop + place / shape.pitch, x = shape.planeLeft + place % shape.pitch;
  const float* map = maps + plane / shape.channels * shape.mapSize() + plane % shape.channels;
  planes[threadInGrid()] = inside(y, x, shape.rows, shape.columns)
                               ? map[(static_cast<size_t>(y) * shape.columns + x) * shape.channels]
                               : 0;
}

SF_KERNEL scoreKernel(ScanShape shape, int templates, size_t size, const float* __restrict__ planes,
                      const Term* __restrict__ terms, const int32_t* __restrict__ starts,
                      float* __restrict__ scores) {
  if (threadInGrid() >= size) return;
  const size_t anchors = static_cast<size_t>(shape.height) * shape.width, pair = threadInGrid() / anchors;
  const int anchor = static_cast<int>(threadInGrid() % anchors);
  planes += pair / templates * shape.channels * shape.planeSize() + anchor / shape.width * shape.pitch +
            anchor % shape.width;
  float total = 0;
  for (int i = starts[pair % templates], end = starts[pair % templates + 1]; i < end; ++i)
    total += terms[i].weight * planes[terms[i].offset];
  scores[threadInGrid()] = total;
}

// `window` is the rows and columns of each template's weights.
SF_KERNEL windowKernel(ScanShape shape, Offset window, int templates, size_t size,
                       const float* __restrict__ maps, const float* __restrict__ weights,
                       const Offset* __restrict__ origins, float* __restrict__ scores) {
  const size_t item = threadInGrid() / kWarp, anchors = static_cast<size_t>(shape.height) * shape.width;
  if (item >= size) return;
  const size_t which = item / anchors % templates;
  const int anchor = static_cast<int>(item % anchors), lane = threadInBlock() % kWarp;
  const int top = origins[which].dy + anchor / shape.width, left = origins[which].dx + anchor % shape.width;
  const int from = greater(left, 0),
            length = (lesser(left + window.dx, shape.columns) - from) * shape.channels;
  maps += item / anchors / templates * shape.mapSize();
  float total = 0;
  for (int y = greater(top, 0); y < lesser(top + window.dy, shape.rows); ++y) {
    const size_t cell = (static_cast<size_t>(y) * shape.columns + from) * shape.channels;
    const size_t weight = ((which * window.dy + y - top) * window.dx + from - left) * shape.channels;
    for (int i = lane; i < length; i += kWarp) total += weights[weight + i] * maps[cell + i];
  }
  total = warpSum(total);
  if (lane == 0) scores[item] = total;
}

SF_KERNEL bestKernel(ScanShape shape, size_t size, const float* __restrict__ scores,
                     float* __restrict__ out) {
  if (threadInGrid() >= size) return;
  const int square = static_cast<int>(threadInGrid() % shape.outSize());
  const int top = square / shape.outColumns() * shape.pool, left = square % shape.outColumns() * shape.pool;
  scores += threadInGrid() / shape.outSize() * shape.height * shape.width;
  float best = scores[top * shape.width + left];
  for (int y = top; y < lesser(top + shape.pool, shape.height); ++y) {
    for (int x = left; x < lesser(left + shape.pool, shape.width); ++x)
      best = greater(best, scores[y * shape.width + x]);
  }
  out[threadInGrid()] = best;
}

// Calls score(maps, images, size, scores) for runs of images, which each need `scratch` floats more, and
// pools.
template <class Job, class Score>
void scoreAndPool(Device& device, const Job& job, size_t scratch, Score score) {
  const ScanShape& shape = job.shape;
  const size_t templates = job.templates();
  const size_t all = templates * shape.height * shape.width, kept = templates * shape.outSize();
  device.inRuns(job.maps.size / shape.mapSize(), scratch + all + kept, [&](size_t first, int count) {
    const Mirror maps(device, job.maps, first * shape.mapSize(), count * shape.mapSize());
    const Buffer<float> scores(device, count * all), best(device, count * kept);
    score(maps.fetch(), count, count * all, scores.get());
    device.share<bestKernel>(blocksFor(count * kept), 0, shape, count * kept, scores.get(), best.get());
    best.download(job.scores + first * kept, count * kept);
  });
}

}  // namespace

void scan(Device& device, const Scan& job) {
  const size_t volume = job.shape.channels * job.shape.planeSize();
  const Buffer<Term> terms(device, job.terms);
  const Buffer<int32_t> starts(device, job.starts);
  scoreAndPool(device, job, volume, [&](const float* maps, int count, size_t size, float* scores) {
    const Buffer<float> planes(device, count * volume);
    device.share<spreadKernel>(blocksFor(count * volume), 0, job.shape, count * volume, maps, planes.get());
    device.share<scoreKernel>(blocksFor(size), 0, job.shape, job.templates(), size, planes.get(), terms.get(),
                              starts.get(), scores);
  });
}

void correlate(Device& device, const Correlation& job) {
  const Buffer<Offset> origins(device, job.origins);
  const Mirror mirror(device, job.weights, 0, job.weights.size);
  const float* weights = mirror.fetch();
  scoreAndPool(device, job, 0, [&](const float* maps, int /*count*/, size_t size, float* scores) {
    // In smaller blocks, the compiler spills registers for some cards.
    constexpr int kWindowThreads = 1024;
    device.share<windowKernel, kWindowThreads>(ceilDiv<size_t>(size * kWarp, kWindowThreads), 0, job.shape,
                                               Offset{job.rows, job.columns}, job.templates(), size, maps,
                                               weights, origins.get(), scores);
  });
}

}  // namespace sf::cuda
