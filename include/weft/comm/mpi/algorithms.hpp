// Chooses the algorithm for each piece of a collective, and writes its schedule. The choice depends only on sizes,
// types and where the ranks run, and never on timing, so a run gives the same bits each time.
#pragma once

#include "weft/comm/mpi/blocks.hpp"
#include "weft/comm/mpi/butterfly.hpp"

namespace weft::detail::mpi {

class Algorithms {
 public:
  Algorithms(Workspace& space, const Group& group) : space_(space), schedule_(space.schedule), group_(group) {}

  void plan(const Collective& call, const Piece& piece) {
    if (members() == 1) return schedule_.copy(piece.input, piece.output, piece.bytes());
    switch (call.operation) {
      case Operation::all_reduce:
        return all_reduce(piece, call.reduction);
      case Operation::reduce_scatter:
        return reduce_scatter(piece, call.reduction);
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

  /// With `compares`, this is also the comparison of digests, and the group must be that of all ranks.
  void all_reduce_by_butterfly(const Piece& piece, Reduction reduction, bool compares) {
    Butterfly butterfly(space_, group_, piece, reduction, compares);
    piece.bytes() <= small_message ? butterfly.by_doubling() : butterfly.by_halving();
  }

  /// Whether an all-reduce does better to send each member its share directly. The shares must be worth a message each.
  /// It then saves rounds in a group of moderate size, and in any group it saves the bytes that a butterfly adds for
  /// spare members and for the partial sums of 16-bit floats.
  bool prefers_direct(const Piece& piece) const {
    if (piece.bytes() < members() * small_block) return false;
    const bool saves_rounds = members() > Butterfly::max_radix && members() <= most_direct_members;
    return saves_rounds || butterfly_size(members()) != members() || compute_type(piece.type) != piece.type;
  }

 private:
  /// About what a network moves in the time that it takes to start a message. Up to here, fewer messages matter more
  /// than fewer bytes.
  static constexpr Index small_message = Index{16} << 10;
  /// A block of this size takes about as long to send as its message takes to post.
  static constexpr Index small_block = Index{8} << 10;
  static constexpr int most_direct_members = 32;
  /// Bruck's all-to-all forwards a block up to log2(members) times, so it pays only for much smaller blocks.
  static constexpr Index small_forwarded_block = Index{1} << 10;

  int members() const { return group_.members(); }
  bool has_native() const { return group_.native != MPI_COMM_NULL; }

  void all_reduce(const Piece& piece, Reduction reduction) {
    if (has_native() && piece.bytes() > small_message && native_type(piece.type, reduction) != MPI_DATATYPE_NULL) {
      return all_reduce_natively(piece);
    }
    if (prefers_direct(piece)) return all_reduce_directly(piece, reduction);
    all_reduce_by_butterfly(piece, reduction, false);
  }

  /// Never in place, for which Open MPI falls back on a tree that sends the whole array at each level.
  void all_reduce_natively(const Piece& piece) {
    const char* input = piece.input;
    if (input == piece.output) {
      char* const copy = space_.work.at_least(piece.bytes());
      schedule_.copy(piece.input, copy, piece.bytes());
      input = copy;
    }
    schedule_.call_native({Operation::all_reduce, group_.native, input, piece.output, static_cast<int>(piece.count),
                           native_type(piece.type, Reduction::sum)});
    schedule_.wait();
  }

  /// A reduce-scatter and then an all-gather, each with a message to every member. The shares need not be equal.
  void all_reduce_directly(const Piece& piece, Reduction reduction) {
    const Index width = size_of(piece.type);
    const auto start = [&](int member) { return piece.count * member / members() * width; };
    const auto bytes = [&](int member) { return start(member + 1) - start(member); };
    const Index share = bytes(group_.self);
    char* const result = piece.output + start(group_.self);
    char* const inbox = space_.inbox.at_least(members() * share);
    for (int step = 1; step < members(); ++step) {
      const int peer = group_.after(step);
      schedule_.receive(group_.ranks[peer], inbox + peer * share, share);
      schedule_.send(group_.ranks[peer], piece.input + start(peer), bytes(peer));
    }
    schedule_.wait();
    combine_blocks({piece.input + start(group_.self), result, share / width, piece.type}, inbox, reduction);
    for (int step = 1; step < members(); ++step) {
      const int peer = group_.after(step);
      schedule_.receive(group_.ranks[peer], piece.output + start(peer), bytes(peer));
      schedule_.send(group_.ranks[peer], result, share);
    }
    schedule_.wait();
  }

  /// An all-to-all and then a local reduction, which serves every type. Open MPI's own non-blocking reduce-scatter
  /// would reduce all the blocks on one rank.
  void reduce_scatter(const Piece& piece, Reduction reduction) {
    char* const inbox = space_.inbox.at_least(members() * piece.bytes());
    const BlockExchange blocks{piece.input, piece.input_stride, inbox, piece.bytes(), piece.bytes()};
    exchange(blocks, false);
    combine_blocks({blocks.input_for(group_.self), piece.output, piece.count, piece.type}, inbox, reduction);
  }

  /// Combines this member's block, `own.input`, with the others' in `inbox`, in order of rank.
  void combine_blocks(const Segment& own, const char* inbox, Reduction reduction) {
    schedule_.combine(own, reduction, members(), [&](int member) -> const void* {
      return member == group_.self ? own.input : inbox + member * own.block_bytes();
    });
  }

  void all_to_all(const Piece& piece, Index input_stride) {
    exchange({piece.input, input_stride, piece.output, piece.output_stride, piece.bytes()}, true);
  }

  void exchange(const BlockExchange& blocks, bool needs_own_block) {
    const bool gathers = blocks.input_stride == 0;
    const bool is_small = blocks.bytes <= (gathers ? small_block : small_forwarded_block);
    // Up to three members, Bruck's algorithms save no message.
    if (is_small && members() > 3) {
      return gathers ? all_gather_by_bruck(space_, group_, blocks) : all_to_all_by_bruck(space_, group_, blocks);
    }
    if (!is_small && has_native()) return exchange_natively(space_, group_, blocks);
    if (needs_own_block) schedule_.copy(blocks.input_for(group_.self), blocks.output_from(group_.self), blocks.bytes);
    exchange_directly(schedule_, group_, blocks);
  }

  void broadcast(const Piece& piece, int root) {
    if (!has_native()) return broadcast_down_tree(piece, root);
    if (group_.self == root) schedule_.copy(piece.input, piece.output, piece.bytes());
    schedule_.call_native(
        {Operation::broadcast, group_.native, nullptr, piece.output, static_cast<int>(piece.bytes()), MPI_BYTE, root});
    schedule_.wait();
  }

  /// Sends down a binary tree. Successive pieces are pipelined through its levels.
  void broadcast_down_tree(const Piece& piece, int root) {
    const int place = group_.after(-root);
    const auto rank_at = [&](int other) { return group_.ranks[(root + other) % members()]; };
    if (place > 0) {
      schedule_.receive(rank_at((place - 1) / 2), piece.output, piece.bytes());
      schedule_.wait();
    }
    for (const int child : {2 * place + 1, 2 * place + 2}) {
      if (child < members()) schedule_.send(rank_at(child), place == 0 ? piece.input : piece.output, piece.bytes());
    }
    if (place == 0) schedule_.copy(piece.input, piece.output, piece.bytes());
    schedule_.wait();
  }

  void send_to_one(const Piece& piece, int sender, int receiver) {
    const int self = group_.self;
    if (self == sender && self == receiver) return schedule_.copy(piece.input, piece.output, piece.bytes());
    if (self == sender) schedule_.send(group_.ranks[receiver], piece.input, piece.bytes());
    if (self == receiver) schedule_.receive(group_.ranks[sender], piece.output, piece.bytes());
    schedule_.wait();
  }

  void permute(const Piece& piece, Route route) {
    schedule_.receive(group_.ranks[route.source_of(group_.self, members())], piece.output, piece.bytes());
    schedule_.send(group_.ranks[route.target_of(group_.self, members())], piece.input, piece.bytes());
    schedule_.wait();
  }

  Workspace& space_;
  Schedule& schedule_;
  const Group& group_;
};

}  // namespace weft::detail::mpi
