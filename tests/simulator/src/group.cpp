// Puts NCCL's operations on their streams, alone or as a group.
#include <algorithm>

#include "collective.hpp"
#include "driver.hpp"
#include "pool.hpp"

namespace weft::simulator::detail {
namespace {

struct Group {
  int depth = 0;
  std::vector<Communicator> initializing;
  std::vector<std::shared_ptr<Stream>> streams;
  std::vector<std::pair<const Stream*, Collective>> calls;
};

Group& open_group() { return global<std::map<std::thread::id, Group>>()[std::this_thread::get_id()]; }

template <class T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

// All inputs are read before any output is written, since a group is one fused operation.
void launch(Stream& stream, const std::vector<Collective>& calls) {
  Work announce{.run = nullptr, .unblocks_peers = true};
  announce.run = [calls] {
    for (const Collective& call : calls) call.announce();
    return true;
  };
  Work complete{.run = [calls, next = std::size_t{0}]() mutable {
    while (next < calls.size() && calls[next].complete()) ++next;
    return next == calls.size();
  }};
  for (const Collective& call : calls) {
    merge(announce.after, call.comm->last_launch[stream.capture]);
    complete.communicators.push_back(call.comm.get());
  }
  enqueue(stream, std::move(announce));
  enqueue(stream, std::move(complete));
  for (const Collective& call : calls) {
    call.comm->last_launch[stream.capture] = stream.frontier;
    if (stream.capture) add_once(stream.capture->graph.retained, call.comm->graph_token);
  }
}

void submit_group(const Group& group) {
  if (!group.calls.empty()) await_driver();
  require(group.initializing.empty() || group.calls.empty(), ncclInvalidUsage,
          "a group holds both initialization and communication");
  std::vector<Communicator> comms = group.initializing;
  for (const auto& stream : group.streams) {
    std::vector<Collective> calls;
    for (const auto& [target, call] : group.calls) {
      if (target != stream.get()) continue;
      calls.emplace_back(call).captured = stream->capture != nullptr;
      add_once(comms, call.comm);
    }
    launch(*stream, calls);
  }
  // On a non-blocking communicator, two launches in three return ncclInProgress, so that tests see both results.
  for (const Communicator& comm : comms) {
    if (comm->blocking || comm->unfinished || ++comm->launches % 3 == 0) continue;
    const auto launching = std::make_shared<int>();
    comm->unfinished = [launching] { return true; };
    for (const auto& stream : group.streams) {
      if (stream->device == comm->device) stream->nccl_launch = launching;
    }
  }
  settle(comms);
}

// Ranks of one process may read and write each other's buffers directly.
void check_peer_access(const Collective& call) {
  for (const auto& [handle, peer] : communicators().live) {
    if (peer->clique != call.comm->clique) continue;
    require(is_granted(call.from, peer->device) && is_granted(call.to, peer->device), ncclInvalidArgument,
            "a buffer is from a pool that device ", peer->device, " has no access to");
  }
}

ncclResult_t issue(const char* name, Collective call, ncclComm_t comm, cudaStream_t stream) {
  return nccl_call(name, [&] {
    call.comm = usable(comm);
    call.check();
    check_peer_access(call);
    Stream& target = resolve(stream);
    require(target.device == comm->device, ncclInvalidArgument, "the stream is on device ", target.device,
            " and the communicator on device ", comm->device);
    const bool pair = call.operation == Operation::send || call.operation == Operation::receive;
    if (call.count == 0 && !pair) return;
    ++machine().counters.collectives;
    Group& group = open_group();
    add_once(group.streams, streams().at(&target));
    group.calls.emplace_back(&target, call);
    if (group.depth == 0) submit_group(std::exchange(group, {}));
  });
}

}  // namespace

void settle_initialization(const Communicator& comm) {
  Group& group = open_group();
  group.initializing.push_back(comm);
  if (group.depth == 0) submit_group(std::exchange(group, {}));
}

}  // namespace weft::simulator::detail

using namespace weft::simulator::detail;

ncclResult_t ncclGroupStart() {
  return nccl_call(__func__, [] { ++open_group().depth; });
}

ncclResult_t ncclGroupEnd() {
  return nccl_call(__func__, [] {
    Group& group = open_group();
    require(group.depth > 0, ncclInvalidUsage, "no group is open");
    if (--group.depth == 0) submit_group(std::exchange(group, {}));
  });
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Operation::all_reduce, from, to, count, type, op}, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Operation::reduce_scatter, from, to, count, type, op}, comm, stream);
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  return issue(__func__, {Operation::all_gather, from, to, count, type}, comm, stream);
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return issue(__func__, {Operation::broadcast, from, to, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclSend(const void* from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return issue(__func__, {Operation::send, from, nullptr, count, type, ncclSum, peer}, comm, stream);
}

ncclResult_t ncclRecv(void* to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  return issue(__func__, {Operation::receive, nullptr, to, count, type, ncclSum, peer}, comm, stream);
}
