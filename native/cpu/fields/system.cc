// Gaussian conditioning of each step on its observations. A thread takes a whole step.
// Steps that read the same probes are twins: they share a factor, and all columns of X but the first.
#include "cpu/fields/system.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>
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
    findTwins();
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
    crossProduct(in, out, nodes_, products, width);
    for (int a = 0; a < width; ++a) {
      for (int b = 0; b < a; ++b) products[a][b] = products[b][a];
    }
  }

  void condition(const Run& run, const Conditioning& job) override {
    const int width = run.width;
    const ConstBlock loadings{job.loadings, width};
    const auto evidenceOf = [&](int i) {
      return Block{job.evidence + static_cast<size_t>(i) * width * width, width};
    };
    eachStep(run, [&](int i, int twin, const Factor& factor, Scratch& scratch) {
      const int step = run.first + i;
      const Block x = fieldOf(run, i), evidence = evidenceOf(i);
      const auto residual = [&](int at, int probe) {
        return job.values[at] - own_.read(probe, job.loadings, width);
      };
      const auto solve = [&](Block sides) {
        const int columns = static_cast<int>(sides.stride);
        std::fill(sides[0], sides[nodes_], 0.0);
        eachObservation(step, [&](int at, int probe, double trust) {
          own_.eachNode(probe, [&](int node, double weight) {
            const double first = sides[node][0] + trust * weight * residual(at, probe);
            own_.eachNode(probe, [&](int other, double share) {
              addScaled(-trust * weight * share, loadings[other], sides[node], columns);
            });
            sides[node][0] = first;
          });
        });
        factor.forward(sides.data, columns, scratch);
        factor.backward(sides.data, columns, scratch);
      };

      // These forms of the evidence take no differences of large numbers, however small the noise is.
      const int rows = twin == i ? width : 1;
      if (twin == i) {
        solve(x);
      } else {
        const Block narrow{reserve(scratch.narrow, static_cast<size_t>(nodes_) * kPad), kPad};
        solve(narrow);
        std::copy(fieldOf(run, twin)[0], fieldOf(run, twin)[nodes_], x[0]);
        for (int node = 0; node < nodes_; ++node) x[node][0] = narrow[node][0];
        std::copy(evidenceOf(twin)[0], evidenceOf(twin)[width], evidence[0]);
      }
      crossProduct(x, {job.pulled, width}, nodes_, evidence, rows);
      for (int a = 0; a < rows; ++a) {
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
    eachStep(run, [&](int i, int /*twin*/, const Factor& factor, Scratch& scratch) {
      const int step = run.first + i;
      const Block x = fieldOf(run, i);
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
    eachStep(run, [&](int i, int /*twin*/, const Factor& factor, Scratch& scratch) {
      const Block x = fieldOf(run, i);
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

  // Numbers the distinct lists of probes. Steps whose observations bring their own variances all differ.
  void findTwins() {
    std::unordered_map<std::string_view, int> known;
    for (int step = 0; step < observing.steps.size(); ++step) {
      const auto probes = observing.steps[step];
      const std::string_view bytes(reinterpret_cast<const char*>(probes.data()), probes.size_bytes());
      const int next = static_cast<int>(known.size());
      masks_.push_back(observing.variances.empty() ? known.try_emplace(bytes, next).first->second : step);
    }
  }

  std::shared_ptr<Factor> factorOf(int step, Scratch& scratch) {
    const size_t mask = masks_[step];
    if (mask < kept_.size() && kept_[mask]) return kept_[mask];
    std::shared_ptr<Factor> factor = own_.factors.borrow(own_.plan);
    scratch.slots = prior_;
    eachObservation(step, [&](int /*at*/, int probe, double trust) {
      own_.eachPair(probe, [&](int slot, double product, bool) { scratch.slots[slot] += trust * product; });
    });
    factor->compute(scratch);
    if (mask < kept_.size()) kept_[mask] = factor;
    return factor;
  }

  // Calls work(i, twin, factor, scratch) for each step of the run. `twin` is the first with its probes, and
  // has been finished unless it is i.
  template <class Work>
  void eachStep(const Run& run, Work work) {
    std::unordered_map<int, int> firstOf;
    std::vector<int> firsts, others;
    std::vector<char> followed(run.count);
    for (int i = 0; i < run.count; ++i) {
      const int twin = firstOf.try_emplace(masks_[run.first + i], i).first->second;
      (twin == i ? firsts : others).push_back(i);
      followed[twin] = static_cast<char>(twin != i);
    }
    std::vector<std::shared_ptr<Factor>> shared(run.count);
    for (const auto* steps : {&firsts, &others}) {
      parallelFor(threads_, static_cast<int>(steps->size()), [&](int task) {
        const int i = (*steps)[task], twin = firstOf.at(masks_[run.first + i]);
        const auto scratch = own_.scratches.borrow();
        const auto factor = twin == i ? factorOf(run.first + i, *scratch) : shared[twin];
        if (followed[i] != 0) shared[i] = factor;
        work(i, twin, *factor, *scratch);
      });
    }
  }

  const HostPattern& own_;
  const int nodes_;
  int threads_;
  std::vector<double> prior_, logNoise_;
  std::vector<int> masks_;                     // of each step
  std::vector<std::shared_ptr<Factor>> kept_;  // for the first masks
};

}  // namespace

std::shared_ptr<System> createSystem(std::shared_ptr<const Pattern> pattern, Observing observing,
                                     int threads) {
  return std::make_shared<HostSystem>(std::move(pattern), std::move(observing), threads);
}

}  // namespace sf::cpu::SF_ISA
