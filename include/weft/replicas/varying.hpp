// Values with one copy on each replica, whose type says along which mesh axes the copies may differ.
#pragma once

#include <iosfwd>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/replicas/copies.hpp"
#include "weft/replicas/mesh.hpp"
#include "weft/tree/path.hpp"

namespace weft {
namespace detail {

/// Throws unless the value that `what` names has a copy for each of a strategy's local `replicas`.
void require_copies(int copies, int replicas, const auto&... what) {
  if (copies == replicas) return;
  fail(what..., " is on ", copies, " replicas, but the strategy has ", replicas,
       ". It comes from another strategy, or has been moved from");
}

/// The library's access to the copies of a `Varying`.
struct Replicas {
  /// A `V` with `count` empty slots, for `Copies::construct` to fill.
  template <class V>
  static V make(int count = 0) {
    return V(count);
  }

  /// A `V` with `count` default-constructed copies.
  template <class V>
  static V make_default(int count) {
    V value(count);
    for (int local = 0; local < count; ++local) value.copies_.construct(local, default_tree<typename V::value_type>);
    return value;
  }

  template <class V>
  static auto& of(V& value) {
    return value.copies_;
  }

  /// A `Part` made of what `pick` finds in each copy of `whole`: moved out of a temporary, and otherwise copied.
  template <class Part, class V, class Pick>
  static Part take(V&& whole, const Pick& pick) {
    Part part(whole.size());
    for (int local = 0; local < whole.size(); ++local) {
      auto& found = pick(whole.copies_[local]);
      using Source = std::conditional_t<std::is_reference_v<V>, decltype(found), decltype(std::move(found))>;
      part.copies_.construct(local, [&]() -> Source { return static_cast<Source>(found); });
    }
    return part;
  }
};

}  // namespace detail

/// A tree on each replica of this process, made by a `Strategy`. The copies differ only along the named `Axes`.
template <class T, Name... Axes>
class Varying {
 public:
  using value_type = T;  // NOLINT(readability-identifier-naming): as in the standard library
  static constexpr bool is_mirrored = sizeof...(Axes) == 0;
  static constexpr bool is_per_replica = ((Axes.view() == "*") || ...);

  Varying(const Varying&) = default;
  Varying(Varying&&) noexcept = default;
  Varying& operator=(const Varying&) & = default;
  Varying& operator=(Varying&&) & noexcept = default;
  ~Varying() = default;

  int size() const { return copies_.size(); }

  /// The copy on one replica of this process.
  const T& operator[](int local) const& {
    if (local < 0 || local >= size()) detail::fail("replica ", local, " is out of range for a value on ", size());
    return copies_[local];
  }
  auto begin() const { return copies_.begin(); }
  auto end() const { return copies_.end(); }

  /// The value, which is the same everywhere.
  const T& operator*() const {
    static_assert(is_mirrored, "weft: this value differs between replicas; use strategy.reduce, or pick one with [i]");
    return (*this)[0];
  }
  const T* operator->() const { return &**this; }

  /// One member on every replica, as in `batch[&Batch::valid]`. Like `at` and `get`, it moves the part out of a
  /// temporary. Otherwise its tensors are copies, which share their storage unless that is pinned.
  template <class Member, class Owner>
  auto operator[](Member Owner::* member) const& {
    return member_of(*this, member);
  }
  template <class Member, class Owner>
  auto operator[](Member Owner::* member) && {
    return member_of(std::move(*this), member);
  }

  /// The value of one key of a map on every replica. Throws if a replica of this process lacks it.
  template <detail::MapLike Map = T>
  auto at(const typename Map::key_type& key) const& {
    return value_of(*this, key);
  }
  template <detail::MapLike Map = T>
  auto at(const typename Map::key_type& key) && {
    return value_of(std::move(*this), key);
  }

  template <class MeshType>
  static constexpr MeshAxes axes_in() {
    if constexpr (is_per_replica) {
      return MeshType::all;
    } else {
      return is_mirrored ? 0 : MeshType::template axes<Axes...>;
    }
  }

 private:
  friend detail::Replicas;
  explicit Varying(int count) : copies_(count) {}

  template <class Self, class Member, class Owner>
  static auto member_of(Self&& self, Member Owner::* member) {
    static_assert(!std::is_function_v<Member>, "weft: [] takes a data member; call functions in strategy.run");
    const auto pick = [&](auto& copy) -> auto& { return copy.*member; };
    return detail::Replicas::take<Varying<std::remove_const_t<Member>, Axes...>>(std::forward<Self>(self), pick);
  }

  template <class Self, class Key>
  static auto value_of(Self&& self, const Key& key) {
    for (int local = 0; local < self.size(); ++local) {
      if (self[local].find(key) == self[local].end())
        detail::fail("the map on local replica ", local, " has no key '", (detail::Path{} / key).view(), "'");
    }
    using Held = std::remove_cvref_t<decltype(self[0].find(key)->second)>;
    const auto pick = [&](auto& map) -> auto& { return map.find(key)->second; };
    return detail::Replicas::take<Varying<Held, Axes...>>(std::forward<Self>(self), pick);
  }

  detail::Copies<T> copies_;
};

/// The same on every replica.
template <class T>
using Mirrored = Varying<T>;

/// May differ along every axis of the mesh.
template <class T>
using PerReplica = Varying<T, "*">;

/// Prints a tensor that is the same on every replica, such as a step's loss.
template <class T, Name... Axes>
  requires requires { typename T::Evaluated; }
std::ostream& operator<<(std::ostream& out, const Varying<T, Axes...>& value) {
  return out << *value;
}

namespace detail {

template <class T>
inline constexpr bool is_varying = false;
template <class T, Name... Axes>
inline constexpr bool is_varying<Varying<T, Axes...>> = true;

template <class T, MeshAxes Set, class Remaining, Name... Chosen>
struct Naming {
  using Type = Varying<T, Chosen...>;
};
template <class T, MeshAxes Set, class First, class... Rest, Name... Chosen>
struct Naming<T, Set, std::tuple<First, Rest...>, Chosen...>
    : std::conditional_t<(Set & 1U) != 0, Naming<T, Set / 2, std::tuple<Rest...>, Chosen..., First::name>,
                         Naming<T, Set / 2, std::tuple<Rest...>, Chosen...>> {};

template <class T, MeshAxes Set, class MeshType>
struct Spreading;
template <class T, MeshAxes Set, class... Axes>
struct Spreading<T, Set, Mesh<Axes...>> {
  using Type =
      std::conditional_t<Set == Mesh<Axes...>::all, PerReplica<T>, typename Naming<T, Set, std::tuple<Axes...>>::Type>;
};

/// The `Varying` for a set of a mesh's axes.
template <class T, MeshAxes Set, class MeshType>
using Spread = typename Spreading<T, Set, MeshType>::Type;

}  // namespace detail
}  // namespace weft
