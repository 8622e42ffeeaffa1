// The groups that a rank belongs to along each set of mesh axes, and where their members run.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "weft/comm/mpi/native.hpp"

namespace weft::detail::mpi {

struct Group {
  MeshAxes axes = 0;
  std::vector<int> ranks;
  int self = 0;  ///< This rank's index in `ranks`.
  bool spans_hosts = false;
  /// The communicator for MPI's own collectives, or null if the group does not use them.
  MPI_Comm native = MPI_COMM_NULL;

  int members() const { return static_cast<int>(ranks.size()); }
  /// The member that is `places` after this one, around a ring.
  int after(int places) const { return (self + places + members()) % members(); }
};

class Groups {
 public:
  /// All ranks construct it together.
  Groups(PointToPoint& p2p, const Topology& topology) : p2p_(p2p), topology_(topology), hosts_(p2p.ranks()) {
    check(MPI_Allgather(&p2p.host().first_rank, 1, MPI_INT, hosts_.data(), 1, MPI_INT, p2p.communicator()));
    for (int axis = 0; axis < topology.axis_count(); ++axis) {
      if (topology.group_size(1U << axis) > 1) long_axes_ |= 1U << axis;
    }
  }
  Groups(const Groups&) = delete;
  Groups& operator=(const Groups&) = delete;
  ~Groups() {
    for (Group& group : groups_) {
      if (group.native != MPI_COMM_NULL && !finalized()) MPI_Comm_free(&group.native);
    }
  }

  const Group& along(MeshAxes axes) { return find(axes); }
  const Group& all_ranks() { return find(long_axes_); }

  /// Makes the communicators for MPI's own collectives: for all ranks, and along each single axis. A split blocks, so
  /// it cannot be left until a call needs it. All ranks call this together, with `MpiOptions::native_collectives`.
  void make_native(std::optional<bool> forced) {
    if (!forced.value_or(gains_from_native(all_ranks())) || !native_sums_are_identical(p2p_)) return;
    const auto split = [&](Group& group) {
      const bool wanted = forced.value_or(gains_from_native(group));
      check(MPI_Comm_split(p2p_.communicator(), wanted ? group.ranks[0] : MPI_UNDEFINED, group.self, &group.native));
    };
    split(find(long_axes_));
    for (int axis = 0; axis < topology_.axis_count(); ++axis) {
      if (contains(long_axes_, axis) && long_axes_ != 1U << axis) split(find(1U << axis));
    }
  }

 private:
  /// On one host there is no network to tune for. Below four ranks, Open MPI's `MPI_Iallreduce` sends the whole array
  /// to one rank and back, while Weft's sends in both directions at once.
  static bool gains_from_native(const Group& group) { return group.spans_hosts && group.members() >= 4; }

  Group& find(MeshAxes axes) {
    axes &= long_axes_;
    if (const auto known = std::ranges::find(groups_, axes, &Group::axes); known != groups_.end()) return *known;
    Group group{axes, std::vector<int>(topology_.group_size(axes)), topology_.index_in_group(p2p_.rank(), axes)};
    for (int member = 0; member < group.members(); ++member) {
      group.ranks[member] = topology_.group_member(p2p_.rank(), axes, member);
      group.spans_hosts |= hosts_[group.ranks[member]] != hosts_[p2p_.rank()];
    }
    return groups_.emplace_back(std::move(group));
  }

  PointToPoint& p2p_;
  const Topology& topology_;
  std::vector<int> hosts_;  ///< For each rank, the first rank on its host.
  MeshAxes long_axes_ = 0;  ///< Those with more than one replica. The others make no difference to a group.
  std::deque<Group> groups_;
};

}  // namespace weft::detail::mpi
