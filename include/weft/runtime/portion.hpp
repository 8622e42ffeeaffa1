// The part of a leaf that one replica holds.
#pragma once

#include "weft/core/shape.hpp"

namespace weft::detail {

/// The block of a leaf of shape `whole` that starts at `offsets` and has the shape `extent`. If those two have one axis
/// and the leaf has several, it is a range of the flattened leaf instead.
struct Portion {
  Shape whole;
  Shape offsets;
  Shape extent;

  static Portion all_of(const Shape& shape) { return {shape, Shape{shape.rank}, shape}; }

  /// The shape that `offsets` and `extent` refer to: `whole`, flattened if the portion is a range.
  Shape grid() const { return extent.rank == 1 ? Shape{1, {whole.size()}} : whole; }

  /// Whether the block lies within `grid()`.
  bool is_inside() const {
    const Shape bounds = grid();
    bool inside = extent.rank == bounds.rank && offsets.rank == bounds.rank;
    for (int axis = 0; inside && axis < bounds.rank; ++axis) inside = offsets[axis] <= bounds[axis] - extent[axis];
    return inside;
  }

  /// Both portions must have the same `grid()`.
  bool overlaps(const Portion& other) const {
    for (int axis = 0; axis < extent.rank; ++axis) {
      const bool before = offsets[axis] + extent[axis] <= other.offsets[axis];
      if (before || other.offsets[axis] + other.extent[axis] <= offsets[axis]) return false;
    }
    return extent.size() > 0 && other.extent.size() > 0;
  }

  /// Calls `f(in_whole, in_portion, count)` for each contiguous run of its elements that lies in [first, last) of the
  /// flattened leaf. The first two arguments are where the run starts in the leaf and in the portion.
  template <class F>
  void for_each_run(Index first, Index last, const F& f) const {
    if (extent.size() == 0) return;
    const Shape bounds = grid();
    int axis = bounds.rank;
    while (axis > 0 && extent[axis - 1] == bounds[axis - 1]) --axis;
    const Index length = extent.size(axis > 0 ? axis - 1 : 0, extent.rank);
    const auto start_of = [&](Index run) {
      Index at = 0;
      for (int a = 0; a < bounds.rank; ++a) {
        at = at * bounds[a] + offsets[a] + run * length / extent.size(a + 1, extent.rank) % extent[a];
      }
      return at;
    };

    const Index runs = extent.size() / length;
    // A binary search for the first run that reaches past `first`.
    Index run = 0;
    for (Index beyond = runs; run < beyond;) {
      const Index middle = (run + beyond) / 2;
      start_of(middle) + length <= first ? run = middle + 1 : beyond = middle;
    }
    for (; run < runs && start_of(run) < last; ++run) {
      const Index start = start_of(run);
      const Index skipped = start < first ? first - start : 0;
      f(start + skipped, run * length + skipped, (start + length < last ? length : last - start) - skipped);
    }
  }

  template <class F>
  void for_each_run(const F& f) const {
    for_each_run(0, whole.size(), f);
  }
};

}  // namespace weft::detail
