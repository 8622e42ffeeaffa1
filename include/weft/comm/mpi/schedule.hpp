// One rank's part in a collective, as a list of steps. An algorithm writes the list, and `advance` runs it as far as it
// can without waiting. So one implementation serves both blocking calls and those that overlap with computation.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <variant>
#include <vector>

#include "weft/comm/buckets.hpp"
#include "weft/comm/combine.hpp"
#include "weft/comm/digest.hpp"
#include "weft/comm/mpi/native.hpp"

namespace weft::detail::mpi {

enum class Status { pending, done, mismatched };

class Schedule {
 public:
  /// The most data that can travel with a digest. Every receive of a digest has room for this much, so that it
  /// completes whatever call the sender is in.
  static constexpr Index max_payload = Index{256} << 10;
  /// The most digests that are sent, or received, between two waits.
  static constexpr int max_digests = 3;

  Schedule(PointToPoint& p2p, Index chunk_bytes) : p2p_(p2p), chunk_bytes_(chunk_bytes) {}

  void clear() {
    steps_.clear();
    operands_.clear();
    next_ = 0;
    digests_sent_ = digests_received_ = 0;
  }

  void send(int peer, const char* from, Index bytes) {
    for (Index at = 0; at < bytes; at += chunk_bytes_) add(Send{peer, from + at, std::min(chunk_bytes_, bytes - at)});
  }
  void receive(int peer, char* to, Index bytes) {
    for (Index at = 0; at < bytes; at += chunk_bytes_) add(Receive{peer, to + at, std::min(chunk_bytes_, bytes - at)});
  }
  void call_native(const NativeCall& call) { add(call); }
  /// The steps after this run once the sends, receives and native calls before it are complete. The digests that were
  /// received have then been merged into the summary.
  void wait() {
    add(Wait{});
    for (int slot = 0; slot < digests_received_; ++slot) add(MergeDigest{inbox(slot)});
    digests_sent_ = digests_received_ = 0;
  }

  void convert(const char* from, DType from_type, char* to, DType to_type, Index count) {
    if (from != to && count > 0) add(Convert{from, to, count, from_type, to_type});
  }
  void copy(const char* from, char* to, Index bytes) { convert(from, DType::u8, to, DType::u8, bytes); }

  /// Combines the arrays `input_of(0)` to `input_of(inputs - 1)`, in that order, into `result.output`.
  template <class InputOf>
  void combine(const Segment& result, Reduction reduction, int inputs, const InputOf& input_of) {
    if (result.count == 0) return;
    add(Combine{operands_.size(), static_cast<std::size_t>(inputs), reduction});
    for (int i = 0; i < inputs; ++i) operands_.push_back({input_of(i), result.output, result.count, result.type});
  }

  /// Starts the summary of a new comparison from this rank's `digest`.
  void set_digest(Digest digest) { summary_ = {digest, p2p_.rank()}; }
  const DigestSummary& summary() const { return summary_; }

  /// Sends the summary so far, followed by `bytes` of payload.
  void send_with_digest(int peer, const char* payload, Index bytes) {
    add(SendWithDigest{peer, outbox(digests_sent_++), payload, bytes});
  }
  /// Receives such a message. Returns where its payload will be, until the next round of receives.
  const char* receive_with_digest(int peer) {
    char* const message = inbox(digests_received_++);
    add(ReceiveWithDigest{peer, message});
    return message + sizeof summary_;
  }
  /// Ends the schedule here unless all the digests in the summary are equal.
  void stop_on_mismatch() { add(StopOnMismatch{}); }

  /// Runs steps until one would have to wait.
  Status advance() {
    for (; next_ < steps_.size(); ++next_) {
      const Step& step = steps_[next_];
      if (std::holds_alternative<Wait>(step) && !p2p_.test()) return Status::pending;
      if (std::holds_alternative<StopOnMismatch>(step) && !summary_.unanimous()) return Status::mismatched;
      std::visit([&](const auto& action) { run(action); }, step);
    }
    return Status::done;
  }

 private:
  struct Send {
    int peer;
    const char* from;
    Index bytes;
  };
  struct Receive {
    int peer;
    char* to;
    Index bytes;
  };
  struct Convert {
    const char* from;
    char* to;
    Index count;
    DType from_type;
    DType to_type;
  };
  struct Combine {
    std::size_t first_operand;
    std::size_t operands;
    Reduction reduction;
  };
  struct SendWithDigest {
    int peer;
    char* message;
    const char* payload;
    Index bytes;
  };
  struct ReceiveWithDigest {
    int peer;
    char* message;
  };
  struct MergeDigest {
    const char* message;
  };
  struct StopOnMismatch {};
  struct Wait {};
  using Step = std::variant<Send, Receive, NativeCall, Convert, Combine, SendWithDigest, ReceiveWithDigest, MergeDigest,
                            StopOnMismatch, Wait>;

  static constexpr Index slot_bytes = sizeof(DigestSummary) + max_payload;
  char* outbox(int slot) const { return slots_.get() + slot * slot_bytes; }
  char* inbox(int slot) const { return outbox(max_digests + slot); }

  void add(const Step& step) { steps_.push_back(step); }

  void run(const Send& step) { p2p_.send(step.peer, step.from, step.bytes); }
  void run(const Receive& step) { p2p_.receive(step.peer, step.to, step.bytes); }
  void run(const NativeCall& step) { step.post(p2p_.new_request()); }
  static void run(const Convert& step) {
    convert_elements(step.from, step.from_type, step.to, step.to_type, step.count);
  }
  void run(const Combine& step) {
    if (!summary_.unanimous()) return;  // What has arrived belongs to another call.
    const std::span<const Segment> operands(&operands_[step.first_operand], step.operands);
    combine_copies(operands, step.reduction, 0, operands[0].count);
  }
  void run(const SendWithDigest& step) {
    std::memcpy(step.message, &summary_, sizeof summary_);
    std::copy_n(step.payload, step.bytes, step.message + sizeof summary_);
    p2p_.send(step.peer, step.message, Index{sizeof summary_} + step.bytes, PointToPoint::Tag::digest);
  }
  void run(const ReceiveWithDigest& step) {
    p2p_.receive(step.peer, step.message, slot_bytes, PointToPoint::Tag::digest);
  }
  void run(const MergeDigest& step) {
    DigestSummary arrived;
    std::memcpy(static_cast<void*>(&arrived), step.message, sizeof arrived);
    summary_.merge(arrived);
  }
  static void run(StopOnMismatch /*step*/) {}
  static void run(Wait /*step*/) {}

  PointToPoint& p2p_;
  Index chunk_bytes_;
  std::vector<Step> steps_;
  std::vector<Segment> operands_;
  std::size_t next_ = 0;
  DigestSummary summary_;
  int digests_sent_ = 0;  ///< Since the last wait that was added.
  int digests_received_ = 0;
  /// Not initialized, so that the pages which no payload reaches take no memory.
  std::unique_ptr<char[]> slots_ = std::make_unique_for_overwrite<char[]>(2 * slot_bytes * max_digests);
};

/// What an algorithm writes its steps to and works in. It sizes each scratch buffer once, before a step refers to it.
struct Workspace {
  Schedule schedule;
  Scratch work = {};
  Scratch inbox = {};
};

}  // namespace weft::detail::mpi
