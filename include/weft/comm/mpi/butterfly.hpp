// All-reduces in a logarithmic number of rounds. Each member's place is a number with digits of base 4, 3 or 2. In each
// round, the members whose places differ only in one digit exchange data.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "weft/comm/mpi/groups.hpp"
#include "weft/comm/mpi/schedule.hpp"

namespace weft::detail::mpi {

/// The most places that `members` can fill: the largest product of twos and threes.
constexpr int butterfly_size(int members) {
  int size = 1;
  for (int threes = 1; threes <= members; threes *= 3) {
    size = std::max(size, threes * static_cast<int>(std::bit_floor(static_cast<unsigned>(members / threes))));
  }
  return size;
}

/// Both algorithms sum each run of neighbours in order and then those sums, as in (0 + 1 + 2 + 3) + (4 + 5 + 6 + 7). So
/// they give the same bits as each other, on every member. If there are more members than places, the first members
/// form pairs: the odd one of each, the spare, hands its data to the even one and later gets the result from it.
///
/// With `compares`, the same messages carry the summary of the digests, and a mismatch stops every member before it has
/// written any output. Who sends a digest to whom depends only on the group, so members in different calls still meet.
class Butterfly {
 public:
  /// Three messages at once take little longer than one, and halve the number of rounds.
  static constexpr int max_radix = Schedule::max_digests + 1;

  Butterfly(Workspace& space, const Group& group, const Piece& piece, Reduction reduction, bool compares)
      : space_(space),
        schedule_(space.schedule),
        group_(group),
        piece_(piece),
        all_{0, piece.count},
        reduction_(reduction),
        compares_(compares),
        wide_(compute_type(piece.type)),
        places_(butterfly_size(group.members())),
        pairs_(group.members() - places_),
        place_(is_paired() ? group.self / 2 : group.self - pairs_) {}

  /// Recursive doubling: every message holds the whole array. For small arrays.
  void by_doubling() {
    begin(space_.work.at_least(wide_bytes(all_)), all_.count * (max_radix - 1));
    if (is_spare()) {
      sums_ = await_partner(all_);
    } else {
      for (Round round = round_at(1); round.stride < places_; round = after(round)) {
        exchange_and_combine(round, [&](int /*digit*/) { return all_; });
      }
      if (is_paired()) send_to_partner(all_);
    }
    write_output(all_);
  }

  /// Rabenseifner's algorithm: a reduce-scatter in which each round divides the array further, and then an all-gather
  /// that retraces it. It takes twice the rounds, but sends the array only twice in all.
  void by_halving() {
    const bool sums_in_output = !compares_ && wide_ == piece_.type;
    begin(sums_in_output ? piece_.output : space_.work.at_least(wide_bytes(all_)), all_.count + max_radix);
    if (is_spare()) {
      if (compares_) await_partner({});
      write_output({});
      schedule_.receive(partner(), piece_.output, piece_.bytes());
    } else {
      scatter_and_gather(round_at(1), all_);
      if (is_paired()) schedule_.send(partner(), piece_.output, piece_.bytes());
    }
    schedule_.wait();
  }

 private:
  struct Range {
    Index first = 0;
    Index count = 0;
  };

  struct Round {
    int stride;  ///< Between the places of the members that meet.
    int radix;   ///< How many meet.
    int digit;   ///< Which of them this one is.
  };

  Round round_at(int stride) const {
    int radix = max_radix;
    while (places_ / stride % radix != 0) --radix;
    return {stride, radix, place_ / stride % radix};
  }
  Round after(Round round) const { return round_at(round.stride * round.radix); }

  /// Calls `f(digit, rank)` for the others in the round. Each starts with the one after it, to spread the first sends.
  template <class F>
  void for_each_peer(Round round, const F& f) const {
    for (int step = 1; step < round.radix; ++step) {
      const int digit = (round.digit + step) % round.radix;
      const int place = place_ + (digit - round.digit) * round.stride;
      f(digit, group_.ranks[place < pairs_ ? 2 * place : place + pairs_]);
    }
  }

  bool is_paired() const { return group_.self < 2 * pairs_; }
  bool is_spare() const { return is_paired() && group_.self % 2 == 1; }
  int partner() const { return group_.ranks[group_.self ^ 1]; }

  Index wide_bytes(Range range) const { return range.count * size_of(wide_); }
  const char* sums_at(Range range) const { return sums_ + range.first * size_of(wide_); }
  char* output_at(Range range) const { return piece_.output + range.first * size_of(piece_.type); }

  /// Widens 16-bit floats, and folds each pair into its even member. No round receives more than `received` elements.
  void begin(char* work, Index received) {
    work_ = work;
    inbox_ = compares_ ? nullptr : space_.inbox.at_least(received * size_of(wide_));
    sums_ = piece_.input;
    if (wide_ != piece_.type) {
      schedule_.convert(piece_.input, piece_.type, work_, wide_, piece_.count);
      sums_ = work_;
    }
    if (is_paired()) is_spare() ? send_to_partner(all_) : combine(all_, {sums_, await_partner(all_)}, 2);
  }

  void scatter_and_gather(Round round, Range range) {
    if (round.stride == places_) {
      if (compares_ && is_paired()) send_to_partner({});
      return write_output(range);
    }
    const auto share_of = [&](int digit) {
      const Index first = range.count * digit / round.radix;
      return Range{range.first + first, range.count * (digit + 1) / round.radix - first};
    };
    const Range own = share_of(round.digit);
    exchange_and_combine(round, share_of);
    scatter_and_gather(after(round), own);
    for_each_peer(round, [&](int digit, int peer) {
      schedule_.receive(peer, output_at(share_of(digit)), share_of(digit).count * size_of(piece_.type));
      schedule_.send(peer, output_at(own), own.count * size_of(piece_.type));
    });
    schedule_.wait();
  }

  /// Afterwards, each member of the round has the sums of all of them for `range_of(digit)`.
  template <class RangeOf>
  void exchange_and_combine(Round round, const RangeOf& range_of) {
    const Range own = range_of(round.digit);
    std::array<const char*, max_radix> operands{};
    operands[round.digit] = sums_at(own);
    int slot = 0;
    for_each_peer(round, [&](int digit, int peer) {
      operands[digit] = receive(peer, own, slot++);
      send(peer, range_of(digit));
    });
    schedule_.wait();
    combine(own, operands, round.radix);
  }

  void send(int peer, Range range) {
    if (compares_) return schedule_.send_with_digest(peer, sums_at(range), wide_bytes(range));
    schedule_.send(peer, sums_at(range), wide_bytes(range));
  }

  /// Returns where the peer's sums for `range` will arrive.
  const char* receive(int peer, Range range, int slot) {
    if (compares_) return schedule_.receive_with_digest(peer);
    char* const to = inbox_ + slot * wide_bytes(range);
    schedule_.receive(peer, to, wide_bytes(range));
    return to;
  }

  void send_to_partner(Range range) {
    send(partner(), range);
    schedule_.wait();
  }

  const char* await_partner(Range range) {
    const char* const arrived = receive(partner(), range, 0);
    schedule_.wait();
    return arrived;
  }

  void combine(Range range, const std::array<const char*, max_radix>& operands, int count) {
    const Segment result{nullptr, work_ + range.first * size_of(wide_), range.count, wide_};
    schedule_.combine(result, reduction_, count, [&](int i) { return operands[i]; });
    sums_ = work_;
  }

  void write_output(Range range) {
    if (compares_) schedule_.stop_on_mismatch();
    schedule_.convert(sums_at(range), wide_, output_at(range), piece_.type, range.count);
  }

  Workspace& space_;
  Schedule& schedule_;
  const Group& group_;
  Piece piece_;
  Range all_;
  Reduction reduction_;
  bool compares_;
  DType wide_;  ///< The type of the partial sums.
  int places_;
  int pairs_;
  int place_;
  const char* sums_ = nullptr;  ///< Where this member's partial sums are after the steps so far.
  char* work_ = nullptr;
  char* inbox_ = nullptr;
};

}  // namespace weft::detail::mpi
