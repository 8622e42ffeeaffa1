// Each collective as steps inside a process and steps across processes, arranged to send the least between processes.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "weft/comm/buckets.hpp"
#include "weft/comm/nested/levels.hpp"

namespace weft::detail {

class HierarchicalCollectives {
 public:
  HierarchicalCollectives(Levels& levels, Index chunk_bytes) : levels_(levels), chunk_bytes_(chunk_bytes) {}

  void perform(const Collective& call) {
    join(call);
    if (outer_.members == 1) return levels_.inside(call, call.segments);
    cut(call);
    perform_pieces(call);
  }

  /// As `perform`, unless it returns true. The steps between processes are then in flight, and `finish` must follow,
  /// with the same call. Both ways cut the call alike, and so give the same bits.
  bool start(const Collective& call) {
    join(call);
    if (outer_.members == 1 || !crosses_in_one_step(call.operation)) return perform(call), false;
    cut(call);
    std::size_t count = 0;
    for (; const auto piece = buckets_.next(); ++count) {
      if (count == crossing_.size()) crossing_.emplace_back();
      const Segment crossing = send(call.operation, *piece, crossing_[count]);
      if (!levels_.start_across(step(call.operation), crossing) && count == 0) {
        receive(call.operation, *piece, crossing_[0].data());
        return perform_pieces(call), false;
      }
      buckets_.discard_output();
    }
    return count > 0;
  }

  void finish(const Collective& call) {
    levels_.finish_across();
    cut(call);
    buckets_.skip_inputs();
    for (std::size_t i = 0; const auto piece = buckets_.next(); ++i)
      receive(call.operation, *piece, crossing_[i].data());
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

  void join(const Collective& call) {
    inner_ = place_in(levels_.inner(), call.axes);
    outer_ = place_in(levels_.outer(), call.axes);
    axes_ = call.axes;
    reduction_ = call.reduction;
  }

  void cut(const Collective& call) {
    const Index share = std::min(chunk_bytes_, Buckets::budget / members() / levels_.inner().topology().replicas());
    buckets_.begin(call, members(), self(), call.operation == Operation::all_reduce ? share * inner_.members : share);
  }

  void perform_pieces(const Collective& call) {
    while (const auto piece = buckets_.next()) {
      if (crosses_in_one_step(call.operation)) {
        levels_.across(step(call.operation), send(call.operation, *piece, crossing_[0]));
        receive(call.operation, *piece, crossing_[0].data());
      } else if (call.operation == Operation::all_to_all) {
        all_to_all(*piece);
      } else if (call.operation == Operation::broadcast) {
        broadcast(*piece, call.root, call.receiver);
      } else {
        permute(*piece, call.route);
      }
    }
  }

  /// These carry gradients and weights. Each is `send`, the same operation across processes, and `receive`.
  static bool crosses_in_one_step(Operation operation) {
    return reduces(operation) || operation == Operation::all_gather;
  }

  /// Returns this replica's segment of the step across processes. All of it is in `scratch`, with the output first.
  Segment send(Operation operation, const Piece& piece, Scratch& scratch) {
    if (operation == Operation::all_reduce) {
      const Index share = ceil_div(piece.count, inner_.members);
      char* const sums = scratch.at_least(share * size_of(piece.type));
      levels_.inside(step(Operation::reduce_scatter), {piece.input, sums, share, piece.type});
      return {sums, sums, share, piece.type};
    }
    char* const output = scratch.at_least((outer_.members + 1) * piece.bytes());
    char* const input = output + (operation == Operation::all_gather ? outer_.members : 1) * piece.bytes();
    if (operation == Operation::all_gather) {
      std::memcpy(input, piece.input, piece.bytes());
    } else {
      for_each_process(operation, piece, piece.input, inner_.members * piece.bytes(), input, piece.bytes());
    }
    return {input, output, piece.count, piece.type};
  }

  /// Fills the piece's output from that of the step across processes.
  void receive(Operation operation, const Piece& piece, const char* arrived) {
    if (operation == Operation::all_reduce) {
      const Index share = ceil_div(piece.count, inner_.members);
      levels_.inside(step(Operation::all_gather), {arrived, piece.output, share, piece.type});
    } else if (operation == Operation::all_gather) {
      for_each_process(operation, piece, arrived, piece.bytes(), piece.output, inner_.members * piece.bytes());
    } else {
      std::memcpy(piece.output, arrived, piece.bytes());
    }
  }

  void all_to_all(const Piece& piece) {
    char* const rows = crossing_[0].at_least(members() * piece.bytes());
    const Index row = inner_.members * piece.bytes();
    for_each_process(Operation::all_to_all, piece, piece.input, row, rows, row);
    levels_.across(step(Operation::all_to_all), {rows, piece.output, inner_.members * piece.count, piece.type});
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
  void permute(const Piece& piece, Route route) {
    char* const blocks = crossing_[0].at_least(members() * piece.bytes());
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
  /// What one level hands to the other. A blocking call reuses the first, and a call in flight has one for each piece.
  std::vector<Scratch> crossing_ = std::vector<Scratch>(1);
  std::vector<Segment> segments_;
  std::vector<Need> needs_;
};

}  // namespace weft::detail
