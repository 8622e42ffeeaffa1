// Index maps: where each element of a view lies in the storage under it.
#pragma once

#include <cstdint>

#include "weft/core/shape.hpp"
#include "weft/ir/permutation.hpp"

namespace weft::detail {

/// Maps a row-major position to an address. The position is read as a number in mixed radix, with one digit for each
/// extent, and each digit steps by its stride. A layout has no shape, so reshaping a view never changes it.
struct Layout {
  static constexpr int max_digits = 8;

  Index offset = 0;
  int digits = 0;
  Index extents[max_digits] = {};
  Index strides[max_digits] = {};

  constexpr bool operator==(const Layout&) const = default;

  /// Adds an innermost digit, merged with the one before where possible, so that equal maps are equal layouts.
  constexpr void append(Index extent, Index stride) {
    if (extent == 1) return;
    if (digits > 0 && strides[digits - 1] == extent * stride) {
      extents[digits - 1] *= extent;
    } else {
      extents[digits++] = extent;
    }
    strides[digits - 1] = stride;
  }

  static constexpr Layout contiguous(Index size) {
    Layout layout;
    layout.append(size, 1);
    return layout;
  }

  constexpr Index size() const {
    Index product = 1;
    for (int i = 0; i < digits; ++i) product *= extents[i];
    return product;
  }

  constexpr Index address(Index position) const {
    Index sum = offset;
    for (int i = digits - 1; i >= 0; position /= extents[i--]) sum += position % extents[i] * strides[i];
    return sum;
  }
  constexpr Index highest_address() const { return address(size() - 1); }

  constexpr bool is_contiguous() const { return digits == 0 || (digits == 1 && strides[0] == 1); }

  constexpr bool is_whole() const { return offset == 0 && is_contiguous(); }

  /// Its positions as matrices of `rows` by `columns`, where neighbours in memory are those in a column.
  struct Transposition {
    Index rows = 0;  ///< 0 if there are no such matrices.
    Index columns = 0;
  };

  /// Matrices with a side under `least` do not count.
  constexpr Transposition transposition(Index least) const {
    Index columns = 1;
    for (int i = digits - 1; i >= 0 && strides[digits - 1] > 1; columns *= extents[i--]) {
      if (strides[i] == 1 && extents[i] >= least && columns >= least) return {extents[i], columns};
    }
    return {};
  }

  constexpr bool repeats() const {
    for (int i = 0; i < digits; ++i) {
      if (strides[i] == 0) return true;
    }
    return false;
  }

  /// If this repeats each element in turn, as broadcasting one value along each row does, the row's length; or 0.
  constexpr Index row_broadcast() const {
    const bool in_turn = digits == 1 || (digits == 2 && strides[0] == 1);
    return offset == 0 && in_turn && strides[digits - 1] == 0 ? extents[digits - 1] : 0;
  }

  constexpr Index longest_run() const { return digits > 0 ? extents[digits - 1] : 1; }

  /// Whether every aligned run of `length` positions steps by one stride.
  constexpr bool has_runs_of(Index length) const { return longest_run() % length == 0; }
  constexpr Index stride_within_runs_of(Index length) const {
    return length == 1 || digits == 0 ? 0 : strides[digits - 1];
  }

  /// Maps the number of such a run to the address of its start.
  constexpr Layout starts_of_runs_of(Index length) const {
    if (length == 1) return *this;
    Layout starts{offset};
    for (int i = 0; i + 1 < digits; ++i) starts.append(extents[i], strides[i]);
    starts.append(extents[digits - 1] / length, strides[digits - 1] * length);
    return starts;
  }

  /// Whether it is a batch of matrices of this size, stored by rows or by columns, perhaps with gaps between those.
  constexpr bool holds_matrices(Index rows, Index columns) const {
    if (!has_runs_of(columns) || !starts_of_runs_of(columns).has_runs_of(rows)) return false;
    const Index across = stride_within_runs_of(columns);
    const Index down = starts_of_runs_of(columns).stride_within_runs_of(rows);
    const bool by_rows = (columns == 1 || across == 1) && (rows == 1 || down >= columns);
    return by_rows || ((rows == 1 || down == 1) && across >= rows);
  }

  constexpr std::uint64_t hash() const {
    auto value = static_cast<std::uint64_t>(offset);
    for (int i = 0; i < digits; ++i) value = value * 131 + static_cast<std::uint64_t>(extents[i] * 7 + strides[i]);
    return value;
  }
};

constexpr Layout broadcast_layout(const Shape& from, const Shape& to) {
  Layout layout;
  Index stride = from.size();
  for (int axis = 0; axis < to.rank; ++axis) {
    const Index extent = aligned_extent(from, axis, to.rank);
    stride /= extent;
    layout.append(to[axis], extent == 1 ? 0 : stride);
  }
  return layout;
}

constexpr Layout transpose_layout(const Shape& from, Permutation order) {
  Layout layout;
  for (int axis = 0; axis < from.rank; ++axis) layout.append(from[order[axis]], from.size(order[axis] + 1, from.rank));
  return layout;
}

constexpr Layout slice_layout(const Shape& from, int axis, Index begin, Index count) {
  const Index inner = from.size(axis + 1, from.rank);
  Layout layout{begin * inner};
  layout.append(from.size(0, axis), from[axis] * inner);
  layout.append(count * inner, 1);
  return layout;
}

constexpr Layout window_layout(const Shape& from, const Shape& to, int axis, Index stride) {
  const Index inner = from.size(axis + 1, from.rank);
  Layout layout;
  layout.append(from.size(0, axis), from[axis] * inner);
  layout.append(to[axis], stride * inner);
  layout.append(to[axis + 1] * inner, 1);
  return layout;
}

/// Finds the layout of `view` taken of `base`. There is none if stepping through the view would carry from one of the
/// base's digits into the next in mid-stride.
constexpr bool compose(const Layout& base, const Layout& view, Layout& composed) {
  Index place[Layout::max_digits] = {};  // What one step of each of the base's digits is worth.
  Index reach[Layout::max_digits] = {};  // The highest value that the view gives each digit.
  Layout reversed{base.offset};          // Built from the innermost digit outwards.
  Index worth = 1;
  for (int i = base.digits - 1; i >= 0; --i) {
    place[i] = worth;
    reach[i] = view.offset / worth % base.extents[i];
    reversed.offset += reach[i] * base.strides[i];
    worth *= base.extents[i];
  }

  for (int v = view.digits - 1; v >= 0; --v) {
    Index stride = view.strides[v];
    for (Index left = view.extents[v]; left > 1;) {
      if (reversed.digits == Layout::max_digits) return false;
      Index count = left;
      Index address_stride = 0;
      if (stride > 0) {
        int i = 0;
        while (place[i] > stride) ++i;
        const Index step = stride / place[i];
        if ((left - 1) * step >= base.extents[i]) count = base.extents[i] / step;
        reach[i] += (count - 1) * step;
        if (stride % place[i] != 0 || count < 2 || left % count != 0 || reach[i] >= base.extents[i]) return false;
        address_stride = step * base.strides[i];
      }
      reversed.extents[reversed.digits] = count;
      reversed.strides[reversed.digits++] = address_stride;
      left /= count;
      stride *= count;
    }
  }

  composed = Layout{reversed.offset};
  for (int i = reversed.digits - 1; i >= 0; --i) composed.append(reversed.extents[i], reversed.strides[i]);
  return true;
}

}  // namespace weft::detail
