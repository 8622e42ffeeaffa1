// The back end and transport that an example is built for: the GPU's if WEFT_EXAMPLE_CUDA is defined, and across
// processes if WEFT_EXAMPLE_MPI is.
#pragma once

#include <string>
#include <utility>
#include <weft/train/help.hpp>
#include <weft/weft.hpp>

#ifdef WEFT_EXAMPLE_CUDA
#include <weft/nccl.hpp>
#endif
#ifdef WEFT_EXAMPLE_MPI
#include <weft/mpi.hpp>
#endif

#include "terminal.hpp"

namespace support {

#ifdef WEFT_EXAMPLE_CUDA
using Backend = weft::Cuda;
inline constexpr const char* backend_name = "cuda";
inline constexpr int default_replicas = 1;
inline weft::Device first_device() { return weft::gpu(); }
#else
using Backend = weft::Cpu;
inline constexpr const char* backend_name = "cpu";
inline constexpr int default_replicas = 2;
inline weft::Device first_device() { return weft::host; }
#endif

#if defined(WEFT_EXAMPLE_CUDA) && defined(WEFT_EXAMPLE_MPI)
using Transport = weft::Nested<weft::Nccl, weft::Mpi>;
#elif defined(WEFT_EXAMPLE_CUDA)
using Transport = weft::Nccl;
#elif defined(WEFT_EXAMPLE_MPI)
using Transport = weft::Mpi;
#else
using Transport = weft::Threads;
#endif

#ifdef WEFT_EXAMPLE_MPI
/// Starts MPI, mutes every rank but the first, and returns their number.
inline int join_job() {
  const int ranks = weft::Mpi::available_replicas();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) mute();
  return ranks;
}
#endif

/// Describes the key `backend`, whose default is `backend_name`.
inline void describe_backend(weft::train::Help& help) {
  help.keys.push_back(
      {"backend", "cpu or cuda; `./dev run` builds the one that it is given",
       weft::train::fixed_when("built", "`./dev run NAME backend=cpu` and `backend=cuda` each build their own.")});
}

/// Describes the keys `replicas` and `backend`, whose defaults are `replicas` and `backend_name`. Under MPI it sets
/// `replicas` to the number of ranks, and only with GPUs may the user ask for a multiple of that.
inline void describe_job(weft::train::Help& help, [[maybe_unused]] int& replicas, std::string description) {
#ifdef WEFT_EXAMPLE_MPI
  replicas = join_job();
#endif
#if defined(WEFT_EXAMPLE_MPI) && !defined(WEFT_EXAMPLE_CUDA)
  const auto limit = weft::train::fixed_when(
      "started", "Each MPI rank is one replica: leave replicas= out, and set their number with --ranks.");
#else
  const auto limit = weft::train::between(1, 256);
#endif
  help.keys.push_back({"replicas", std::move(description), limit});
  describe_backend(help);
}

}  // namespace support
