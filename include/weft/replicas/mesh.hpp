// Meshes: the named axes along which replicas are laid out.
#pragma once

#include <string_view>

#include "weft/comm/topology.hpp"
#include "weft/core/error.hpp"
#include "weft/core/name.hpp"
#include "weft/ir/node.hpp"

namespace weft {

/// One axis of a mesh. Without a `Size`, it takes whatever the number of replicas leaves for it.
template <Name AxisName, int Size = 0>
struct Axis {
  static_assert(Size >= 0, "weft: a mesh axis cannot have a negative size");
  static constexpr auto name = AxisName;
  static constexpr int size = Size;
};

template <class... Axes>
struct Mesh {
  static_assert(sizeof...(Axes) >= 1 && sizeof...(Axes) <= detail::max_mesh_axes, "weft: a mesh has from 1 to 4 axes");
  static_assert((0 + ... + int{Axes::size == 0}) <= 1, "weft: only one axis of a mesh can leave its size open");

  static constexpr detail::MeshNames names{sizeof...(Axes), {Axes::name.view()...}, {Axes::size...}};
  static constexpr MeshAxes all = detail::first_axes(sizeof...(Axes));
  static_assert((0U | ... | (1U << names.find(Axes::name.view()))) == all, "weft: two axes of a mesh have one name");

  template <Name AxisName>
  static constexpr MeshAxes axis() {
    constexpr int found = names.find(AxisName.view());
    static_assert(found >= 0, "weft: the mesh has no axis of this name");
    return found >= 0 ? 1U << found : 0;
  }

  /// With no names, every axis.
  template <Name... Names>
  static constexpr MeshAxes axes = sizeof...(Names) == 0 ? all : (0U | ... | axis<Names>());

  static constexpr int fixed = (1 * ... * (Axes::size > 0 ? Axes::size : 1));
  static constexpr bool open = ((Axes::size == 0) || ...);

  static Topology topology(int replicas) {
    if (replicas < 1) detail::fail("a strategy needs at least one replica, not ", replicas);
    if (open ? replicas % fixed != 0 : replicas != fixed) {
      detail::fail(replicas, " replicas do not fit a mesh that needs ", open ? "a multiple of " : "exactly ", fixed,
                   ". Change the number of replicas, or the sizes of the axes");
    }
    return Topology({(Axes::size > 0 ? Axes::size : replicas / fixed)...});
  }
};

}  // namespace weft
