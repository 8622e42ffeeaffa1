// Recurrent layers. Their gates are in PyTorch's order, and their sequences have time as the first axis.
#pragma once

#include <utility>

#include "weft/nn/init.hpp"
#include "weft/nn/linear.hpp"
#include "weft/tensor/arranging.hpp"
#include "weft/tensor/checkpoint.hpp"
#include "weft/tensor/scan.hpp"

namespace weft {
namespace detail {

/// [..., Hidden], for a sequence [time, ..., features].
template <Index Hidden, class Sequence>
struct StateFor {
  static_assert(Sequence::rank >= 2, "weft: a recurrent layer takes a sequence [time, ..., features]");
  static constexpr Shape shape = Sequence::shape.axes(1, Sequence::rank - 1).then(Hidden);
  using Type = decltype(tensor_of<typename Sequence::value_type>(extents_of<shape>()));
};

/// Scans `f(state, input(x))` over `xs`. One product for all the steps is quicker, but with a `length` it would pay for
/// the padding, and take any NaN there into the gradient.
template <class... Length>
constexpr auto scan_through(const auto& input, const auto& f, const auto& first, const auto& xs,
                            const Length&... length) {
  if constexpr (sizeof...(Length) == 0) {
    return scan(f, first, input(xs));
  } else {
    return scan([&](const auto& state, const auto& x) { return f(state, input(x)); }, first, xs, length...);
  }
}

}  // namespace detail

namespace nn {

/// Long short-term memory. Its gates are the input, forget, cell and output gates, side by side.
template <Index In, Index Hidden, FloatElement T = float>
struct Lstm {
  Linear<In, 4 * Hidden, T> input;
  Linear<Hidden, 4 * Hidden, T, Bias::no> hidden;

  /// The pair of the output and the cell.
  template <class Output>
  using State = std::pair<Output, Output>;

  /// The state after one input [..., In].
  template <class Output>
  constexpr State<Output> step(const State<Output>& state, const Expression auto& x) const {
    return advance(state, input(x));
  }

  /// The pair of the last state and every output [time, ..., Hidden], for `xs` [time, ..., In]. With a `length`, it
  /// takes only that many steps, and the later outputs are zeros.
  template <Expression Xs, class Output = typename detail::StateFor<Hidden, Xs>::Type, class... Length>
  constexpr auto operator()(const Xs& xs, const State<std::type_identity_t<Output>>& first = {},
                            const Length&... length) const {
    const auto one = [&](const State<Output>& state, const auto& from_input) {
      const State<Output> next = advance(state, from_input);
      return std::pair(next, next.first);
    };
    return detail::scan_through(input, one, first, xs, length...);
  }

  /// As its two linear layers are, but with a forget gate whose bias is 1, so that it starts by remembering.
  constexpr void initialize(const Key& key) {
    input.initialize(random::fold_in(key, 0));
    hidden.initialize(random::fold_in(key, 1));
    input.bias = cast<T>(floor_divide(iota<std::int32_t, 4 * Hidden>(), Hidden) == 1);
  }

 private:
  template <class Output>
  constexpr State<Output> advance(const State<Output>& state, const auto& from_input) const {
    const auto open_gates = [](const auto& sums, const Output& kept) -> State<Output> {
      const auto gates = split<-1, 4>(sums);
      const Output cell = sigmoid(gates[1]) * kept + sigmoid(gates[0]) * tanh(gates[2]);
      return {sigmoid(gates[3]) * tanh(cell), cell};
    };
    // Computing the gates again is quicker than keeping them for every step.
    return checkpoint(open_gates)(eval(from_input + hidden(state.first)), state.second);
  }
};

/// The gated recurrent unit. Its gates are the reset, update and new gates, side by side. Its state is its output.
template <Index In, Index Hidden, FloatElement T = float>
struct Gru {
  Linear<In, 3 * Hidden, T> input;
  Linear<Hidden, 3 * Hidden, T> hidden;

  /// The state after one input [..., In].
  template <Expression State>
  constexpr typename State::Evaluated step(const State& state, const Expression auto& x) const {
    return advance(state, input(x));
  }

  /// As for `Lstm`.
  template <Expression Xs, class State = typename detail::StateFor<Hidden, Xs>::Type, class... Length>
  constexpr auto operator()(const Xs& xs, const std::type_identity_t<State>& first = {},
                            const Length&... length) const {
    const auto one = [&](const State& state, const auto& from_input) {
      const State next = advance(state, from_input);
      return std::pair(next, next);
    };
    return detail::scan_through(input, one, first, xs, length...);
  }

 private:
  constexpr auto advance(const auto& state, const auto& from_input) const {
    const auto given = split<-1, 3>(from_input);
    const auto kept = split<-1, 3>(hidden(state));
    const Tensor fresh = tanh(given[2] + sigmoid(given[0] + kept[0]) * kept[2]);
    return fresh + sigmoid(given[1] + kept[1]) * (state - fresh);
  }
};

}  // namespace nn
}  // namespace weft
