// A server: holds its share of each set of variables, and applies the pushes that the coordinator commits.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/parameter_server/partition.hpp"
#include "weft/parameter_server/protocol.hpp"

namespace weft::detail::ps {

class Server {
 public:
  explicit Server(int index) : index_(index) {}

  void add(std::shared_ptr<const Partition> partition, const Buffers& initial) {
    std::string state = partition->state_for(index_, initial);
    shards_.push_back({std::move(partition), std::move(state)});
  }

  /// Workers number their attempts afresh for each coordinator.
  void forget_attempts() { attempts_.clear(); }

  void answer(const Port& port, Message& request) {
    switch (request.kind) {
      case Kind::pull: {
        Attempt& attempt = attempt_of(request);
        if (!attempt.pulled_at) attempt.pulled_at = updates_;
        const Shard& shard = shards_.at(request.subject);
        std::string weights;
        weights.reserve(shard.partition->bytes(index_) + sizeof(Header));
        weights.append(shard.state, 0, shard.partition->bytes(index_));
        return port.send(request.sender, {Kind::weights}, std::move(weights));
      }
      case Kind::stage:
        port.send(request.sender, {Kind::staged});
        return attempt_of(request).pushes.push_back(std::move(request));
      case Kind::commit: {
        const std::int64_t staleness = commit(attempts_.at(port.roles().worker_node(request.subject)));
        return port.send(request.sender, {Kind::committed, request.subject, staleness});
      }
      case Kind::read:
        return port.send(request.sender, {Kind::state}, shards_.at(request.subject).state);
      case Kind::assign:
        shards_.at(request.subject).state = std::move(request.body);
        return port.send(request.sender, {Kind::state});
      default:
        fail("it was sent a message that is not for servers");
    }
  }

 private:
  struct Shard {
    std::shared_ptr<const Partition> partition;
    std::string state;
  };

  struct Attempt {
    std::int64_t number = 0;
    std::optional<std::int64_t> pulled_at;
    std::vector<Message> pushes;
  };

  /// The sender's current attempt. A new number discards the pushes of its previous attempt. Those can no longer be
  /// committed, since a worker gets no new task while its last is being committed.
  Attempt& attempt_of(const Message& request) {
    Attempt& attempt = attempts_[request.sender];
    if (attempt.number != request.number) attempt = {request.number, std::nullopt, {}};
    return attempt;
  }

  /// Applies the attempt's pushes, and returns its staleness: the number of updates since its first pull.
  std::int64_t commit(Attempt& attempt) {
    for (const Message& push : std::exchange(attempt.pushes, {})) apply(push, shards_.at(push.subject));
    const std::int64_t before = updates_++;
    return before - attempt.pulled_at.value_or(before);
  }

  void apply(const Message& push, Shard& shard) const {
    const Partition& partition = *shard.partition;
    const Index settings_offset = partition.plane_offset(index_, partition.planes());
    char* const next_settings = shard.state.data() + settings_offset;
    const std::string settings = shard.state.substr(settings_offset);
    const auto leaves = static_cast<int>(partition.leaves().size());
    std::vector<char*> planes(partition.planes());
    Index at = 0;
    Index among_parameters = 0;
    for (const Partition::Piece& piece : partition.pieces(index_)) {
      if (const Rule rule = partition.leaves()[piece.leaf].rule) {
        planes[0] = shard.state.data() + at;
        for (int plane = 1; plane < partition.planes(); ++plane)
          planes[plane] = shard.state.data() + partition.plane_offset(index_, plane) + among_parameters;
        rule({piece.leaf, leaves, piece.bytes, planes, push.body.data() + at, settings.data(), next_settings,
              push.learning_rate});
        among_parameters += piece.bytes;
      }
      at += piece.bytes;
    }
  }

  int index_;
  std::vector<Shard> shards_;
  std::map<int, Attempt> attempts_;  ///< The latest of each worker, by its node.
  std::int64_t updates_ = 0;
};

}  // namespace weft::detail::ps
