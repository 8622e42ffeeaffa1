// Bounds what JSON from a file can cost, before the parser sees it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"

namespace weft::detail {

inline constexpr std::size_t max_safetensors_names = 1'000'000;
inline constexpr std::size_t max_safetensors_breaks = 1000;

/// What `json` has too much of, found in one pass that allocates nothing.
///
/// Names are counted by the strings that follow a colon: each has one, as its dtype, shard or value. Breaks matter
/// because the parser reports bad syntax by spelling out all since the last string, with eight bytes for each.
inline std::optional<std::string> json_excess(std::string_view json) {
  std::size_t names = 0;
  std::size_t breaks = 0;
  bool follows_colon = false;
  for (const char *at = json.data(), *const end = at + json.size(); at < end; ++at) {
    if (*at == '"') {
      if (follows_colon && ++names > max_safetensors_names) return text("more than ", max_safetensors_names, " names");
      while (at + 1 < end && *++at != '"') at += *at == '\\' && at + 1 < end ? 1 : 0;
      breaks = 0;
    }
    if (*at == '\n' || *at == '\r' || *at == '\t') {
      if (++breaks > max_safetensors_breaks)
        return text("more than ", max_safetensors_breaks, " tabs and line breaks between two strings");
    } else if (*at != ' ') {
      follows_colon = *at == ':';
    }
  }
  return std::nullopt;
}

}  // namespace weft::detail
