// GPT-2 small and ResNet-18, with random weights.
#pragma once

#include <weft/models/gpt2.hpp>
#include <weft/models/resnet.hpp>

#include "classifier.hpp"

namespace bench {

inline constexpr float published_scale = 0.035f;
inline constexpr std::size_t published_steps = 3;

/// A step of AdamW without dropout, whose products are in `T`.
template <Index Batch, Index Length, class T = float>
Trial gpt2() {
  using Model = models::Gpt2<models::gpt2_small>;
  constexpr auto step =
      compile<Backend>([](Model& model, optim::AdamW<Model>& adamw, const auto& tokens, const auto& labels) {
        auto [loss, grads] = value_and_grad(mixed_precision<T>(classifier_loss))(model, tokens, labels);
        adamw.update(model, grads);
        return loss;
      });
  constexpr auto words = static_cast<std::uint32_t>(models::gpt2_small.vocabulary);
  return step_trial<published_steps>(step, to(device(), drawn_model<Model>(published_scale)),
                                     to(device(), optim::AdamW<Model>{.learning_rate = 1e-4f}),
                                     indices<Batch, Length>(1, words), indices<Batch, Length>(2, words));
}

template <Index Batch, Index Side>
Trial resnet() {
  return function_trial([](const auto& model, const auto& images) { return model(images); },
                        to(device(), drawn_model<models::ResNet<models::resnet18>>(published_scale)),
                        input<Batch, Side, Side, 3>(1));
}

/// A step of gradient descent with momentum, with the stem for small images.
template <Index Batch, Index Side>
Trial resnet_step() {
  using Model = models::ResNet<models::ResNetOptions{.classes = classes, .small_images = true}>;
  constexpr auto step =
      compile<Backend>([](Model& model, optim::Sgd<Model>& sgd, const auto& images, const auto& labels) {
        auto [loss, grads] = value_and_grad(
            [&](Model& own) { return mean(nn::cross_entropy(own(images, nn::Training{}), labels)); })(model);
        sgd.update(model, grads);
        return loss;
      });
  return step_trial<published_steps>(step, to(device(), drawn_model<Model>(published_scale)),
                                     to(device(), optim::Sgd<Model>{.learning_rate = 1e-3f, .momentum = 0.9f}),
                                     input<Batch, Side, Side, 3>(1), indices<Batch>(2, classes));
}

}  // namespace bench
