// Layers whose work is split along a sized mesh axis `Over` (Shoeybi et al., 2019). Each has the same leaves as the
// ordinary layer, and so loads the same files. None has backward code: `grad` derives the collectives from which values
// vary along `Over`.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>

#include "weft/nn/embedding.hpp"
#include "weft/nn/losses.hpp"
#include "weft/nn/transformer.hpp"
#include "weft/sharding/own_block.hpp"

namespace weft {
namespace detail {

template <Index Bound, Checked Meaning>
struct CheckedRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return build::check(x, Bound, Meaning); }
};

/// Checks indices into `Count` things that are split along `Over`, and makes them relative to this replica's first.
template <Index Count, Checked Meaning, class Over, class Indices>
constexpr auto local_indices(const Indices& indices) {
  static_assert(IntegerElement<typename Indices::value_type>, "weft: indices must be integers");
  const auto checked = make_expression<CheckedRule<Count, Meaning>, std::int32_t, Indices::shape>(indices);
  return eval(checked - replica_index<Over::name>(indices) * (Count / Over::size));
}

/// `exp(gap)` for a class that is not the label, where a gap is a logit minus the largest logit.
struct OtherOddsOp : OddsOp {
  static constexpr std::string_view name = "other_odds";
  static constexpr auto derivative(auto g, auto y, auto /*gap*/) { return g * elementwise<UnlessFaintOp>(y); }
};

/// The cross-entropy `log1p(rivals) - gap`. `gap` is the label's, `others` is the sum of the other classes' odds, and
/// `rivals` is the sum of all odds minus 1. The label's cotangent is its probability minus 1, which would cancel, so it
/// is computed from `others` instead.
struct LabelLossOp {
  static constexpr std::string_view name = "label_loss";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto /*others*/, auto gap, auto rivals) { return LogTotalOp::value(rivals) - gap; }
  static constexpr auto derivative(auto g, auto /*y*/, auto others, auto /*gap*/, auto rivals) {
    const auto share = g / (1 + rivals);
    return std::tuple(share, -share * elementwise<UnlessFaintOp>(others), None{});
  }
};

}  // namespace detail

namespace nn {

/// [..., In], the same along `Over`, to this replica's [..., Out / size]. Split the weight's axis 1, and the bias.
template <Index In, Index Out, class Over, FloatElement T = float, Bias HasBias = Bias::yes>
struct ColumnParallel {
  Tensor<T, In, Out> weight;
  detail::BiasOf<HasBias, T, Out> bias;

  constexpr auto operator()(const Expression auto& x) const {
    if constexpr (HasBias == Bias::yes) {
      return matmul(x, own_block<Over, 1>(weight)) + own_block<Over>(bias);
    } else {
      return matmul(x, own_block<Over, 1>(weight));
    }
  }
  constexpr void initialize(const Key& key) { detail::initialize_affine(weight, bias, key); }
};

/// This replica's [..., In / size] to [..., Out], the same along `Over`. Split the weight's axis 0.
template <Index In, Index Out, class Over, FloatElement T = float, Bias HasBias = Bias::yes>
struct RowParallel {
  Tensor<T, In, Out> weight;
  detail::BiasOf<HasBias, T, Out> bias;

  constexpr auto operator()(const Expression auto& x) const {
    return detail::plus_bias(all_reduce<Sum, Over::name>(matmul(x, own_block<Over>(weight))), bias);
  }
  constexpr void initialize(const Key& key) { detail::initialize_affine(weight, bias, key); }
};

/// The projections of attention, a feed-forward network or a block: each replica has some heads, or hidden units.
template <class Over>
struct TensorParallel : Unsplit {
  static constexpr Index parts = Over::size;
  template <Index In, Index Out, class T, Bias HasBias>
  using Inward = ColumnParallel<In, Out, Over, T, HasBias>;
  template <Index In, Index Out, class T, Bias HasBias>
  using Outward = RowParallel<In, Out, Over, T, HasBias>;
};

/// The layouts that suit the `TransformerBlock`s of a model that are `TensorParallel` along `axis`. Give it their
/// options if they are gated or have no biases.
constexpr LayoutMap block_layouts(const char* axis, const BlockOptions& block = {}) {
  LayoutMap map{{"query.weight", {"", axis}},  {"key.weight", {"", axis}},          {"value.weight", {"", axis}},
                {"expand.weight", {"", axis}}, {"attention.output.weight", {axis}}, {"contract.weight", {axis}}};
  if (block.gated) map = map + LayoutMap{{"gate.weight", {"", axis}}};
  if (block.bias == Bias::no) return map;
  if (block.gated) map = map + LayoutMap{{"gate.bias", {axis}}};
  return map + LayoutMap{{"query.bias", {axis}}, {"key.bias", {axis}}, {"value.bias", {axis}}, {"expand.bias", {axis}}};
}

/// An `Embedding` of which each replica looks up its own part of the vocabulary. Split the weight's axis 0.
template <Index Count, Index Width, class Over, FloatElement T = float>
struct ParallelEmbedding {
  static constexpr bool is_embedding = true;

  Tensor<T, Count, Width> weight;

  constexpr auto operator()(const Expression auto& tokens) const {
    const Tensor at = detail::local_indices<Count, detail::Checked::index, Over>(tokens);
    const auto is_here = (at >= 0) & (at < Count / Over::size);
    const auto found = take(own_block<Over>(weight), where(is_here, at, 0));
    return all_reduce<Sum, Over::name>(where(expand_dims<-1>(is_here), found, 0));
  }

  /// [..., Width] to this replica's logits [..., Count / size].
  constexpr auto attend(const Expression auto& x) const { return matmul(x, transpose(own_block<Over>(weight))); }

  constexpr void initialize(const Key& key) { detail::initialize_table(weight, key); }
};

/// `cross_entropy` of logits that are split along `Over` by class. It never gathers them.
template <class Over, Expression Logits, Expression Labels>
constexpr auto parallel_cross_entropy(const Logits& logits, const Labels& labels) {
  detail::check_cross_entropy<typename Logits::Evaluated, typename Labels::Evaluated>();
  constexpr Index classes = Logits::shape[Logits::rank - 1];
  const Tensor at = detail::local_indices<classes * Over::size, detail::Checked::label, Over>(labels);
  const Tensor wide = detail::operand<detail::Compute<typename Logits::value_type>>(logits);
  const Tensor largest = all_reduce<Max, Over::name>(max<-1>(stop_gradient(wide), keep_dims));
  const auto gaps = elementwise<detail::GapOp>(wide, largest);
  const auto is_label = iota<std::int32_t, classes>() == expand_dims<-1>(at);
  const auto odds = where(is_label, 0, elementwise<detail::OtherOddsOp>(gaps));
  const auto [others, gap] = all_reduce<Sum, Over::name>(std::pair(sum<-1>(odds), sum<-1>(where(is_label, gaps, 0))));
  const auto rivals = elementwise<detail::RivalsOp>(others + expm1(gap), detail::reshape_to<Labels::shape>(largest));
  return elementwise<detail::LabelLossOp>(others, gap, rivals);
}

}  // namespace nn
}  // namespace weft
