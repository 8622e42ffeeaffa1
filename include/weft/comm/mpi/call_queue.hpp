// Copies of the calls that are in flight, oldest first.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "weft/comm/collective.hpp"

namespace weft::detail::mpi {

/// A copy keeps its address until it is popped. Memory is reused, so pushing allocates only for more calls at once, or
/// more segments in a call, than ever before.
class CallQueue {
 public:
  int size() const { return size_; }
  const Collective& operator[](int i) const { return entries_[i]->call; }

  void push(const Collective& call) {
    const Collective* whole = call.whole;
    while (whole != nullptr && whole->whole != nullptr) whole = whole->whole;
    make_room(call.segments.size() + (whole != nullptr ? whole->segments.size() : 0));
    Entry& entry = *entries_[size_++];
    entry.segments.clear();
    entry.call = entry.copy_of(call);
    if (whole == nullptr) return;
    entry.whole = entry.copy_of(*whole);
    entry.call.whole = &entry.whole;
  }

  void pop() {
    std::rotate(entries_.begin(), entries_.begin() + 1, entries_.begin() + size_);
    --size_;
  }

  /// The copies stay readable until the next `push`.
  void clear() { size_ = 0; }

 private:
  struct Entry {
    Collective call;
    Collective whole;
    std::vector<Segment> segments;  ///< Those of both.

    Collective copy_of(Collective original) {
      const auto first = segments.insert(segments.end(), original.segments.begin(), original.segments.end());
      original.segments = {first, segments.end()};
      return original;
    }
  };

  /// Any entry may get any call, so each has room for the largest.
  void make_room(std::size_t segments) {
    most_segments_ = std::max(most_segments_, segments);
    if (size_ == std::ssize(entries_)) entries_.push_back(std::make_unique<Entry>());
    for (int i = size_; i < std::ssize(entries_); ++i) entries_[i]->segments.reserve(most_segments_);
  }

  std::vector<std::unique_ptr<Entry>> entries_;
  int size_ = 0;
  std::size_t most_segments_ = 0;
};

}  // namespace weft::detail::mpi
