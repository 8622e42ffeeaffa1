// The training of a small Vision Transformer of BLOCKS blocks.
#include <cstdint>
#include <iostream>
#include <weft/models.hpp>

using namespace weft;

constexpr models::VitOptions options{
    {64, 4, 256, nn::Activation::gelu_tanh}, BLOCKS, 28, 4, 1, 10, models::Readout::mean};
using Model = models::Vit<options>;

struct Batch {
  Tensor<float, 32, 28, 28, 1> image;
  Tensor<std::int32_t, 32> label;
  Tensor<bool, 32> valid;
};

constexpr auto loss_of = [](const Model& model, const Batch& batch) {
  return global_mean(nn::cross_entropy(model(batch.image), batch.label), batch.valid);
};

constexpr auto train_step = compile([](Model& model, optim::Adam<Model>& adam, const Batch& batch) {
  auto [loss, grads] = value_and_grad(loss_of)(model, batch);
  adam.update(model, grads);
  return loss;
});

int main() {
  auto model = nn::init<Model>(Key{0});
  optim::Adam<Model> adam;
  const Batch batch{random::normal<float, 32, 28, 28, 1>(Key{1}), iota<std::int32_t, 32>() % 10, full<bool, 32>(true)};
  for (int step = 0; step < 5; ++step) std::cout << train_step(model, adam, batch) << '\n';
}
