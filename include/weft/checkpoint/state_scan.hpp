// Scans the state of a run, across all processes, for leaves that hold NaN or infinity.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "weft/checkpoint/entry.hpp"
#include "weft/io/crc32c.hpp"

namespace weft::detail {

/// Several passes over a leaf take it in chunks of this size, which stay in the cache from one pass to the next.
inline constexpr Index cached_chunk_bytes = 96 << 10;

/// The worst value in a set of numbers. Later ones are worse.
enum class Finiteness : std::uint8_t { finite, infinite, nan };

/// Without its sign bit, a float sorts as its bits do, with NaN above infinity. So the largest bits are the worst.
template <class Bits>
Finiteness finiteness_of(std::span<const std::byte> bytes, Bits infinite) {
  constexpr auto magnitude = static_cast<Bits>(static_cast<Bits>(-1) / 2);
  // A fixed number of independent lanes lets the compiler vectorize this at -O2.
  constexpr std::size_t lanes = 32 / sizeof(Bits);
  Bits of_lane[lanes] = {};
  const auto add = [&](std::size_t lane, const std::byte* from) {
    Bits bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    of_lane[lane] = std::max(of_lane[lane], static_cast<Bits>(bits & magnitude));
  };
  std::size_t at = 0;
  for (; at + sizeof of_lane <= bytes.size(); at += sizeof of_lane) {
    for (std::size_t lane = 0; lane < lanes; ++lane) add(lane, bytes.data() + at + lane * sizeof(Bits));
  }
  for (; at < bytes.size(); at += sizeof(Bits)) add(0, bytes.data() + at);
  const Bits largest = *std::max_element(of_lane, of_lane + lanes);
  return largest < infinite ? Finiteness::finite : largest == infinite ? Finiteness::infinite : Finiteness::nan;
}

inline Finiteness finiteness_of(std::span<const std::byte> bytes, DType type) {
  if (type == DType::f16) return finiteness_of<std::uint16_t>(bytes, 0x7c00);
  if (type == DType::bf16) return finiteness_of<std::uint16_t>(bytes, 0x7f80);
  if (type == DType::f32) return finiteness_of<std::uint32_t>(bytes, 0x7f800000);
  if (type == DType::f64) return finiteness_of<std::uint64_t>(bytes, 0x7ff0000000000000);
  return Finiteness::finite;
}

/// Reads a leaf in pieces. For an ensemble it judges each member, which is a slice along the first axis, and gives the
/// finiteness of the best one. Any other leaf counts as one member.
class MemberScan {
 public:
  MemberScan(DType type, const Shape& shape, bool is_ensemble)
      : type_(type), member_bytes_(bytes_of(type, shape) / (is_ensemble ? std::max<Index>(shape[0], 1) : 1)) {}

  void add(std::span<const std::byte> piece) {
    while (!piece.empty()) {
      const std::size_t count = std::min(piece.size(), member_bytes_ - seen_);
      member_ = std::max(member_, finiteness_of(piece.first(count), type_));
      piece = piece.subspan(count);
      seen_ = (seen_ + count) % member_bytes_;
      if (seen_ == 0) best_ = std::min(best_, std::exchange(member_, Finiteness::finite));
    }
  }

  Finiteness result() const { return member_bytes_ == 0 ? Finiteness::finite : best_; }

 private:
  DType type_;
  std::size_t member_bytes_;
  std::size_t seen_ = 0;
  Finiteness member_ = Finiteness::finite;
  Finiteness best_ = Finiteness::nan;
};

/// One pass over all the leaves, which finds those that are not finite and can take a checksum. Every process
/// constructs it together, and gets the same result.
class StateScan {
 public:
  struct Leaf {
    std::string path;
    Finiteness finiteness;
    bool is_scalar;
  };

  enum class Checksum { skip, take };
  /// Gives the sink the bytes of a leaf.
  using LeafReader = FunctionRef<void(const LeafRef&, ByteSink)>;

  StateScan(const ProcessGroup& processes, const StateDict& state, Checksum checksum)
      : StateScan(processes, state, checksum,
                  [](const LeafRef& leaf, ByteSink sink) { stream_leaf(leaf, leaf.type, sink); }) {}

  StateScan(const ProcessGroup& processes, const StateDict& state, Checksum checksum, LeafReader read) {
    std::map<std::string, std::size_t> places;  // Of each path in `not_finite_`.
    for (std::string& bytes : processes.all_gather([&] { return scan(state, checksum == Checksum::take, read); })) {
      ByteBuffer in(std::move(bytes));
      checksums_.push_back(in.take<std::uint32_t>());
      while (!in.finished()) {
        const auto path = in.take<std::string>();
        const Leaf part{path, in.take<Finiteness>(), in.take<bool>()};
        const auto [place, is_new] = places.try_emplace(path, not_finite_.size());
        if (is_new) not_finite_.push_back(part);
        Finiteness& known = not_finite_[place->second].finiteness;
        const auto [best, worst] = std::minmax({known, part.finiteness});
        known = state.kind_of(path) == EntryKind::ensemble ? best : worst;
      }
    }
    std::erase_if(not_finite_, [](const Leaf& leaf) { return leaf.finiteness == Finiteness::finite; });
  }

  /// An ensemble's leaf counts only if no member of it is finite.
  const std::vector<Leaf>& not_finite() const { return not_finite_; }

  /// Both scans must have taken a checksum.
  bool saw_same_values(const StateScan& other) const { return checksums_ == other.checksums_; }

 private:
  static std::string scan(const StateDict& state, bool takes_checksum, LeafReader read) {
    std::uint32_t checksum = 0;
    ByteBuffer leaves;
    for (const LeafRef& leaf : state.leaves) {
      const EntryKind kind = state.kind_of(leaf.path);
      const bool is_checked = is_float(leaf.type) && !state.may_hold_nan(leaf.path);
      MemberScan members(leaf.type, leaf.local_shape(), kind == EntryKind::ensemble);
      read(leaf, [&](std::span<const std::byte> piece) {
        // The scan reads in order, which brings a chunk into the cache faster than the checksum would.
        for (std::size_t at = 0; at < piece.size(); at += cached_chunk_bytes) {
          const auto chunk = piece.subspan(at, std::min<std::size_t>(cached_chunk_bytes, piece.size() - at));
          if (is_checked) members.add(chunk);
          if (takes_checksum) checksum = crc32c(chunk, checksum);
        }
      });
      if (!is_checked || (members.result() == Finiteness::finite && kind != EntryKind::ensemble)) continue;
      leaves.put(leaf.path);
      leaves.put(members.result());
      leaves.put(state.is_scalar(leaf));
    }
    ByteBuffer all;
    all.put(checksum);
    return all.bytes + leaves.bytes;
  }

  std::vector<std::uint32_t> checksums_;
  std::vector<Leaf> not_finite_;
};

[[noreturn]] inline void refuse_divergence(const StateScan::Leaf& leaf, std::int64_t step) {
  fail("the run has diverged: ", leaf.path, " holds ", leaf.finiteness == Finiteness::nan ? "NaN" : "infinity",
       " at step ", step, ". It was not saved, and the earlier checkpoints are as they were. Look for a bad example, ",
       "or lower the learning rate. If that value is intended, give its entry {.may_hold_nan = true}");
}

}  // namespace weft::detail
