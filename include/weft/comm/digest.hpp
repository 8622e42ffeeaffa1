// Compares calls between replicas that share no memory: by a hash first, and by their full text only if those differ.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "weft/comm/all_gather_strings.hpp"
#include "weft/comm/collective.hpp"
#include "weft/comm/errors.hpp"
#include "weft/core/hash.hpp"

namespace weft::detail {

/// What a replica is doing: one of these, or else the hash of a call, which has its top bit set.
enum class Digest : std::uint64_t { returned, failed, closed, unwinding };

inline Digest digest_of(const Hasher& hasher) { return Digest{hasher.value() | std::uint64_t{1} << 63}; }

/// Covers all that `Collective::matches` compares.
inline Digest digest_of(const Collective& call) {
  Hasher hasher;
  hasher.add(call.operation, call.reduction, call.axes, call.root, call.receiver, call.route.code());
  for (const Segment& segment : call.segments) hasher.add(segment.count, segment.type);
  return digest_of(hasher);
}

/// The digests of any number of replicas, in a fixed size. Summaries merge in any order, so a comparison of all
/// replicas is a reduction, and takes a logarithmic number of small messages.
class DigestSummary {
 public:
  DigestSummary() = default;
  DigestSummary(Digest digest, int rank) : lowest_(digest), highest_(digest) {
    if (digest <= Digest::unwinding) first_ranks_[static_cast<std::size_t>(digest)] = static_cast<std::uint32_t>(rank);
  }

  void merge(const DigestSummary& other) {
    lowest_ = std::min(lowest_, other.lowest_);
    highest_ = std::max(highest_, other.highest_);
    for (std::size_t i = 0; i < first_ranks_.size(); ++i) {
      first_ranks_[i] = std::min(first_ranks_[i], other.first_ranks_[i]);
    }
  }

  bool unanimous() const { return lowest_ == highest_; }

  /// The first replica in `state`, which is one of the named digests, or -1.
  int first_with(Digest state) const { return static_cast<int>(first_ranks_[static_cast<std::size_t>(state)]); }

 private:
  static constexpr std::uint32_t nobody = ~0U;

  Digest lowest_{};
  Digest highest_{};
  std::array<std::uint32_t, 4> first_ranks_{nobody, nobody, nobody, nobody};
};

struct Mismatch {
  std::string message;
  bool is_early_return;
};

/// Explains digests that differ. All `replicas` call this together, and get the same. One whose job has returned passes
/// a null `call`.
[[gnu::cold]] inline Mismatch explain_mismatch(Digest own, const Collective* call, int replicas, GatherBytes gather) {
  std::vector<Digest> digests(replicas);
  gather(&own, digests.data(), sizeof own);
  const auto calls = all_gather_strings(gather, digests.size(), call != nullptr ? call->describe() : "");
  int other = 1;
  while (digests[other] == digests[0]) ++other;
  if (const auto absent = std::ranges::find(digests, Digest::returned) - digests.begin(); absent < replicas) {
    const int caller = absent == 0 ? other : 0;
    return {early_return(caller, calls[caller], absent), true};
  }
  return {disagreement(calls[0], other, calls[other]), false};
}

}  // namespace weft::detail
