// `Lanes<T, N>`: the values that a kernel computes with. A vector register on the CPU, one value on a GPU.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "weft/core/attributes.hpp"
#include "weft/core/element.hpp"
#include "weft/simd/vector_width.hpp"

namespace weft::detail::simd {

/// The width of Eigen's packets, which follows the user's `-march`.
inline constexpr int register_bytes = sizeof(Eigen::internal::packet_traits<float>::type);

/// How many lanes a kernel has when its widest type takes `bytes`.
constexpr int lanes_for(Index bytes) {
  const auto lanes = static_cast<int>(register_bytes / (bytes > 4 ? bytes : 4));
  return lanes > 0 ? lanes : 1;
}

template <int Bytes>
using Signed =
    typename Nth<std::bit_width(unsigned{Bytes}) - 1, std::int8_t, std::int16_t, std::int32_t, std::int64_t>::Type;

template <class T, int N>
struct Native {
  typedef T Type __attribute__((vector_size(sizeof(T) * N)));  // NOLINT(modernize-use-using): g++ needs the typedef
};
template <class T>
struct Native<T, 1> {
  using Type = T;
};
/// A mask is all ones or all zeros in each lane, and as wide as the widest type beside it.
template <int N>
  requires(N > 1)
struct Native<bool, N> : Native<Signed<register_bytes / N>, N> {};

template <class T, int N>
using Vector = typename Native<T, N>::Type;

/// Converts each lane as `static_cast` would.
template <class To, int N, class From>
WEFT_INLINE To convert_vector(From from) {
  if constexpr (N == 1) {
    return static_cast<To>(from);
  } else {
    return __builtin_convertvector(from, To);
  }
}

template <class T, int N>
struct Lanes {
  static constexpr int lanes = N;
  using Raw = Vector<T, N>;
  using Mask = Lanes<bool, N>;
  /// Integers wrap around, so their arithmetic is unsigned. C++ would promote a narrow scalar to a signed `int`.
  using Wrapping =
      Vector<typename std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>,
                                         std::make_unsigned<std::conditional_t<N == 1 && sizeof(T) < 4, int, T>>,
                                         std::type_identity<T>>::type,
             N>;

  Raw raw;

  Lanes() = default;
  WEFT_INLINE Lanes(std::in_place_t /*tag*/, Raw value) : raw(value) {}

  /// The same number in every lane.
  template <class U>
    requires std::is_arithmetic_v<U>
  WEFT_INLINE Lanes(U value) {
    if constexpr (N == 1) {
      raw = static_cast<T>(value);
    } else if constexpr (std::is_same_v<T, bool>) {
      raw = Raw{} - (value ? 1 : 0);
    } else {
      raw = static_cast<T>(value) - Raw{};  // Unlike adding zero, this keeps -0.0.
    }
  }

  WEFT_INLINE T operator[](int lane) const {
    if constexpr (N == 1) {
      return raw;
    } else {
      return static_cast<T>(raw[lane]);
    }
  }

  friend WEFT_INLINE Lanes operator+(Lanes a, Lanes b) { return of(Wrapping(a.raw) + Wrapping(b.raw)); }
  friend WEFT_INLINE Lanes operator-(Lanes a, Lanes b) { return of(Wrapping(a.raw) - Wrapping(b.raw)); }
  friend WEFT_INLINE Lanes operator*(Lanes a, Lanes b) { return of(Wrapping(a.raw) * Wrapping(b.raw)); }
  friend WEFT_INLINE Lanes operator/(Lanes a, Lanes b) { return of(a.raw / b.raw); }
  friend WEFT_INLINE Lanes operator-(Lanes a) { return of(-Wrapping(a.raw)); }
  friend WEFT_INLINE Lanes operator&(Lanes a, Lanes b) { return of(a.raw & b.raw); }
  friend WEFT_INLINE Lanes operator|(Lanes a, Lanes b) { return of(a.raw | b.raw); }
  friend WEFT_INLINE Lanes operator^(Lanes a, Lanes b) { return of(a.raw ^ b.raw); }
  friend WEFT_INLINE Lanes operator<<(Lanes a, int bits) { return of(a.raw << bits); }
  friend WEFT_INLINE Lanes operator>>(Lanes a, int bits) { return of(a.raw >> bits); }
  friend WEFT_INLINE Mask operator!(Lanes a) { return a == Lanes(0); }
  friend WEFT_INLINE Mask operator==(Lanes a, Lanes b) { return mask(a.raw == b.raw); }
  friend WEFT_INLINE Mask operator!=(Lanes a, Lanes b) { return mask(a.raw != b.raw); }
  friend WEFT_INLINE Mask operator<(Lanes a, Lanes b) { return mask(a.raw < b.raw); }
  friend WEFT_INLINE Mask operator<=(Lanes a, Lanes b) { return mask(a.raw <= b.raw); }
  friend WEFT_INLINE Mask operator>(Lanes a, Lanes b) { return b < a; }
  friend WEFT_INLINE Mask operator>=(Lanes a, Lanes b) { return b <= a; }

  /// From a vector of the same width, or a scalar that C++ has promoted.
  template <class Value>
  WEFT_INLINE static Lanes of(Value value) {
    return {std::in_place_t{}, Raw(value)};
  }

 private:
  template <class Comparison>
  WEFT_INLINE static Mask mask(Comparison comparison) {
    return {std::in_place_t{}, convert_vector<Vector<bool, N>, N>(comparison)};
  }
};

template <class T>
inline constexpr bool is_lanes = false;
template <class T, int N>
inline constexpr bool is_lanes<Lanes<T, N>> = true;

/// Either choice may be a plain number.
template <int N, class A, class B>
WEFT_INLINE auto where(Lanes<bool, N> mask, A if_true, B if_false) {
  using Result = std::conditional_t<is_lanes<A>, A, B>;
  const Result a = if_true;
  const Result b = if_false;
  if constexpr (N == 1) {
    return mask.raw ? a : b;
  } else {
    using Condition = Vector<Signed<sizeof(Result) / N>, N>;
    return Result::of(convert_vector<Condition, N>(mask.raw) != 0 ? a.raw : b.raw);
  }
}

/// `chosen`, but NaN where `other` is. In vectors it ORs in the comparison mask, since all ones is a NaN and that is
/// quicker than a blend.
template <class T, int N>
WEFT_INLINE Lanes<T, N> keeping_nan(Lanes<T, N> chosen, Lanes<T, N> other) {
  if constexpr (std::is_floating_point_v<T> && N > 1) {
    const auto is_nan = other.raw != other.raw;  // NOLINT(misc-redundant-expression)
    return Lanes<T, N>::of(Vector<Signed<sizeof(T)>, N>(chosen.raw) | Vector<Signed<sizeof(T)>, N>(is_nan));
  } else {
    return where(other != other, other, chosen);  // NOLINT(misc-redundant-expression)
  }
}

/// NaN if either operand is.
template <class T, int N>
WEFT_INLINE Lanes<T, N> maximum(Lanes<T, N> a, std::type_identity_t<Lanes<T, N>> b) {
  if constexpr (std::is_same_v<T, bool>) {
    return a | b;
  } else {
    return keeping_nan(Lanes<T, N>::of(b.raw > a.raw ? b.raw : a.raw), b);
  }
}

template <class T, int N>
WEFT_INLINE Lanes<T, N> minimum(Lanes<T, N> a, std::type_identity_t<Lanes<T, N>> b) {
  if constexpr (std::is_same_v<T, bool>) {
    return a & b;
  } else {
    return keeping_nan(Lanes<T, N>::of(b.raw < a.raw ? b.raw : a.raw), b);
  }
}

/// Lane `i` holds `f(i)` for the first `Count` lanes, and zero beyond.
template <class T, int N, int Count = N, class F>
WEFT_INLINE Lanes<T, N> generate(const F& f) {
  if constexpr (N == 1) {
    return Lanes<T, N>(f(0));
  } else {
    Vector<T, N> raw = {};
    for (int lane = 0; lane < Count; ++lane) {
      if constexpr (std::is_same_v<T, bool>) {
        raw[lane] = f(lane) ? -1 : 0;
      } else {
        raw[lane] = static_cast<T>(f(lane));
      }
    }
    return Lanes<T, N>::of(raw);
  }
}

/// 0, 1, 2, ...
template <class T, int N>
WEFT_INLINE Lanes<T, N> lane_numbers() {
  return []<int... I>(std::integer_sequence<int, I...>) {
    return Lanes<T, N>::of(Vector<T, N>{static_cast<T>(I)...});
  }(std::make_integer_sequence<int, N>{});
}

template <class Pick, class T, int N, int... I>
WEFT_INLINE Lanes<T, N> shuffle(Lanes<T, N> a, Lanes<T, N> b, std::integer_sequence<int, I...> /*lanes*/) {
  if constexpr (N == 1) {
    return Pick::source(0) == 0 ? a : b;
  } else {
#ifdef __CUDACC__
    // nvcc loses a pack expansion among the arguments of the builtin.
    return Lanes<T, N>::of(Vector<T, N>{(Pick::source(I) < N ? a : b).raw[Pick::source(I) % N]...});
#else
    return Lanes<T, N>::of(__builtin_shufflevector(a.raw, b.raw, Pick::source(I)...));
#endif
  }
}

/// Lane `i` gets lane `Pick::source(i)` of `a` and `b` laid end to end.
template <class Pick, class T, int N>
WEFT_INLINE Lanes<T, N> shuffle(Lanes<T, N> a, Lanes<T, N> b) {
  return shuffle<Pick>(a, b, std::make_integer_sequence<int, N>{});
}

template <int Distance>
struct Exchanged {
  static constexpr int source(int lane) { return lane ^ Distance; }
};

/// Swaps each lane with the one whose number differs in the bit `Distance`.
template <int Distance, class T, int N>
WEFT_INLINE Lanes<T, N> exchange(Lanes<T, N> x) {
  return shuffle<Exchanged<Distance>>(x, x);
}

/// The same bits, as another type of the same size.
template <class To, class From, int N>
WEFT_INLINE Lanes<To, N> reinterpret(Lanes<From, N> x) {
  return Lanes<To, N>::of(__builtin_bit_cast(Vector<To, N>, x.raw));
}

}  // namespace weft::detail::simd
