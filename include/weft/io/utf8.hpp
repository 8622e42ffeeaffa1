// Validates UTF-8, which JSON and Protocol Buffers require of their strings.
#pragma once

#include <cstddef>
#include <string_view>

namespace weft::detail {

/// The length of the longest prefix of `bytes` that is valid UTF-8. As in RFC 3629, that excludes overlong encodings,
/// surrogates, and code points past U+10FFFF.
inline std::size_t valid_utf8_length(std::string_view bytes) {
  const auto byte = [&](std::size_t at) -> char32_t {
    return at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0;
  };
  constexpr char32_t smallest[] = {0, 0x80, 0x800, 0x10000};  // By the number of continuation bytes.
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const char32_t lead = byte(at);
    if (lead < 0x80) continue;
    if (lead < 0xC0 || lead > 0xF4) return at;
    const std::size_t continuations = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    char32_t code = lead & (0x3FU >> continuations);
    for (std::size_t i = 1; i <= continuations; ++i) {
      if ((byte(at + i) & 0xC0) != 0x80) return at;
      code = code << 6 | (byte(at + i) & 0x3F);
    }
    if (code < smallest[continuations] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return at;
    at += continuations;
  }
  return bytes.size();
}

inline bool is_utf8(std::string_view bytes) { return valid_utf8_length(bytes) == bytes.size(); }

}  // namespace weft::detail
