// A copy on the host of the leaves that a process is to write, which training cannot change.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <vector>

#include "weft/checkpoint/state_scan.hpp"

namespace weft::detail {

/// It keeps its memory from one save to the next, since mapping new pages takes longer than the copy.
class StateSnapshot {
 public:
  /// Forgets the last copy, and makes room for the leaves of `state` that this process writes.
  void prepare(const ProcessGroup& processes, const StateDict& state) {
    leaves_.clear();
    used_ = 0;
    Index bytes = 0;
    for (const LeafRef& leaf : state.leaves) bytes += processes.has_replica(leaf.rank) ? room_for(leaf) : 0;
    if (bytes <= capacity_) return;
    capacity_ = 0;
    storage_.reset();
    try {
      storage_.reset(static_cast<std::byte*>(host_memory.allocate(bytes)));
    } catch (const Error& error) {
      fail("cannot copy the state for a background save: ", cause_of(error), ". A blocking save needs no copy");
    }
    capacity_ = bytes;
  }

  /// Copies one of those leaves. `sink` sees its bytes while they are still in the cache.
  void add(const LeafRef& leaf, ByteSink sink) {
    const Index bytes = bytes_of(leaf.type, leaf.local_shape());
    std::byte* const copy = storage_.get() + used_;
    used_ += room_for(leaf);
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
  struct Free {
    void operator()(std::byte* data) const noexcept { host_memory.deallocate(data); }
  };

  static Index room_for(const LeafRef& leaf) { return round_up(Index(bytes_of(leaf.type, leaf.local_shape())), 64); }

  std::unique_ptr<std::byte, Free> storage_;
  Index capacity_ = 0;
  Index used_ = 0;
  std::vector<LeafRef> leaves_;
};

}  // namespace weft::detail
