// How the replicas of a job lie on the axes of its mesh.
#pragma once

#include <initializer_list>

#include "weft/core/shape.hpp"

namespace weft {

/// A set of mesh axes: bit `i` stands for the mesh's axis `i`.
using MeshAxes = detail::AxisSet;

/// The size of each mesh axis. Ranks count through the mesh in row-major order.
class Topology {
 public:
  explicit Topology(std::initializer_list<int> sizes) {
    for (const int size : sizes) add_axis(size);
  }
  /// From a range of sizes, such as a `std::vector<int>`.
  template <class Sizes>
    requires requires(const Sizes& sizes) { sizes.begin(); }
  explicit Topology(const Sizes& sizes) {
    for (const int size : sizes) add_axis(size);
  }

  int axis_count() const { return axis_count_; }
  MeshAxes all_axes() const { return detail::first_axes(axis_count()); }
  int replicas() const { return group_size(all_axes()); }

  /// A group is the replicas that differ only along `axes`.
  [[gnu::noinline]] int group_size(MeshAxes axes) const {
    int size = 1;
    for (int axis = 0; axis < axis_count(); ++axis) size *= detail::contains(axes, axis) ? sizes_[axis] : 1;
    return size;
  }

  [[gnu::noinline]] int index_in_group(int rank, MeshAxes axes) const {
    int index = 0;
    for_each_axis(
        axes, [&](int size, int rank_stride, int index_stride) { index += rank / rank_stride % size * index_stride; });
    return index;
  }

  /// The rank of member `index` of the group that `rank` is in.
  [[gnu::noinline]] int group_member(int rank, MeshAxes axes, int index) const {
    int member = rank;
    for_each_axis(axes, [&](int size, int rank_stride, int index_stride) {
      member += (index / index_stride % size - rank / rank_stride % size) * rank_stride;
    });
    return member;
  }

 private:
  static constexpr int max_axes = 16;

  void add_axis(int size) {
    if (axis_count_ == max_axes) detail::fail("a topology has at most ", max_axes, " axes");
    sizes_[axis_count_++] = size;
  }

  template <class F>
  void for_each_axis(MeshAxes axes, const F& f) const {
    int rank_stride = 1;
    int index_stride = 1;
    for (int axis = axis_count() - 1; axis >= 0; --axis) {
      if (detail::contains(axes, axis)) {
        f(sizes_[axis], rank_stride, index_stride);
        index_stride *= sizes_[axis];
      }
      rank_stride *= sizes_[axis];
    }
  }

  int axis_count_ = 0;
  int sizes_[max_axes] = {};
};

}  // namespace weft
