// The element types of a tensor, as C++ types and as values.
#pragma once

#include <Eigen/Core>
#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/attributes.hpp"
#include "weft/core/shape.hpp"

namespace weft {

using half = Eigen::half;          // NOLINT(readability-identifier-naming): spelled like `float`
using bfloat16 = Eigen::bfloat16;  // NOLINT(readability-identifier-naming)

enum class DType : std::uint8_t { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };

namespace detail {

template <class T, class... Options>
concept OneOf = (std::is_same_v<T, Options> || ...);

template <class T>
concept NarrowFloat = OneOf<T, half, bfloat16>;

/// Too narrow to hold a sum of its values.
template <class T>
concept NarrowInteger = std::is_integral_v<T> && sizeof(T) < 4;

}  // namespace detail

template <class T>
concept FloatElement = detail::OneOf<T, half, bfloat16, float, double>;

template <class T>
concept IntegerElement = detail::OneOf<T, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
                                       std::uint32_t, std::int64_t, std::uint64_t>;

/// A type that a tensor can hold.
template <class T>
concept Element = FloatElement<T> || IntegerElement<T> || std::is_same_v<T, bool>;

/// A plain C++ number, which takes the element type of the tensor that it meets.
template <class T>
concept Number = std::is_arithmetic_v<T> || detail::NarrowFloat<T>;

namespace detail {

template <int I, class First, class... Rest>
struct Nth : Nth<I - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> {
  using Type = First;
};

template <class... Types>
struct ElementList {
  template <DType Type>
  using TypeOf = typename Nth<static_cast<int>(Type), Types...>::Type;

  template <class T>
  static constexpr DType dtype_of() {
    constexpr bool matches[] = {std::is_same_v<T, Types>...};
    int position = 0;
    while (!matches[position]) ++position;
    return static_cast<DType>(position);
  }

  template <class F>
  static void with_type(DType type, const F& f) {
    ((type == dtype_of<Types>() ? static_cast<void>(f(std::type_identity<Types>{})) : void()), ...);
  }
};

/// In the order of `DType`.
using Elements = ElementList<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                             std::int64_t, std::uint64_t, half, bfloat16, float, double>;

template <DType Type>
using TypeOf = Elements::TypeOf<Type>;

}  // namespace detail

template <Element T>
inline constexpr DType dtype_of = detail::Elements::dtype_of<T>();

constexpr bool is_float(DType type) { return type >= DType::f16; }

constexpr Index size_of(DType type) {
  constexpr Index sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
  return sizes[static_cast<int>(type)];
}

constexpr std::string_view name_of(DType type) {
  constexpr const char* names[] = {"bool", "i8",  "u8",  "i16",  "u16", "i32", "u32",
                                   "i64",  "u64", "f16", "bf16", "f32", "f64"};
  return names[static_cast<int>(type)];
}

namespace detail {

/// The type in which arithmetic on `T` is done.
template <class T>
using Compute = std::conditional_t<NarrowFloat<T>, float, T>;

constexpr DType compute_type(DType type) { return type == DType::f16 || type == DType::bf16 ? DType::f32 : type; }

/// The type in which replicas combine values of `type`. NCCL has no 16-bit integers, and would round each sum of
/// halves.
constexpr DType reduction_type(DType type) {
  return type == DType::i16 || type == DType::u16 ? DType::i32 : compute_type(type);
}

/// The narrower of `i32` and `i64` that can hold `most`.
constexpr DType counter_type(Index most) { return most > INT32_MAX ? DType::i64 : DType::i32; }

/// Calls `f` with a `std::type_identity` of the type that `type` names.
template <class F>
void with_type(DType type, const F& f) {
  Elements::with_type(type, f);
}

/// Refuses an integer that `T` would silently wrap, as in `bytes < 256`.
template <Element T, Number N>
constexpr void require_fit([[maybe_unused]] N number) {
  if constexpr (IntegerElement<T> && std::is_integral_v<N>) {
    if (std::in_range<T>(+number)) return;
    if (WEFT_TRACING) refuse("weft: this number does not fit the tensor's element type; cast the tensor");
    fail("the number ", +number, " does not fit a tensor of ", name_of(dtype_of<T>), "; cast the tensor first");
  }
}

/// Refuses an operand that would silently become infinite, as in `floats / 1e40`.
template <Element T, Number N>
constexpr void require_finite_fit([[maybe_unused]] N number) {
  if constexpr (FloatElement<T> && std::is_floating_point_v<N> && sizeof(N) > sizeof(Compute<T>)) {
    using Limits = std::numeric_limits<Compute<T>>;
    // A number rounds to infinity once it is half a ULP above the largest value.
    constexpr N bound = N{Limits::max()} * (1 + N{Limits::epsilon()} / 4);
    const N size = number < 0 ? -number : number;
    if (!(size > bound) || size == std::numeric_limits<N>::infinity()) return;
    refuse("weft: this number is too large for the tensor's arithmetic, and would be infinite; use cast<double>(x)");
  }
}

/// `number` rounded to the digits of `T`, but not to its range: it becomes neither infinite nor zero.
template <NarrowFloat T>
constexpr float with_digits_of(float number) {
  const float size = number < 0 ? -number : number;
  if (!(size < 0x1.ffp127f)) return number;
  // A subnormal half is a multiple of 2^-24, which is the last place of a float near 0.75.
  if (std::is_same_v<T, half> && size < 0x1p-14f) return size > 0x1p-25f ? number + 0.75f - 0.75f : number;
  constexpr int dropped = std::numeric_limits<float>::digits - std::numeric_limits<T>::digits;
  const auto bits = std::bit_cast<std::uint32_t>(number);
  const auto nearest = (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped << dropped;
  return nearest << 1 == 0 ? number : std::bit_cast<float>(nearest);
}

template <Element T, Number N>
T element_from(N number) {
  return static_cast<T>(static_cast<Compute<T>>(static_cast<Compute<N>>(number)));
}

/// A constant of any element type in one word: a double's bits for the floats, the value for the rest.
template <Number N>
constexpr std::int64_t encode(N number, DType type) {
  const auto value = static_cast<Compute<N>>(number);
  if (is_float(type)) return std::bit_cast<std::int64_t>(static_cast<double>(value));
  return type == DType::boolean ? value != 0 : static_cast<std::int64_t>(value);
}

template <Element T>
constexpr Compute<T> decode(std::int64_t word) {
  if constexpr (FloatElement<T>) {
    return static_cast<Compute<T>>(std::bit_cast<double>(word));
  } else {
    return static_cast<T>(word);
  }
}

inline constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace detail
}  // namespace weft
