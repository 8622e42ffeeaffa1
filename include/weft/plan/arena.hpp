// Hands out offsets in a workspace, and takes them back for reuse.
#pragma once

#include "weft/core/list.hpp"
#include "weft/core/shape.hpp"

namespace weft::detail {

class Arena {
 public:
  static constexpr Index cache_line = 64;

  constexpr explicit Arena(Index alignment = cache_line) : alignment_(alignment) {}

  constexpr Index size() const { return size_; }

  /// Takes the smallest hole that fits, and otherwise grows.
  constexpr Index allocate(Index bytes) {
    bytes = round_up(bytes, alignment_);
    int best = -1;
    for (int i = 0; i < holes_.size(); ++i) {
      const Index room = holes_[i].bytes;
      if (room >= bytes && (best < 0 || room < holes_[best].bytes)) best = i;
    }
    if (best < 0) best = grow_last_hole_to(bytes);
    Hole& hole = holes_[best];
    const Index offset = hole.offset;
    hole = {offset + bytes, hole.bytes - bytes};
    if (hole.bytes == 0) holes_.erase(best);
    return offset;
  }

  constexpr void release(Index offset, Index bytes) {
    int at = 0;
    while (at < holes_.size() && holes_[at].offset < offset) ++at;
    holes_.insert(at, {offset, round_up(bytes, alignment_)});
    merge_with_next(at);
    if (at > 0) merge_with_next(at - 1);
  }

 private:
  struct Hole {
    Index offset = 0;
    Index bytes = 0;
  };

  constexpr int grow_last_hole_to(Index bytes) {
    int last = holes_.size() - 1;
    if (last < 0 || holes_[last].offset + holes_[last].bytes != size_) last = holes_.push({size_, 0});
    holes_[last].bytes = bytes;
    size_ = holes_[last].offset + bytes;
    return last;
  }

  constexpr void merge_with_next(int i) {
    if (i + 1 == holes_.size() || holes_[i].offset + holes_[i].bytes != holes_[i + 1].offset) return;
    holes_[i].bytes += holes_[i + 1].bytes;
    holes_.erase(i + 1);
  }

  Index alignment_;
  List<Hole> holes_;  ///< In order of offset.
  Index size_ = 0;
};

}  // namespace weft::detail
