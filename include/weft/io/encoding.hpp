// The element types that files have.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>
#include <string_view>

#include "weft/core/element.hpp"
#include "weft/core/shape.hpp"

namespace weft::detail {

static_assert(std::endian::native == std::endian::little, "weft: files need a little-endian machine");

/// An element type of a file. There are more of these than a tensor can hold.
struct Encoding {
  enum Kind : char { unsigned_integer, signed_integer, floating, unsupported };

  std::string_view name;   ///< In safetensors.
  std::string_view descr;  ///< In .npy, less the byte order.
  Index bits;
  Kind kind;
  std::string_view label;       ///< In messages.
  std::string_view fault = {};  ///< Why an entry cannot be read at all, in words that follow its name.

  constexpr Index bytes() const { return bits / 8; }
};

/// The first entries are those of the `DType`s, in their order.
inline constexpr Encoding encodings[] = {{"BOOL", "b1", 8, Encoding::unsigned_integer, "bool"},
                                         {"I8", "i1", 8, Encoding::signed_integer, "i8"},
                                         {"U8", "u1", 8, Encoding::unsigned_integer, "u8"},
                                         {"I16", "i2", 16, Encoding::signed_integer, "i16"},
                                         {"U16", "u2", 16, Encoding::unsigned_integer, "u16"},
                                         {"I32", "i4", 32, Encoding::signed_integer, "i32"},
                                         {"U32", "u4", 32, Encoding::unsigned_integer, "u32"},
                                         {"I64", "i8", 64, Encoding::signed_integer, "i64"},
                                         {"U64", "u8", 64, Encoding::unsigned_integer, "u64"},
                                         {"F16", "f2", 16, Encoding::floating, "f16"},
                                         {"BF16", "", 16, Encoding::floating, "bf16"},
                                         {"F32", "f4", 32, Encoding::floating, "f32"},
                                         {"F64", "f8", 64, Encoding::floating, "f64"},
                                         {"C64", "", 64, Encoding::unsupported, "c64"},
                                         {"F8_E4M3", "", 8, Encoding::unsupported, "f8_e4m3"},
                                         {"F8_E5M2", "", 8, Encoding::unsupported, "f8_e5m2"},
                                         {"F8_E8M0", "", 8, Encoding::unsupported, "f8_e8m0"},
                                         {"F8_E4M3FNUZ", "", 8, Encoding::unsupported, "f8_e4m3fnuz"},
                                         {"F8_E5M2FNUZ", "", 8, Encoding::unsupported, "f8_e5m2fnuz"},
                                         {"F6_E2M3", "", 6, Encoding::unsupported, "f6_e2m3"},
                                         {"F6_E3M2", "", 6, Encoding::unsupported, "f6_e3m2"},
                                         {"F4", "", 4, Encoding::unsupported, "f4"}};

// These stand in for the type of an entry that no `Array` could describe, so that the rest of its file can be read.
inline constexpr Encoding too_many_axes{"", "", 8, Encoding::unsupported, "bytes", "has more than 6 axes"};
inline constexpr Encoding unknown_elements{
    "", "", 8, Encoding::unsupported, "bytes", "holds elements of a type that Weft does not read"};
inline constexpr Encoding not_an_array{"", "", 8, Encoding::unsupported, "bytes", "is not a .npy file"};
static_assert(max_rank == 6);

inline const Encoding* encoding_of(DType type) { return &encodings[static_cast<int>(type)]; }

/// Null if none has that spelling.
inline const Encoding* find_encoding(std::string_view Encoding::* format, std::string_view spelling) {
  for (const Encoding& encoding : encodings) {
    if (!spelling.empty() && encoding.*format == spelling) return &encoding;
  }
  return nullptr;
}

/// The bytes of an array whose shape came from a file. Nothing if they are not a whole number, or if the product of the
/// extents other than 0 overflows.
inline std::optional<Index> checked_bytes(const Encoding& encoding, const Shape& shape) {
  Index bits = encoding.bits;
  for (int axis = 0; axis < shape.rank; ++axis) {
    const Index extent = std::max<Index>(shape[axis], 1);
    if (shape[axis] < 0 || bits > std::numeric_limits<Index>::max() / extent) return std::nullopt;
    bits *= extent;
  }
  if (shape.size() == 0) return 0;
  return bits % 8 == 0 ? std::optional(bits / 8) : std::nullopt;
}

}  // namespace weft::detail
