// Lowers attention and its gradient to cuDNN's, which takes 16-bit operands, a causal mask and a bias.
#pragma once

#include "weft/ops/attention/scoring.hpp"
#include "weft/ops/cudnn.hpp"

namespace weft::detail {

/// Any other mask becomes a bias of minus infinity, which is stored for each query and key, but shared as the mask is.
class CudnnRoute {
 public:
  /// Dropout stays with Weft, so that a key gives the same numbers on every back end. A float bias would lose digits.
  static constexpr bool suits(const Scoring& scoring, const TensorTypes& x) {
    const AttentionSizes sizes(x[0].shape, x[2].shape);
    const DType type = narrow_type(scoring, x[0].type);
    const auto fits = [](Index width) { return width % 8 == 0 && width <= 128; };
    return type != compute_type(type) && !scoring.has(Extra::seeds) &&
           (type == x[0].type || !scoring.has(Extra::bias)) && fits(sizes.width) && fits(sizes.value_width) &&
           !sizes.has_few_queries() && sizes.keys > 1 && (!needs_bias(scoring) || sizes.keys % 8 == 0);
  }

  constexpr CudnnRoute(const Scoring& scoring, const Vars& x)
      : type_(narrow_type(scoring, x[0].type())),
        op_{scoring.scale, scoring.is_causal && scoring.offset == 0, needs_bias(scoring)} {
    for (int i = 0; i < 3; ++i) operands_.push(build::cast(x[i], type_));
    if (!op_.has_bias) return;
    Var bias = scoring.has(Extra::bias) ? x[scoring.position(Extra::bias)] : x[0].graph->constant(type_, 0);
    if (const Var seen = scoring.visible(x); seen.exists()) bias = where(seen, bias, -infinity);
    const Shape scores = AttentionSizes(x[0].shape(), x[2].shape()).scores();
    bias = build::broadcast(bias, broadcast_shape(bias.shape(), scores.with(0, 1).with(1, 1)));
    // cuDNN does not say what a query gets that sees nothing. Such a one sees everything here, and is zeroed outside.
    const Var sees = build::reduce(bias != -infinity, Reduction::max, 1U << 3);
    operands_.push(where(sees, bias, 0));
    sees_ = build::move_axis(sees, 2, 1);
  }

  /// The results of `Attention`. Both statistics are the logsumexp, which only `gradient` reads.
  constexpr Vars results() const {
    const Vars own = build::operation(*operands_[0].graph, op_, operands_);
    return {if_seeing(build::widen(own[0])), build::broadcast(own[1], own[1].shape().with(2, 2))};
  }

  constexpr Vars gradient(const Var& output, const Var& statistics, const Var& cotangent) const {
    Vars operands = operands_;
    operands.append(
        {build::cast(output, type_), build::slice(statistics, 2, 0, 1), build::cast(if_seeing(cotangent), type_)});
    Vars slopes =
        build::operation(*output.graph, CudnnAttention{op_.scale, op_.is_causal, op_.has_bias, true}, operands);
    for (Var& slope : slopes) slope = build::widen(slope);
    return slopes;
  }

 private:
  static constexpr DType narrow_type(const Scoring& scoring, DType type) {
    return type == DType::f32 ? scoring.precision : type;
  }
  static constexpr bool needs_bias(const Scoring& scoring) {
    return scoring.operands() > 3 || (scoring.is_causal && scoring.offset != 0);
  }

  constexpr Var if_seeing(const Var& x) const { return sees_.exists() ? where(sees_, x, 0) : x; }

  DType type_;
  CudnnAttention op_;
  Vars operands_;
  Var sees_;  ///< Broadcasts to the output.
};

}  // namespace weft::detail
