// Turns the elements of a file into those of a tensor, a piece at a time.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

#include "weft/core/function_ref.hpp"
#include "weft/io/stored.hpp"
#include "weft/runtime/memory.hpp"

namespace weft::detail {

using ByteSink = FunctionRef<void(std::span<const std::byte>)>;

/// Conversions work on at most so many elements at a time, which bounds their memory.
inline constexpr Index piece_elements = Index{1} << 16;

template <class T>
T load_unaligned(const std::byte* from) {
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), from, sizeof(T));
  return std::bit_cast<T>(bytes);
}

inline double load_float(const Encoding& encoding, const std::byte* from) {
  if (encoding.bits == 64) return load_unaligned<double>(from);
  if (encoding.bits == 32) return load_unaligned<float>(from);
  return &encoding == encoding_of(DType::f16) ? static_cast<float>(load_unaligned<half>(from))
                                              : static_cast<float>(load_unaligned<bfloat16>(from));
}

/// Extended to 64 bits, with its sign if it has one.
inline std::uint64_t load_integer(const Encoding& encoding, const std::byte* from) {
  std::uint64_t value = 0;
  std::memcpy(&value, from, encoding.bytes());
  const std::uint64_t sign = encoding.kind == Encoding::signed_integer ? std::uint64_t{1} << (encoding.bits - 1) : 0;
  return (value ^ sign) - sign;
}

/// Rounds to odd: `value` if a float equals it, and otherwise the neighbouring float whose last bit is set. Rounding
/// that to 16 bits gives the same as rounding `value` directly. The nearest float would not, since it could fall on a
/// tie.
inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (!std::isfinite(nearest) || nearest == value) return nearest;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(value))) | 1U);
}

inline void store_float(double value, DType type, std::byte* to) {
  const auto store = [to](auto element) { std::memcpy(to, &element, sizeof element); };
  if (type == DType::f64) store(value);
  if (type == DType::f32) store(static_cast<float>(value));
  if (type == DType::f16) store(half(round_to_odd(value)));
  if (type == DType::bf16) store(bfloat16(round_to_odd(value)));
}

/// Gives `sink` elements [first, first + count) in row-major order, as `type`. `conversion_fault` must have found none.
inline void stream_as(const Stored& stored, Index first, Index count, DType type, ByteSink sink) {
  const Encoding& encoding = stored.encoding();
  const Index from_item = encoding.bytes();
  const Index to_item = size_of(type);
  if (count == 0) return;
  if (stored.holds(type) && stored.is_plain()) return sink(stored.bytes().subspan(first * to_item, count * to_item));

  std::vector<std::byte> original(std::min(count, piece_elements) * from_item);
  std::vector<std::byte> converted(stored.holds(type) ? 0 : std::min(count, piece_elements) * to_item);
  for (Index done = 0; done < count; done += piece_elements) {
    const Index piece = std::min(count - done, piece_elements);
    stored.copy(first + done, piece, original.data());
    for (Index i = 0; i < piece && !stored.holds(type); ++i) {
      if (is_float(type)) {
        store_float(load_float(encoding, &original[i * from_item]), type, &converted[i * to_item]);
      } else {
        const std::uint64_t value = load_integer(encoding, &original[i * from_item]);
        std::memcpy(&converted[i * to_item], &value, to_item);
      }
    }
    sink(std::span(stored.holds(type) ? original : converted).first(piece * to_item));
  }
}

inline void convert_into(const Stored& stored, Index first, Index count, DType type, void* to,
                         const Memory& memory = host_memory) {
  auto* next = static_cast<std::byte*>(to);
  if (count > 0 && stored.holds(type) && &memory == &host_memory) return stored.copy(first, count, next);
  stream_as(stored, first, count, type, [&](std::span<const std::byte> piece) {
    memory.copy(next, piece.data(), piece.size());
    next += piece.size();
  });
}

/// The element at `from`, as text, if `type` cannot hold it. A float may be rounded, but not to infinity.
inline std::optional<std::string> misfit(const Encoding& encoding, const std::byte* from, DType type) {
  if (is_float(type)) {
    const double value = load_float(encoding, from);
    std::byte rounded[sizeof(double)];
    store_float(value, type, rounded);
    if (std::isinf(value) || !std::isinf(load_float(*encoding_of(type), rounded))) return std::nullopt;
    char digits[16];
    std::snprintf(digits, sizeof digits, "%g", value);
    return digits;
  }
  const std::uint64_t value = load_integer(encoding, from);
  const bool has_sign = encoding_of(type)->kind == Encoding::signed_integer;
  const std::uint64_t largest = type == DType::boolean ? 1 : ~std::uint64_t{0} >> (64 - 8 * size_of(type) + has_sign);
  if (encoding.kind == Encoding::signed_integer && static_cast<std::int64_t>(value) < 0)
    return has_sign && ~value <= largest ? std::nullopt : std::optional(text(static_cast<std::int64_t>(value)));
  return value <= largest ? std::nullopt : std::optional(text(value));
}

/// Whether `type`, which must be of the same kind, holds any element that `stored` could have. A file may have any byte
/// where a bool should be, so bools must always be checked to be 0 or 1.
inline bool always_fits(const Stored& stored, DType type) {
  if (stored.holds(DType::boolean)) return false;
  const Encoding& encoding = stored.encoding();
  return stored.holds(type) || (encoding.kind == encoding_of(type)->kind && encoding.bytes() < size_of(type));
}

/// Why elements [first, first + count) cannot become `type`, in words that follow the array's name.
inline std::optional<std::string> conversion_fault(const Stored& stored, Index first, Index count, DType type) {
  const Encoding& encoding = stored.encoding();
  if (encoding.kind == Encoding::unsupported || (encoding.kind == Encoding::floating) != is_float(type))
    return text("holds ", encoding.label, ", which does not convert to ", name_of(type));
  if (always_fits(stored, type)) return std::nullopt;
  const DType wanted = stored.holds(DType::boolean) ? DType::boolean : type;

  std::vector<std::byte> original(std::min(count, piece_elements) * encoding.bytes());
  for (Index done = 0; done < count; done += piece_elements) {
    const Index piece = std::min(count - done, piece_elements);
    stored.copy(first + done, piece, original.data());
    for (Index i = 0; i < piece; ++i) {
      if (const auto value = misfit(encoding, &original[i * encoding.bytes()], wanted))
        return text("holds ", *value, " at element ", first + done + i, ", which does not fit ", name_of(wanted));
    }
  }
  return std::nullopt;
}

}  // namespace weft::detail
