// The training step of many small networks at once: each has its own weights, targets, mask and Adam.
#pragma once

#include <cstdint>
#include <weft/ensemble/ensemble.hpp>

#include "inputs.hpp"

namespace bench {

inline constexpr Index member_outputs = 8;

template <Index First, Index Second>
struct Member {
  nn::Linear<2, First> first;
  nn::Linear<First, Second> second;
  nn::Linear<Second, member_outputs> last;
  constexpr auto operator()(const auto& x) const { return last(tanh(second(tanh(first(x))))); }
};

template <Index Observations>
struct Observed {
  Tensor<float, Observations> target;
  Tensor<bool, Observations> mask;
};

inline constexpr auto member_loss = [](const auto& network, const auto& data, const auto& x, const auto& table) {
  const Tensor predicted = matmul(reshape<-1>(network(x)), table);
  return mean(where(data.mask, square(predicted - data.target), 0.f));
};

inline constexpr auto member_step = [](auto& network, auto& adam, const auto& data, const auto& x, const auto& table) {
  auto [loss, grads] = value_and_grad(member_loss)(network, data, x, table);
  adam.update(network, grads);
  return loss;
};

inline constexpr auto ensemble_step =
    compile<Backend>([](auto& networks, auto& adams, const auto& data, const auto& x, const auto& table) {
      return mean(each_member(member_step)(networks, adams, data, x, table).members);
    });

/// Each member takes eight seeds: two for its data, and then six for its parameters.
inline std::uint32_t first_seed(int member) { return 3 + 8 * member; }

template <Index Observations>
Observed<Observations> observed_by(int member) {
  Observed<Observations> data;
  Tensor<float, Observations> draws;
  fill(span_of(data.target), first_seed(member));
  fill(span_of(draws), first_seed(member) + 1);
  data.mask = draws < 0.5f;
  return data;
}

template <class Network>
Network network_of(int member) {
  Network network;
  std::uint32_t seed = first_seed(member) + 2;
  for_each_leaf([&](auto& leaf) { fill(span_of(leaf), seed++, 0.5f); }, network);
  return network;
}

template <Index Members, Index Points, Index First, Index Second, Index Observations>
Trial ensemble() {
  using Network = Member<First, Second>;
  const auto ensemble_of = [](const auto& make) { return to(device(), make_ensemble<Members>(Members, make)); };
  return step_trial(ensemble_step, ensemble_of(network_of<Network>),
                    ensemble_of([](int /*member*/) { return optim::Adam<Network>{}; }),
                    ensemble_of(observed_by<Observations>), input<Points, 2>(1),
                    input<Points * member_outputs, Observations>(2, 0.1f));
}

}  // namespace bench
