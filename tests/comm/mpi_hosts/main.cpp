// `main` for the tests of `Mpi` between hosts, which run on eight ranks, and the functions that cluster.hpp describes.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <new>
#include <thread>

#include "cluster.hpp"

using test::cluster;

namespace {

std::atomic<long> allocation_count = 0;

struct FreshCluster : testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    cluster = {};
  }  // NOLINT(readability-identifier-naming)
};

}  // namespace

// Not inlined, or g++ takes the calls of `free` for mismatches.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocation_count;
  if (void* const memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

// NOLINTBEGIN(readability-identifier-naming): MPI's names
int MPI_Comm_split_type(MPI_Comm all, int /*type*/, int key, MPI_Info /*info*/, MPI_Comm* host) {
  return PMPI_Comm_split(all, weft::detail::mpi::rank_in(all) / cluster.ranks_per_host, key, host);
}

int MPI_Isend(const void* from, int count, MPI_Datatype type, int peer, int tag, MPI_Comm among, MPI_Request* request) {
  ++cluster.sends;
  cluster.bytes_sent += count;
  cluster.largest_message = std::max<long>(cluster.largest_message, count);
  return PMPI_Isend(from, count, type, peer, tag, among, request);
}

int MPI_Iallreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op how, MPI_Comm among,
                   MPI_Request* request) {
  ++cluster.native_calls;
  if (cluster.before_native_sum != nullptr) cluster.before_native_sum();
  const int status = PMPI_Iallreduce(from, to, count, type, how, among, request);
  if (cluster.sums_differ && type == MPI_FLOAT) {
    PMPI_Wait(request, MPI_STATUS_IGNORE);
    float& first = *static_cast<float*>(to);
    if (test::world_rank() == 2) first = std::nextafter(first, 0.F);
  }
  return status;
}

int MPI_Iallgather(const void* from, int count, MPI_Datatype type, void* to, int to_count, MPI_Datatype to_type,
                   MPI_Comm among, MPI_Request* request) {
  ++cluster.native_calls;
  return PMPI_Iallgather(from, count, type, to, to_count, to_type, among, request);
}

int MPI_Ialltoall(const void* from, int count, MPI_Datatype type, void* to, int to_count, MPI_Datatype to_type,
                  MPI_Comm among, MPI_Request* request) {
  ++cluster.native_calls;
  return PMPI_Ialltoall(from, count, type, to, to_count, to_type, among, request);
}

int MPI_Ibcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm among, MPI_Request* request) {
  ++cluster.native_calls;
  return PMPI_Ibcast(data, count, type, root, among, request);
}
// NOLINTEND(readability-identifier-naming)

long test::allocations() { return allocation_count; }

void test::among_first_ranks(const weft::Topology& mesh, weft::MpiOptions options,
                             weft::FunctionRef<void(const weft::MpiOptions&)> f) {
  ASSERT_LE(mesh.replicas(), weft::Mpi::available_replicas());
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() < mesh.replicas() ? 0 : MPI_UNDEFINED, 0, &options.communicator);
  if (options.communicator != MPI_COMM_NULL) {
    f(options);
    MPI_Comm_free(&options.communicator);
  }
  // The ranks that are left out sleep, since MPI's own wait would take a core.
  MPI_Request all_done = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &all_done);
  for (int done = 0; MPI_Test(&all_done, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new FreshCluster);
  weft::detail::mpi::start();
  return RUN_ALL_TESTS();
}
