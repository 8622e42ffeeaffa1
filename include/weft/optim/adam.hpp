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

/// Adam's update of one leaf, at the step that an optimizer has just counted. Correcting the moments' bias in two
/// scalars leaves one division for each weight.
class AdamRule {
 public:
  constexpr explicit AdamRule(const auto& adam) : moments_(adam.beta1, adam.beta2) {
    const Tensor correction = sqrt(weight_so_far(adam.beta2, adam.step));
    rate_ = adam.learning_rate * correction / weight_so_far(adam.beta1, adam.step);
    floor_ = adam.epsilon * correction;
  }

  template <class Leaf>
  constexpr void operator()(Leaf& weight, const Leaf& gradient, Leaf& m, Leaf& v) const {
    moments_.update(m, v, gradient);
    weight -= operand<typename Leaf::value_type>(rate_) * (m / root_above(v, floor_));
  }

 private:
  Moments<Tensor<float>> moments_;
  Tensor<float> rate_;
  Tensor<float> floor_;
};

/// If there are `decays`, each weight whose flag is set first shrinks.
template <class Optimizer, class Flag, class Model>
constexpr void adam_update(Optimizer& adam, const Flag* decays, Model& model, const Model& gradients) {
  adam.step += 1;
  const AdamRule descend(adam);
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
constexpr std::array<bool, leaf_count<Model>> find_matrices() {
  std::array<bool, leaf_count<Model>> found{};
  std::size_t next = 0;
  const Model model = default_tree<Model>();
  for_each_leaf([&]<class Leaf>(const Leaf& /*leaf*/) { found[next++] = Leaf::rank >= 2; }, model);
  return found;
}

/// The search is a constant expression, in which a model has no storage.
template <class Model>
constexpr LeafFlags<Model> flag_matrices() {
  constexpr std::array<bool, leaf_count<Model>> found = find_matrices<Model>();
  LeafFlags<Model> flags;
  for (std::size_t i = 0; i != flags.size(); ++i) flags[i] = found[i];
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
  Trainable<Model> first_moment = detail::zero_tree<Trainable<Model>>();
  Trainable<Model> second_moment = detail::zero_tree<Trainable<Model>>();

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
  detail::LeafFlags<Model> decays = detail::flag_matrices<Model>();
  Trainable<Model> first_moment = detail::zero_tree<Trainable<Model>>();
  Trainable<Model> second_moment = detail::zero_tree<Trainable<Model>>();

  /// Sets the flag of each leaf that is not `Frozen` to `chosen(path, shape)`.
  void decay_only(FunctionRef<bool(std::string_view, const Shape&)> chosen) {
    const auto choose = [&](std::size_t number, std::string_view path, const auto& leaf) {
      decays[number] = to(device_of(leaf), Tensor<bool>(chosen(path, leaf.shape)));
    };
    detail::for_each_numbered_leaf(choose, first_moment);
  }

  constexpr void update(Model& model, const Model& gradients) {
    detail::adam_update(*this, decays.data(), model, gradients);
  }
};

}  // namespace optim
}  // namespace weft
