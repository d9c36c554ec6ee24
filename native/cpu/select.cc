// Chooses among the builds of the CPU back end at run time.
#include "core/backend.h"
#include "core/field.h"

namespace sf {

#define SF_DECLARE_BUILD(name)                       \
  namespace cpu::name {                              \
  std::shared_ptr<HostBackend> open(int threads);    \
  std::shared_ptr<Algebra> openAlgebra(int threads); \
  }
SF_DECLARE_BUILD(portable)
SF_DECLARE_BUILD(avx2)
SF_DECLARE_BUILD(avx512)

namespace {

struct Build {
  const char* name;
  std::shared_ptr<HostBackend> (*open)(int threads);
  std::shared_ptr<Algebra> (*openAlgebra)(int threads);
};

std::vector<Build> runnableBuilds() {
  std::vector<Build> builds;
#ifdef SF_X86_BUILDS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("popcnt")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      builds.push_back({"avx512", cpu::avx512::open, cpu::avx512::openAlgebra});
    }
    builds.push_back({"avx2", cpu::avx2::open, cpu::avx2::openAlgebra});
  }
#endif
  builds.push_back({"portable", cpu::portable::open, cpu::portable::openAlgebra});
  return builds;
}

Build buildFor(const std::string& instructionSet) {
  for (const Build& build : runnableBuilds()) {
    if (instructionSet == build.name) return build;
  }
  throw std::invalid_argument("this processor does not run the instruction set " + instructionSet);
}

}  // namespace

std::vector<std::string> instructionSets() {
  std::vector<std::string> names;
  for (const Build& build : runnableBuilds()) names.emplace_back(build.name);
  return names;
}

std::shared_ptr<HostBackend> openCpu(const std::string& instructionSet, int threads) {
  return buildFor(instructionSet).open(threads);
}

std::shared_ptr<Algebra> openAlgebra(const std::string& instructionSet, int threads) {
  return buildFor(instructionSet).openAlgebra(threads);
}

}  // namespace sf
