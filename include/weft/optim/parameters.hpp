// Which leaves of a model an optimizer updates.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "weft/tensor/creation.hpp"
#include "weft/tensor/frozen.hpp"
#include "weft/tree/without.hpp"

namespace weft {
namespace detail {

/// Calls `f(std::true_type{}, leaf, matching...)` on each parameter, and `f(std::false_type{}, leaf)` on any other
/// leaf.
template <class F, class Model, class... Others>
constexpr void classify_leaves(const F& f, Model& model, Others&... others) {
  const auto visit = [&]<class Part>(Part& part, [[maybe_unused]] auto&... matching) {
    if constexpr (is_frozen<std::remove_const_t<Part>>) {
      for_each_leaf([&](auto& leaf) { f(std::false_type{}, leaf); }, part);
    } else if constexpr (FloatElement<typename Part::value_type>) {
      static_assert(!NarrowFloat<typename Part::value_type>,
                    "weft: small updates vanish in half precision; keep the weights in float and use mixed_precision");
      f(std::true_type{}, part, matching...);
    } else {
      f(std::false_type{}, part);
    }
  };
  for_each_part<IsFrozen>(visit, model, others...);
}

struct OmitFrozen {
  template <class T>
  static constexpr Verdict of() {
    return is_frozen<T> ? Verdict::omit : Verdict::descend;
  }
};

/// `zeros_like(Tree{})`, which never holds two trees at once.
template <class Tree>
constexpr Tree zero_tree() {
  Tree tree = default_tree<Tree>();
  for_each_leaf([]<class Leaf>(Leaf& leaf) { leaf = Leaf(); }, tree);
  return tree;
}

/// Calls `f(number, path, leaf)` on each leaf of an optimizer's tree, with the number that it has in the model.
template <class F, class State>
void for_each_numbered_leaf(const F& f, State& state) {
  std::size_t next = 0;
  const auto visit = [&]<class Part>([[maybe_unused]] std::string_view path, [[maybe_unused]] Part& part) {
    if constexpr (IsOmitted<std::remove_const_t<Part>>::value) {
      next += leaf_count<typename Part::Tree>;
    } else {
      f(next++, path, part);
    }
  };
  for_each_part<IsOmitted, Path>(visit, state);
}

}  // namespace detail

namespace optim {

/// The tree of a `Model` less its `Frozen` parts, under the same paths. With none, it is `Model`.
template <class Model>
using Trainable = detail::Without<detail::OmitFrozen, Model>;

/// Calls `f` on each float leaf of `model` that is not `Frozen`, and on the matching leaves of the `others`, each of
/// which is a `Model` or a `Trainable<Model>`.
template <class F, class Model, class... Others>
constexpr void for_each_parameter(const F& f, Model& model, Others&... others) {
  const auto visit = [&](auto is_parameter, [[maybe_unused]] auto&... leaves) {
    if constexpr (is_parameter) f(leaves...);
  };
  detail::classify_leaves(visit, model, others...);
}

/// A copy of the leaves of `model` that are not `Frozen`.
template <class Model>
constexpr Trainable<Model> trainable(const Model& model) {
  auto parts = detail::default_tree<Trainable<Model>>();
  for_each_leaf([](auto& leaf, const auto& own) { leaf = own; }, parts, model);
  return parts;
}

}  // namespace optim

namespace detail {

template <class Model>
constexpr void scale_parameters(Model& model, const Tensor<float>& factor) {
  optim::for_each_parameter([&]<class Leaf>(Leaf& leaf) { leaf *= operand<typename Leaf::value_type>(factor); }, model);
}

}  // namespace detail
}  // namespace weft
