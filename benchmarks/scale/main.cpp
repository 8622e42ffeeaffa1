// Times one float32 all-reduce of each size on a cluster that SimGrid's SMPI simulates, and checks its result.
// Usage, under smpirun: weft_scale weft|mpi BYTES...   It prints a line of "time BYTES SECONDS" for each size.
#include <chrono>
#include <cstdio>
#include <string>
#include <string_view>
#include <thread>
#include <vector>
#include <weft/comm/mpi/transport.hpp>

namespace {

using weft::Index;
using AllReduce = weft::FunctionRef<void(const std::vector<float>& input, std::vector<float>& output)>;

/// Not `MPI_Allreduce`, whose algorithm is the one under test and may not take a single element.
double latest(double time) {
  double result = 0;
  MPI_Reduce(&time, &result, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
  MPI_Bcast(&result, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return result;
}

/// From the instant at which all ranks call it until the last has its result. A barrier would release the ranks at
/// different times, but the simulated hosts share one clock.
double seconds_for(Index bytes, AllReduce all_reduce) {
  const int rank = weft::detail::mpi::rank_in(MPI_COMM_WORLD);
  const int ranks = weft::Mpi::available_replicas();
  // Small integers, whose sum is exact in any order.
  constexpr std::size_t period = 251;
  std::vector<float> input(bytes / sizeof(float));
  std::vector<float> output(input.size());
  for (std::size_t i = 0; i < input.size(); ++i) input[i] = static_cast<float>(rank + i % period);

  constexpr double time_to_agree = 0.01;
  const double start = latest(MPI_Wtime()) + time_to_agree;
  std::this_thread::sleep_for(std::chrono::duration<double>(start - MPI_Wtime()));
  all_reduce(input, output);
  const double end = MPI_Wtime();
  // The messages of `latest` must not compete with those of ranks that have yet to finish.
  std::this_thread::sleep_for(std::chrono::seconds(1));

  const int sum_of_ranks = ranks * (ranks - 1) / 2;
  for (std::size_t i = 0; i < output.size(); ++i) {
    if (output[i] != static_cast<float>(sum_of_ranks + ranks * (i % period))) {
      weft::detail::mpi::end_job(weft::detail::text("rank ", rank, " has a wrong sum at element ", i));
    }
  }
  return latest(end) - start;
}

void time_each(const std::vector<Index>& sizes, AllReduce all_reduce) {
  seconds_for(sizes.front(), all_reduce);  // Some algorithms make communicators in their first call.
  for (const Index bytes : sizes) {
    const double seconds = seconds_for(bytes, all_reduce);
    if (weft::detail::mpi::rank_in(MPI_COMM_WORLD) != 0) continue;
    std::printf("time %lld %.9f\n", static_cast<long long>(bytes), seconds);
    std::fflush(stdout);
  }
}

void time_weft(const std::vector<Index>& sizes) {
  weft::Mpi(weft::Topology({weft::Mpi::available_replicas()})).run([&](int /*local*/, weft::Communicator& link) {
    time_each(sizes, [&](const std::vector<float>& input, std::vector<float>& output) {
      const weft::Segment segment{input.data(), output.data(), std::ssize(input), weft::DType::f32};
      link.perform({{&segment, 1}, weft::Reduction::sum, 1});
    });
  });
}

void time_mpi(const std::vector<Index>& sizes) {
  time_each(sizes, [](const std::vector<float>& input, std::vector<float>& output) {
    MPI_Allreduce(input.data(), output.data(), static_cast<int>(input.size()), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  });
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (argc < 3) weft::detail::mpi::end_job("this takes weft or mpi, and sizes in bytes. `./dev bench scale` runs it");
  std::vector<Index> sizes;
  for (int i = 2; i < argc; ++i) sizes.push_back(std::stoll(argv[i]));
  std::string_view(argv[1]) == "weft" ? time_weft(sizes) : time_mpi(sizes);
  MPI_Finalize();
}
