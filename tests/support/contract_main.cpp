// `main` for the contract suite. `--transport=KIND[:N]`, or else WEFT_TEST_TRANSPORT, chooses the transport, with N
// replicas in each process:
//   threads:N, mpi, nested:N (threads within MPI processes)
//   nccl:N, nccl-mpi:N        with WEFT_TEST_CUDA, on the simulator, or under nvcc on GPUs
// Those that use MPI need WEFT_TEST_MPI, and take their number of processes from mpirun.
#include <gmock/gmock.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "contract.hpp"

#ifdef WEFT_TEST_CUDA
#include <weft/nccl.hpp>
#ifndef __NVCC__
#include "referee.hpp"
#endif
#endif
#ifdef WEFT_TEST_MPI
#include <weft/mpi.hpp>
#endif

namespace test {
namespace {

struct Choice {
  std::string kind;
  int local_replicas = 1;
  int processes = 1;
};
Choice choice;

void choose(std::string_view name) {
  const std::size_t colon = name.find(':');
  choice.kind = name.substr(0, colon);
  choice.local_replicas = choice.kind == "mpi" ? 1 : 2;
  if (colon != std::string_view::npos) choice.local_replicas = std::stoi(std::string(name.substr(colon + 1)));
#ifdef WEFT_TEST_MPI
  if (choice.kind.ends_with("mpi") || choice.kind == "nested") choice.processes = weft::Mpi::available_replicas();
#endif
}

template <class Options>
Options translate(const TransportOptions& given) {
  Options options;
  if constexpr (requires { options.timeout; }) options.timeout = given.timeout;
  if constexpr (requires { options.chunk_bytes; }) {
    if (given.chunk_bytes > 0) options.chunk_bytes = given.chunk_bytes;
  }
  return options;
}

template <class Transport>
struct Held final : AnyTransport::Erased {
  template <class... Options>
  explicit Held(const weft::Topology& topology, const Options&... options)
      : transport(topology, options...), replica_count(topology.replicas()) {}

  int local_replicas() const override { return transport.local_replicas(); }
  int first_rank() const override { return transport.first_rank(); }
  void run(weft::ReplicaJob job) override { transport.run(job); }
  void wait_for_processes() override { weft::detail::wait_for_processes(transport, replica_count); }

  Transport transport;
  int replica_count;
};

template <class Transport, class... Options>
std::unique_ptr<AnyTransport::Erased> start(const weft::Topology& topology, const TransportOptions& options) {
  return std::make_unique<Held<Transport>>(topology, translate<Options>(options)...);
}

std::unique_ptr<AnyTransport::Erased> start_chosen(const weft::Topology& topology, const TransportOptions& options) {
  using namespace weft;
#ifdef WEFT_TEST_CUDA
  if (choice.kind == "nccl") return start<Nccl, NcclOptions>(topology, options);
#ifdef WEFT_TEST_MPI
  if (choice.kind == "nccl-mpi") return start<Nested<Nccl, Mpi>, NcclOptions, MpiOptions>(topology, options);
#endif
#else
  if (choice.kind == "threads") return start<Threads, ThreadsOptions>(topology, options);
#ifdef WEFT_TEST_MPI
  if (choice.kind == "mpi") return start<Mpi, MpiOptions>(topology, options);
  if (choice.kind == "nested") return start<Nested<Threads, Mpi>, ThreadsOptions, MpiOptions>(topology, options);
#endif
#endif
  throw std::invalid_argument("this build of the contract suite has no transport named " + choice.kind);
}

#ifdef WEFT_TEST_CUDA
constexpr const char* default_transport = "nccl";
#else
constexpr const char* default_transport = "threads";
#endif

#ifdef __NVCC__
/// Says why, if there are too few.
bool has_enough_gpus() {
  try {
    const int present = weft::Nccl::available_replicas();
    if (present >= replicas()) return true;
    std::printf("Skipped: this needs %d GPUs, and there are %d\n", replicas(), present);
  } catch (const weft::Error& error) {
    std::printf("Skipped: %s\n", error.what());
  }
  return false;
}
#endif

}  // namespace

int replicas() { return choice.local_replicas * choice.processes; }
bool spans_processes() { return choice.processes > 1; }

AnyTransport::AnyTransport(const weft::Topology& topology, const TransportOptions& options)
    : transport_(start_chosen(topology, options)) {}

}  // namespace test

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  constexpr std::string_view flag = "--transport=";
  const char* name = std::getenv("WEFT_TEST_TRANSPORT");
  for (const char* argument : std::span(argv, argc)) {
    if (std::string_view(argument).starts_with(flag)) name = argument + flag.size();
  }
  test::choose(name != nullptr ? name : test::default_transport);
#ifdef __NVCC__
  constexpr int skipped = 77;
  if (!test::has_enough_gpus()) return skipped;
#elif defined(WEFT_TEST_CUDA)
  testing::UnitTest::GetInstance()->listeners().Append(new test::Referee);
#endif
  return RUN_ALL_TESTS();
}
