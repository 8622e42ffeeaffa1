// A small replicated training step, with each construct on which the compilers' constant evaluators have differed.
#include <array>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weft/weft.hpp>

using namespace weft;

/// A struct of one member.
struct Head {
  nn::Linear<4, 2, float, nn::Bias::no> projection;
};

struct Model {
  std::array<nn::Linear<4, 4>, 2> blocks;
  Tensor<float, 4> gain = ones<float, 4>();
  Head head;
};

struct Example {
  Tensor<float, 4> input;
  std::int32_t label;
};

struct Batch {
  Tensor<float, 3, 4> input;
  Tensor<std::int32_t, 3> label;
  Tensor<bool, 3> valid;
};

constexpr auto loss_of = [](const Model& model, const Batch& batch, const Key& key) {
  const Tensor ramp = iota<float, 4>() * 0.125f;
  Tensor x = batch.input + ramp;
  for (const auto& block : model.blocks) x = x + relu(block(x));
  const auto logits = model.head.projection(nn::dropout(x, 0.125, key) * model.gain);
  return global_mean(nn::cross_entropy(logits, batch.label), batch.valid);
};

constexpr auto train_step = compile([](Model& model, optim::Adam<Model>& adam, const Batch& batch) {
  auto [loss, grads] = value_and_grad(loss_of)(model, batch, random::fold_in(Key{1}, adam.step));
  adam.update(model, grads);
  return loss;
});

bool check(bool holds, const char* claim) {
  if (!holds) std::fprintf(stderr, "It is not true that %s.\n", claim);
  return holds;
}

bool leaves_have_their_paths() {
  std::string paths;
  for_each_leaf_with_path([&](std::string_view path, const auto& /*leaf*/) { paths.append(path) += ' '; }, Model{});
  return paths == "blocks.0.weight blocks.0.bias blocks.1.weight blocks.1.bias gain head.projection.weight ";
}

bool replicas_agree(const Mirrored<Model>& model) {
  bool same = true;
  const auto compare = [&](const auto& a, const auto& b) {
    for (Index i = 0; i < a.size(); ++i) same = same && a.data()[i] == b.data()[i];
  };
  for_each_leaf(compare, model[0], model[1]);
  return same;
}

/// Neighbours of one type.
struct Point {
  float x;
  float y;
};

struct Points {
  Tensor<float, 1> y;
  Tensor<float, 1> x;
};

bool members_are_matched_by_name() {
  Strategy<Cpu, Threads> strategy(1);
  const Points points = strategy.distribute<Points>(std::vector<Point>{{1, 2}})[0][0];
  return points.x.item() == 1 && points.y.item() == 2;
}

using Square = Tensor<float, 2, 2>;

/// Uses products, a loop and transforms at each depth of a recursion, which crosses a block of nvcc's stack.
constexpr Square descend(const Square& x, int depth) {
  const auto step = [](const Square& power, const auto& /*number*/) { return std::pair(matmul(power, power), None{}); };
  const auto loss = [&](const Square& y) { return sum(scan(step, y, x).first); };
  static_cast<void>(grad(loss)(vmap([](const auto& row) { return row + 1; })(x)));
  if (depth == 0) return x;
  return descend(x, depth - 1);
}
static_assert(explain(compile([](const Square& x) { return descend(x, 80); })).kernels == 1);

/// Making a tree of this size takes more than a block of that stack.
using Large = std::array<Square, 120>;
constexpr auto pass_a_large_tree = compile([](const Large& tree) {
  const auto same = [](const auto& all) { return all; };
  const auto keep = [](const Large& all, const auto& /*row*/) { return std::pair(all, None{}); };
  const auto loss = [&](const Large& all) {
    const Large last = scan(keep, checkpoint(same)(vmap(same)(all)), all[0]).first;
    return std::pair(sum(last[1]), last);
  };
  return value_and_grad(loss)(tree).first.first;
});
static_assert(explain(pass_a_large_tree).collectives == 0);

int main() {
  std::vector<Example> examples;
  for (int i = 0; i < 5; ++i) {
    const float side = i % 2 == 0 ? 1.f : -1.f;
    examples.push_back({{side, side, -side, -side}, i % 2});
  }

  Strategy<Cpu, Threads> strategy(2);
  auto model = strategy.replicate(nn::init<Model>(Key{0}));
  optim::Adam<Model> settings;
  settings.learning_rate = 0.05f;
  auto adam = strategy.replicate(settings);
  auto batches = strategy.distribute<Batch>(examples);
  const float first_loss = strategy.run(train_step, model, adam, batches[0])->item();
  float last_loss = first_loss;
  for (int step = 0; step < 50; ++step) last_loss = strategy.run(train_step, model, adam, batches[0])->item();

  const bool passed = check(leaves_have_their_paths(), "the leaves have their paths") &&
                      check(members_are_matched_by_name(), "a batch's members are matched by name") &&
                      check(last_loss < first_loss / 100, "the loss falls a hundredfold") &&
                      check(replicas_agree(model), "the replicas hold the same weights");
  return passed ? 0 : 1;
}
