// The part of a leaf that one replica holds.
#pragma once

#include <string_view>

#include "weft/core/element.hpp"
#include "weft/core/function_ref.hpp"
#include "weft/runtime/buffer.hpp"

namespace weft::detail {

/// A block of `whole`, or with one axis where that has several, a range of its elements in row-major order.
struct Portion {
  Shape whole;
  Shape offsets;
  Shape extent;

  static Portion all_of(const Shape& shape) { return {shape, Shape{shape.rank}, shape}; }

  /// The shape that it is a block of.
  Shape grid() const { return extent.rank == 1 ? Shape{1, {whole.size()}} : whole; }

  bool is_inside() const {
    const Shape bounds = grid();
    bool inside = extent.rank == bounds.rank && offsets.rank == bounds.rank;
    for (int axis = 0; inside && axis < bounds.rank; ++axis) inside = offsets[axis] <= bounds[axis] - extent[axis];
    return inside;
  }

  /// Both must have one grid.
  bool overlaps(const Portion& other) const {
    for (int axis = 0; axis < extent.rank; ++axis) {
      const bool before = offsets[axis] + extent[axis] <= other.offsets[axis];
      if (before || other.offsets[axis] + other.extent[axis] <= offsets[axis]) return false;
    }
    return extent.size() > 0 && other.extent.size() > 0;
  }

  /// Calls `f(in_whole, in_portion, count)` for each run of its elements among those in [first, last) of the whole.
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

/// A portion on one replica of this process, at the start of a buffer.
struct HeldPortion {
  std::string_view path;
  DType type;
  Portion portion;
  Buffer** buffer;
  int rank;
  bool is_first_copy;  ///< Of the replicas that hold the same portion.
};

using PortionVisitor = FunctionRef<void(const HeldPortion&)>;

/// A value whose leaves are spread over replicas. Files and checkpoints need know no more of it.
template <class T>
concept Portioned = requires(const T& value, PortionVisitor visit) { value.for_each_portion(visit); };

}  // namespace weft::detail
