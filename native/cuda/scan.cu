// Templates' scores on feature maps: one thread an image, template and anchor, with neighbouring
// threads on neighbouring anchors, so that a warp's load of a term is one run of a plane. Those
// loads come from L1 and L2, and bound the speed.
#include "cuda/kernels.cuh"

namespace sf::cuda {
namespace {

__global__ void spreadKernel(ScanShape shape, size_t size, const float* __restrict__ maps,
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

__global__ void scoreKernel(ScanShape shape, int templates, size_t size, const float* __restrict__ planes,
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

__global__ void bestKernel(ScanShape shape, size_t size, const float* __restrict__ scores,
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

}  // namespace

void scan(Device& device, const Scan& job) {
  const ScanShape& shape = job.shape;
  const size_t volume = shape.channels * shape.planeSize(), templates = job.templates();
  const size_t all = templates * shape.height * shape.width, kept = templates * shape.outSize();
  const Buffer<Term> terms(device, job.terms);
  const Buffer<int32_t> starts(device, job.starts);
  device.inRuns(job.maps.size / shape.mapSize(), volume + all + kept, [&](size_t first, int count) {
    const Mirror maps(device, job.maps, first * shape.mapSize(), count * shape.mapSize());
    const Buffer<float> planes(device, count * volume), scores(device, count * all),
        best(device, count * kept);
    device.launch(spreadKernel, blocksFor(count * volume), kThreads, 0, shape, count * volume, maps.fetch(),
                  planes.get());
    device.launch(scoreKernel, blocksFor(count * all), kThreads, 0, shape, job.templates(), count * all,
                  planes.get(), terms.get(), starts.get(), scores.get());
    device.launch(bestKernel, blocksFor(count * kept), kThreads, 0, shape, count * kept, scores.get(),
                  best.get());
    best.download(job.scores + first * kept, count * kept);
  });
}

}  // namespace sf::cuda
