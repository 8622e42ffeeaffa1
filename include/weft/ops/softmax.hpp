// Softmax and its relatives as nodes, in forms that keep their digits when one score takes nearly all the probability.
//
// Each starts from the gaps between the scores and their top, whose exponentials are the odds. The top's odds are 1,
// which would swamp the rest, so a logarithm is taken of the sum less that 1: of the rivals.
#pragma once

#include <limits>
#include <string_view>
#include <tuple>

#include "weft/ops/primitives/math.hpp"
#include "weft/ops/reduce.hpp"

namespace weft::detail {

/// score - top, which is 0 for the top even if that is infinite. It hides a NaN, which `top` still shows.
struct GapOp {
  static constexpr std::string_view name = "gap";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto score, auto top) { return at_most(score - top, 0); }
  static constexpr auto derivative(auto g, auto /*y*/, auto /*score*/, auto /*top*/) { return std::tuple(g, None{}); }
};

/// exp(gap).
struct OddsOp : ExpOp {
  static constexpr std::string_view name = "odds";
  WEFT_INLINE static auto value(auto gap) { return exp_of_nonpositive(gap); }
};

/// The rivals' odds, or NaN if there is no distribution: the top is NaN, or infinite and not alone.
struct RivalsOp {
  static constexpr std::string_view name = "rivals";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto rivals, auto top) {
    return where((rivals == 0) & (top > 0), rivals, multiply_add(top, 0, rivals));
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto /*rivals*/, auto /*top*/) { return std::tuple(g, None{}); }
};

/// log(1 + rivals).
struct LogTotalOp : Log1pOp {
  static constexpr std::string_view name = "log_total";
  WEFT_INLINE static auto value(auto rivals) { return log1p_in_range(rivals); }
};

/// What turns odds into probabilities. It is 0 if every score is minus infinity.
struct ShareOp {
  static constexpr std::string_view name = "share";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto total, auto top) {
    return where(top == -infinity, 0, 1 / where((total == 1) & (top > 0), total, multiply_add(top, 0, total)));
  }
};

/// Over `Axes` of scores in float or double. Reductions keep those axes.
template <AxisSet Axes>
class Softmax {
 public:
  static constexpr Var total(const Var& x) { return build::reduce(x, Reduction::sum, Axes); }
  static constexpr Var top(const Var& x) { return build::reduce(build::stop_gradient(x), Reduction::max, Axes); }

  static constexpr Var gaps(const Var& x) { return elementwise<GapOp>(x, top(x)); }

  static constexpr Var odds(const Var& x) { return elementwise<OddsOp>(gaps(x)); }
  static constexpr Var share(const Var& x) { return elementwise<ShareOp>(total(odds(x)), top(x)); }

  static constexpr Var probabilities(const Var& x) {
    const Var own = odds(x);
    return build::with_derivative("softmax", pull_back_probabilities, own * share(x), x);
  }

  static constexpr Var log_probabilities(const Var& x) {
    const Var below = build::with_derivative("gaps", pull_back_gaps, gaps(x), x);
    const Var rivals = total(elementwise<OddsOp>(below) - leaders(x)) + (total(leaders(x)) - 1);
    return below - elementwise<LogTotalOp>(elementwise<RivalsOp>(rivals, top(x)));
  }

  static constexpr Var log_sum_exp(const Var& x) {
    const Var followers = where(x < top(x), odds(x), 0);
    const Var rivals = total(followers) + (total(leaders(x)) - 1);
    return build::with_derivative("logsumexp", pull_back_log_sum_exp, top(x) + elementwise<LogTotalOp>(rivals), x);
  }

  /// For any function of `x` that differs from its probabilities by a constant.
  static constexpr void pull_back_as_probabilities(const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
    pull_back_probabilities(g, probabilities(x[0]), x, cotangents);
  }

 private:
  /// 1 where a score is the top, and 0 elsewhere.
  static constexpr Var leaders(const Var& x) { return build::cast(x == top(x), x.type()); }

  /// A common shift of the scores changes nothing, so their cotangents sum to 0. That of a lone top would be a
  /// difference of nearly equal terms, and comes from the others instead.
  static constexpr void pull_back_gaps(const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
    const Var leads = x[0] == top(x[0]);
    cotangents[0] = where(leads & (total(leaders(x[0])) == 1), -total(where(leads, 0, g)), g);
  }

  /// Needs only the result. A common shift of `g` changes nothing, and one by the favourite's `g` removes the term
  /// that would cancel.
  static constexpr void pull_back_probabilities(const Var& g, const Var& y, const Var* /*x*/, Var* cotangents) {
    const Var relative = g - total(where(y > 0.5, g, 0));
    cotangents[0] = y * (relative - total(relative * y));
  }

  static constexpr void pull_back_log_sum_exp(const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
    cotangents[0] = g * probabilities(x[0]);
  }
};

}  // namespace weft::detail
