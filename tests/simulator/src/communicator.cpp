// The life of an NCCL communicator.
#include "communicator.hpp"

#include <algorithm>
#include <set>

#include "numbers.hpp"
#include "rendezvous.hpp"

namespace weft::simulator::detail {
namespace {

void continue_call(ncclComm& comm) {
  if (comm.unfinished && (comm.error != ncclSuccess || comm.aborted || comm.unfinished())) comm.unfinished = nullptr;
}

template <class T>
Message message_of(const ncclComm& comm, T value) {
  Message message{.signature = text(comm.ranks), .bytes = std::vector<std::byte>(sizeof value)};
  store(message.bytes.data(), 0, value);
  return message;
}

/// Calls `then` with the value that each rank posts, once all have.
template <class T, class Then>
void await_everyone(ncclComm& comm, const std::string& topic, Then then) {
  comm.unfinished = [&comm, topic, then, own = text(comm.ranks)] {
    const auto messages = collect(topic, comm.everyone(), comm.rank);
    if (!messages) return false;
    std::vector<T> values;
    for (const auto& [signature, bytes] : *messages) {
      if (signature != own) fail(comm, text("ranks disagree on the size: ", own, " and ", signature));
      values.push_back(load<T>(bytes.data()));
    }
    then(values);
    return true;
  };
}

bool is_blocking(const ncclConfig_t* config, bool otherwise) {
  if (config == nullptr) return otherwise;
  const ncclConfig_t fresh = NCCL_CONFIG_INITIALIZER;
  require(config->magic == fresh.magic, ncclInvalidArgument, "the config did not start as NCCL_CONFIG_INITIALIZER");
  return config->blocking != 0;
}

struct RankInfo {
  Address home;
  std::int64_t gpu;
};

Communicator join(ncclComm identity) {
  require(identity.rank >= 0 && identity.rank < identity.ranks, ncclInvalidArgument, "no rank ", identity.rank, " of ",
          identity.ranks);
  if (identity.device < 0 || identity.device >= machine().config.devices) decline(cudaErrorInvalidDevice);
  forbid_during_capture();
  ncclComm* comm = communicators().add(std::move(identity));
  const std::string topic = comm->clique + " join";
  introduce(topic, comm->rank, comm->ranks,
            message_of(*comm, RankInfo{own_address(), machine().config.first_gpu + comm->device}));
  await_everyone<RankInfo>(*comm, topic, [comm](const std::vector<RankInfo>& infos) {
    std::set<std::int64_t> gpus;
    for (const RankInfo& info : infos) {
      comm->homes.push_back(info.home);
      if (!gpus.insert(info.gpu).second) fail(*comm, "two ranks share a device");
    }
  });
  return communicators().at(comm);
}

struct SplitArguments {
  int color;
  int key;
};

ncclComm_t make_child(const ncclComm& parent, const std::vector<SplitArguments>& splits, bool blocking) {
  const SplitArguments own = splits[static_cast<std::size_t>(parent.rank)];
  if (own.color == NCCL_SPLIT_NOCOLOR) return nullptr;
  ncclComm child{.clique = text(parent.clique, "/", parent.splits, ":", own.color),
                 .ranks = 0,
                 .device = parent.device,
                 .blocking = blocking};
  std::vector<int> members = parent.everyone();
  const auto split_of = [&](int rank) { return splits[static_cast<std::size_t>(rank)]; };
  std::erase_if(members, [&](int rank) { return split_of(rank).color != own.color; });
  std::ranges::sort(members, {}, [&](int rank) { return std::pair(split_of(rank).key, rank); });
  for (const int member : members) {
    if (member == parent.rank) child.rank = child.ranks;
    child.homes.push_back(parent.home_of(member));
    ++child.ranks;
  }
  return communicators().add(std::move(child));
}

// Finalize, destroy and abort all wait for the graphs in the real library.
void require_no_graphs(const ncclComm& comm) {
  require(comm.graph_token.use_count() == 1, ncclInvalidUsage,
          "would hang until every graph that captured the communicator is destroyed");
}

Frontier in_flight(const ncclComm& comm) {
  Frontier work = pending_work(comm.device);
  std::erase_if(work, [&](const auto& item) { return std::ranges::count(item->communicators, &comm) == 0; });
  return work;
}

void retire(const Communicator& comm) {
  comm->unfinished = nullptr;
  comm->last_launch.clear();
  communicators().remove(comm.get());
  machine().changed.notify_all();
}

}  // namespace

void fail(ncclComm& comm, const std::string& violation) {
  if (comm.error == ncclSuccess) report(text("NCCL rank ", comm.rank, ": ", violation));
  comm.error = ncclInvalidUsage;
}

ncclResult_t nccl_call(const char* name, const std::function<void()>& body) {
  return enter<ncclResult_t>(name, body, [](cudaError_t) { return ncclUnhandledCudaError; });
}

Communicator usable(ncclComm_t handle) {
  const Communicator& comm = communicators().at(handle);
  if (comm->error != ncclSuccess) decline(comm->error);
  require(!comm->unfinished, ncclInvalidArgument,
          "the last call is in progress and has not been polled to ncclSuccess");
  require(!comm->finalized, ncclInvalidArgument, "the communicator is finalized");
  return comm;
}

void settle(const std::vector<Communicator>& comms) {
  bool in_progress = false;
  for (const Communicator& comm : comms) {
    comm->polled = false;
    while (comm->blocking && comm->unfinished) {
      continue_call(*comm);
      if (comm->unfinished) wait_for_change("the other ranks");
    }
    if (comm->error != ncclSuccess) decline(comm->error);
    in_progress |= comm->unfinished != nullptr;
  }
  if (in_progress) decline(ncclInProgress);
}

}  // namespace weft::simulator::detail

using namespace weft::simulator::detail;

const char* ncclGetErrorString(ncclResult_t result) {
  static constexpr std::array texts{"no error",         "a CUDA call failed", "system error",  "internal error",
                                    "invalid argument", "invalid usage",      "a peer failed", "in progress"};
  return texts.at(result);
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return "see the simulator's violations"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return nccl_call(__func__, [&] {
    *id = {};
    fresh_clique().copy(id->internal, sizeof id->internal - 1);
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank, ncclConfig_t* config) {
  return nccl_call(__func__, [&] {
    id.internal[sizeof id.internal - 1] = '\0';
    require(id.internal[0] != '\0', ncclInvalidArgument, "the id did not come from ncclGetUniqueId");
    const Communicator joined = join({id.internal, rank, ranks, host_thread.device, is_blocking(config, true)});
    *comm = joined.get();
    settle_initialization(joined);
  });
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices) {
  return nccl_call(__func__, [&] {
    require(count > 0, ncclInvalidArgument, "no devices");
    const std::string clique = fresh_clique();
    std::vector<Communicator> joined;
    for (int rank = 0; rank < count; ++rank) {
      comms[rank] = joined.emplace_back(join({clique, rank, count, devices != nullptr ? devices[rank] : rank})).get();
    }
    settle(joined);
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* child, ncclConfig_t* config) {
  return nccl_call(__func__, [&] {
    const Communicator parent = usable(comm);
    const bool blocking = is_blocking(config, comm->blocking);
    forbid_during_capture();
    // The handle stays null until the parent has been polled to success.
    *child = nullptr;
    const std::string topic = text(comm->clique, " split ", ++comm->splits);
    for (const int peer : comm->everyone()) {
      post(comm->home_of(peer), {topic, comm->rank, peer}, message_of(*comm, SplitArguments{color, key}));
    }
    await_everyone<SplitArguments>(
        *comm, topic, [=](const std::vector<SplitArguments>& splits) { *child = make_child(*comm, splits, blocking); });
    settle_initialization(parent);
  });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* ranks) {
  return nccl_call(__func__, [&] { *ranks = usable(comm)->ranks; });
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return nccl_call(__func__, [&] { *rank = usable(comm)->rank; });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  return nccl_call(__func__, [&] {
    const Communicator self = communicators().at(comm);
    // The first poll never completes a call, so that a caller which does not loop is caught.
    const bool again = std::exchange(self->polled, true);
    if (again) continue_call(*self);
    *state = self->error == ncclSuccess && self->unfinished ? ncclInProgress : self->error;
    if (again && *state == ncclInProgress) let_others_run();
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return nccl_call(__func__, [&] {
    const Communicator self = usable(comm);
    require_no_graphs(*self);
    self->finalized = true;
    self->unfinished = [work = in_flight(*self)] { return advance(work); };
    settle({self});
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return nccl_call(__func__, [&] {
    if (comm == nullptr) return;
    const Communicator self = communicators().at(comm);
    require(!self->unfinished, ncclInvalidArgument,
            "the last call is in progress and has not been polled to ncclSuccess");
    require(self->error == ncclSuccess, ncclInvalidUsage, "a failed communicator must be aborted");
    require_no_graphs(*self);
    synchronize(in_flight(*self));
    retire(self);
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return nccl_call(__func__, [&] {
    if (comm == nullptr) return;
    const Communicator self = communicators().at(comm);
    self->aborted = true;
    ++machine().counters.aborts;
    retire(self);
    require_no_graphs(*self);
  });
}
