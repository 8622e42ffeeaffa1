// One rank of an NCCL communicator, and the steps that its calls share.
#pragma once

#include <numeric>

#include "sockets.hpp"
#include "stream.hpp"

struct ncclComm {
  std::string clique;
  int rank = 0;
  int ranks = 1;
  int device = 0;
  bool blocking = true;
  std::vector<weft::simulator::detail::Address> homes{};  ///< The process of each rank.
  bool finalized = false;
  bool aborted = false;
  ncclResult_t error = ncclSuccess;
  int splits = 0;
  int launches = 0;
  std::function<bool()> unfinished{};  ///< Continues the call in progress, and returns whether that is over.
  bool polled = false;
  /// Launches run in order whatever their streams, within each capture and outside any (null).
  std::map<std::shared_ptr<weft::simulator::detail::Capture>, weft::simulator::detail::Frontier> last_launch{};
  std::shared_ptr<const void> graph_token = std::make_shared<int>();  ///< Shared with each graph that captured it.

  [[nodiscard]] weft::simulator::detail::Address home_of(int peer) const {
    return homes.at(static_cast<std::size_t>(peer));
  }

  [[nodiscard]] std::vector<int> everyone() const {
    std::vector<int> all(static_cast<std::size_t>(ranks));
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
};

namespace weft::simulator::detail {

using Communicator = std::shared_ptr<ncclComm>;

inline auto& communicators() { return global<Handles<ncclComm, ncclInvalidArgument>>(); }

ncclResult_t nccl_call(const char* name, const std::function<void()>& body);

/// Reports a misuse that the real library would hang on, and leaves the communicator fit only to be aborted.
void fail(ncclComm& comm, const std::string& violation);

/// The communicator behind a handle, if it can take a new call.
Communicator usable(ncclComm_t handle);

/// Waits for the calls in progress on blocking communicators. Any others make this call return ncclInProgress.
void settle(const std::vector<Communicator>& comms);

/// Settles an initialization or a split, at the end of the group if the calling thread has one open.
void settle_initialization(const Communicator& comm);

}  // namespace weft::simulator::detail
