// The compiled functions of a fully sharded step, other than the update of a chunk.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/collectives/collectives.hpp"
#include "weft/optim/clip.hpp"
#include "weft/optim/loss_scale.hpp"

namespace weft::detail::fsdp {

/// Calls `Loss`, and overwrites the gathered parameters with this replica's term of their gradient.
template <class Loss, MeshAxes Axes>
struct Differentiate {
  /// `share` is 1 / replicas, and is marked as varying between replicas. So `loss * share` varies too, and `grad`
  /// differentiates its sum over the replicas, which is the mean loss. Each replica gets its own term of that gradient,
  /// with no all-reduce, since a reduce-scatter sums the terms later. The loss itself sees the weights as mirrored.
  template <class Model, class T, class Scaling, class... Args>
  constexpr auto operator()(Model& model, const Tensor<T>& share, [[maybe_unused]] const Scaling& scaling,
                            Args&... args) const {
    const auto own_term = [share](auto&... trees) { return with_scaled_loss(Loss{}(trees...), share); };
    const Model before = model;
    if constexpr (std::is_same_v<Scaling, None>) {
      return deposit(model, before, value_and_grad(own_term)(model, args...));
    } else {
      return deposit(model, before, scaling.value_and_grad(own_term)(model, args...));
    }
  }

 private:
  template <class Model, class Values>
  static constexpr auto deposit(Model& model, const Model& before, const std::pair<Values, Model>& result) {
    Graph& graph = graph_of(model);
    const auto overwrite = [&](auto& weight, const auto& original, const auto& gradient) {
      if (Internals::trace(weight) != Internals::trace(original))
        refuse("weft: under FullySharded a loss can update only leaves that are Frozen or not floats");
      Internals::trace(weight) = Trace(build::overlook(Internals::var(gradient, graph), Axes));
    };
    optim::for_each_parameter(overwrite, model, before, result.second);
    return result.first.second;
  }
};

/// The sum of the squares of the gradients in the chunks measured so far, and whether all were finite.
struct GradientSummary {
  Squares squares;
  Tensor<bool> finite = true;
};

struct Measure {
  constexpr void operator()(const auto& chunk, GradientSummary& summary) const {
    const Tensor gradients = chunk.real_gradients();
    summary.squares.add(gradients);
    summary.finite = summary.finite & all(isfinite(gradients));
  }
};

/// Both of these combine the replicas' summaries, and clear them.
struct NormAndFactor {
  constexpr auto operator()(GradientSummary& summary, const Tensor<float>& limit) const {
    const Squares squares = all_reduce<Sum, "data">(std::exchange(summary, GradientSummary{}).squares);
    return std::pair(eval(cast<float>(sqrt(squares.plain))), ClipFactor::of(squares, limit));
  }
};
struct AdaptScale {
  constexpr Tensor<bool> operator()(GradientSummary& summary, optim::LossScale& scaling) const {
    Tensor finite = all_reduce<All, "data">(std::exchange(summary, GradientSummary{}).finite);
    scaling.adapt(finite);
    return finite;
  }
};

struct ScaleGradients {
  constexpr void operator()(auto& chunk, const ClipFactor& factor) const { factor.apply(chunk.blocks.gradients); }
};

/// Moves an optimizer's step count and the like past an update.
struct Advance {
  constexpr void operator()(auto& settings, const Tensor<bool>& wanted) const {
    None model;
    optim::update_if(wanted, settings, model, None{});
  }
};

struct SetRate {
  template <class Settings, class Rate>
  constexpr void operator()(Settings& settings, const Rate& rate) const {
    if constexpr (is_tensor<Rate>) {
      settings.learning_rate = rate;
    } else {
      static_assert(requires { settings.step; }, "weft: this optimizer counts no steps; pass the rate as a number");
      if constexpr (requires { settings.step; }) settings.learning_rate = rate(settings.step);
    }
  }
};

}  // namespace weft::detail::fsdp
