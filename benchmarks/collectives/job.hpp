// Two MPI ranks that share two cores, and time things together.
#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>
#include <weft/mpi.hpp>

namespace bench {

inline constexpr int replicas = 2;

template <std::size_t Count>
double median(std::array<double, Count> values) {
  std::ranges::sort(values);
  return values[Count / 2];
}

/// The median time of one call, where `repeat(n)` makes n. `slowest` gives every caller the same view of a duration.
double median_microseconds(const auto& repeat, const auto& slowest) {
  const auto seconds = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    repeat(calls);
    return slowest(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  };
  // Finding the count is also the warm-up, after two calls that may set things up.
  repeat(2);
  int calls = 1;
  while (seconds(calls) < 0.02) calls *= 2;
  std::array<double, 3> times{};
  for (double& time : times) time = seconds(calls);
  return median(times) / calls * 1e6;
}

class Job {
 public:
  Job() {
    if (weft::Mpi::available_replicas() != replicas) {
      throw std::runtime_error("weft: this program needs 2 MPI ranks. `./dev bench collectives` starts them.");
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
#ifdef __linux__
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) cores_.push_back(core);
    }
#endif
  }

  int rank() const { return rank_; }

  /// `time()` on both ranks, each on a core of its own.
  double on_both(const auto& time) const {
    pin(rank_, 1);
    return time();
  }

  /// `time()` on rank 0 with both cores, while the other rank sleeps: MPI's own waiting would take a core.
  double alone(const auto& time) const {
    pin(0, replicas);
    const double microseconds = rank_ == 0 ? time() : 0;
    MPI_Request finished = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &finished);
    for (int done = 0; done == 0; MPI_Test(&finished, &done, MPI_STATUS_IGNORE)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return microseconds;
  }

  static double slowest(double seconds) {
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
  }

 private:
  void pin([[maybe_unused]] int first, [[maybe_unused]] int count) const {
#ifdef __linux__
    cpu_set_t chosen{};
    for (int i = first; i < first + count; ++i) CPU_SET(cores_[i % cores_.size()], &chosen);
    if (sched_setaffinity(0, sizeof chosen, &chosen) != 0) {
      throw std::system_error(errno, std::generic_category(), "weft: cannot pin the benchmarks to their cores");
    }
#endif
  }

  int rank_ = 0;
  std::vector<int> cores_;
};

}  // namespace bench
