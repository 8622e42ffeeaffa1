// Each collective as steps inside a process and steps across processes, arranged to send the least between processes.
#pragma once

#include <algorithm>
#include <vector>

#include "weft/comm/buckets.hpp"
#include "weft/comm/nested/levels.hpp"

namespace weft::detail {

class HierarchicalCollectives {
 public:
  HierarchicalCollectives(Levels& levels, Index chunk_bytes) : levels_(levels), chunk_bytes_(chunk_bytes) {}

  void perform(const Collective& call) {
    inner_ = place_in(levels_.inner(), call.axes);
    outer_ = place_in(levels_.outer(), call.axes);
    axes_ = call.axes;
    reduction_ = call.reduction;
    if (outer_.members == 1) return levels_.inside(call, call.segments);
    const Index share = std::min(chunk_bytes_, Buckets::budget / members() / levels_.inner().topology().replicas());
    const Index limit = call.operation == Operation::all_reduce ? share * inner_.members : share;
    buckets_.begin(call, members(), self(), limit);
    while (const auto piece = buckets_.next()) perform(call, *piece);
  }

 private:
  struct Place {
    int members = 1;
    int self = 0;
  };

  static Place place_in(const Communicator& link, MeshAxes axes) {
    return {link.topology().group_size(axes), link.topology().index_in_group(link.rank(), axes)};
  }

  int members() const { return outer_.members * inner_.members; }
  int self() const { return outer_.self * inner_.members + inner_.self; }

  Collective step(Operation operation, int root = 0, int receiver = Collective::everyone, Route route = {}) const {
    return {{}, reduction_, axes_, operation, root, receiver, route};
  }

  void perform(const Collective& call, const Piece& piece) {
    char* const between = between_.at_least((call.operation == Operation::all_reduce ? 1 : members()) * piece.bytes());
    const Index row = inner_.members * piece.bytes();
    switch (call.operation) {
      case Operation::all_reduce: {
        const Index share = ceil_div(piece.count, inner_.members);
        levels_.inside(step(Operation::reduce_scatter), {piece.input, between, share, piece.type});
        levels_.across(step(Operation::all_reduce), {between, between, share, piece.type});
        return levels_.inside(step(Operation::all_gather), {between, piece.output, share, piece.type});
      }
      case Operation::reduce_scatter:
        for_each_process(call.operation, piece, piece.input, row, between, piece.bytes());
        return levels_.across(step(call.operation), {between, piece.output, piece.count, piece.type});
      case Operation::all_gather:
        levels_.across(step(call.operation), {piece.input, between, piece.count, piece.type});
        return for_each_process(call.operation, piece, between, piece.bytes(), piece.output, row);
      case Operation::all_to_all:
        for_each_process(call.operation, piece, piece.input, row, between, row);
        return levels_.across(step(call.operation), {between, piece.output, inner_.members * piece.count, piece.type});
      case Operation::broadcast:
        return broadcast(piece, call.root, call.receiver);
      case Operation::permute:
        return permute(piece, call.route, between);
      case Operation::barrier:
        return;
    }
  }

  /// Performs one step inside the process, with a segment for each process of the group.
  void for_each_process(Operation operation, const Piece& piece, const char* input, Index input_stride, char* output,
                        Index output_stride) {
    segments_.clear();
    for (int process = 0; process < outer_.members; ++process) {
      segments_.push_back({input + process * input_stride, output + process * output_stride, piece.count, piece.type});
    }
    levels_.inside(step(operation), segments_);
  }

  /// The replicas with the root's index within their process broadcast across processes, and then each inside its own.
  void broadcast(const Piece& piece, int root, int receiver) {
    const int n = inner_.members;
    const bool to_all = receiver == Collective::everyone;
    levels_.across(step(Operation::broadcast, root / n, to_all ? receiver : receiver / n),
                   {piece.input, piece.output, inner_.self == root % n ? piece.count : 0, piece.type});
    if (!to_all && receiver / n != outer_.self) return;
    levels_.inside(step(Operation::broadcast, root % n, to_all ? receiver : receiver % n),
                   {piece.output, piece.output, piece.count, piece.type});
  }

  /// All-gathers the blocks inside each process. Each replica can then send any of them to the replica with its own
  /// index in another process. That takes one shift across processes for each distance that some block travels: at most
  /// two, if the route is itself a shift.
  void permute(const Piece& piece, Route route, char* blocks) {
    levels_.inside(step(Operation::all_gather), {piece.input, blocks, piece.count, piece.type});
    const int n = inner_.members;
    const auto distance_to = [&](int member) {
      return (member / n - route.source_of(member, members()) / n + outer_.members) % outer_.members;
    };
    needs_.assign(outer_.members, Need::none);
    for (int member = 0; member < members(); ++member) {
      Need& need = needs_[distance_to(member)];
      need = std::max(need, member % n == inner_.self ? Need::here : Need::elsewhere);
    }
    for (int distance = 0; distance < outer_.members; ++distance) {
      if (needs_[distance] == Need::none) continue;
      const int target = (self() + distance * n) % members();
      const char* const sent = blocks + route.source_of(target, members()) % n * piece.bytes();
      char* const received = distance == distance_to(self()) ? piece.output : blocks + n * piece.bytes();
      levels_.across(step(Operation::permute, 0, Collective::everyone, Route::shift(distance)),
                     {sent, received, needs_[distance] == Need::here ? piece.count : 0, piece.type});
    }
  }

  /// Who receives a block from some distance: no replica, only those with another index in their process, or some with
  /// this index.
  enum class Need : char { none, elsewhere, here };

  Levels& levels_;
  Index chunk_bytes_;
  Place inner_;
  Place outer_;
  MeshAxes axes_ = 0;
  Reduction reduction_ = Reduction::sum;
  Buckets buckets_{Buckets::Mode::stage};
  Scratch between_;  ///< What one level hands to the other.
  std::vector<Segment> segments_;
  std::vector<Need> needs_;
};

}  // namespace weft::detail
