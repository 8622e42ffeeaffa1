// A small GPT-2 of ordinary layers, its layouts, and its training on a mesh and on one replica.
#pragma once

#include <cstdio>
#include <tuple>
#include <vector>
#include <weft/models.hpp>
#include <weft/sharding.hpp>

#include "../support/sentence.hpp"

namespace parallel_gpt {

using namespace weft;
using namespace support::sentence;

using Model = models::Gpt2<models::gpt2_of(32, 4, 4, characters, length)>;
using Optimizer = optim::AdamW<Model>;

using Stages = Axis<"stage", 2>;
using Grid = Mesh<Axis<"data">, Axis<"model", 2>, Stages>;
inline constexpr Index micro_batches = 4;

inline constexpr LayoutMap layouts = nn::block_layouts("model") + LayoutMap{{"words.weight", {"model"}}} +
                                     pipeline_stages("blocks", "stage") + fully_sharded("data");

/// The losses of a batch's rows, averaged as if its spare rows had losses of 0.
constexpr auto padded_loss(const Model& model, const auto& text, const auto& next, const auto& valid) {
  return global_mean(where(expand_dims<-1>(valid), nn::cross_entropy(model(text), next), 0));
}

struct OnOneReplica {
  constexpr auto operator()(const Model& model, const Batch& batch) const {
    return padded_loss(model, batch.text, batch.next, batch.valid);
  }
};

struct InStages {
  constexpr auto operator()(const Model& model, const Batch& batch) const {
    const std::tuple parts(reshape<micro_batches, -1, length>(batch.text),
                           reshape<micro_batches, -1, length>(batch.next), reshape<micro_batches, -1>(batch.valid));
    const auto loss_of = [&](const auto& part) {
      return padded_loss(model, std::get<0>(part), std::get<1>(part), std::get<2>(part));
    };
    return pipelined<Stages>(loss_of, parts);
  }
};

template <class Loss>
inline constexpr auto train_step = compile([](Model& model, Optimizer& adam, const Batch& batch) {
  const auto mean_loss = [&](const Model& m) { return Loss{}(m, batch) / global_mean(cast<float>(batch.valid)); };
  const auto [loss, gradients] = value_and_grad(mean_loss)(model);
  adam.update(model, optim::clip_by_global_norm(gradients, 1));
  return loss;
});

inline constexpr auto make_model = [](const Key& key) { return nn::init<Model>(key); };
// The keys' biases have a gradient of 0 but for rounding, which a smaller epsilon would turn into whole steps.
inline constexpr auto make_optimizer = [] { return Optimizer{.learning_rate = 3e-3f, .epsilon = 1e-5f}; };

struct Outcome {
  std::vector<float> losses;
  Model model;
  Index weight_bytes_per_replica = 0;
};

/// With `explains`, it first prints the plan of the step.
Outcome train_on_mesh(auto& strategy, const std::vector<Example>& examples, const Key& key, bool explains = false) {
  auto model = make_sharded<layouts>(strategy, make_model, key);
  auto adam = make_sharded<layouts>(strategy, make_optimizer);
  std::vector<float> losses;
  for (const auto& batch : strategy.template distribute<Batch>(examples, {.batch_size = batch_rows})) {
    if (explains && losses.empty())
      std::puts(strategy.explain(train_step<InStages>, model, adam, batch).text().c_str());
    losses.push_back(strategy.run(train_step<InStages>, model, adam, batch)->item());
  }
  return {losses, unshard(strategy, model), model.bytes_per_replica()};
}

inline Model train_alone(const std::vector<Example>& examples, const Key& key) {
  Model model = make_model(key);
  Optimizer adam = make_optimizer();
  for (int step = 0; step < std::ssize(examples) / batch_rows; ++step)
    train_step<OnOneReplica>(model, adam, whole_batch(examples, step));
  return model;
}

}  // namespace parallel_gpt
