// Times the float32 sum of two replicas on `Threads`, on `Mpi` and with MPI's own call, and checks each result.
#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "../../examples/support/run_main.hpp"
#include "job.hpp"

using namespace weft;

namespace {

/// Small integers, so that sums are exact. peers/gloo_peer.py has the same.
float element(int rank, Index index) { return static_cast<float>((index + 1) * (rank + 1) % 1009); }

template <class Tree>
Tree input_of(int rank) {
  Tree tree;
  Index index = 0;
  const auto fill = [&](auto& leaf) {
    for (float& value : std::span(leaf.data(), leaf.size())) value = element(rank, index++);
  };
  for_each_leaf(fill, tree);
  return tree;
}

void check_sum(const auto& tree) {
  Index index = 0;
  const auto check = [&](const auto& leaf) {
    for (const float value : std::span(leaf.data(), leaf.size())) {
      if (value != element(0, index) + element(1, index)) throw std::runtime_error("weft: a workload's sum is wrong.");
      ++index;
    }
  };
  for_each_leaf(check, tree);
}

constexpr auto sum_step = compile([](const auto& tree) { return all_reduce<Sum>(tree); });

/// Where a user would write the collective.
enum class Place { compiled_step, host_loop };

template <class Tree, Place Where, class Link>
double time_weft(const auto& slowest) {
  Strategy<Cpu, Link> strategy(bench::replicas);
  const PerReplica<Tree> inputs = strategy.distribute_values(input_of<Tree>);
  const auto repeat = [&](int calls) {
    if constexpr (Where == Place::compiled_step) {
      for (int call = 1; call < calls; ++call) strategy.run(sum_step, inputs);
      return strategy.run(sum_step, inputs);
    } else {
      const auto loop = [calls](const Tree& tree) {
        for (int call = 1; call < calls; ++call) all_reduce<Sum>(tree);
        return all_reduce<Sum>(tree);
      };
      return strategy.run(loop, inputs);
    }
  };
  const double microseconds = bench::median_microseconds(repeat, slowest);
  const auto sums = repeat(1);
  for (int local = 0; local < sums.size(); ++local) check_sum(sums[local]);
  return microseconds;
}

template <class Tree>
double time_raw_mpi(int rank) {
  struct Call {
    const float* input;
    float* output;
    int count;
  };
  const Tree input = input_of<Tree>(rank);
  Tree sum;
  std::vector<Call> leaves;
  for_each_leaf(
      [&](const auto& from, auto& to) { leaves.push_back({from.data(), to.data(), static_cast<int>(to.size())}); },
      input, sum);
  // Several leaves are packed for one call, as anyone who writes MPI would pack them.
  std::vector<float> packed;
  const auto sum_packed = [&] {
    packed.clear();
    for (const Call& leaf : leaves) packed.insert(packed.end(), leaf.input, leaf.input + leaf.count);
    MPI_Allreduce(MPI_IN_PLACE, packed.data(), static_cast<int>(packed.size()), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    const float* next = packed.data();
    for (const Call& leaf : leaves) std::copy_n(std::exchange(next, next + leaf.count), leaf.count, leaf.output);
  };
  const auto repeat = [&](int calls) {
    for (int call = 0; call < calls; ++call) {
      if (leaves.size() > 1) {
        sum_packed();
      } else {
        MPI_Allreduce(leaves[0].input, leaves[0].output, leaves[0].count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      }
    }
  };
  const double microseconds = bench::median_microseconds(repeat, bench::Job::slowest);
  check_sum(sum);
  return microseconds;
}

template <class Tree, Place Where = Place::compiled_step>
void report(const char* name, const bench::Job& job, bool csv) {
  // They take turns, so that a slow spell of the machine falls on all three.
  constexpr int rounds = 5;
  std::array<std::array<double, rounds>, 3> times{};
  for (int round = 0; round < rounds; ++round) {
    times[0][round] = job.alone([] { return time_weft<Tree, Where, Threads>(std::identity{}); });
    times[1][round] = job.on_both([] { return time_weft<Tree, Where, Mpi>(bench::Job::slowest); });
    times[2][round] = job.on_both([&] { return time_raw_mpi<Tree>(job.rank()); });
  }
  const double threads = bench::median(times[0]);
  const double mpi = bench::median(times[1]);
  const double raw = bench::median(times[2]);
  if (csv) {
    std::printf("%s/threads,%.3f\n%s/mpi,%.3f\n%s/raw_mpi,%.3f\n", name, threads, name, mpi, name, raw);
  } else {
    std::printf("%-18s%14.3f%14.3f%14.3f%18.2f%14.2f\n", name, threads, mpi, raw, raw / threads, raw / mpi);
  }
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  return support::run_main([&] {
    const bench::Job job;
    if (job.rank() != 0) support::mute();
    const bool csv = argc == 2 && std::string_view(argv[1]) == "--csv";
    if (argc > 1 && !csv) throw support::UsageError("weft: the only option of the collective workloads is --csv.");

    if (csv) {
      std::puts("workload,microseconds");
    } else {
      std::printf("%-18s%14s%14s%14s%18s%14s\n", "workload", "threads_us", "mpi_us", "raw_mpi_us", "threads_speedup",
                  "mpi_speedup");
    }
    // A lone number is summed in the midst of other work, so starting a run is no part of its latency.
    report<Tensor<float>, Place::host_loop>("all_reduce_4B", job, csv);
    report<Tensor<float, (1 << 20) / 4>>("all_reduce_1MiB", job, csv);
    report<Tensor<float, (64 << 20) / 4>>("all_reduce_64MiB", job, csv);
    report<std::array<Tensor<float, 1024 / 4>, 100>>("all_reduce_tree", job, csv);
  });
}
