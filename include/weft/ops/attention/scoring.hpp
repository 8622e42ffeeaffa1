// How attention turns queries and keys into weights, as plain nodes.
#pragma once

#include <array>
#include <cstdint>

#include "weft/ops/matmul.hpp"
#include "weft/ops/random.hpp"
#include "weft/ops/replica.hpp"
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
    return build::reshape(build::move_axis(x, 2, 1),
                          {4, {batch, key_heads, shape[1] * shape[2] / key_heads, shape[3]}});
  }
  /// The reverse, for so many `tokens`.
  constexpr Var by_token(const Var& x, Index tokens) const {
    const Shape shape = x.shape();
    return build::move_axis(build::reshape(x, {4, {batch, shape[1] * shape[2] / tokens, tokens, shape[3]}}), 1, 2);
  }
  constexpr Var grouped(const Var& x) const {
    return build::reshape(x, {4, {batch, key_heads, group() * queries, keys}});
  }
};

/// The operands that may follow the queries, keys and values. All but the last broadcast from four axes to the scores.
enum class Extra : std::uint8_t {
  begin,  ///< For each query, the first key that it sees.
  end,    ///< For each query, one past the last key that it sees.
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
  DType precision =
      DType::f32;  ///< As `Graph::product_type`. The weights may be rounded to it before they are applied.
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
    return both(allowed(x),
                build::coordinate(*x[0].graph, shape, 3) <= build::coordinate(*x[0].graph, shape, 2) + offset);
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
    const Var draws = build::random_fraction(build::reshape(seeds, {2, {parts, 1}}),
                                             {1, {weights.shape().size() / parts}}, 24, DType::f32);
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

  /// The letters of the first `operands()`, whose heads can be split.
  constexpr List<Letters> letters() const {
    List<Letters> all{by_token, by_token, by_token};
    while (all.size() < operands()) all.push(has(Extra::seeds) && all.size() == position(Extra::seeds) ? "" : by_head);
    return all;
  }
  static constexpr const char* by_token = "..h.";
  static constexpr const char* by_head = ".h..";

  /// Each block of heads gets seeds of its own, or they would all drop the same weights.
  constexpr Vars on_block(Vars x, const BlockPosition& block) const {
    if (!has(Extra::seeds) || !block.is_split('h')) return x;
    Var& seeds = x[position(Extra::seeds)];
    seeds = elementwise<FoldInOp>(seeds, build::cast(block.index('h'), DType::u64));
    return x;
  }

 private:
  static constexpr Var both(const Var& a, const Var& b) { return a.exists() ? a & b : b; }
};

}  // namespace weft::detail
