// A block of rows within a larger array, read and written as if it were contiguous.
#pragma once

#include <algorithm>

#include "weft/core/element.hpp"
#include "weft/runtime/buffer.hpp"

namespace weft::detail {

/// Elements are numbered in the row-major order of `block`, which starts at 0 on every axis of `whole` but one.
struct Region {
  char* base;
  DType type;
  Shape whole;
  Shape block;
  int axis;
  Index first_row = 0;
  const Index* rows = nullptr;  ///< If given, row `i` of the block is `rows[first_row + i]`.
  const Memory* memory = &host_memory;

  struct Run {
    char* address;
    Index count;
  };

  /// The elements from number `at` on that lie side by side, up to `most` of them.
  Run run_at(Index at, Index most) const {
    Index offset = 0;
    Index row = 0;
    int last_gap = 0;
    for (int a = 0; a < block.rank; ++a) {
      const Index index = at / block.size(a + 1, block.rank) % block[a];
      if (a == axis) row = first_row + index;
      offset = offset * whole[a] + (a != axis ? index : rows != nullptr ? rows[row] : row);
      if (block[a] != whole[a] || (a == axis && rows != nullptr)) last_gap = a;
    }
    const bool listed = last_gap == axis && rows != nullptr;
    const Index stretch = block.size(listed ? axis + 1 : last_gap, block.rank);
    Index count = stretch - at % stretch;
    for (; listed && count < most && row + 1 < first_row + block[axis] && rows[row + 1] == rows[row] + 1; ++row)
      count += stretch;
    return {base + offset * size_of(type), std::min(count, most)};
  }

  /// Calls `f` with the address of each run among `count` elements, its size, and the size of the runs before it.
  template <class F>
  void for_each_run(Index at, Index count, const F& f) const {
    for (Index done = 0; done < count;) {
      const Run run = run_at(at + done, count - done);
      f(run.address, run.count, done);
      done += run.count;
    }
  }

  void read(Index at, Index count, char* to) const {
    const Index item = size_of(type);
    for_each_run(at, count, [&](char* from, Index n, Index done) { memory->copy(to + done * item, from, n * item); });
  }

  void write(Index at, Index count, const char* from) const {
    const Index item = size_of(type);
    for_each_run(at, count, [&](char* to, Index n, Index done) { memory->copy(to, from + done * item, n * item); });
  }

  /// `source` has the same block, and this region is on the host.
  void copy_from(const Region& source) const {
    for_each_run(0, block.size(), [&](char* to, Index count, Index at) { source.read(at, count, to); });
  }
};

}  // namespace weft::detail
