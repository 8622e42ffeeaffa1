// The training step of a two-layer network.
#pragma once

#include "classifier.hpp"

namespace bench {

template <Index In, Index Hidden>
struct Mlp {
  nn::Linear<In, Hidden> hidden;
  nn::Linear<Hidden, classes> head;
  constexpr auto operator()(const auto& x) const { return head(relu(hidden(x))); }
};

template <Index Batch, Index In, Index Hidden>
Trial mlp() {
  return classifier_trial<Mlp<In, Hidden>, Batch, In>();
}

}  // namespace bench
