// Attention as one operation, and its gradient as another, so that a kernel need never store the scores.
#pragma once

#include <string_view>

#include "weft/ops/attention/cudnn_route.hpp"

namespace weft::detail {

/// Its operands are those of `Attention`, its two results, and the cotangent of the first. Its own results are the
/// cotangents of the queries, keys and values, and if `gives_bias` that of the bias for each head, all in float or
/// double.
struct AttentionGradient {
  static constexpr std::string_view name = "attention_gradient";

  Scoring scoring;
  bool gives_bias = false;

  constexpr TensorTypes results(const TensorTypes& x) const {
    const DType type = compute_type(x[0].type);
    TensorTypes all{{type, x[0].shape}, {type, x[1].shape}, {type, x[2].shape}};
    if (gives_bias) all.push({type, x[scoring.position(Extra::bias)].shape.with(1, x[0].shape[2])});
    return all;
  }

  static constexpr bool has_kernel(Target target, const TensorTypes& x) {
    return target == Target::cpu && !AttentionSizes(x[0].shape, x[2].shape).has_few_queries();
  }

  /// It reads neither result of the attention, so its own derivatives are complete.
  constexpr Vars decompose(const Vars& x) const {
    const AttentionSizes sizes(x[0].shape(), x[2].shape());
    const auto of = [&](int operand) { return sizes.by_head(build::widen(x[operand])); };
    const Var given = of(x.size() - 1);
    const Var scores = scoring.scores(x);
    const Var weights = sizes.grouped(scoring.dropped(Softmax<1U << 3>::probabilities(scores), x));
    const Var of_weights = build::reshape(scoring.product(given, build::transpose_matrices(of(2))), sizes.scores());
    Var of_scores;
    Softmax<1U << 3>::pull_back_as_probabilities(scoring.dropped(of_weights, x), {}, &scores, &of_scores);
    if (const Var seen = scoring.visible(x); seen.exists()) of_scores = where(seen, of_scores, 0);

    const Var slopes = sizes.grouped(of_scores);
    const Var scaled = sizes.by_head(build::widen(x[0]) * scoring.scale);
    Vars all{sizes.by_token(build::matmul(slopes, of(1)) * scoring.scale, sizes.queries),
             sizes.by_token(build::matmul(build::transpose_matrices(slopes), scaled), sizes.keys),
             sizes.by_token(scoring.product(build::transpose_matrices(weights), given), sizes.keys)};
    if (gives_bias)
      all.push(
          build::reduce_to(of_scores, Reduction::sum, x[scoring.position(Extra::bias)].shape().with(1, sizes.heads)));
    return all;
  }

  constexpr bool suits_cudnn(const TensorTypes& x) const { return !gives_bias && CudnnRoute::suits(scoring, x); }
  constexpr Vars for_cudnn(const Vars& x) const {
    const CudnnRoute route(scoring, x);
    return route.gradient(x[x.size() - 3], x[x.size() - 2], x[x.size() - 1]);
  }

  constexpr Splits splits(const TensorTypes& /*x*/) const {
    Splits all{scoring.letters(), {Scoring::by_token, Scoring::by_token, Scoring::by_token, Scoring::by_head}};
    all.operands.append({Scoring::by_token, Scoring::by_head, Scoring::by_token});
    // Dropout's masks depend on how the heads are split, which the statistics of the forward pass show.
    if (scoring.has(Extra::seeds)) all.leader = scoring.operands() + 1;
    return all;
  }
  constexpr Vars on_blocks(const Vars& x, const BlockPosition& block) const {
    return build::operation(*x[0].graph, *this, scoring.on_block(x, block));
  }

  constexpr Vars batched(const Stacks& x) const {
    Vars operands = scoring.joined(x, !gives_bias);
    for (int i = scoring.operands(); i < x.size(); ++i) operands.push(build::joined_tables(x.stack(i), 0));
    Vars all = build::operation(*x[0].graph, *this, operands);
    for (Var& result : all) result = build::split_tables(result, 0, x.members());
    if (gives_bias) {
      const Shape own = x.member_shape(scoring.position(Extra::bias)).with(1, x.member_shape(0)[2]);
      all[3] = build::reduce_to(all[3], Reduction::sum, x.stack_shape(own));
    }
    return all;
  }
};

/// Its results are the weighted values [batch, queries, heads, value_width] in float or double, and the statistics
/// [batch, heads, 2, queries] from which the gradient finds the weights again: the top score of each query, and the
/// share of a key that has it. A logsumexp alone would lose that share beside a large score.
struct Attention {
  static constexpr std::string_view name = "attention";

  Scoring scoring;

  static constexpr TensorTypes results(const TensorTypes& x) {
    const AttentionSizes sizes(x[0].shape, x[2].shape);
    const DType type = compute_type(x[0].type);
    return {{type, x[0].shape.with(3, sizes.value_width)}, {type, {4, {sizes.batch, sizes.heads, 2, sizes.queries}}}};
  }

  static constexpr bool has_kernel(Target target, const TensorTypes& /*x*/) { return target == Target::cpu; }

  constexpr Vars decompose(const Vars& x) const {
    using Rows = Softmax<1U << 3>;
    const AttentionSizes sizes(x[0].shape(), x[2].shape());
    const Var scores = scoring.scores(x);
    const Var weights = sizes.grouped(scoring.dropped(Rows::probabilities(scores), x));
    const Var statistics = build::concatenate(Rows::top(scores), Rows::share(scores), 3);
    return {sizes.by_token(scoring.product(weights, sizes.by_head(build::widen(x[2]))), sizes.queries),
            build::transpose_matrices(statistics)};
  }

  constexpr bool suits_cudnn(const TensorTypes& x) const { return CudnnRoute::suits(scoring, x); }
  constexpr Vars for_cudnn(const Vars& x) const {
    const CudnnRoute route(scoring, x);
    return route.results();
  }

  constexpr void pull_back(Pullback& pullback) const {
    const int bias = scoring.position(Extra::bias);
    const AttentionGradient gradient{scoring, scoring.has(Extra::bias) && pullback.wanted[bias]};
    Vars operands = pullback.operands;
    const Vars results = results_of(pullback.node);
    for (const Var& result : results) operands.push(build::stop_gradient(result));
    operands.push(pullback.cotangents[0].resolved());
    const Vars slopes = build::operation(*pullback.node.graph, gradient, operands);
    for (int i = 0; i < 3; ++i) pullback.give(i, {build::cast(slopes[i], operands[i].type()), {}});
    if (!gradient.gives_bias) return;
    pullback.give(
        bias,
        {build::cast(build::reduce_to(slopes[3], Reduction::sum, operands[bias].shape()), operands[bias].type()), {}});
  }

  constexpr Splits splits(const TensorTypes& /*x*/) const {
    return {scoring.letters(), {Scoring::by_token, Scoring::by_head}};
  }
  constexpr Vars on_blocks(const Vars& x, const BlockPosition& block) const {
    return build::operation(*x[0].graph, *this, scoring.on_block(x, block));
  }

  constexpr Vars batched(const Stacks& x) const {
    Vars all = build::operation(*x[0].graph, *this, scoring.joined(x, true));
    for (Var& result : all) result = build::split_tables(result, 0, x.members());
    return all;
  }
};

}  // namespace weft::detail
