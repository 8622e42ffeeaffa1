// The collectives, built on point-to-point messages. MPI's own cannot time out while they block, have no 16-bit floats,
// lose NaNs and saturate 8-bit sums. These reduce with the same code and in the same order as `Threads`, so they give
// the same bits.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "weft/comm/buckets.hpp"
#include "weft/comm/combine.hpp"
#include "weft/comm/mpi/digest_exchange.hpp"

namespace weft::detail::mpi {

class Collectives {
 public:
  Collectives(PointToPoint& p2p, const Topology& topology, Index chunk_bytes)
      : p2p_(p2p), topology_(topology), chunk_bytes_(chunk_bytes) {
    group_.reserve(p2p.ranks());
    copies_.reserve(p2p.ranks());
  }

  void perform(const Collective& call) {
    select_group(call.axes);
    const Index message = std::min(chunk_bytes_, Buckets::budget / members());
    const Index limit = call.operation == Operation::all_reduce ? message * members() : message;
    buckets_.for_each(call, members(), self_, limit, [&](const Piece& piece) { perform(call, piece); });
  }

  /// If `call` is an all-reduce that fits the payload of `exchange`, copies its inputs there and returns their bytes.
  /// Otherwise returns 0.
  Index pack_payload(const Collective& call, DigestExchange& exchange) const {
    if (call.operation != Operation::all_reduce) return 0;
    Index bytes = 0;
    for (const Segment& segment : call.segments) bytes += padded(segment);
    if (bytes > std::min(exchange.capacity(), chunk_bytes_)) return 0;
    char* cursor = exchange.payload();
    for (const Segment& segment : call.segments) {
      copy(segment.input, cursor, segment.block_bytes());
      cursor += padded(segment);
    }
    return bytes;
  }

  /// Finishes that all-reduce, once the payloads have been exchanged.
  void reduce_payloads(const Collective& call, const DigestExchange& exchange) {
    select_group(call.axes);
    Index offset = 0;
    for (const Segment& segment : call.segments) {
      reduce(segment, call.reduction, [&](int member) { return exchange.payload_of(group_[member]) + offset; });
      offset += padded(segment);
    }
  }

 private:
  static Index padded(const Segment& segment) { return round_up(segment.block_bytes(), DigestExchange::alignment); }

  static void copy(const void* from, void* to, Index bytes) {
    if (from != to && bytes > 0) std::memcpy(to, from, bytes);
  }

  int members() const { return static_cast<int>(group_.size()); }

  void select_group(MeshAxes axes) {
    if (!group_.empty() && axes == axes_) return;
    axes_ = axes;
    self_ = topology_.index_in_group(p2p_.rank(), axes);
    group_.resize(topology_.group_size(axes));
    for (int member = 0; member < members(); ++member) {
      group_[member] = topology_.group_member(p2p_.rank(), axes, member);
    }
  }

  void perform(const Collective& call, const Piece& piece) {
    switch (call.operation) {
      case Operation::all_reduce:
        return all_reduce(piece, call.reduction);
      case Operation::reduce_scatter:
        return reduce_scatter(piece.output, piece.type, call.reduction, [&](int member) {
          return Block{piece.input + member * piece.input_stride, piece.count};
        });
      case Operation::all_gather:
        return all_to_all(piece, 0);
      case Operation::all_to_all:
        return all_to_all(piece, piece.input_stride);
      case Operation::broadcast:
        return call.receiver == Collective::everyone ? broadcast(piece, call.root)
                                                     : send_to_one(piece, call.root, call.receiver);
      case Operation::permute:
        return permute(piece, call.route);
      case Operation::barrier:
        return;
    }
  }

  struct Block {
    const char* input;
    Index count;
  };

  /// Calls `post` for every other member, and waits for the messages. Each member starts with the one after it, so that
  /// they do not all send to one rank at once.
  template <class Post>
  void with_each_peer(const Post& post) {
    for (int step = 1; step < members(); ++step) post((self_ + step) % members());
    p2p_.wait_all();
  }

  template <class InputOf>
  void reduce(const Segment& result, Reduction reduction, const InputOf& input_of) {
    copies_.clear();
    for (int member = 0; member < members(); ++member) {
      copies_.push_back({input_of(member), result.output, result.count, result.type});
    }
    combine_copies(copies_, reduction, 0, result.count);
  }

  template <class BlockFor>
  void reduce_scatter(char* output, DType type, Reduction reduction, const BlockFor& block_for) {
    const Block own = block_for(self_);
    const Index bytes = own.count * size_of(type);
    char* const inbox = inbox_.at_least(members() * bytes);
    with_each_peer([&](int peer) {
      p2p_.receive(group_[peer], inbox + peer * bytes, bytes);
      p2p_.send(group_[peer], block_for(peer).input, block_for(peer).count * size_of(type));
    });
    reduce({nullptr, output, own.count, type}, reduction,
           [&](int member) { return member == self_ ? own.input : inbox + member * bytes; });
  }

  /// A reduce-scatter and then an all-gather. Each element is reduced by one member, so all end with the same bits.
  void all_reduce(const Piece& piece, Reduction reduction) {
    const Index width = size_of(piece.type);
    const auto start = [&](int member) { return piece.count * member / members() * width; };
    const auto bytes = [&](int member) { return start(member + 1) - start(member); };
    reduce_scatter(piece.output + start(self_), piece.type, reduction,
                   [&](int member) { return Block{piece.input + start(member), bytes(member) / width}; });
    with_each_peer([&](int peer) {
      p2p_.receive(group_[peer], piece.output + start(peer), bytes(peer));
      p2p_.send(group_[peer], piece.output + start(self_), bytes(self_));
    });
  }

  void all_to_all(const Piece& piece, Index input_stride) {
    copy(piece.input + self_ * input_stride, piece.output + self_ * piece.output_stride, piece.bytes());
    with_each_peer([&](int peer) {
      p2p_.receive(group_[peer], piece.output + peer * piece.output_stride, piece.bytes());
      p2p_.send(group_[peer], piece.input + peer * input_stride, piece.bytes());
    });
  }

  /// Sends down a binary tree. Successive pieces are pipelined through its levels.
  void broadcast(const Piece& piece, int root) {
    const int place = (self_ - root + members()) % members();
    const auto rank_at = [&](int other) { return group_[(root + other) % members()]; };
    if (place > 0) {
      p2p_.receive(rank_at((place - 1) / 2), piece.output, piece.bytes());
      p2p_.wait_all();
    }
    for (const int child : {2 * place + 1, 2 * place + 2}) {
      if (child < members()) p2p_.send(rank_at(child), place == 0 ? piece.input : piece.output, piece.bytes());
    }
    if (place == 0) copy(piece.input, piece.output, piece.bytes());
    p2p_.wait_all();
  }

  void send_to_one(const Piece& piece, int sender, int receiver) {
    if (self_ == sender && self_ == receiver) return copy(piece.input, piece.output, piece.bytes());
    if (self_ == sender) p2p_.send(group_[receiver], piece.input, piece.bytes());
    if (self_ == receiver) p2p_.receive(group_[sender], piece.output, piece.bytes());
    p2p_.wait_all();
  }

  void permute(const Piece& piece, Route route) {
    p2p_.receive(group_[route.source_of(self_, members())], piece.output, piece.bytes());
    p2p_.send(group_[route.target_of(self_, members())], piece.input, piece.bytes());
    p2p_.wait_all();
  }

  PointToPoint& p2p_;
  const Topology& topology_;
  Index chunk_bytes_;
  MeshAxes axes_ = 0;
  std::vector<int> group_;  ///< The ranks of this one's group along `axes_`.
  int self_ = 0;
  Buckets buckets_{Buckets::Mode::lend};
  Scratch inbox_;
  std::vector<Segment> copies_;
};

}  // namespace weft::detail::mpi
