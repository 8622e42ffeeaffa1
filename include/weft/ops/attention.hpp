// Attention as one operation, and its gradient as another, so that a kernel need never store the scores.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "weft/ops/matmul.hpp"
#include "weft/ops/random.hpp"
#include "weft/ops/softmax.hpp"
#include "weft/ops/take.hpp"

namespace weft::detail {

/// The sizes of queries [batch, queries, heads, width], keys [batch, keys, key_heads, width], and values
/// [batch, keys, key_heads, value_width]. Each head of the keys serves a group of consecutive heads of the queries.
struct AttentionSizes {
  Index batch, queries, keys, heads, key_heads, width, value_width;

  constexpr AttentionSizes(const Shape& q, const Shape& v)
      : batch(q[0]), queries(q[1]), keys(v[1]), heads(q[2]), key_heads(v[2]), width(q[3]), value_width(v[3]) {}

  constexpr Index group() const { return heads / key_heads; }
  constexpr Shape scores() const { return {4, {batch, heads, queries, keys}}; }
  /// With so few queries the scores take no more room than the keys, and no tile of them is worth making.
  constexpr bool has_few_queries() const { return queries <= 4; }

  /// [batch, tokens, all heads, width] as a matrix for each head of the keys, with its group's heads end to end.
  constexpr Var by_head(const Var& x) const {
    const Shape shape = x.shape();
    return build::reshape(build::move_axis(x, 2, 1), {4, {batch, key_heads, shape[1] * shape[2] / key_heads, shape[3]}});
  }
  /// The reverse, for so many `tokens`.
  constexpr Var by_token(const Var& x, Index tokens) const {
    const Shape shape = x.shape();
    return build::move_axis(build::reshape(x, {4, {batch, shape[1] * shape[2] / tokens, tokens, shape[3]}}), 1, 2);
  }
  constexpr Var grouped(const Var& x) const { return build::reshape(x, {4, {batch, key_heads, group() * queries, keys}}); }
};

/// The operands that may follow the queries, keys and values. All but the last broadcast from four axes to the scores.
enum class Extra : std::uint8_t {
  begin,  ///< For each query, the first key that it sees,
  end,    ///< and the first that it no longer does.
  mask,
  bias,
  seeds,  ///< Of dropout: one for each of some equal parts of the batch.
};
inline constexpr int extra_count = 5;

/// How queries and keys become weights.
struct Scoring {
  double scale = 1;
  double dropout = 0;
  bool is_causal = false;  ///< Whether query `i` sees no key beyond `i + offset`.
  Index offset = 0;
  DType precision = DType::f32;  ///< As `Graph::product_type`. The weights may be rounded to it before they are applied.
  std::array<bool, extra_count> extras = {};

  constexpr bool has(Extra extra) const { return extras[static_cast<int>(extra)]; }
  constexpr int position(Extra extra) const {
    int count = 3;
    for (int i = 0; i < static_cast<int>(extra); ++i) count += extras[i] ? 1 : 0;
    return count;
  }
  constexpr int operands() const { return position(static_cast<Extra>(extra_count)); }

  /// Which keys each query sees by the extras, or nothing if they hide none.
  constexpr Var allowed(const Vars& x) const {
    const Var key = build::coordinate(*x[0].graph, AttentionSizes(x[0].shape(), x[2].shape()).scores(), 3);
    Var all = has(Extra::mask) ? x[position(Extra::mask)] : Var{};
    if (has(Extra::begin)) all = both(all, key >= x[position(Extra::begin)]);
    return has(Extra::end) ? both(all, key < x[position(Extra::end)]) : all;
  }

  /// The same with causality.
  constexpr Var visible(const Vars& x) const {
    if (!is_causal) return allowed(x);
    const Shape shape = AttentionSizes(x[0].shape(), x[2].shape()).scores();
    return both(allowed(x), build::coordinate(*x[0].graph, shape, 3) <= build::coordinate(*x[0].graph, shape, 2) + offset);
  }

  /// [batch, heads, queries, keys], never in 16 bits. Softmax depends on their differences, which rounding would lose.
  constexpr Var scores(const Vars& x) const {
    const AttentionSizes sizes(x[0].shape(), x[2].shape());
    const Var products = build::matmul(sizes.by_head(build::widen(x[0]) * scale),
                                       build::transpose_matrices(sizes.by_head(build::widen(x[1]))));
    Var all = build::reshape(products, sizes.scores());
    if (has(Extra::bias)) all = all + build::widen(x[position(Extra::bias)]);
    const Var seen = visible(x);
    return seen.exists() ? where(seen, all, -infinity) : all;
  }

  /// `weights`, or their cotangent, after dropout.
  constexpr Var dropped(const Var& weights, const Vars& x) const {
    if (!has(Extra::seeds)) return weights;
    const Var seeds = x[position(Extra::seeds)];
    const Index parts = seeds.shape().size();
    const Var draws = build::random_fraction(build::reshape(seeds, {2, {parts, 1}}), {1, {weights.shape().size() / parts}}, 24, DType::f32);
    return where(build::reshape(draws, weights.shape()) < dropout, 0, weights * survivors_scale());
  }
  constexpr double survivors_scale() const { return dropout < 1 ? 1 / (1 - dropout) : 0; }

  /// A product with the weights or the values.
  constexpr Var product(const Var& a, const Var& b) const {
    if (a.type() != DType::f32) return build::matmul(a, b);
    return build::cast(build::matmul(build::cast(a, precision), build::cast(b, precision)), DType::f32);
  }

  /// The first `operands()` under `vmap`, with the members' batches laid end to end.
  constexpr Vars joined(const Stacks& x, bool shares_bias) const {
    const Index batch = x.member_shape(0)[0];
    Vars all;
    for (int i = 0; i < operands(); ++i) {
      const Shape own = x.member_shape(i);
      if (has(Extra::seeds) && i == position(Extra::seeds)) {
        all.push(build::joined_tables(x.stack(i), 0));
      } else if (i >= 3 && !x.is_stack(i) && own[0] == 1 && (shares_bias || i != position(Extra::bias))) {
        all.push(x[i]);
      } else {
        all.push(build::joined_tables(build::broadcast(x[i], x.stack_shape(own.with(0, batch))), 0));
      }
    }
    return all;
  }

 private:
  static constexpr Var both(const Var& a, const Var& b) { return a.exists() ? a & b : b; }
};

/// Its operands are those of `Attention`, its two results, and the cotangent of the first. Its own results are the
/// cotangents of the queries, keys and values, and if `gives_bias` that of the bias for each head, all in float or double.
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
    if (gives_bias) all.push(build::reduce_to(of_scores, Reduction::sum, x[scoring.position(Extra::bias)].shape().with(1, sizes.heads)));
    return all;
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
/// [batch, heads, 2, queries] from which the gradient finds the weights again: the top score of each query, and the share
/// of a key that has it. A logsumexp alone would lose that share beside a large score.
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
    pullback.give(bias, {build::cast(build::reduce_to(slopes[3], Reduction::sum, operands[bias].shape()), operands[bias].type()), {}});
  }

  constexpr Vars batched(const Stacks& x) const {
    Vars all = build::operation(*x[0].graph, *this, scoring.joined(x, true));
    for (Var& result : all) result = build::split_tables(result, 0, x.members());
    return all;
  }
};

}  // namespace weft::detail
