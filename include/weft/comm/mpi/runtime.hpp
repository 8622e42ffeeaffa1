// Initializing and finalizing MPI in this process, and aborting the job.
#pragma once

// The C++ bindings are obsolete, and would need a library of their own.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif
#include <mpi.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#ifdef __linux__
#include <sched.h>
#endif

#include "weft/comm/fatal.hpp"
#include "weft/runtime/fork.hpp"

namespace weft::detail::mpi {

[[noreturn, gnu::cold]] inline void end_job(const std::string& message) {
  print_error(message);
  // On an abort, MPICH's launcher drops the output that it has not yet forwarded.
  std::this_thread::sleep_for(std::chrono::milliseconds(250));
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

/// Ends the job on an error. MPI's state is undefined after one, and the other ranks do not know of it.
inline void check(int status) {
  if (status == MPI_SUCCESS) return;
  char reason[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(status, reason, &length);
  end_job(text("MPI failed: ", reason));
}

inline bool finalized() {
  int flag = 0;
  MPI_Finalized(&flag);
  return flag != 0;
}

inline void check_not_finalized() {
  if (finalized()) fail("a strategy cannot run after MPI_Finalize");
}

/// Whether `end_soon` has been called.
inline std::atomic<bool> ending = false;

/// Ends the process after `delay`. Until then the program can report its error, and it cannot hang on peers that will
/// never come. The launcher ends the whole job when a rank exits with a failure.
inline void end_soon(std::chrono::milliseconds delay, std::string reason) {
  if (ending.exchange(true)) return;
  std::thread([delay, message = std::move(reason)] {
    std::this_thread::sleep_for(delay);
    end_process(message);
  }).detach();
}

/// The process in which Weft initialized MPI. A child that it forks is not a rank, and must not call MPI.
inline std::optional<ProcessMark> starter;

/// `MPI_Finalize` waits for every rank, and could hang if this one alone is failing. So a failing exit has a deadline.
inline void finalize(int exit_status) {
  if (finalized() || starter->is_inherited()) return;
  if (exit_status != 0) {
    end_soon(grace_period, text("a rank exited with status ", exit_status, " while others ran on, so the job ends"));
  }
  MPI_Finalize();
}

/// Initializes MPI unless the program has, and only then finalizes it at exit.
inline void start() {
  if (finalized()) fail("MPI has been finalized, and cannot start again. Call MPI_Finalize after the last strategy");
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized != 0) return;
  int provided = 0;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided) != MPI_SUCCESS) fail("MPI could not start");
  starter.emplace();
#ifdef __GLIBC__
  on_exit([](int status, void* /*context*/) { finalize(status); }, nullptr);
#else
  std::atexit([] { finalize(0); });
#endif
}

inline void check_thread() {
  int level = 0;
  int is_main = 0;
  MPI_Query_thread(&level);
  if (level >= MPI_THREAD_SERIALIZED || (MPI_Is_thread_main(&is_main) == MPI_SUCCESS && is_main != 0)) return;
  fail("MPI may be called only on the thread that initialized it. Give MPI_THREAD_SERIALIZED to MPI_Init_thread");
}

inline int ranks_in(MPI_Comm communicator) {
  start();
  if (communicator == MPI_COMM_NULL) fail("MpiOptions::communicator is MPI_COMM_NULL");
  int bridges = 0;
  check(MPI_Comm_test_inter(communicator, &bridges));
  if (bridges != 0) fail("MpiOptions::communicator is an intercommunicator. Merge it with MPI_Intercomm_merge");
  int size = 0;
  check(MPI_Comm_size(communicator, &size));
  return size;
}

inline int rank_in(MPI_Comm communicator) {
  int rank = 0;
  check(MPI_Comm_rank(communicator, &rank));
  return rank;
}

struct Host {
  int first_rank;          ///< The lowest rank on it, which tells hosts apart.
  bool is_oversubscribed;  ///< Whether its ranks outnumber the cores that they have between them.
};

/// The host of this rank. All ranks call it together.
inline Host this_host(MPI_Comm communicator) {
  MPI_Comm neighbours = MPI_COMM_NULL;
  check(MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours));
  int ranks = 0;
  check(MPI_Comm_size(neighbours, &ranks));
#ifdef __linux__
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  check(MPI_Allreduce(MPI_IN_PLACE, &allowed, sizeof allowed, MPI_BYTE, MPI_BOR, neighbours));
  const int cores = CPU_COUNT(&allowed);
#else
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
#endif
  int first_rank = rank_in(communicator);
  check(MPI_Allreduce(MPI_IN_PLACE, &first_rank, 1, MPI_INT, MPI_MIN, neighbours));
  check(MPI_Comm_free(&neighbours));
  return {first_rank, ranks > cores};
}

}  // namespace weft::detail::mpi
