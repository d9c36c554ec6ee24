// Gaussian conditioning of each step on its observations. A thread takes a whole step.
#include "cpu/fields/system.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/fields/pattern.h"
#include "cpu/threads.h"

namespace sf::cpu::SF_ISA {
namespace {

// Fewer threads run when their factors would pass this.
constexpr double kWorkingBytes = 3e9;
constexpr int kRowsAtOnce = 256;

SF_INLINE void addScaled(double amount, const double* __restrict from, double* __restrict to, int width) {
  for (int j = 0; j < width; j += kPad) {
    SF_UNROLL
    for (int lane = 0; lane < kPad; ++lane) to[j + lane] += amount * from[j + lane];
  }
}

class HostSystem : public System {
 public:
  HostSystem(std::shared_ptr<const Pattern> shape, Observing source, int threads)
      : System(std::move(shape), std::move(source)),
        own_(owned<HostPattern>(*pattern)),
        nodes_(own_.nodes()),
        prior_(own_.plan.slots.items.size()),
        logNoise_(observing.steps.size(), NAN) {
    const auto bytes = static_cast<double>(own_.hostBytes);
    threads_ = static_cast<int>(std::clamp<double>(kWorkingBytes / (2 * bytes), 1, threads));
    kept_.resize(
        static_cast<size_t>(std::clamp<double>(observing.cacheBytes / bytes, 0, observing.steps.size())));
    hostBytes = observing.steps.items.size() * sizeof(int32_t) + prior_.size() * sizeof(double);
    for (size_t i = 0; i < own_.entrySlots.size(); ++i) prior_[own_.entrySlots[i]] = observing.precision[i];
  }

  void pull(const double* columns, int width, double* pulled, double* gram) const override {
    const ConstBlock in{columns, width};
    const Block out{pulled, width};
    parallelFor(threads_, ceilDiv(nodes_, kRowsAtOnce), [&](int part) {
      for (int node = part * kRowsAtOnce; node < lesser(nodes_, (part + 1) * kRowsAtOnce); ++node) {
        std::fill_n(out[node], width, 0.0);
        for (int i = own_.precision.starts[node]; i < own_.precision.starts[node + 1]; ++i)
          addScaled(observing.precision[i], in[own_.precision.items[i]], out[node], width);
      }
    });
    const Block products{gram, width};
    crossProduct(in, out, nodes_, products);
    for (int a = 0; a < width; ++a) {
      for (int b = 0; b < a; ++b) products[a][b] = products[b][a];
    }
  }

  void condition(const Run& run, const Conditioning& job) override {
    const int width = run.width;
    const ConstBlock loadings{job.loadings, width};
    eachStep(run, [&](int i, Block x, const Factor& factor, Scratch& scratch) {
      const int step = run.first + i;
      const auto residual = [&](int at, int probe) {
        return job.values[at] - own_.read(probe, job.loadings, width);
      };
      std::fill(x[0], x[nodes_], 0.0);
      eachObservation(step, [&](int at, int probe, double trust) {
        own_.eachNode(probe, [&](int node, double weight) {
          const double first = x[node][0] + trust * weight * residual(at, probe);
          own_.eachNode(probe, [&](int other, double share) {
            addScaled(-trust * weight * share, loadings[other], x[node], width);
          });
          x[node][0] = first;
        });
      });
      factor.forward(x.data, width, scratch);
      factor.backward(x.data, width, scratch);

      // These forms take no differences of large numbers, however small the noise is.
      const Block evidence{job.evidence + static_cast<size_t>(i) * width * width, width};
      crossProduct(x, {job.pulled, width}, nodes_, evidence);
      for (int a = 0; a < width; ++a) {
        for (int b = a; b < width; ++b) evidence[b][a] = evidence[a][b] = -evidence[a][b];
      }
      evidence[0][0] = 0;
      misfit(step, firstColumn(x), residual, [&](int /*node*/, double share) { evidence[0][0] += share; });

      if (std::isnan(logNoise_[step])) {
        logNoise_[step] = 0;
        eachObservation(step,
                        [&](int /*at*/, int /*probe*/, double trust) { logNoise_[step] -= std::log(trust); });
      }
      job.logDets[i] = factor.logDet() + logNoise_[step];

      if (job.targets.size() == 0 || job.targets[i].empty()) return;
      scratch.slots.resize(prior_.size());
      factor.invert(scratch);
      double* spread = job.spreads + job.targets.starts[i];
      for (const int probe : job.targets[i]) {
        double total = 0;
        own_.eachPair(probe, [&](int slot, double product, bool twice) {
          total += (twice ? 2 : 1) * product * scratch.slots[slot];
        });
        *spread++ = total;
      }
    });
  }

  void krige(const Run& run, const double* values, std::span<const double> changes) override {
    const size_t entries = observing.precision.size();
    const int count = static_cast<int>(changes.size() / entries);
    eachStep(run, [&](int i, Block x, const Factor& factor, Scratch& scratch) {
      const int step = run.first + i;
      const auto solveFor = [&](int column, auto amountOf) {
        eachObservation(step, [&](int at, int probe, double trust) {
          const double amount = trust * amountOf(at, probe, trust);
          own_.eachNode(probe, [&](int node, double weight) { x[node][column] += weight * amount; });
        });
        factor.forward(x.data, kPad, scratch);
        factor.backward(x.data, kPad, scratch);
      };
      std::fill(x[0], x[nodes_], 0.0);
      solveFor(0, [&](int at, int /*probe*/, double /*trust*/) { return values[at]; });
      const std::vector<double> field = firstColumn(x);
      for (int node = 0; node < nodes_; ++node) {
        for (int j = 0; j < count; ++j)
          x[node][1 + j] = -own_.rowTimes(&changes[j * entries], node, field.data());
      }
      solveFor(1 + count, [&](int at, int probe, double trust) {
        return trust * observing.noise[probe] * (own_.read(probe, field.data()) - values[at]);
      });
      for (int node = 0; node < nodes_; ++node) x[node][0] = field[node];
      misfit(
          step, field, [&](int at, int /*probe*/) { return values[at]; },
          [&](int node, double share) { x[node][kPad - 1] += share; });
    });
  }

  void divide(const Run& run, bool half) override {
    eachStep(run, [&](int /*i*/, Block x, const Factor& factor, Scratch& scratch) {
      if (!half) factor.forward(x.data, run.width, scratch);
      factor.backward(x.data, run.width, scratch);
    });
  }

  void predict(const Run& run, const double* loadings, const double* moments, const Lists& targets,
               double* means, double* variances) const override {
    const int width = run.width;
    parallelFor(threads_, run.count, [&](int i) {
      const ConstBlock w{loadings, width}, x = fieldOf(run, i);
      const ConstBlock z{moments + static_cast<size_t>(i) * width * width, width};
      Aligned<double> buffer(size_t{2} * kRowsAtOnce * width);
      const Block rows{buffer.data(), width}, products = rows.from(kRowsAtOnce, 0);
      for (int first = targets.starts[i]; first < targets.starts[i + 1]; first += kRowsAtOnce) {
        const int count = lesser(kRowsAtOnce, targets.starts[i + 1] - first);
        std::fill(rows[0], rows[count], 0.0);
        for (int r = 0; r < count; ++r) {
          own_.eachNode(targets.items[first + r], [&](int node, double weight) {
            addScaled(weight, w[node], rows[r], width);
            addScaled(weight, x[node], rows[r], width);
          });
          means[first + r] = std::exchange(rows[r][0], 0);
        }
        multiply(count, width, width, plain(rows), z, products, Into::kSet);
        for (int r = 0; r < count; ++r) {
          means[first + r] += products[r][0];
          double total = 0;
          for (int k = 1; k < width; ++k) total += products[r][k] * rows[r][k];
          variances[first + r] = total;
        }
      }
    });
  }

 private:
  Block fieldOf(const Run& run, int i) const {
    return {run.fields + static_cast<size_t>(i) * nodes_ * run.width, run.width};
  }

  std::vector<double> firstColumn(Block x) const {
    std::vector<double> column(nodes_);
    for (int node = 0; node < nodes_; ++node) column[node] = x[node][0];
    return column;
  }

  // Calls visit(index, probe, reciprocal of the noise).
  template <class Visit>
  SF_INLINE void eachObservation(int step, Visit visit) const {
    for (int at = observing.steps.starts[step]; at < observing.steps.starts[step + 1]; ++at) {
      const int probe = observing.steps.items[at];
      visit(at, probe,
            1 / (observing.noise[probe] + (observing.variances.empty() ? 0 : observing.variances[at])));
    }
  }

  // Shares out e'Q e + |y - H e|^2 / R among the nodes.
  template <class Value, class Visit>
  void misfit(int step, const std::vector<double>& field, Value valueOf, Visit visit) const {
    for (int node = 0; node < nodes_; ++node)
      visit(node, field[node] * own_.rowTimes(observing.precision.data(), node, field.data()));
    eachObservation(step, [&](int at, int probe, double trust) {
      const double miss = valueOf(at, probe) - own_.read(probe, field.data());
      visit(own_.probes[probe][0], trust * miss * miss);
    });
  }

  template <class Work>
  void eachStep(const Run& run, Work work) {
    parallelFor(threads_, run.count, [&](int i) {
      const size_t step = run.first + i;
      const auto scratch = own_.scratches.borrow();
      std::shared_ptr<Factor> factor = step < kept_.size() ? kept_[step] : nullptr;
      if (!factor) {
        factor = own_.factors.borrow(own_.plan);
        scratch->slots = prior_;
        eachObservation(step, [&](int /*at*/, int probe, double trust) {
          own_.eachPair(probe,
                        [&](int slot, double product, bool) { scratch->slots[slot] += trust * product; });
        });
        factor->compute(*scratch);
        if (step < kept_.size()) kept_[step] = factor;
      }
      work(i, fieldOf(run, i), *factor, *scratch);
    });
  }

  const HostPattern& own_;
  const int nodes_;
  int threads_;
  std::vector<double> prior_, logNoise_;
  std::vector<std::shared_ptr<Factor>> kept_;
};

}  // namespace

std::shared_ptr<System> createSystem(std::shared_ptr<const Pattern> pattern, Observing observing,
                                     int threads) {
  return std::make_shared<HostSystem>(std::move(pattern), std::move(observing), threads);
}

}  // namespace sf::cpu::SF_ISA
