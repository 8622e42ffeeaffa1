// All-reduces in a logarithmic number of rounds. In round k, members whose places differ in bit k exchange data.
#pragma once

#include <bit>
#include <utility>

#include "weft/comm/mpi/groups.hpp"
#include "weft/comm/mpi/schedule.hpp"

namespace weft::detail::mpi {

/// Both algorithms sum neighbours first, as in (0 + 1) + (2 + 3), so they give the same bits as each other on every
/// member. If the group is not a power of two, its first members form pairs: the odd one of each, the spare, hands its
/// data to the even one and later gets the result from it.
///
/// With `compares`, the same messages carry the summary of the digests, and a mismatch stops every member before it has
/// written any output. Who sends a digest to whom depends only on the group, so members in different calls still meet.
class Butterfly {
 public:
  Butterfly(Workspace& space, const Group& group, const Piece& piece, Reduction reduction, bool compares)
      : space_(space),
        schedule_(space.schedule),
        group_(group),
        piece_(piece),
        reduction_(reduction),
        compares_(compares),
        wide_(compute_type(piece.type)),
        places_(static_cast<int>(std::bit_floor(group.ranks.size()))),
        pairs_(group.members() - places_),
        place_(is_paired() ? group.self / 2 : group.self - pairs_) {}

  /// Recursive doubling: log2(members) rounds, each of the whole array. For small arrays.
  void by_doubling() {
    const Range all{0, piece_.count};
    begin(space_.work.at_least(wide_bytes(all)), all);
    if (is_spare()) {
      sums_ = await(partner(), all);
    } else {
      for (int bit = 1; bit < places_; bit *= 2) exchange_and_combine(bit, all, all);
      if (is_paired()) send_and_wait(partner(), all);
    }
    write_output(all);
  }

  /// Rabenseifner's algorithm: a reduce-scatter by recursive halving, and then an all-gather that retraces it. It takes
  /// twice the rounds, but sends the array only twice in all.
  void by_halving() {
    const Range all{0, piece_.count};
    const bool sums_in_output = !compares_ && wide_ == piece_.type;
    begin(sums_in_output ? piece_.output : space_.work.at_least(wide_bytes(all)),
          is_paired() ? all : Range{0, ceil_div(piece_.count, 2)});
    if (is_spare()) {
      if (compares_) await(partner(), {});
      write_output({});
      schedule_.receive(partner(), piece_.output, piece_.bytes());
    } else {
      halve(1, all);
      if (is_paired()) schedule_.send(partner(), piece_.output, piece_.bytes());
    }
    schedule_.wait();
  }

 private:
  struct Range {
    Index first = 0;
    Index count = 0;
  };

  bool is_paired() const { return group_.self < 2 * pairs_; }
  bool is_spare() const { return is_paired() && group_.self % 2 == 1; }
  int partner() const { return group_.ranks[group_.self ^ 1]; }
  int peer_across(int bit) const {
    const int place = place_ ^ bit;
    return group_.ranks[place < pairs_ ? 2 * place : place + pairs_];
  }

  Index wide_offset(Range range) const { return range.first * size_of(wide_); }
  Index wide_bytes(Range range) const { return range.count * size_of(wide_); }
  char* output_at(Range range) const { return piece_.output + range.first * size_of(piece_.type); }

  /// Widens 16-bit floats, and folds each pair into its even member. `largest` is the most that one round receives.
  void begin(char* work, Range largest) {
    const Range all{0, piece_.count};
    work_ = work;
    inbox_ = compares_ ? nullptr : space_.inbox.at_least(wide_bytes(largest));
    sums_ = piece_.input;
    if (wide_ != piece_.type) {
      schedule_.convert(piece_.input, piece_.type, work_, wide_, piece_.count);
      sums_ = work_;
    }
    if (is_paired()) is_spare() ? send_and_wait(partner(), all) : combine(all, await(partner(), all), false);
  }

  void halve(int bit, Range range) {
    if (bit == places_) {
      if (compares_ && is_paired()) send_and_wait(partner(), {});
      return write_output(range);
    }
    Range kept{range.first, range.count / 2};
    Range given{range.first + kept.count, range.count - kept.count};
    if ((place_ & bit) != 0) std::swap(kept, given);
    exchange_and_combine(bit, given, kept);
    halve(2 * bit, kept);
    schedule_.receive(peer_across(bit), output_at(given), given.count * size_of(piece_.type));
    schedule_.send(peer_across(bit), output_at(kept), kept.count * size_of(piece_.type));
    schedule_.wait();
  }

  void exchange_and_combine(int bit, Range given, Range kept) {
    send(peer_across(bit), given);
    combine(kept, await(peer_across(bit), kept), (place_ & bit) != 0);
  }

  void send(int peer, Range range) {
    const char* const from = sums_ + wide_offset(range);
    compares_ ? schedule_.send_with_digest(peer, from, wide_bytes(range))
              : schedule_.send(peer, from, wide_bytes(range));
  }

  void send_and_wait(int peer, Range range) {
    send(peer, range);
    schedule_.wait();
  }

  /// Returns where the peer's sums for `range` will have arrived.
  const char* await(int peer, Range range) {
    if (compares_) return schedule_.await_digest(peer);
    schedule_.receive(peer, inbox_, wide_bytes(range));
    schedule_.wait();
    return inbox_;
  }

  /// Both sides put the lower ranks' operand first, since the order decides which NaN or which zero a result keeps.
  void combine(Range range, const char* arrived, bool arrived_is_first) {
    const char* const own = sums_ + wide_offset(range);
    schedule_.combine({nullptr, work_ + wide_offset(range), range.count, wide_}, reduction_, 2,
                      [&](int operand) { return (operand == 0) == arrived_is_first ? arrived : own; });
    sums_ = work_;
  }

  void write_output(Range range) {
    if (compares_) schedule_.stop_on_mismatch();
    schedule_.convert(sums_ + wide_offset(range), wide_, output_at(range), piece_.type, range.count);
  }

  Workspace& space_;
  Schedule& schedule_;
  const Group& group_;
  Piece piece_;
  Reduction reduction_;
  bool compares_;
  DType wide_;  ///< The type of the partial sums.
  int places_;  ///< The members that are not spare: a power of two.
  int pairs_;
  int place_;
  const char* sums_ = nullptr;  ///< Where this member's partial sums are after the steps so far.
  char* work_ = nullptr;
  char* inbox_ = nullptr;
};

}  // namespace weft::detail::mpi
