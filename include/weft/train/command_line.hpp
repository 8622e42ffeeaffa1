// Fills a plain struct from `key=value` arguments. config.hpp adds files, and the cost of JSON.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/config/setting_types.hpp"

namespace weft {
namespace detail {

[[gnu::cold]] inline void assign_argument(Setting& setting, std::string_view key, std::string_view word) {
  if (setting.optional && word == "null") {
    setting.absent = true;
  } else if (setting.kind == Setting::Kind::list) {
    if (word.starts_with('[') && word.ends_with(']')) word = word.substr(1, word.size() - 2);
    setting.absent = false;
    setting.parts.clear();
    for (std::size_t begin = 0; !word.empty() && begin <= word.size();) {
      const std::size_t end = std::min(word.find(',', begin), word.size());
      std::string_view piece = word.substr(begin, end - begin);
      while (piece.starts_with(' ')) piece.remove_prefix(1);
      Setting& item = add_item(setting);
      const std::string item_key = key_below(key, item.name);
      if (!item.is_scalar()) reject("option ", key, " is nested, so set it in a file, or by parts: ", item_key, "...");
      assign_argument(item, item_key, piece);
      begin = end + 1;
    }
  } else if (!setting.accept(word, key)) {
    setting.refuse_value(key, text("'", word, "'"), "");
  }
}

/// Expands a key that is given by its last parts, as `rate` for `optimizer.rate`. Throws if several keys end like that.
[[gnu::cold]] inline std::string full_key(Setting& root, std::string_view given) {
  if (find_setting(root, given, false) != nullptr) return std::string(given);
  std::vector<std::string> matches;
  for_each_key(root, "", [&](const std::string& key, const Setting& /*setting*/) {
    if (key.ends_with(text(".", given))) matches.push_back(key);
  });
  if (matches.size() > 1) reject("option '", given, "' could mean any of ", comma_separated(matches), ".");
  return matches.empty() ? std::string(given) : matches[0];
}

[[gnu::cold]] inline void apply_argument(Setting& root, std::string_view argument) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string_view::npos || equals == 0) {
    reject("'", excerpt(argument), "' is not of the form key=value. --help lists the options.");
  }
  const std::string key = full_key(root, argument.substr(0, equals));
  assign_argument(setting_to_change(root, key, ""), key, argument.substr(equals + 1));
}

inline std::span<const char* const> arguments_of(int argc, const char* const* argv) {
  return {argv + std::min(argc, 1), argv + argc};
}

inline bool asks_for_help(std::span<const char* const> arguments) {
  return std::any_of(arguments.begin(), arguments.end(),
                     [](std::string_view word) { return word == "--help" || word == "-h"; });
}

}  // namespace detail

namespace train {

/// Assigns members of `config`, whose values are the defaults, from `main`'s dotted `key=value` arguments. Returns
/// false if it printed the help instead. A `UsageError` leaves `config` as it was.
template <class Config>
[[nodiscard]] bool parse_command_line(Config& config, int argc, const char* const* argv, const Help& help = {},
                                      std::ostream& out = std::cout) {
  weft::detail::Setting root = weft::detail::settings_of(config, help);
  const auto arguments = weft::detail::arguments_of(argc, argv);
  if (weft::detail::asks_for_help(arguments)) {
    weft::detail::print_help(root, help.summary, out);
    return false;
  }
  for (const char* argument : arguments) weft::detail::apply_argument(root, argument);
  weft::detail::copy_from_setting(root, config);
  return true;
}

}  // namespace train
}  // namespace weft
