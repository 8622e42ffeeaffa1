// Every collective on device memory, as NCCL's calls. Nothing here allocates or waits for a GPU.
#pragma once

#include <nccl.h>

#include <cstddef>

#include "weft/comm/nccl/connections.hpp"
#include "weft/comm/nccl/reduction_types.hpp"
#include "weft/runtime/cuda/copy.hpp"

namespace weft::detail::nccl {

/// A collective as one replica sees it: what that replica sends and receives.
class LocalCall {
 public:
  LocalCall(const Collective& call, const Topology& topology, int rank)
      : call_(call), self_(topology.index_in_group(rank, call.axes)), members_(topology.group_size(call.axes)) {}

  const Collective& call() const { return call_; }
  int input_blocks() const { return reads_all_blocks(call_.operation) ? members_ : 1; }
  int output_blocks() const { return writes_all_blocks(call_.operation) ? members_ : 1; }

  bool sends() const { return !is_broadcast() || self_ == call_.root; }

  /// Whether the segment's output is to be written here.
  bool receives(const Segment& segment) const {
    if (segment.output == nullptr) return false;
    return !is_broadcast() || (is_addressed() && !(sends() && segment.output == segment.input));
  }

  /// Whether no replica needs anything from another.
  bool is_local() const { return members_ == 1 || (is_broadcast() && call_.receiver == call_.root); }

  void enqueue_locally(cudaStream_t stream) const {
    for (const Segment& segment : call_.segments) {
      if (receives(segment)) cuda::copy_async(segment.output, segment.input, segment.block_bytes(), stream);
    }
  }

  void enqueue(const Connections& connections, cudaStream_t stream) const {
    const bool reducing = reduces(call_.operation);
    for (const Segment& segment : call_.segments) {
      check_needs_no_memory(segment);
      if (reducing) encode_order(segment, call_.reduction, stream);
    }
    connections.launch(call_.axes, stream, [&](GroupCall& group) {
      for (const Segment& segment : call_.segments) {
        if (segment.count > 0) reducing ? reduce(segment, group) : move(segment, group);
      }
    });
    for (const Segment& segment : call_.segments) {
      if (reducing) decode_order(segment, call_.reduction, stream);
    }
  }

 private:
  bool is_broadcast() const { return call_.operation == Operation::broadcast; }
  bool is_addressed() const { return call_.receiver == Collective::everyone || call_.receiver == self_; }

  void check_needs_no_memory(const Segment& segment) const {
    if (reduces(call_.operation) && reduction_type(segment.type) != segment.type) {
      fail("values of 16 bits must be widened to enqueue ", call_.describe());
    }
    if (call_.operation == Operation::reduce_scatter && travels_as_bits(segment.type, call_.reduction)) {
      fail(call_.describe(), " needs scratch memory to keep NaNs, so it can be performed but not enqueued");
    }
    if (segment.count > 0 && segment.output == nullptr && !(is_broadcast() && (sends() || !is_addressed()))) {
      fail("a replica that receives needs an output to enqueue ", call_.describe());
    }
  }

  void reduce(const Segment& segment, GroupCall& group) const {
    const void* input = travels_as_bits(segment.type, call_.reduction) ? segment.output : segment.input;
    group.add(call_.operation == Operation::all_reduce ? ncclAllReduce : ncclReduceScatter, input, segment.output,
              static_cast<std::size_t>(segment.count), nccl_type(segment.type, call_.reduction),
              nccl_operation(segment.type, call_.reduction));
  }

  /// What is not reduced travels as bytes.
  void move(const Segment& segment, GroupCall& group) const {
    const auto bytes = static_cast<std::size_t>(segment.block_bytes());
    const auto send = [&](int member, std::size_t block) {
      group.add(ncclSend, static_cast<const char*>(segment.input) + block * bytes, bytes, ncclUint8, member);
    };
    const auto receive = [&](int member, std::size_t block) {
      group.add(ncclRecv, static_cast<char*>(segment.output) + block * bytes, bytes, ncclUint8, member);
    };
    if (call_.operation == Operation::all_gather) {
      group.add(ncclAllGather, segment.input, segment.output, bytes, ncclUint8);
    } else if (call_.operation == Operation::all_to_all) {
      for (int member = 0; member < members_; ++member) {
        send(member, member);
        receive(member, member);
      }
    } else if (call_.operation == Operation::permute) {
      send(call_.route.target_of(self_, members_), 0);
      receive(call_.route.source_of(self_, members_), 0);
    } else if (is_broadcast() && call_.receiver == Collective::everyone) {
      // A root that broadcasts in place writes nothing.
      void* const output = segment.output != nullptr ? segment.output : const_cast<void*>(segment.input);
      group.add(ncclBroadcast, sends() ? segment.input : output, output, bytes, ncclUint8, call_.root);
    } else if (is_broadcast()) {
      if (sends()) send(call_.receiver, 0);
      if (is_addressed()) receive(call_.root, 0);
    }
  }

  const Collective& call_;
  int self_;
  int members_;
};

}  // namespace weft::detail::nccl
