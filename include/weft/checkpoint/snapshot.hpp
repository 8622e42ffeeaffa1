// A copy on the host of the leaves that a process is to write, which training cannot change.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>
#include <vector>

#include "weft/checkpoint/state_scan.hpp"
#include "weft/plan/workspace.hpp"

namespace weft::detail {

/// It keeps its memory from one save to the next, since mapping new pages takes longer than the copy.
class StateSnapshot {
 public:
  /// Forgets the last copy, and makes room for the leaves of `state` that this process writes.
  void prepare(const ProcessGroup& processes, const StateDict& state) {
    leaves_.clear();
    Index bytes = 0;
    for (const LeafRef& leaf : state.leaves) bytes += processes.has_replica(leaf.rank) ? room_for(leaf) : 0;
    try {
      next_ = reinterpret_cast<std::byte*>(storage_.reserve(bytes, host_memory));
    } catch (const Error& error) {
      fail("cannot copy the state for a background save: ", cause_of(error), ". A blocking save needs no copy");
    }
  }

  /// Copies one of those leaves. `sink` sees its bytes while they are still in the cache.
  void add(const LeafRef& leaf, ByteSink sink) {
    const Index bytes = bytes_of(leaf.type, leaf.local_shape());
    std::byte* const copy = std::exchange(next_, next_ + room_for(leaf));
    leaves_.push_back({.path = leaf.path,
                       .type = leaf.type,
                       .shape = leaf.shape,
                       .data = copy,
                       .portion = leaf.portion,
                       .rank = leaf.rank});
    const bool is_on_host = leaf.memory == &host_memory;
    if (!is_on_host && bytes > 0) leaf.memory->copy(copy, leaf.data, bytes);
    const std::byte* const source = is_on_host ? static_cast<const std::byte*>(leaf.data) : copy;
    for (Index at = 0; at < bytes; at += cached_chunk_bytes) {
      const auto count = static_cast<std::size_t>(std::min(cached_chunk_bytes, bytes - at));
      if (is_on_host) std::memcpy(copy + at, source + at, count);
      sink({source + at, count});
    }
  }

  /// They refer to the copies, and hold until the next `prepare`.
  const std::vector<LeafRef>& leaves() const { return leaves_; }

 private:
  static Index room_for(const LeafRef& leaf) { return round_up(Index(bytes_of(leaf.type, leaf.local_shape())), 64); }

  Workspace storage_;
  std::byte* next_ = nullptr;  ///< Where the next leaf goes.
  std::vector<LeafRef> leaves_;
};

}  // namespace weft::detail
