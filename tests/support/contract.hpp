// What the contract suite sees of its back end and transport. contract_main.cpp chooses the transport at run time, so
// that one build of the suite serves them all.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <weft/weft.hpp>

#ifdef WEFT_TEST_CUDA
#include <weft/cuda.hpp>
#endif

namespace test {

#ifdef WEFT_TEST_CUDA
using Backend = weft::Cuda;
#else
using Backend = weft::Cpu;
#endif

/// The replicas of the whole job.
int replicas();

/// Whether they lie in several processes. Every process runs every test, and sees only its local replicas.
bool spans_processes();

/// Each goes to the transports that have such an option.
struct TransportOptions {
  std::chrono::milliseconds timeout = std::chrono::seconds(60);
  weft::Index chunk_bytes = 0;  ///< 0 leaves the transport's default.
};

/// The transport under test.
class AnyTransport {
 public:
  struct Erased {
    virtual ~Erased() = default;
    virtual int local_replicas() const = 0;
    virtual int first_rank() const = 0;
    virtual void run(weft::ReplicaJob job) = 0;
    virtual void wait_for_processes() = 0;
  };

  explicit AnyTransport(const weft::Topology& topology, const TransportOptions& options = {});

  static int available_replicas(const TransportOptions& /*options*/ = {}) { return replicas(); }
  int local_replicas() const { return transport_->local_replicas(); }
  int first_rank() const { return transport_->first_rank(); }
  void run(weft::ReplicaJob job) { transport_->run(job); }
  void wait_for_processes() { transport_->wait_for_processes(); }

 private:
  std::unique_ptr<Erased> transport_;
};

/// `test::Strategy<> strategy;` has `replicas()` replicas.
template <class Mesh = weft::Mesh<weft::Axis<"data">>>
using Strategy = weft::Strategy<Backend, AnyTransport, Mesh>;

}  // namespace test
