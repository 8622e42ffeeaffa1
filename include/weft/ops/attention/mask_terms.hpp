// Finds the structure in a mask of attention, so that a kernel can skip the keys that it hides without reading it.
#pragma once

#include "weft/ops/attention/attention.hpp"

namespace weft::detail {

/// Splits a mask at each `&`. A term that compares the keys' positions with something that is the same for every key
/// becomes a bound for each query. The other terms remain a mask.
class MaskTerms {
 public:
  constexpr explicit MaskTerms(const AttentionSizes& sizes) : sizes_(sizes) {}

  constexpr void add(const Var& term) {
    const Node node = term.node();
    if (is_application<AndOp>(node)) {
      add(term.input(0));
      add(term.input(1));
    } else if (node.kind == NodeKind::broadcast ||
               (node.kind == NodeKind::reshape && aligned(term.input(0).shape()) == aligned(term.shape()))) {
      add(term.input(0));
    } else if (!add_bound(term)) {
      mask = mask.exists() ? mask & term : term;
    }
  }

  /// A shape with leading ones, up to the four axes of the scores.
  static constexpr Shape aligned(const Shape& shape) {
    return shape.rank < 4 ? Shape{4 - shape.rank, {1, 1, 1, 1}}.axes(0, 4 - shape.rank).then(shape, 0, shape.rank)
                          : shape;
  }

  Var begin;
  Var end;
  Var mask;
  bool is_causal = false;
  Index offset = 0;

 private:
  /// Whether `x` is the position along one `axis` of the scores.
  constexpr bool counts(Var x, int axis) const {
    const Shape shape = aligned(x.shape());
    if (shape[axis] != sizes_.scores()[axis] || shape.size() != shape[axis]) return false;
    while (is_position(x) && (x.node().kind == NodeKind::reshape || x.node().kind == NodeKind::cast)) x = x.input(0);
    return x.node().kind == NodeKind::iota;
  }

  static constexpr bool is_position(const Var& x) { return x.type() == DType::i32 || x.type() == DType::i64; }
  static constexpr bool ignores_keys(const Var& x) { return aligned(x.shape())[3] == 1; }

  /// `bound + shift`, held to a range that cannot overflow.
  constexpr Var shifted(const Var& bound, int shift) const {
    return build::cast(minimum(maximum(bound, -1), sizes_.keys), DType::i32) + shift;
  }

  constexpr bool add_bound(const Var& term) {
    const bool is_strict = is_application<LessOp>(term.node());
    if (!is_strict && !is_application<LessEqualOp>(term.node())) return false;
    const Var low = term.input(0);
    const Var high = term.input(1);
    if (counts(low, 3) && ignores_keys(high)) {
      if (add_causality(high, is_strict ? -1 : 0)) return true;
      const Var own = shifted(high, is_strict ? 0 : 1);
      end = end.exists() ? minimum(end, own) : own;
    } else if (counts(high, 3) && ignores_keys(low)) {
      const Var own = shifted(low, is_strict ? 1 : 0);
      begin = begin.exists() ? maximum(begin, own) : own;
    } else {
      return false;
    }
    return true;
  }

  /// Takes a bound that is the query's position plus a constant.
  constexpr bool add_causality(Var last, Index shift) {
    if (is_application<AddOp>(last.node()) && last.input(1).node().kind == NodeKind::constant) {
      const Index constant = last.input(1).node().attributes.value;
      if (constant < -sizes_.queries || constant > sizes_.keys) return false;
      shift += constant;
      last = last.input(0);
    }
    if (!counts(last, 2)) return false;
    offset = is_causal && offset < shift ? offset : shift;
    return is_causal = true;
  }

  AttentionSizes sizes_;
};

namespace build {

/// Attention on operands as `AttentionSizes` has them, in the type of the values. `mask`, `bias` and the `seed` of
/// dropout need not exist.
constexpr Var attention(const Var& q, const Var& k, const Var& v, const Var& mask, const Var& bias, const Var& seed,
                        double scale, double dropout) {
  MaskTerms terms({q.shape(), v.shape()});
  if (mask.exists()) terms.add(mask);
  Scoring scoring{scale, dropout, terms.is_causal, terms.offset, q.graph->product_type};
  Vars operands{q, k, v};
  const Var extras[extra_count] = {terms.begin, terms.end, terms.mask, bias, seed};
  for (int i = 0; i < extra_count; ++i) {
    scoring.extras[i] = extras[i].exists();
    if (extras[i].exists()) operands.push(reshape(extras[i], MaskTerms::aligned(extras[i].shape())));
  }
  const Vars results = operation(*q.graph, Attention{scoring}, operands);
  return cast(results[0], v.type());
}

}  // namespace build
}  // namespace weft::detail
