// The README's training program.
#include <cstdint>
#include <vector>
#include <weft/weft.hpp>

using namespace weft;

struct Mlp {
  nn::Linear<784, 128> hidden;
  nn::Linear<128, 10> head;
  constexpr auto operator()(const auto& images) const { return head(relu(hidden(images))); }
};

struct Example {
  Tensor<float, 784> image;
  Tensor<std::int32_t> label;
};
struct Batch {
  Tensor<float, 64, 784> image;
  Tensor<std::int32_t, 64> label;
  Tensor<bool, 64> valid;
};

constexpr auto loss_of = [](const Mlp& model, const Batch& batch) {
  return global_mean(nn::cross_entropy(model(batch.image), batch.label), batch.valid);
};

// Forward, backward, the gradient all-reduce and the update, as one plan.
constexpr auto train_step = compile([](Mlp& model, optim::Adam<Mlp>& adam, const Batch& batch) {
  auto [loss, grads] = value_and_grad(loss_of)(model, batch);
  adam.update(model, grads);
  return loss;
});

void train(const std::vector<Example>& examples) {
  Strategy<Cpu, Threads> strategy(2);
  auto model = strategy.replicate(nn::init<Mlp>(Key{0}));
  auto adam = strategy.replicate(optim::Adam<Mlp>{});
  for (const auto& batch : strategy.distribute<Batch>(examples)) strategy.run(train_step, model, adam, batch);
}

int main() { train(std::vector<Example>(100)); }
