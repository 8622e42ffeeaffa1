// Comparing calls between replicas that share no memory: one word each, and the full text only if those differ.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "weft/comm/collective.hpp"
#include "weft/comm/complaints.hpp"
#include "weft/core/function_ref.hpp"

namespace weft::detail {

/// What a replica is doing: one of these, or else the hash of a call, which has its top bit set.
enum class Digest : std::uint64_t { returned, failed, closed, unwinding };

class Hasher {
 public:
  template <class... Numbers>
  Hasher& add(Numbers... numbers) {
    (mix(static_cast<std::uint64_t>(numbers)), ...);
    return *this;
  }
  Digest digest() const { return Digest{state_ | std::uint64_t{1} << 63}; }

 private:
  void mix(std::uint64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
    state_ ^= state_ >> 32;
  }

  std::uint64_t state_ = 1;
};

/// Covers all that `Collective::matches` compares.
inline Digest digest_of(const Collective& call) {
  Hasher hasher;
  hasher.add(call.operation, call.reduction, call.axes, call.root, call.receiver, call.route.code());
  for (const Segment& segment : call.segments) hasher.add(segment.count, segment.type);
  return hasher.digest();
}

inline bool unanimous(std::span<const Digest> digests) {
  return std::ranges::count(digests, digests[0]) == std::ssize(digests);
}

/// The first replica with that digest, or -1.
inline int first_with(std::span<const Digest> digests, Digest digest) {
  const auto found = std::ranges::find(digests, digest);
  return found == digests.end() ? -1 : static_cast<int>(found - digests.begin());
}

/// Gives each replica so many bytes from every replica, in order of rank.
using GatherBytes = FunctionRef<void(const void* own, void* all, Index bytes)>;

/// Every replica's text. All call it together.
inline std::vector<std::string> gather_texts(std::string own, std::size_t replicas, GatherBytes gather) {
  const Index length = std::ssize(own);
  std::vector<Index> lengths(replicas);
  gather(&length, lengths.data(), sizeof length);
  own.resize(std::ranges::max(lengths));
  std::string all(own.size() * replicas, ' ');
  gather(own.data(), all.data(), std::ssize(own));
  std::vector<std::string> texts;
  for (const Index size : lengths) texts.push_back(all.substr(texts.size() * own.size(), size));
  return texts;
}

/// One message for all replicas, which call this together. Those that have returned have no `call`.
inline std::string explain_mismatch(std::span<const Digest> digests, const Collective* call, GatherBytes gather) {
  const auto calls = gather_texts(call != nullptr ? call->describe() : "", digests.size(), gather);
  int other = 1;
  while (digests[other] == digests[0]) ++other;
  if (const int absent = first_with(digests, Digest::returned); absent >= 0) {
    const int caller = absent == 0 ? other : 0;
    return early_return(caller, calls[caller], absent);
  }
  return disagreement(calls[0], other, calls[other]);
}

}  // namespace weft::detail
