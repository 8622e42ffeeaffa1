// Runs the registered workloads, on one core or one GPU, and prints the median time of each.
#include <benchmark/benchmark.h>
#include <sched.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "../examples/support/run_main.hpp"
#include "harness.hpp"
#include "serve.hpp"

#ifdef WEFT_BENCHMARK_CUDA
#include <weft/runtime/cuda/check.hpp>
#endif

namespace {

class MedianReporter : public benchmark::BenchmarkReporter {
 public:
  explicit MedianReporter(bool csv) : csv_(csv) {}

  bool ReportContext(const Context& /*context*/) override {
    std::printf(csv_ ? "%s,%s\n" : "%-24s%14s\n", "workload", "microseconds");
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const std::string name = run.run_name.function_name + (run.run_name.args.empty() ? "" : "/") + run.run_name.args;
      if (run.run_type == Run::RT_Iteration && run.real_accumulated_time == 0) {
        throw std::runtime_error("weft: workload " + name + " stopped before it was timed.");
      }
      if (run.aggregate_name != "median" && run.repetitions > 1) continue;
      const double seconds = run.GetAdjustedRealTime() / benchmark::GetTimeUnitMultiplier(run.time_unit);
      std::printf(csv_ ? "%s,%.3f\n" : "%-24s%14.3f\n", name.c_str(), seconds * 1e6);
      std::fflush(stdout);
    }
  }

 private:
  bool csv_;
};

#ifdef WEFT_BENCHMARK_CUDA
/// The driver's own threads need cores too, so nothing is pinned.
void choose_hardware() { weft::detail::cuda::device_count(); }
#else
void choose_hardware() {
  setenv("WEFT_THREADS", "1", /*replace=*/1);
#ifdef __linux__
  // The core in use is certainly one that this process is allowed.
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) {
    throw std::system_error(errno, std::generic_category(), "weft: cannot pin the benchmarks to one core");
  }
#endif
}
#endif

bench::Trial prepare(const std::string& name) {
  const auto found = bench::workloads().find(name);
  if (found == bench::workloads().end()) throw std::invalid_argument("weft: there is no workload named " + name + ".");
  return found->second();
}

void print_help() {
  std::puts(
      "Times each workload on one core or GPU.\n\n"
      "  --csv    print workload,microseconds\n"
      "  --serve  time what the standard input asks for, on the cores that this process was given\n\n"
      "Google Benchmark's options:");
  benchmark::PrintDefaultHelp();
}

}  // namespace

int main(int argc, char** argv) {
  return support::run_main([&] {
    if (argc == 2 && std::string_view(argv[1]) == "--serve") return bench::serve(prepare);
    benchmark::Initialize(&argc, argv, print_help);
    for (int i = 1; i < argc; ++i) {
      if (std::string_view(argv[i]) != "--csv") {
        throw std::invalid_argument("weft: unknown option '" + std::string(argv[i]) + "'. --help lists the options.");
      }
    }
    choose_hardware();
    MedianReporter reporter(/*csv=*/argc > 1);
    if (benchmark::RunSpecifiedBenchmarks(&reporter) == 0) throw std::runtime_error("weft: no workload was selected.");
    benchmark::Shutdown();
  });
}
