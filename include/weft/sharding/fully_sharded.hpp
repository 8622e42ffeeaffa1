// `FullySharded`: a model and its optimizer under the layout `fully_sharded("data")`, with the steps that train them.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "weft/collectives/global_mean.hpp"
#include "weft/optim/clip.hpp"
#include "weft/optim/loss_scale.hpp"
#include "weft/sharding/sharded.hpp"

namespace weft {
namespace detail::fsdp {

inline constexpr LayoutMap along_data = fully_sharded("data");

/// What `Loss` returns, and the gradient of its mean over the replicas. `scaling` is a `LossScale` or `None`.
template <class Loss, class Model, class Scaling, class... Args>
constexpr auto value_and_gradient(Model& model, [[maybe_unused]] const Scaling& scaling, Args&... args) {
  const auto mean = [](auto&... trees) {
    const auto value = as_traced(Loss{}(trees...));
    return std::pair(global_mean(loss_of(value)), value);
  };
  if constexpr (std::is_same_v<Scaling, None>) {
    return value_and_grad(mean)(model, args...);
  } else {
    return scaling.value_and_grad(mean)(model, args...);
  }
}

template <class Optimizer, class Model, class Scaling>
constexpr auto apply(Optimizer& optimizer, Model& model, const Model& gradients, [[maybe_unused]] Scaling& scaling) {
  if constexpr (std::is_same_v<std::remove_const_t<Scaling>, None>) {
    return optimizer.update(model, gradients);
  } else {
    return scaling.update(optimizer, model, gradients);
  }
}

template <class Loss>
struct Step {
  constexpr auto operator()(auto& model, auto& optimizer, auto& scaling, auto&... args) const {
    const auto [values, gradients] = value_and_gradient<Loss>(model, scaling, args...);
    apply(optimizer, model, gradients, scaling);
    return values.second;
  }
};

template <class Loss, bool Adds>
struct Differentiate {
  constexpr auto operator()(auto& model, auto& kept, const auto& scaling, auto&... args) const {
    const auto [values, gradients] = value_and_gradient<Loss>(model, scaling, args...);
    const auto keep = [](const auto& gradient, auto& own) { Adds ? own += gradient : own = gradient; };
    optim::for_each_parameter(keep, gradients, kept);
    return values.second;
  }
};

struct Update {
  template <class Model>
  constexpr auto operator()(Model& model, auto& optimizer, const auto& kept, auto& scaling) const {
    Model gradients = zero_tree<Model>();
    optim::for_each_parameter([](auto& gradient, const auto& own) { gradient = own; }, gradients, kept);
    return apply(optimizer, model, std::as_const(gradients), scaling);
  }
};

struct Clip {
  constexpr Tensor<float> operator()(auto& gradients, const Tensor<float>& limit) const {
    Tensor norm = optim::global_norm(gradients);
    gradients = optim::clip_by_global_norm(gradients, limit);
    return norm;
  }
};

struct SetRate {
  template <class Rate>
  constexpr void operator()(auto& optimizer, const Rate& rate) const {
    if constexpr (is_tensor<Rate>) {
      optimizer.learning_rate = rate;
    } else {
      static_assert(requires { optimizer.step; }, "weft: this optimizer counts no steps; pass the rate as a number");
      if constexpr (requires { optimizer.step; }) optimizer.learning_rate = rate(optimizer.step);
    }
  }
};

}  // namespace detail::fsdp

///     FullySharded sharded(strategy, nn::init<Mlp>(Key{0}), optim::Adam<Mlp>{});
///     for (const auto& batch : strategy.distribute<Batch>(examples)) sharded.step(loss_of, batch);
///
/// It refers to `strategy`. Every process makes the same calls.
template <class Model, template <class> class Optimizer, class Strategy,
          const LayoutMap& Layouts = detail::fsdp::along_data>
class FullySharded {
  using MeshType = typename Strategy::MeshType;
  template <class Tree>
  using Shards = Sharded<Tree, Layouts, MeshType>;

 public:
  /// Takes over two sharded values, so that no process has to hold either whole.
  FullySharded(Strategy& strategy, Shards<Model> model, Shards<Optimizer<Model>> optimizer)
      : strategy_(&strategy), model_(std::move(model)), optimizer_(std::move(optimizer)) {}

  /// Copies each replica's part of the first process's two trees.
  FullySharded(Strategy& strategy, const Model& model, const Optimizer<Model>& optimizer)
      : strategy_(&strategy),
        model_(shard<Layouts>(strategy, model)),
        optimizer_(shard<Layouts>(strategy, optimizer)) {}

  /// `backward` and then `update`, as one compiled function.
  template <class Loss, class... Args>
  auto step(const Loss& loss, Args&&... args) {
    return whole_step(None{}, loss, std::forward<Args>(args)...);
  }
  template <class Loss, class... Args>
  auto step(Mirrored<optim::LossScale>& scaling, const Loss& loss, Args&&... args) {
    return whole_step(scaling, loss, std::forward<Args>(args)...);
  }

  /// Returns `loss(model, args...)`, and leaves each replica its shard of the gradient. The arguments are as for
  /// `Strategy::run`. If the loss differs between the replicas, the gradient is that of its mean.
  template <class Loss, class... Args>
  auto backward(const Loss& loss, Args&&... args) {
    require_no_gradient("backward");
    return differentiate<false>(None{}, loss, std::forward<Args>(args)...);
  }
  /// The same, through `LossScale::value_and_grad`.
  template <class Loss, class... Args>
  auto backward(Mirrored<optim::LossScale>& scaling, const Loss& loss, Args&&... args) {
    require_no_gradient("backward");
    return differentiate<false>(std::as_const(scaling), loss, std::forward<Args>(args)...);
  }

  /// Like `backward`, but it adds to the gradient that no update has used yet, if there is one.
  template <class Loss, class... Args>
  auto accumulate(const Loss& loss, Args&&... args) {
    return differentiate<true>(None{}, loss, std::forward<Args>(args)...);
  }
  template <class Loss, class... Args>
  auto accumulate(Mirrored<optim::LossScale>& scaling, const Loss& loss, Args&&... args) {
    return differentiate<true>(std::as_const(scaling), loss, std::forward<Args>(args)...);
  }

  /// Scales the gradient down so that its norm over all shards is at most `limit`, and returns the norm that it had.
  Mirrored<Tensor<float>> clip_by_global_norm(float limit) {
    if (!(limit > 0)) detail::fail("the limit of a norm must be above 0");
    return strategy_->run(compile(detail::fsdp::Clip{}), gradients_for("clip_by_global_norm"), as_tensor(limit));
  }

  /// Has the optimizer apply the gradient, which that uses up.
  void update() {
    strategy_->run(compile(detail::fsdp::Update{}), model_, optimizer_, std::as_const(gradients_for("update")), None{});
    discard_gradient();
  }
  /// As `LossScale::update`: only if all of the gradient is finite. Returns whether it was.
  Mirrored<Tensor<bool>> update(Mirrored<optim::LossScale>& scaling) {
    auto finite = strategy_->run(compile(detail::fsdp::Update{}), model_, optimizer_,
                                 std::as_const(gradients_for("update")), scaling);
    discard_gradient();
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
      strategy_->run(compile(detail::fsdp::SetRate{}), optimizer_, rate);
    }
  }

  /// `strategy.run(function, model, args...)` on a model that it cannot update. Unless the function is compiled, every
  /// replica gets the whole model.
  template <class F, class... Args>
  auto run(const F& function, Args&&... args) {
    if constexpr (detail::is_compiled<F>) {
      return strategy_->run(function, std::as_const(model_), std::forward<Args>(args)...);
    } else {
      const auto whole = strategy_->replicate(unshard());
      return strategy_->run(function, whole, std::forward<Args>(args)...);
    }
  }

  /// The whole model, on the host.
  Model unshard() { return weft::unshard(*strategy_, model_); }

  /// A copy of the optimizer without its trees: the learning rate, the step count and so on. It involves no other
  /// process.
  Mirrored<Optimizer<None>> settings() const {
    auto copies = detail::Replicas::make_default<Mirrored<Optimizer<None>>>(strategy_->local_replicas());
    optimizer_.for_each_portion([&](const detail::LeafRef& held) {
      const auto copy = [&]<class Leaf>(std::string_view path, Leaf& leaf) {
        if (path == held.path) leaf = detail::Internals::make<Leaf>((*held.buffer)->clone(*held.memory));
      };
      for_each_leaf_with_path(copy, detail::Replicas::of(copies)[held.rank - strategy_->first_rank()]);
    });
    return copies;
  }

  /// The sharded values, for `train::entry`, `io::load_safetensors` and steps of your own.
  Shards<Model>& model() { return model_; }
  Shards<Optimizer<Model>>& optimizer() { return optimizer_; }
  const Shards<Model>& model() const { return model_; }
  const Shards<Optimizer<Model>>& optimizer() const { return optimizer_; }

 private:
  using Gradients = optim::Trainable<Model>;

  const Tensor<float>& as_tensor(float number) {
    *number_.data() = number;
    return number_;
  }

  template <class Scaling, class Loss, class... Args>
  auto whole_step(Scaling&& scaling, const Loss& loss, Args&&... args) {
    compile(loss);  // A compile error if the loss captures anything.
    require_no_gradient("step");
    return strategy_->run(compile(detail::fsdp::Step<Loss>{}), model_, optimizer_, std::forward<Scaling>(scaling),
                          std::forward<Args>(args)...);
  }

  template <bool Adds, class Scaling, class Loss, class... Args>
  auto differentiate(const Scaling& scaling, const Loss& loss, Args&&... args) {
    compile(loss);
    if (!gradients_) gradients_.emplace(*strategy_);
    if constexpr (Adds) {
      constexpr auto clear = compile([](Gradients& gradients) { gradients = zeros_like(gradients); });
      if (!has_gradients_) strategy_->run(clear, *gradients_);
    }
    auto value = strategy_->run(compile(detail::fsdp::Differentiate<Loss, Adds>{}), model_, *gradients_, scaling,
                                std::forward<Args>(args)...);
    has_gradients_ = true;
    return value;
  }

  void require_no_gradient(std::string_view call) const {
    if (!has_gradients_) return;
    detail::fail(call, " would replace a gradient that no update has used. To add to it, call accumulate; otherwise ",
                 "call update first, or discard_gradient");
  }

  Shards<Gradients>& gradients_for(std::string_view call) {
    if (!has_gradients_ || !gradients_)
      detail::fail(call, " needs a gradient; call backward before it, once for each update");
    return *gradients_;
  }

  Strategy* strategy_;
  Shards<Model> model_;
  Shards<Optimizer<Model>> optimizer_;
  std::optional<Shards<Gradients>> gradients_;  ///< Only those who call `backward` pay for them.
  Tensor<float> number_;
  bool has_gradients_ = false;
};

template <class Strategy, class Model, template <class> class Optimizer, const LayoutMap& Layouts, class MeshType>
FullySharded(Strategy&, Sharded<Model, Layouts, MeshType>, Sharded<Optimizer<Model>, Layouts, MeshType>)
    -> FullySharded<Model, Optimizer, Strategy, Layouts>;

}  // namespace weft
