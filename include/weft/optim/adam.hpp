// Adam (Kingma and Ba, 2015), and Adam with decoupled weight decay (Loshchilov and Hutter, 2019).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/optim/flush.hpp"
#include "weft/optim/layerwise.hpp"
#include "weft/tensor/device.hpp"

namespace weft {
namespace detail {

/// 1 - beta^step, without the cancellation that early steps would suffer.
template <class Step>
constexpr auto weight_so_far(const Tensor<float>& beta, const Step& step) {
  return -expm1(cast<float>(step) * log(beta));
}

/// A gradient, held to a size whose square fits. An infinite average of squares would stop its weight for good, and an
/// update depends on the ratios of the gradients, not on their size. One that is not finite gives NaN.
struct SquarableOp {
  static constexpr std::string_view name = "squarable";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto gradient) {
    using T = decltype(gradient[0]);
    constexpr auto bound = T(sizeof(T) == sizeof(float) ? 0x1.fp63 : 0x1.fp511);
    return multiply_add(gradient, 0, clamp(gradient, -bound, bound));
  }
  static constexpr auto derivative(auto g, auto y, auto gradient) { return where(y == gradient, g, 0); }
};

/// What divides an update: the root of `v`, plus `floor`. Even with an epsilon of 0, the floor covers the roots of the
/// squares that were too small to keep.
template <class Leaf>
constexpr auto root_above(const Leaf& v, const Tensor<float>& floor) {
  using T = typename Leaf::value_type;
  return sqrt(v) + maximum(operand<T>(floor), sizeof(T) == sizeof(float) ? 0x1p-63 : 0x1p-511);
}

/// Moves `m` and `v` towards a gradient and its square.
template <class Scalar>
class Moments {
 public:
  constexpr Moments(const Scalar& beta1, const Scalar& beta2) : beta1_(beta1), beta2_(beta2) {}

  template <class Leaf>
  constexpr void update(Leaf& m, Leaf& v, const Leaf& gradient) const {
    using T = typename Leaf::value_type;
    const auto bounded = elementwise<SquarableOp>(gradient);
    m = flushed(operand<T>(beta1_) * m + (1 - operand<T>(beta1_)) * bounded);
    v = elementwise<FlushPositiveOp>(operand<T>(beta2_) * v + (1 - operand<T>(beta2_)) * square(bounded));
  }

 private:
  Scalar beta1_;
  Scalar beta2_;
};

/// If there are `decays`, each weight whose flag is set first shrinks.
template <class Optimizer, class Flag, class Model>
constexpr void adam_update(Optimizer& adam, const Flag* decays, Model& model, const Model& gradients) {
  adam.step += 1;
  // Correcting the moments' bias in these two scalars leaves one division for each weight.
  const Tensor correction = sqrt(weight_so_far(adam.beta2, adam.step));
  const Tensor rate = adam.learning_rate * correction / weight_so_far(adam.beta1, adam.step);
  const Tensor floor = adam.epsilon * correction;
  const Moments moments(adam.beta1, adam.beta2);

  const auto descend = [&]<class Leaf>(Leaf& weight, const Leaf& gradient, Leaf& m, Leaf& v) {
    using T = typename Leaf::value_type;
    moments.update(m, v, gradient);
    weight -= operand<T>(rate) * (m / root_above(v, floor));
  };
  if constexpr (std::is_same_v<Flag, None>) {
    update_parameters(descend, decays, model, gradients, adam.first_moment, adam.second_moment);
  } else {
    const Tensor shrinkage = adam.learning_rate * adam.weight_decay;
    const auto decay_and_descend = [&]<class Leaf>(const Flag& flag, Leaf& weight, const Leaf& gradient, Leaf& m,
                                                   Leaf& v) {
      weight = where(flag, weight - weight * operand<typename Leaf::value_type>(shrinkage), weight);
      descend(weight, gradient, m, v);
    };
    update_parameters(decay_and_descend, decays, model, gradients, adam.first_moment, adam.second_moment);
  }
}

template <class Model>
using LeafFlags = std::array<Tensor<bool>, leaf_count<Model>>;

template <class Model>
constexpr LeafFlags<Model> flag_matrices(const Model& model) {
  LeafFlags<Model> flags;
  std::size_t next = 0;
  for_each_leaf([&]<class Leaf>(const Leaf& /*leaf*/) { flags[next++] = Leaf::rank >= 2; }, model);
  return flags;
}

}  // namespace detail

namespace optim {

/// Set what differs from the defaults by name, as in `Adam<Mlp>{.learning_rate = 3e-4f}`.
template <class Model>
struct Adam {
  Tensor<float> learning_rate = 1e-3f;
  Tensor<float> beta1 = 0.9f;
  Tensor<float> beta2 = 0.999f;
  Tensor<float> epsilon = 1e-8f;
  Tensor<std::int64_t> step = 0;  ///< The number of updates so far.
  Model first_moment = zeros_like(detail::default_tree<Model>());
  Model second_moment = zeros_like(detail::default_tree<Model>());

  constexpr void update(Model& model, const Model& gradients) {
    detail::adam_update(*this, detail::no_flags, model, gradients);
  }
};

/// Each update first shrinks the weights that decay by `learning_rate * weight_decay` of themselves.
template <class Model>
struct AdamW {
  Tensor<float> learning_rate = 1e-3f;
  Tensor<float> weight_decay = 1e-2f;
  Tensor<float> beta1 = 0.9f;
  Tensor<float> beta2 = 0.999f;
  Tensor<float> epsilon = 1e-8f;
  Tensor<std::int64_t> step = 0;
  /// A flag for each leaf. Those with two axes or more decay, and so biases and the scales of norms do not.
  detail::LeafFlags<Model> decays = detail::flag_matrices(detail::default_tree<Model>());
  Model first_moment = zeros_like(detail::default_tree<Model>());
  Model second_moment = zeros_like(detail::default_tree<Model>());

  /// Sets the flags to `chosen(path, shape)` of each leaf.
  void decay_only(FunctionRef<bool(std::string_view, const Shape&)> chosen) {
    std::size_t next = 0;
    const auto choose = [&](std::string_view path, const auto& leaf) {
      decays[next++] = to(device_of(leaf), Tensor<bool>(chosen(path, leaf.shape)));
    };
    for_each_leaf_with_path(choose, first_moment);
  }

  constexpr void update(Model& model, const Model& gradients) {
    detail::adam_update(*this, decays.data(), model, gradients);
  }
};

}  // namespace optim
}  // namespace weft
