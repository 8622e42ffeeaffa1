// Trains a model whose weights and optimizer's state are cut into one flat shard for each replica along "data".
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "weft/sharding/fully_sharded/programs.hpp"
#include "weft/sharding/fully_sharded/state.hpp"
#include "weft/strategy/strategy.hpp"

namespace weft {

///     FullySharded sharded(strategy, nn::init<Mlp>(Key{0}), optim::Adam<Mlp>{});
///     for (const auto& batch : strategy.distribute<Batch>(examples)) sharded.step(loss_of, batch);
///
/// Every process makes the same calls.
template <class Model, template <class> class Optimizer, class Strategy>
class FullySharded {
 public:
  /// Copies each replica's part of the first process's two trees. It refers to `strategy`.
  FullySharded(Strategy& strategy, const Model& model, const Optimizer<Model>& optimizer)
      : strategy_(&strategy),
        state_(make_state(strategy, model, optimizer)),
        share_(on_each(Tensor<Element>(1.0 / strategy.topology().group_size(axes)))),
        summary_(on_each(detail::fsdp::GradientSummary{})),
        always_(strategy.replicate(Tensor<bool>(true))) {}

  /// `backward`, and then `update`.
  template <class Loss, class... Args>
  auto step(const Loss& loss, Args&&... args) {
    auto value = backward(loss, std::forward<Args>(args)...);
    update();
    return value;
  }
  template <class Loss, class... Args>
  auto step(Mirrored<optim::LossScale>& scaling, const Loss& loss, Args&&... args) {
    auto value = backward(scaling, loss, std::forward<Args>(args)...);
    update(scaling);
    return value;
  }

  /// Returns `loss(model, args...)`, and leaves each replica its shard of the gradient. The arguments are as for
  /// `Strategy::run`. If the loss differs between the replicas, the gradient is that of its mean.
  template <class Loss, class... Args>
  auto backward(const Loss& loss, Args&&... args) {
    return differentiate(None{}, loss, std::forward<Args>(args)...);
  }
  /// The same, through `LossScale::value_and_grad`.
  template <class Loss, class... Args>
  auto backward(Mirrored<optim::LossScale>& scaling, const Loss& loss, Args&&... args) {
    return differentiate(std::as_const(scaling), loss, std::forward<Args>(args)...);
  }

  /// Scales the gradient down so that its norm over all shards is at most `limit`, and returns the norm that it had.
  Mirrored<Tensor<float>> clip_by_global_norm(float limit) {
    if (!(limit > 0)) detail::fail("the limit of a norm must be above 0");
    require_gradients("clip_by_global_norm");
    measure();
    auto [norm, factor] = strategy_->run(compile(detail::fsdp::NormAndFactor{}), summary_, as_tensor(limit));
    run_on_chunks(detail::fsdp::ScaleGradients{}, std::as_const(factor));
    return std::move(norm);
  }

  /// Has the optimizer apply the gradient, which that uses up.
  void update() {
    require_gradients("update");
    update_if(always_);
  }
  /// As `LossScale::update`: only if all of the gradient is finite. Returns whether it was.
  Mirrored<Tensor<bool>> update(Mirrored<optim::LossScale>& scaling) {
    require_gradients("update");
    detail::OnReplica<decltype(scaling), MeshType>::check(scaling, strategy_->local_replicas(), 1);
    measure();
    auto finite = strategy_->run(compile(detail::fsdp::AdaptScale{}), summary_, scaling);
    update_if(finite);
    return finite;
  }

  /// Drops the gradient in place of an update.
  void discard_gradient() { has_gradients_ = false; }

  /// A number, a `Tensor<float>`, or a schedule, which is read at the optimizer's present step.
  template <class Rate>
  void set_learning_rate(const Rate& rate) {
    if constexpr (Number<Rate>) {
      set_learning_rate(as_tensor(static_cast<float>(rate)));
    } else {
      strategy_->run(compile(detail::fsdp::SetRate{}), state_->settings, rate);
    }
  }

  /// `strategy.run(function, model, args...)` on the gathered model, which it cannot update.
  template <class F, class... Args>
  auto run(const F& function, Args&&... args) {
    on_each_shard(&Shard::gather_weights);
    return strategy_->run(function, std::as_const(state_->gathered), std::forward<Args>(args)...);
  }

  /// The whole model, on the host.
  Model unshard() {
    on_each_shard(&Shard::gather_weights);
    Model whole{};
    for_each_leaf([](auto& leaf, const auto& held) { leaf = to(host, held); }, whole, *state_->gathered);
    return whole;
  }

  /// The optimizer without its trees: the learning rate, the step count and so on.
  const Mirrored<Optimizer<None>>& settings() const { return state_->settings; }

  /// These stand for the unsharded trees in `train::entry` and `io::load_safetensors`.
  detail::fsdp::PortionsOf<Model>& model() { return state_->model; }
  detail::fsdp::PortionsOf<Optimizer<Model>>& optimizer() { return state_->optimizer; }
  const detail::fsdp::PortionsOf<Model>& model() const { return state_->model; }
  const detail::fsdp::PortionsOf<Optimizer<Model>>& optimizer() const { return state_->optimizer; }

 private:
  using MeshType = typename Strategy::MeshType;
  using Shard = detail::fsdp::Shard;
  using State = detail::fsdp::State<Model, Optimizer>;
  using Element = typename State::Element;
  static constexpr MeshAxes axes = MeshType::template axes<"data">;

  static std::unique_ptr<State> make_state(Strategy& strategy, const Model& model, const Optimizer<Model>& optimizer) {
    return detail::with_first_process_value(strategy, model, [&](const Model& weights) {
      return detail::with_first_process_value(strategy, optimizer, [&](const Optimizer<Model>& moments) {
        return std::make_unique<State>(strategy, axes, weights, moments);
      });
    });
  }

  template <class Tree>
  Varying<Tree, "data"> on_each(const Tree& tree) {
    return detail::Replicas::take<Varying<Tree, "data">>(strategy_->replicate(tree),
                                                         [](Tree& copy) -> Tree& { return copy; });
  }

  const Tensor<float>& as_tensor(float number) {
    *number_.data() = number;
    return number_;
  }

  void on_each_shard(void (Shard::*collective)(Communicator&) const) {
    strategy_->run([&] {
      Communicator& link = detail::CurrentReplica::get()->communicator;
      (state_->shards[link.rank() - strategy_->first_rank()].*collective)(link);
    });
  }

  template <class F, class... Args>
  void run_on_chunks(F f, Args&... args) {
    for (auto& chunk : state_->chunks) strategy_->run(compile(f), chunk, args...);
  }

  template <class Scaling, class Loss, class... Args>
  auto differentiate(const Scaling& scaling, const Loss& loss, Args&&... args) {
    compile(loss);  // A compile error if the loss captures anything.
    if (has_gradients_) {
      detail::fail("backward would replace a gradient that no update has used, since gradients do not accumulate. ",
                   "Call update first, or discard_gradient");
    }
    on_each_shard(&Shard::gather_weights);
    auto value = strategy_->run(compile(detail::fsdp::Differentiate<Loss, axes>{}), state_->gathered,
                                std::as_const(share_), scaling, std::forward<Args>(args)...);
    on_each_shard(&Shard::scatter_gradients);
    has_gradients_ = true;
    return value;
  }

  void require_gradients(std::string_view call) const {
    if (!has_gradients_) detail::fail(call, " needs a gradient; call backward before it, once for each update");
  }

  void measure() { run_on_chunks(detail::fsdp::Measure{}, summary_); }

  void update_if(const Mirrored<Tensor<bool>>& wanted) {
    has_gradients_ = false;
    run_on_chunks(detail::fsdp::UpdateChunkIf<Optimizer>{}, settings(), std::as_const(state_->flags), wanted);
    strategy_->run(compile(detail::fsdp::Advance{}), state_->settings, wanted);
  }

  Strategy* strategy_;
  std::unique_ptr<State> state_;
  Varying<Tensor<Element>, "data"> share_;
  Varying<detail::fsdp::GradientSummary, "data"> summary_;
  Mirrored<Tensor<bool>> always_;
  Tensor<float> number_;
  bool has_gradients_ = false;
};

}  // namespace weft
