// The CPU loop of an element-wise kernel.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/staging.hpp"

namespace weft::detail::cpu {

template <Index Size, int SlotCount, class... Steps>
struct MapKernel {
  using B = Body<SlotCount, 1, Steps...>;
  static constexpr Index run_length = B::even_run(Size);
  static constexpr int tail = run_length % B::lanes;
  static constexpr Index unit_length = 4096;
  static constexpr Index units_per_row = ceil_div(run_length, unit_length);
  static constexpr Index cost = Size * Index{sizeof...(Steps)};
  static constexpr Index units = Size / run_length * units_per_row;

  [[gnu::flatten]] static void run(void* const* addresses, Index first_unit, Index last_unit) {
    const auto memory = B::Memory::of(addresses);
    typename B::Values values;
    for (Index unit = first_unit; unit < last_unit; ++unit) {
      const Index row = unit / units_per_row;
      const Index begin = unit % units_per_row * unit_length;
      if constexpr (run_length >= B::lanes) {
        const Index end = std::min(begin + unit_length, run_length - tail);
        for (Index column = begin; column < end; column += B::lanes) {
          B::visit(memory, Cursor<run_length, B::lanes>{row, column}, values);
        }
      }
      if constexpr (tail > 0) {
        if (begin + unit_length < run_length) continue;
        B::visit(memory, Cursor<run_length, tail>{row, run_length - tail}, values);
      }
    }
  }

  static constexpr Entry entry{{run, units, cost}};
};

/// A map that reads a transposed operand, whose rows have `Columns`. A unit is a tile.
template <Index Size, Index Columns, int SlotCount, class... Steps>
struct TiledMapKernel {
  static constexpr Index rows = Size / Columns;
  static constexpr Index height = std::min<Index>(rows, 64);
  static constexpr Index width = round_up(even_part(Columns, 128), 16);
  static constexpr Index across = ceil_div(Columns, width);
  using Tiles = Staging<rows, Columns, height, width, SlotCount, Steps...>;
  using B = Body<Tiles::slots, 1, typename Tiles::template InPlaceOf<Steps>...>;
  static constexpr int tail = Columns % B::lanes;

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    for (; unit < last_unit; ++unit) {
      const Index first_row = unit / across * height;
      const Index last_row = std::min(first_row + height, rows);
      const Index first = unit % across * width;
      const Index last = std::min(first + width, Columns);
      typename B::Memory memory;
      typename B::Values values;
      Tiles::fill(addresses, first_row, last_row - first_row, first, last - first, memory.addresses);
      for (Index row = first_row; row < last_row; ++row) {
        for (Index column = first; Columns >= B::lanes && column + B::lanes <= last; column += B::lanes) {
          B::prefetch(memory, Cursor<Columns, B::lanes>{row + 4, column});
          B::visit(memory, Cursor<Columns, B::lanes>{row, column}, values);
        }
        if constexpr (tail > 0) {
          if (last == Columns) B::visit(memory, Cursor<Columns, tail>{row, Columns - tail}, values);
        }
      }
    }
  }

  static constexpr Entry entry{{run, ceil_div(rows, height) * across, Size* Index{sizeof...(Steps) + 2}},
                               Tiles::scratch_bytes};
};

/// Longer than any array.
inline constexpr Index endless = Index{1} << 48;

/// A map that reads only whole arrays and scalars. Its length is a run-time value, and a unit is an element, so all the
/// leaves that an optimizer updates share one. The length leaves a `Tail` beyond whole vectors.
template <int Tail, int SlotCount, class... Steps>
struct FlatKernel {
  using B = Body<SlotCount, 1, Steps...>;

  [[gnu::flatten]] static void run(void* const* addresses, Index at, Index end) {
    const auto memory = B::Memory::of(addresses);
    typename B::Values values;
    for (; at + B::lanes <= end; at += B::lanes) {
      B::visit(memory, Cursor<endless, B::lanes>{0, at}, values);
    }
    if constexpr (Tail > 0) {
      if (at < end) B::visit(memory, Cursor<endless, Tail>{0, at}, values);
    }
  }
};

template <class S>
constexpr bool is_flat() {
  if constexpr (S::code == Code::load || S::code == Code::position) {
    constexpr Layout layout = S::Indexing::layout;
    return layout.offset == 0 && layout.digits == 1 && layout.strides[0] <= 1;
  } else {
    return S::slot < 0;
  }
}

template <class S>
struct Unsized {
  using Type = S;
};
template <class S>
  requires S::has_map
struct Unsized<S> {
  using Endless = Map<0, Digit<endless, S::Indexing::layout.strides[0], 1, true>>;
  using Type = typename S::template WithAction<typename S::template Through<Endless>>;
};

/// A map over a shard, which is some of its first elements. A unit is an element, so the executor can stop at any.
template <Index Size, int SlotCount, class... Steps>
struct ShardKernel {
  using B = Body<SlotCount, 1, Steps...>;
  static constexpr Index run_length = B::even_run(Size);

  [[gnu::flatten]] static void run(void* const* addresses, Index at, Index end) {
    const auto memory = B::Memory::of(addresses);
    typename B::Values values;
    for (Index row = at / run_length, column = at % run_length; row * run_length < end; ++row, column = 0) {
      const Index last = std::min(run_length, end - row * run_length);
      while (column < last) {
        const bool is_whole = column % B::lanes == 0 && column + B::lanes <= last;
        if constexpr (run_length >= B::lanes) {
          if (is_whole) B::visit(memory, Cursor<run_length, B::lanes>{row, column}, values);
        }
        if (!is_whole) B::visit(memory, Cursor<run_length, 1>{row, column}, values);
        column += is_whole ? B::lanes : 1;
      }
    }
  }
};

template <KernelKind Kind, Index Outer, Index Size, Index Inner, int SlotCount, class... Steps>
constexpr Entry shard_entry(Fused<Kind, Outer, Size, Inner, SlotCount, Steps...> /*kernel*/) {
  if constexpr ((is_flat<Steps>() && ...)) {
    using Flat = ShardKernel<endless, SlotCount, typename Unsized<Steps>::Type...>;
    return {{Flat::run, Size, Size * Index{sizeof...(Steps)}, 1024}};
  } else {
    return {{ShardKernel<Size, SlotCount, Steps...>::run, Size, Size * Index{sizeof...(Steps)}, 1024}};
  }
}

template <Index Size, int SlotCount, class... Steps>
constexpr Entry map_entry() {
  constexpr int lanes = lanes_of<Steps...>;
  if constexpr (Size >= lanes && (is_flat<Steps>() && ...)) {
    using Flat = FlatKernel<Size % lanes, SlotCount, typename Unsized<Steps>::Type...>;
    return {{Flat::run, Size, Size * Index{sizeof...(Steps)}, 1024}};
  } else if constexpr (transposed_columns<Steps...>() > 0 && Size >= 256) {
    return TiledMapKernel<Size, transposed_columns<Steps...>(), SlotCount, Steps...>::entry;
  } else {
    return MapKernel<Size, SlotCount, Steps...>::entry;
  }
}

}  // namespace weft::detail::cpu
