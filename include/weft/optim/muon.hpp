// Muon (Jordan et al., 2024), with the scale of Liu et al. (2025), which lets it share AdamW's learning rate.
#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/core/root.hpp"
#include "weft/optim/adam.hpp"
#include "weft/tensor/control.hpp"
#include "weft/tensor/matmul.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

/// Leaves the parameters that `Muon` updates as AdamW does.
struct OmitOrthogonalized {
  template <class T>
  static constexpr Verdict of() {
    if constexpr (requires { requires T::is_embedding; }) {
      return Verdict::keep;
    } else if constexpr (is_tensor<T>) {
      return T::rank >= 2 ? Verdict::omit : Verdict::keep;
    } else {
      return OmitFrozen::of<T>();
    }
  }
};

/// `matrix` with its singular values brought near 1, by five steps of a Newton-Schulz iteration.
template <class T, Index Rows, Index Columns>
constexpr Tensor<T, Rows, Columns> orthogonalized(const Tensor<T, Rows, Columns>& matrix) {
  if constexpr (Rows > Columns) {
    return transpose(orthogonalized(eval(transpose(matrix))));
  } else {
    const auto iterate = [](const auto& /*i*/, const Tensor<T, Rows, Columns>& x) {
      const Tensor gram = matmul(x, transpose(x));
      return 3.4445 * x + matmul(-4.775 * gram + 2.0315 * matmul(gram, gram), x);
    };
    // A sharded matrix is gathered once, and not in every iteration.
    Tensor whole = matrix;
    Trace& trace = Internals::trace(whole);
    if (Graph* const graph = WEFT_TRACING ? trace.open_graph() : nullptr; graph != nullptr && graph->has_layouts)
      trace.assign(build::pin(Internals::var(whole, *graph), {}));
    const Tensor size = sqrt(sum(square(cast<double>(whole))));
    return fori_loop<5>(iterate, whole * cast<T>(1 / maximum(size, 1e-7)));
  }
}

}  // namespace detail

namespace optim {

/// Moves each matrix along its orthogonalized Nesterov momentum. A leaf of more axes counts as a matrix whose columns
/// are its last axis. Vectors, and the leaves of a layer that says `is_embedding`, follow AdamW instead.
template <class Model>
struct Muon {
  using Others = detail::Without<detail::OmitOrthogonalized, Model>;

  Tensor<float> learning_rate = 1e-3f;
  Tensor<float> weight_decay = 1e-2f;  ///< Of the leaves with two axes or more.
  Tensor<float> momentum = 0.95f;
  Tensor<float> beta1 = 0.9f;  ///< This and the next two are AdamW's.
  Tensor<float> beta2 = 0.999f;
  Tensor<float> epsilon = 1e-8f;
  Tensor<std::int64_t> step = 0;
  Trainable<Model> first_moment = detail::zero_tree<Trainable<Model>>();
  Others second_moment = detail::zero_tree<Others>();

  constexpr void update(Model& model, const Model& gradients) {
    step += 1;
    const detail::AdamRule adam(*this);
    const Tensor shrinkage = learning_rate * weight_decay;

    const auto descend = [&]<class Leaf, class Second>(Leaf& weight, const Leaf& gradient, Leaf& m,
                                                       [[maybe_unused]] Second& v) {
      if constexpr (Leaf::rank >= 2) weight -= weight * detail::operand<typename Leaf::value_type>(shrinkage);
      if constexpr (is_tensor<Second>) {
        adam(weight, gradient, m, v);
      } else {
        descend_orthogonally(weight, gradient, m);
      }
    };
    detail::update_parameters(descend, detail::no_flags, model, gradients, first_moment, second_moment);
  }

 private:
  template <class T, Index... Dims>
  constexpr void descend_orthogonally(Tensor<T, Dims...>& weight, const Tensor<T, Dims...>& gradient,
                                      Tensor<T, Dims...>& m) const {
    using Leaf = Tensor<T, Dims...>;
    constexpr Index columns = Leaf::shape[Leaf::rank - 1];
    constexpr Index rows = Leaf::size() / columns;
    // An update then has a root mean square of about 0.2, as AdamW's has.
    constexpr double gain = 0.2 * detail::square_root(static_cast<double>(std::max(rows, columns)));
    const Tensor decay = detail::operand<T>(momentum);
    m = detail::flushed(decay * m + (1 - decay) * gradient);
    const Tensor ahead = reshape<rows, columns>(decay * m + (1 - decay) * gradient);
    weight -= detail::operand<T>(learning_rate) * gain * reshape<Dims...>(detail::orthogonalized(ahead));
  }
};

}  // namespace optim
}  // namespace weft
