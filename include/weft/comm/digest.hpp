// Compares calls between replicas that share no memory: by a hash first, and by their full text only if those differ.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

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

inline bool unanimous(std::span<const Digest> digests) {
  return std::ranges::count(digests, digests[0]) == std::ssize(digests);
}

/// The first replica with that digest, or -1.
inline int first_with(std::span<const Digest> digests, Digest digest) {
  const auto found = std::ranges::find(digests, digest);
  return found == digests.end() ? -1 : static_cast<int>(found - digests.begin());
}

/// The error message for digests that differ. All replicas call this together, and get the same. A replica whose job
/// has returned passes a null `call`.
inline std::string explain_mismatch(std::span<const Digest> digests, const Collective* call, GatherBytes gather) {
  const auto calls = all_gather_strings(gather, digests.size(), call != nullptr ? call->describe() : "");
  int other = 1;
  while (digests[other] == digests[0]) ++other;
  if (const int absent = first_with(digests, Digest::returned); absent >= 0) {
    const int caller = absent == 0 ? other : 0;
    return early_return(caller, calls[caller], absent);
  }
  return disagreement(calls[0], other, calls[other]);
}

}  // namespace weft::detail
