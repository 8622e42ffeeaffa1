// Reductions. Each takes its axes as template arguments, and reduces all of them when given none.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "weft/ops/reduce.hpp"
#include "weft/ops/softmax.hpp"
#include "weft/tensor/axes.hpp"
#include "weft/tensor/elementwise.hpp"

namespace weft {

/// Pass `keep_dims` to a reduction to leave its axes in the result, with size 1.
struct KeepDims {};
inline constexpr KeepDims keep_dims;

namespace detail {

template <class... Options>
constexpr bool keeps_dims() {
  constexpr bool keeps = sizeof...(Options) == 1 && (std::is_same_v<Options, KeepDims> && ...);
  static_assert(keeps || sizeof...(Options) == 0,
                "weft: axes are template arguments, as in sum<1>(x) or sum<1>(x, keep_dims); and the larger of two "
                "tensors is maximum(a, b)");
  return keeps;
}

/// `How::reduce(x, axes)` keeps the axes. It sees `x` in the type of the result, or in float if that is a half.
template <class How, class T, AxisSet Axes, bool Keep>
struct ReductionRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) {
    const Var result = How::reduce(How::converts ? build::cast(x, compute_type(dtype_of<T>)) : x, Axes);
    return build::reshape(build::cast(result, dtype_of<T>), reduced_shape(x.shape(), Axes, Keep));
  }
};

template <class How, class T, bool Keep, int... Axes, class X>
constexpr auto reduce(const X& x) {
  constexpr AxisSet axes = AxesOf<typename X::Sizes, Axes...>::value;
  return make_expression<ReductionRule<How, T, axes, Keep>, T, reduced_shape(X::shape, axes, Keep)>(x);
}

template <Reduction R>
struct Fold {
  static constexpr bool converts = true;
  static constexpr Var reduce(const Var& x, AxisSet axes) { return build::reduce(x, R, axes); }
};

/// A power of two by which `count` values of `type` can be multiplied, exactly, so that their sum cannot overflow.
constexpr double headroom(DType type, Index count) {
  return is_float(type) && type != DType::f16
             ? 1 / static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(count)))
             : 1;
}

struct Average {
  static constexpr bool converts = false;
  static constexpr Var reduce(const Var& x, AxisSet axes) {
    const Index count = x.shape().size() / reduced_shape(x.shape(), axes, true).size();
    const double unit = headroom(x.type(), count);
    const Var wide = is_float(x.type()) ? build::widen(x) : build::cast(x, DType::f32);
    const Var total = build::reduce(unit == 1 ? wide : wide * unit, Reduction::sum, axes);
    return total / (static_cast<double>(count) * unit);
  }
};

struct Multiplied {
  static constexpr bool converts = true;
  static constexpr Var reduce(const Var& x, AxisSet axes) { return build::reduce(x, Reduction::product, axes); }
};

struct Variance {
  static constexpr bool converts = true;
  static constexpr Var reduce(const Var& x, AxisSet axes) {
    return Average::reduce(square(x - Average::reduce(x, axes)), axes);
  }
};

/// The values are scaled first, so that their squares neither overflow nor vanish.
struct EuclideanNorm {
  static constexpr bool converts = true;
  static constexpr Var reduce(const Var& x, AxisSet axes) {
    const Var scale = elementwise<ScaleForOp>(build::reduce(abs(build::stop_gradient(x)), Reduction::max, axes));
    const Var squares = build::reduce(square(x * scale), Reduction::sum, axes);
    return where(squares == 0, 0, sqrt(squares)) / scale;
  }
};

template <AxisSet Axes>
struct LogSumExp {
  static constexpr bool converts = true;
  static constexpr Var reduce(const Var& x, AxisSet /*axes*/) { return Softmax<Axes>::log_sum_exp(x); }
};

template <Reduction R>
struct FirstExtreme {
  static constexpr bool converts = false;
  static constexpr Var reduce(const Var& x, AxisSet axes) {
    const Shape line = reduced_shape(x.shape(), ~axes, true);
    const Var position = build::iota(*x.graph, counter_type(line.size()), line);
    const Var wins = (x == build::reduce(x, R, axes)) | isnan(x);
    return build::reduce(where(wins, position, line.size()), Reduction::min, axes);
  }
};

template <Index Most>
using Counter = TypeOf<counter_type(Most)>;

template <class X, class T = typename X::value_type>
using SumOf = std::conditional_t<NarrowInteger<T>,
                                 Counter<X::shape.size() * (std::is_same_v<T, bool> ? 1
                                                            : sizeof(T) == 1        ? 255
                                                                                    : 65535)>,
                                 T>;

template <class X, class T = typename X::value_type>
using MeanOf = std::conditional_t<FloatElement<T>, T, float>;

}  // namespace detail

/// Bool and integers of 8 or 16 bits are summed as int32, or as int64 if that could overflow.
template <int... Axes, Expression X, class... Keep>
constexpr auto sum(const X& x, Keep... /*keep_dims*/) {
  return detail::reduce<detail::Fold<Reduction::sum>, detail::SumOf<X>, detail::keeps_dims<Keep...>(), Axes...>(x);
}

/// The mean of bool or integers is a float.
template <int... Axes, Expression X, class... Keep>
constexpr auto mean(const X& x, Keep... /*keep_dims*/) {
  return detail::reduce<detail::Average, detail::MeanOf<X>, detail::keeps_dims<Keep...>(), Axes...>(x);
}

/// The mean squared deviation from the mean, as NumPy's `var` with no correction.
template <int... Axes, Expression X, class... Keep>
constexpr auto var(const X& x, Keep... /*keep_dims*/) {
  return detail::reduce<detail::Variance, detail::MeanOf<X>, detail::keeps_dims<Keep...>(), Axes...>(x);
}

/// The root of the sum of squares. Where that is 0, so is its gradient.
template <int... Axes, Expression X, class... Keep>
constexpr auto norm(const X& x, Keep... /*keep_dims*/) {
  return detail::reduce<detail::EuclideanNorm, detail::MeanOf<X>, detail::keeps_dims<Keep...>(), Axes...>(x);
}

/// Bool and integers of 8 or 16 bits are multiplied as int64.
template <int... Axes, Expression X, class... Keep>
constexpr auto prod(const X& x, Keep... /*keep_dims*/) {
  using T = std::conditional_t<detail::NarrowInteger<typename X::value_type>, std::int64_t, typename X::value_type>;
  return detail::reduce<detail::Multiplied, T, detail::keeps_dims<Keep...>(), Axes...>(x);
}

/// NaN if any element is. Ties share the gradient.
template <int... Axes, Expression X, class... Keep>
constexpr auto max(const X& x, Keep... /*keep_dims*/) {
  return detail::reduce<detail::Fold<Reduction::max>, typename X::value_type, detail::keeps_dims<Keep...>(), Axes...>(
      x);
}

template <int... Axes, Expression X, class... Keep>
constexpr auto min(const X& x, Keep... /*keep_dims*/) {
  return detail::reduce<detail::Fold<Reduction::min>, typename X::value_type, detail::keeps_dims<Keep...>(), Axes...>(
      x);
}

template <int... Axes, Expression X, class... Keep>
constexpr auto any(const X& x, Keep... /*keep_dims*/) {
  return detail::reduce<detail::Fold<Reduction::max>, bool, detail::keeps_dims<Keep...>(), Axes...>(x);
}

template <int... Axes, Expression X, class... Keep>
constexpr auto all(const X& x, Keep... /*keep_dims*/) {
  return detail::reduce<detail::Fold<Reduction::min>, bool, detail::keeps_dims<Keep...>(), Axes...>(x);
}

/// The position of the first maximum, or of the first NaN, counted in row-major order over the reduced axes.
template <int... Axes, Expression X, class... Keep>
constexpr auto argmax(const X& x, Keep... /*keep_dims*/) {
  using T = detail::Counter<X::shape.size()>;
  return detail::reduce<detail::FirstExtreme<Reduction::max>, T, detail::keeps_dims<Keep...>(), Axes...>(x);
}

template <int... Axes, Expression X, class... Keep>
constexpr auto argmin(const X& x, Keep... /*keep_dims*/) {
  using T = detail::Counter<X::shape.size()>;
  return detail::reduce<detail::FirstExtreme<Reduction::min>, T, detail::keeps_dims<Keep...>(), Axes...>(x);
}

/// log(sum(exp(x))), without overflow.
template <int... Axes, Expression X, class... Keep>
constexpr auto logsumexp(const X& x, Keep... /*keep_dims*/) {
  static_assert(FloatElement<typename X::value_type>, "weft: logsumexp needs floats; use cast<float>(x)");
  using How = detail::LogSumExp<detail::AxesOf<typename X::Sizes, Axes...>::value>;
  return detail::reduce<How, typename X::value_type, detail::keeps_dims<Keep...>(), Axes...>(x);
}

}  // namespace weft
