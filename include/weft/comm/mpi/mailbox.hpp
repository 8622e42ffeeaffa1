// A mailbox for each MPI rank. No call blocks inside MPI, so a rank that stalls holds up only its own messages.
#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "weft/comm/mpi/transport.hpp"
#include "weft/comm/threads/mailbox.hpp"

namespace weft::detail {

template <>
class MailboxesOf<Mpi> final : public Mailboxes {
 public:
  MailboxesOf(int nodes, const MpiOptions& options)
      : Mailboxes(checked_timeout(options.timeout, "MpiOptions::timeout")),
        piece_bytes_(std::min(checked_chunk_bytes(options.chunk_bytes, "MpiOptions::chunk_bytes"), Index{1} << 30)) {
    if (const int ranks = mpi::ranks_in(options.communicator); ranks != nodes) {
      fail("the coordinator, servers and workers need ", nodes, " MPI ranks, one each, but there ",
           ranks == 1 ? "is " : "are ", ranks);
    }
    int level = 0;
    MPI_Query_thread(&level);
    if (level < MPI_THREAD_SERIALIZED) {
      fail("a coordinator calls MPI on a thread of its own. Give MPI_THREAD_SERIALIZED to MPI_Init_thread");
    }
    rank_ = mpi::rank_in(options.communicator);
    MPI_Request request = MPI_REQUEST_NULL;
    mpi::check(MPI_Comm_idup(options.communicator, &communicator_, &request));
    require([&] { return is_complete(request); }, "the other ranks to construct their strategy");
    mpi::check(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
    senders_.resize(nodes);
  }
  ~MailboxesOf() override {
    if (!mpi::finalized()) MPI_Comm_free(&communicator_);
  }

  static int spare_nodes(int taken, const MpiOptions& options) { return mpi::ranks_in(options.communicator) - taken; }

  bool is_local(int node) const override { return node == rank_; }

  void send(int /*sender*/, int receiver, std::string bytes) override {
    const std::lock_guard lock(mutex_);
    mpi::check_not_finalized();
    Outgoing& message = outgoing_.emplace_back(Outgoing{std::move(bytes), {}});
    const Index size = std::ssize(message.bytes);
    for (Index at = 0; at < size || message.requests.empty(); at += piece_bytes_) {
      mpi::check(MPI_Isend(message.bytes.data() + at, static_cast<int>(std::min(piece_bytes_, size - at)), MPI_BYTE,
                           receiver, at + piece_bytes_ < size ? more_tag : last_tag, communicator_,
                           &message.requests.emplace_back()));
    }
    last_activity_ = Clock::now();
  }

  std::optional<Envelope> receive(int /*node*/, Clock::time_point deadline) override {
    if (!poll(deadline, [&] { return has_message(); })) return std::nullopt;
    Envelope message = std::move(arrived_.front());
    arrived_.pop_front();
    return message;
  }

  void flush() override {
    require([&] { return release_sent(), outgoing_.empty(); }, "its messages to be received");
  }

  void end_all(const std::string& reason) override {
    const std::lock_guard lock(mutex_);
    mpi::end_job(reason);
  }

 private:
  // A message is sent in pieces, whose tags say whether more follow.
  static constexpr int more_tag = 0;
  static constexpr int last_tag = 1;

  struct Outgoing {
    std::string bytes;
    std::vector<MPI_Request> requests;
  };
  struct Piece {
    std::string bytes;
    bool is_last;
    MPI_Request request;
  };
  struct Sender {
    std::list<Piece> pieces;  ///< Still being received.
    std::string message;      ///< The pieces of the next message that have arrived.
  };

  static bool is_complete(MPI_Request& request) {
    int done = 0;
    mpi::check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    return done != 0;
  }

  /// Polls `ready` until `deadline`, since MPI's own waits would spin. The sleep between polls grows with the time
  /// since the last message, so a busy rank answers soon and an idle one costs little.
  bool poll(Clock::time_point deadline, FunctionRef<bool()> ready) {
    using std::chrono::microseconds;
    for (std::unique_lock lock(mutex_); !ready(); lock.lock()) {
      const auto now = Clock::now();
      if (now >= deadline) return false;
      const auto pause = std::clamp<Clock::duration>((now - last_activity_) / 4, microseconds(20), microseconds(2000));
      lock.unlock();
      std::this_thread::sleep_for(pause);
    }
    return true;
  }

  void require(FunctionRef<bool()> ready, const char* awaited) {
    if (poll(Clock::now() + timeout(), ready)) return;
    end_all(text("MPI rank ", rank_, " timed out after ", timeout().count(), " ms, waiting for ", awaited));
  }

  /// On an oversubscribed host, MPI yields the core in each call that finds nothing. So this stops at the first
  /// complete message.
  bool has_message() {
    if (arrived_.empty()) assemble_messages();
    while (arrived_.empty() && accept_piece()) assemble_messages();
    if (arrived_.empty() || outgoing_.size() > 2 * senders_.size()) release_sent();
    return !arrived_.empty();
  }

  void release_sent() {
    outgoing_.remove_if([](Outgoing& message) {
      while (!message.requests.empty() && is_complete(message.requests.back())) message.requests.pop_back();
      return message.requests.empty();
    });
  }

  void assemble_messages() {
    for (int rank = 0; rank < std::ssize(senders_); ++rank) {
      auto& [pieces, message] = senders_[rank];
      for (; !pieces.empty() && is_complete(pieces.front().request); pieces.pop_front()) {
        message = message.empty() ? std::move(pieces.front().bytes) : std::move(message) + pieces.front().bytes;
        if (pieces.front().is_last) arrived_.push_back({rank, std::exchange(message, {})});
        last_activity_ = Clock::now();
      }
    }
  }

  bool accept_piece() {
    int found = 0;
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Status status;
    // A probe may make progress only after it has found nothing, so it takes two to be sure that nothing has come.
    for (int probe = 0; probe < 2 && found == 0; ++probe) {
      mpi::check(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator_, &found, &matched, &status));
    }
    if (found == 0) return false;
    int bytes = 0;
    mpi::check(MPI_Get_count(&status, MPI_BYTE, &bytes));
    Piece& piece = senders_[status.MPI_SOURCE].pieces.emplace_back(
        Piece{std::string(bytes, '\0'), status.MPI_TAG == last_tag, MPI_REQUEST_NULL});
    mpi::check(MPI_Imrecv(piece.bytes.data(), bytes, MPI_BYTE, &matched, &piece.request));
    last_activity_ = Clock::now();
    return true;
  }

  Index piece_bytes_;
  int rank_ = 0;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::mutex mutex_;  ///< Around every call of MPI.
  Clock::time_point last_activity_ = Clock::now();
  std::list<Outgoing> outgoing_;
  std::vector<Sender> senders_;
  std::deque<Envelope> arrived_;
};

}  // namespace weft::detail
