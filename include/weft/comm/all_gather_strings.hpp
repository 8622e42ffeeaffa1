// An all-gather of strings whose lengths differ between replicas.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/core/function_ref.hpp"

namespace weft::detail {

/// An all-gather of `bytes` bytes from each replica into `all`, in order of rank.
using GatherBytes = FunctionRef<void(const void* own, void* all, Index bytes)>;

/// Every replica's string, by rank. It gathers the lengths, and then the strings padded to the longest. It is a
/// template only so that programs which do not call it need not compile it.
template <class = void>
std::vector<std::string> all_gather_strings(GatherBytes gather, std::size_t replicas, std::string own) {
  const Index length = std::ssize(own);
  std::vector<Index> lengths(replicas);
  gather(&length, lengths.data(), sizeof length);
  Index longest = 0;
  for (const Index size : lengths) longest = size > longest ? size : longest;
  own.resize(longest);
  std::string all(own.size() * replicas, ' ');
  gather(own.data(), all.data(), longest);
  std::vector<std::string> strings(replicas);
  for (std::size_t rank = 0; rank < replicas; ++rank) strings[rank].assign(all, rank * own.size(), lengths[rank]);
  return strings;
}

/// The same, over all the replicas of `link`.
template <class = void>
std::vector<std::string> all_gather_strings(Communicator& link, std::string own) {
  const auto gather = [&](const void* from, void* to, Index bytes) {
    const Segment segment{from, to, bytes, DType::u8};
    link.perform({{&segment, 1}, {}, link.topology().all_axes(), Operation::all_gather});
  };
  return all_gather_strings(gather, link.topology().replicas(), std::move(own));
}

}  // namespace weft::detail
