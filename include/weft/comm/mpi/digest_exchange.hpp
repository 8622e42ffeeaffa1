// An all-gather of each rank's `Digest`, by which ranks check that they make the same call. The same messages can carry
// a small payload, so a small all-reduce needs no others.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstring>
#include <span>
#include <vector>

#include "weft/comm/digest.hpp"
#include "weft/comm/mpi/point_to_point.hpp"

namespace weft::detail::mpi {

/// Bruck's all-gather of one record from each rank: in each of log2(ranks) rounds, a rank passes on the records that it
/// has. A record holds its own length, so the exchange completes even if the ranks are in different calls.
class DigestExchange {
 public:
  explicit DigestExchange(PointToPoint& p2p)
      : p2p_(p2p),
        capacity_(std::min<Index>(2048, 32768 / p2p.ranks() / alignment * alignment)),
        records_(p2p.ranks() * (sizeof(Header) + capacity_)),
        offsets_(p2p.ranks() + 1),
        digests_(p2p.ranks()) {}

  static constexpr Index alignment = 8;

  /// The most bytes in a payload.
  Index capacity() const { return capacity_; }
  /// Where to write this rank's payload before `exchange`.
  char* payload() { return records_.data() + sizeof(Header); }

  /// Every rank calls this together. `bytes` is the size of its payload, and a multiple of `alignment`.
  void exchange(Digest digest, Index bytes = 0) {
    static_cast<void>(all_gather(digest, bytes, [&] { return p2p_.wait_all(), true; }));
  }

  /// Returns whether all ranks took part within `limit`. If not, this object must not be used again.
  [[nodiscard]] bool exchange_within(std::chrono::milliseconds limit, Digest digest) {
    return all_gather(digest, 0, [&] { return p2p_.wait_all_within(limit); });
  }

  /// Those of the last exchange, by rank.
  std::span<const Digest> digests() const { return digests_; }

  const char* payload_of(int rank) const {
    const int ahead = rank - p2p_.rank();
    return records_.data() + offsets_[ahead < 0 ? ahead + p2p_.ranks() : ahead] + sizeof(Header);
  }

 private:
  struct Header {
    Digest digest;
    Index bytes;
  };

  template <class WaitAll>
  bool all_gather(Digest digest, Index bytes, const WaitAll& wait_all) {
    const int ranks = p2p_.ranks();
    const Header own{digest, bytes};
    std::memcpy(records_.data(), &own, sizeof own);
    read_record(0);
    for (int known = 1; known < ranks; known *= 2) {
      const int fresh = std::min(known, ranks - known);
      p2p_.send(after(ranks - known), records_.data(), offsets_[fresh], PointToPoint::Tag::digest);
      p2p_.receive(after(known), records_.data() + offsets_[known], std::ssize(records_) - offsets_[known],
                   PointToPoint::Tag::digest);
      if (!wait_all()) return false;
      for (int record = known; record < known + fresh; ++record) read_record(record);
    }
    return true;
  }

  /// Record `i` is that of the rank `i` places after this one.
  void read_record(int i) {
    Header header{};
    std::memcpy(&header, records_.data() + offsets_[i], sizeof header);
    digests_[after(i)] = header.digest;
    offsets_[i + 1] = offsets_[i] + static_cast<Index>(sizeof header) + header.bytes;
  }

  int after(int places) const { return (p2p_.rank() + places) % p2p_.ranks(); }

  PointToPoint& p2p_;
  Index capacity_;
  std::vector<char> records_;
  std::vector<Index> offsets_;
  std::vector<Digest> digests_;
};

}  // namespace weft::detail::mpi
