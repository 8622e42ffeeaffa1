// The portions that a leaf is saved in: whether they cover it, and which of them another portion needs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "weft/core/function_ref.hpp"
#include "weft/io/stored.hpp"

namespace weft::detail {

/// The tiles are sorted along the axis that divides them most, so a search compares only those that are near.
class LeafTiling {
 public:
  /// There is at least one tile. Their sizes come from a file, so they need not make sense.
  LeafTiling(const Encoding& encoding, std::vector<Portion> tiles) : tiles_(std::move(tiles)) {
    const Portion& first = tiles_.front();
    const auto fits = [&](const Portion& tile) {
      return tile.whole == first.whole && tile.grid() == first.grid() && tile.is_inside();
    };
    if (encoding.kind == Encoding::unsupported || !checked_bytes(encoding, first.whole)) return;
    if (!std::ranges::all_of(tiles_, fits)) return;
    sort();
    Index covered = 0;
    for (const Portion& tile : tiles_) {
      int overlaps = 0;
      for_each_overlap(tile, [&](std::size_t /*number*/) { ++overlaps; });
      if (overlaps > 1) return;
      covered += tile.extent.size();
    }
    is_exact_ = covered == first.whole.size();
  }

  /// Whether the tiles hold each element of the leaf exactly once.
  bool is_exact() const { return is_exact_; }

  /// Calls `f` with the number of each tile that has elements of `portion`, which must be of the same leaf. If one of
  /// the two is a range and the other a block, that may include a tile which only lies between such elements.
  void for_each_overlap(const Portion& portion, FunctionRef<void(std::size_t)> f) const {
    if (portion.extent.size() == 0) return;
    const Portion box = bounding_box(portion);
    const auto start = [&](std::size_t number) { return start_of(tiles_[number]); };
    const Index end = start_of(box) + length_of(box);
    auto next = std::ranges::upper_bound(order_, start_of(box) - longest_, {}, start);
    for (; next != order_.end() && start(*next) < end; ++next) {
      if (box.overlaps(tiles_[*next])) f(*next);
    }
  }

 private:
  Index start_of(const Portion& tile) const { return tile.extent.rank == 0 ? 0 : tile.offsets[axis_]; }
  Index length_of(const Portion& tile) const { return tile.extent.rank == 0 ? 1 : tile.extent[axis_]; }

  void sort() {
    std::size_t most = 0;
    for (int axis = 0; axis < tiles_.front().extent.rank; ++axis) {
      std::set<Index> starts;
      for (const Portion& tile : tiles_) starts.insert(tile.offsets[axis]);
      if (starts.size() > most) axis_ = axis;
      most = std::max(most, starts.size());
    }
    order_.resize(tiles_.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](std::size_t number) { return start_of(tiles_[number]); });
    for (const Portion& tile : tiles_) longest_ = std::max(longest_, length_of(tile));
  }

  /// The smallest block of the tiles' grid that holds `portion`.
  Portion bounding_box(const Portion& portion) const {
    const Shape grid = tiles_.front().grid();
    if (portion.grid() == grid) return portion;
    const auto [first, last] = flat_span_of(portion);
    Portion box{portion.whole, Shape{grid.rank}, grid};
    for (int axis = 0; axis < grid.rank; ++axis) {
      const Index stride = grid.size(axis + 1, grid.rank);
      box.offsets.dims[axis] = first / stride % grid[axis];
      box.extent.dims[axis] = (last - 1) / stride % grid[axis] - box.offsets[axis] + 1;
      if (box.extent[axis] > 1) break;
    }
    return box;
  }

  std::vector<Portion> tiles_;
  int axis_ = 0;
  std::vector<std::size_t> order_;  ///< The numbers of the tiles, by their start along `axis_`.
  Index longest_ = 0;               ///< The greatest extent of a tile along `axis_`.
  bool is_exact_ = false;
};

}  // namespace weft::detail
