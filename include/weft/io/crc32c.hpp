// The CRC-32C checksum (Castagnoli), by the processor's instruction where it has one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace weft::detail {

inline constexpr std::uint32_t crc32c_polynomial = 0x82F63B78;  ///< Reflected: the highest bit is the term of degree 0.

/// What each byte adds to the remainder.
inline constexpr auto crc32c_table = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t remainder = byte;
    for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? crc32c_polynomial : 0);
    table[byte] = remainder;
  }
  return table;
}();

inline std::uint32_t crc32c_by_table(std::span<const std::byte> bytes, std::uint32_t so_far) {
  std::uint32_t remainder = ~so_far;
  for (const std::byte byte : bytes)
    remainder = (remainder >> 8) ^ crc32c_table[(remainder ^ static_cast<std::uint32_t>(byte)) & 0xFF];
  return ~remainder;
}

/// The product of two polynomials, modulo that of the checksum.
constexpr std::uint32_t crc32c_multiply(std::uint32_t a, std::uint32_t b) {
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    product ^= (a >> 31) * b;
    b = (b >> 1) ^ (b & 1) * crc32c_polynomial;
  }
  return product;
}

/// What a remainder is multiplied by when `bytes` zeros follow: x to the power of their bits. `bytes` is a power of 2.
constexpr std::uint32_t crc32c_shift(std::size_t bytes) {
  std::uint32_t power = 1U << 23;  // x^8
  for (; bytes > 1; bytes /= 2) power = crc32c_multiply(power, power);
  return power;
}

/// The checksum of `bytes`, or of what came before them and them, given the checksum `so_far`.
inline std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t so_far = 0) {
#if (defined(__x86_64__) || defined(__ARM_FEATURE_CRC32)) && !defined(__CUDA_ARCH__)
#if defined(__x86_64__)
  // Asking at run time keeps a program that was built without -march fast.
  if (!__builtin_cpu_supports("sse4.2")) return crc32c_by_table(bytes, so_far);
#endif
  std::uint64_t remainder = ~so_far;
  constexpr std::size_t word_bytes = sizeof remainder;
  const auto add_word = [](std::uint64_t& to, const std::byte* from) {
    std::uint64_t word = 0;
    std::memcpy(&word, from, sizeof word);
#if defined(__x86_64__)
    asm("crc32q %1, %0" : "+r"(to) : "r"(word));
#else
    asm("crc32cx %w0, %w0, %x1" : "+r"(to) : "r"(word));
#endif
  };
  // The instruction has a latency of three cycles, so three blocks are summed at once and then joined.
  constexpr std::size_t block = 32 << 10;
  constexpr std::uint32_t shift = crc32c_shift(block);
  for (; bytes.size() >= 3 * block; bytes = bytes.subspan(3 * block)) {
    std::uint64_t second = 0;
    std::uint64_t third = 0;
    for (const std::byte* at = bytes.data(); at < bytes.data() + block; at += word_bytes) {
      add_word(remainder, at);
      add_word(second, at + block);
      add_word(third, at + 2 * block);
    }
    remainder = crc32c_multiply(shift, static_cast<std::uint32_t>(remainder)) ^ second;
    remainder = crc32c_multiply(shift, static_cast<std::uint32_t>(remainder)) ^ third;
  }
  for (; bytes.size() >= word_bytes; bytes = bytes.subspan(word_bytes)) add_word(remainder, bytes.data());
  so_far = ~static_cast<std::uint32_t>(remainder);
#endif
  return crc32c_by_table(bytes, so_far);
}

}  // namespace weft::detail
