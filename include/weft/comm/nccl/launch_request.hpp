// The collectives that a replica is about to launch, which it first compares with those of its peers.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "weft/comm/digest.hpp"

namespace weft::detail::nccl {

struct LaunchRequest {
  std::span<const Collective> calls;
  std::optional<int> variant;  ///< Of a compiled step. A blocking collective has none.
  unsigned choices = 0;        ///< Bits that are not compared, but combined by AND.
  bool returned = false;       ///< Whether its job is over. Only other processes need to be told that.

  bool matches(const LaunchRequest& other) const {
    return variant == other.variant && std::ranges::equal(calls, other.calls, &Collective::matches);
  }

  /// Covers all that `matches` compares.
  Digest digest() const {
    if (returned) return Digest::returned;
    Hasher hasher;
    hasher.add(variant.has_value(), variant.value_or(0));
    for (const Collective& call : calls) hasher.add(digest_of(call));
    return digest_of(hasher);
  }

  std::string describe() const {
    if (returned) return "the end of a run";
    std::string listed;
    for (const Collective& call : calls) listed += text(listed.empty() ? "" : ", then ", call.describe());
    if (listed.empty()) listed = "no collective";
    return variant ? text(listed, " in a compiled step (variant ", *variant, ")") : listed;
  }
};

}  // namespace weft::detail::nccl
