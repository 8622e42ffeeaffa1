// Parses JSON from a file with nlohmann/json, after checking that it cannot take too much memory.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "weft/core/error.hpp"

namespace weft::detail {

inline constexpr std::size_t max_safetensors_names = 1'000'000;
inline constexpr std::size_t max_safetensors_breaks = 1000;

/// The limit that `json` exceeds, in words, if there is one. It makes one pass, and allocates nothing.
///
/// Names are counted as the strings that follow a colon, since each name has one: its dtype, shard or value. Tabs and
/// line breaks are limited because the parser's message for bad syntax quotes everything since the last string, and
/// spends eight bytes on each of them.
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

/// `Json::sax_parse`. That function also instantiates the readers of five binary formats for each type of `events`,
/// which takes seconds, so this calls the parser behind it.
template <class Json, class Events>
void parse_json(std::string_view json, Events& events) {
  auto input = nlohmann::detail::input_adapter(json.data(), json.data() + json.size());
  nlohmann::detail::parser<Json, decltype(input)>(std::move(input)).sax_parse(&events);
}

}  // namespace weft::detail
