// Static shapes: `Shape` to compute with, `Extents` to name in types and diagnostics.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"

namespace weft {

using Index = std::ptrdiff_t;

inline constexpr int max_rank = 6;

/// The sizes of some axes, outermost first. Tensors are row-major.
struct Shape {
  static constexpr int capacity = max_rank + 2;  ///< Inside a graph, `vmap` adds axes to those of any tensor.

  int rank = 0;
  Index dims[capacity] = {};

  constexpr Index operator[](int axis) const { return dims[axis]; }
  constexpr bool operator==(const Shape&) const = default;

  /// The number of elements in axes [first, last).
  constexpr Index size(int first, int last) const {
    Index product = 1;
    for (int axis = first; axis < last; ++axis) product *= dims[axis];
    return product;
  }
  constexpr Index size() const { return size(0, rank); }

  constexpr Shape with(int axis, Index extent) const {
    Shape changed = *this;
    changed.dims[axis] = extent;
    return changed;
  }

  /// This shape, followed by axes [first, last) of `other`.
  constexpr Shape then(const Shape& other, int first, int last) const {
    if (rank + last - first > capacity) detail::refuse("weft: a value has at most 8 axes, counting those of vmap");
    Shape joined = *this;
    for (int axis = first; axis < last; ++axis) joined.dims[joined.rank++] = other.dims[axis];
    return joined;
  }
  constexpr Shape then(Index extent) const { return then(Shape{1, {extent}}, 0, 1); }
  constexpr Shape axes(int first, int last) const { return Shape{}.then(*this, first, last); }
};

/// A shape as a type.
template <Index... Dims>
struct Extents {
  static_assert(sizeof...(Dims) <= max_rank, "weft: a tensor has at most 6 axes");
  static_assert(((Dims > 0) && ...), "weft: every axis needs a size of at least 1");
  static constexpr Shape shape{sizeof...(Dims), {Dims...}};
};

[[gnu::noinline]] inline std::string to_string(const Shape& shape) {
  std::string sizes = detail::text("[");
  for (int axis = 0; axis < shape.rank; ++axis) detail::append(sizes, axis > 0 ? ", " : "", shape[axis]);
  detail::append(sizes, "]");
  return sizes;
}

namespace detail {

template <Shape S, Index... Dims>
constexpr auto extents_of() {
  if constexpr (sizeof...(Dims) == S.rank) {
    return Extents<Dims...>{};
  } else {
    return extents_of<S, Dims..., S[sizeof...(Dims)]>();
  }
}

/// The extent that `shape` has at `axis` of a result of rank `rank`, when their last axes are aligned.
constexpr Index aligned_extent(const Shape& shape, int axis, int rank) {
  const int own = axis - (rank - shape.rank);
  return own < 0 ? 1 : shape.dims[own];
}

/// The shape that NumPy's rules give to `a` and `b` together, provided that both broadcast to it.
constexpr Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result{a.rank > b.rank ? a.rank : b.rank};
  for (int axis = 0; axis < result.rank; ++axis) {
    const Index extent = aligned_extent(a, axis, result.rank);
    result.dims[axis] = extent != 1 ? extent : aligned_extent(b, axis, result.rank);
  }
  return result;
}

constexpr bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.rank > to.rank) return false;
  for (int axis = 0; axis < to.rank; ++axis) {
    const Index extent = aligned_extent(from, axis, to.rank);
    if (extent != 1 && extent != to.dims[axis]) return false;
  }
  return true;
}

/// A set of tensor axes, or of mesh axes: one bit each.
using AxisSet = unsigned;

constexpr bool contains(AxisSet set, int axis) { return (set >> axis & 1U) != 0; }
constexpr AxisSet first_axes(int count) { return (1U << count) - 1; }

/// What is left of `shape` after a reduction over `axes`.
constexpr Shape reduced_shape(const Shape& shape, AxisSet axes, bool keep_dims) {
  Shape result;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (!contains(axes, axis)) {
      result.dims[result.rank++] = shape.dims[axis];
    } else if (keep_dims) {
      result.dims[result.rank++] = 1;
    }
  }
  return result;
}

[[noreturn, gnu::cold]] inline void fail_out_of_range(std::string_view what, const Shape& shape, int axis,
                                                      Index index) {
  fail("index ", index, " is out of range for axis ", axis, " of ", what, " of shape ", to_string(shape));
}

/// The row-major position of an element of `what`, which has this shape. Throws if an index is out of range.
constexpr Index position_in(std::string_view what, const Shape& shape, std::initializer_list<Index> indices) {
  Index position = 0;
  for (int axis = 0; const Index index : indices) {
    if (index < 0 || index >= shape[axis]) fail_out_of_range(what, shape, axis, index);
    position = position * shape[axis++] + index;
  }
  return position;
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

/// The length of the most even parts of `total` that are at most `limit` long. The last may be shorter.
constexpr Index even_part(Index total, Index limit) { return ceil_div(total, ceil_div(total, limit)); }

}  // namespace detail
}  // namespace weft
