// Index maps, against tables of addresses worked out by brute force.
#include "weft/ir/layout.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

namespace {

using namespace weft;
using namespace weft::detail;

using Table = std::vector<Index>;

/// The addresses of a strided array, in row-major order.
Table table_of(Index offset, int rank, const Index* extents, const Index* strides) {
  Table table{offset};
  for (int axis = 0; axis < rank; ++axis) {
    Table finer;
    for (const Index start : table) {
      for (Index i = 0; i < extents[axis]; ++i) finer.push_back(start + i * strides[axis]);
    }
    table = finer;
  }
  return table;
}

Table table_of(const Layout& layout) { return table_of(layout.offset, layout.digits, layout.extents, layout.strides); }

struct View {
  Layout layout;
  Table expected;
};

class Views {
 public:
  /// A transpose, slice or broadcast of some reshape of `size` elements.
  View of(Index size) {
    const Shape from = shape_of(size);
    Shape to = from;
    Index strides[max_rank] = {};
    for (int axis = 0; axis < from.rank; ++axis) strides[axis] = from.size(axis + 1, from.rank);
    const auto axis = static_cast<int>(below(from.rank));

    if (const Index kind = below(4); kind == 0) {
      const Index begin = below(from[axis]);
      to.dims[axis] = 1 + below(from[axis] - begin);
      return {slice_layout(from, axis, begin, to[axis]), table_of(begin * strides[axis], to.rank, to.dims, strides)};
    } else if (kind == 1 && from[axis] == 1) {
      to.dims[axis] = 2 + below(2);
      strides[axis] = 0;
      return {broadcast_layout(from, to), table_of(0, to.rank, to.dims, strides)};
    }
    int sources[max_rank] = {0, 1, 2, 3, 4, 5};
    for (int i = 1; i < from.rank; ++i) std::swap(sources[i], sources[below(i + 1)]);
    Permutation order;
    for (int i = 0; i < from.rank; ++i) {
      order.set(i, sources[i]);
      to.dims[i] = from[sources[i]];
      strides[i] = from.size(sources[i] + 1, from.rank);
    }
    return {transpose_layout(from, order), table_of(0, to.rank, to.dims, strides)};
  }

  View next() { return of(1 + below(144)); }

 private:
  Index below(Index bound) { return static_cast<Index>(random_() % bound); }

  Shape shape_of(Index size) {
    Shape shape;
    for (Index axes = below(4); axes > 0; --axes) {
      shape = shape.then(std::gcd(size, 1 + below(12)));
      size /= shape[shape.rank - 1];
    }
    return shape.then(size);
  }

  std::minstd_rand random_;
};

TEST(Layout, EachViewAddressesTheRightElements) {
  Views views;
  for (int trial = 0; trial < 5000; ++trial) {
    const View view = views.next();
    ASSERT_EQ(table_of(view.layout), view.expected);
  }
}

TEST(Layout, AChainOfViewsComposesCorrectlyOrNotAtAll) {
  Views views;
  int outcomes[2] = {};
  for (int trial = 0; trial < 20000; ++trial) {
    View chain = views.next();
    for (int link = 0; link < 4; ++link) {
      View view = views.of(std::ssize(chain.expected));
      for (Index& address : view.expected) address = chain.expected[address];
      Layout composed;
      const bool composes = compose(chain.layout, view.layout, composed);
      ++outcomes[composes];
      if (!composes) break;
      ASSERT_EQ(table_of(composed), view.expected);
      chain = {composed, view.expected};
    }
  }
  EXPECT_GT(outcomes[false], 1000);
  EXPECT_GT(outcomes[true], outcomes[false]);
}

TEST(Layout, ViewsThatKeepTheAxesAlwaysCompose) {
  const Shape shape{3, {3, 5, 7}};
  const Permutation order = Permutation::swapping(3, 0, 2);
  const Layout turned = transpose_layout(shape, order);
  Layout composed;
  ASSERT_TRUE(compose(turned, transpose_layout(order(shape), order), composed));
  EXPECT_TRUE(composed == Layout::contiguous(105));
  for (int axis = 0; axis < 3; ++axis) EXPECT_TRUE(compose(turned, slice_layout(order(shape), axis, 1, 2), composed));
}

TEST(Layout, RunsStepEvenlyFromTheirStarts) {
  Views views;
  for (int trial = 0; trial < 2000; ++trial) {
    const auto [layout, addresses] = views.next();
    for (Index length = 1; length <= layout.size(); ++length) {
      if (!layout.has_runs_of(length)) continue;
      const Table starts = table_of(layout.starts_of_runs_of(length));
      for (Index i = 0; i < layout.size(); ++i) {
        ASSERT_EQ(starts[i / length] + i % length * layout.stride_within_runs_of(length), addresses[i]);
      }
    }
  }
}

}  // namespace
