// Random initialization of a model.
#pragma once

#include <cstddef>
#include <utility>

#include "weft/tensor/random.hpp"
#include "weft/tree/tree.hpp"

namespace weft::nn {

/// Initializes a model in place. A part that has `initialize(const Key&)` does it itself, and may call this on its
/// members. Any other hands each child a key of its own. Bare tensors keep the values that they have.
template <class Model>
constexpr void initialize(Model& model, const Key& key) {
  if constexpr (requires { model.initialize(key); }) {
    model.initialize(key);
  } else if constexpr (detail::Record<Model>) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (nn::initialize(detail::child<I>(model), random::fold_in(key, I)), ...);
    }(std::make_index_sequence<detail::child_count<Model>()>{});
  } else if constexpr (detail::OptionalLike<Model>) {
    if (model.has_value()) nn::initialize(*model, key);
  } else if constexpr (detail::MapLike<Model>) {
    for (std::size_t i = 0; auto& entry : model) nn::initialize(entry.second, random::fold_in(key, i++));
  } else if constexpr (detail::is_array<Model> || detail::is_vector<Model>) {
    for (std::size_t i = 0; i < model.size(); ++i) nn::initialize(model[i], random::fold_in(key, i));
  }
}

/// A new model, initialized from `key`.
template <class Model>
constexpr Model init(const Key& key) {
  Model model{};
  nn::initialize(model, key);
  return model;
}

}  // namespace weft::nn
