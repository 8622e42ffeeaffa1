// Configuration: a plain struct, filled from JSON files and then from the command line.
#pragma once

#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <string_view>

#include "weft/config/file.hpp"
#include "weft/config/setting_json.hpp"
#include "weft/train/command_line.hpp"

namespace weft {
namespace detail {

template <class Json = nlohmann::json>
[[gnu::cold]] bool configure_settings(Setting& root, std::span<const char* const> arguments, std::string_view summary,
                                      std::ostream& out) {
  constexpr std::string_view names_a_file = "config=";
  if (find_setting(root, "config", false) != nullptr) fail("config= names a file, so no option can be called config");
  if (asks_for_help(arguments)) {
    print_help(root, summary, out);
    out << "  config=FILE\n      a JSON file of these options; later files and key=value override it\n";
    return false;
  }
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(names_a_file)) ConfigFile<Json>::apply(argument.substr(names_a_file.size()), root);
  }
  for (const std::string_view argument : arguments) {
    if (!argument.starts_with(names_a_file)) apply_argument(root, argument);
  }
  return true;
}

}  // namespace detail

namespace train {

/// Assigns members of `config`, whose values are the defaults, from each `config=FILE` in turn and then from the other
/// `key=value` arguments. Returns false if it printed the help instead. An error leaves `config` as it was.
template <class Config>
[[nodiscard]] bool configure(Config& config, int argc, const char* const* argv, const Help& help = {},
                             std::ostream& out = std::cout) {
  weft::detail::Setting root = weft::detail::settings_of(config, help);
  if (!weft::detail::configure_settings(root, weft::detail::arguments_of(argc, argv), help.summary, out)) return false;
  weft::detail::copy_from_setting(root, config);
  return true;
}

/// A `Config` that has its defaults, except where the JSON file says otherwise.
template <class Config>
Config load_config(const std::filesystem::path& path, const Help& help = {}) {
  Config config{};
  weft::detail::Setting root = weft::detail::settings_of(config, help);
  weft::detail::ConfigFile<>::apply(path, root);
  weft::detail::copy_from_setting(root, config);
  return config;
}

/// The text of a file that `load_config` reads as `config`.
template <class Config>
std::string to_json(const Config& config) {
  return weft::detail::setting_as_json(weft::detail::settings_of(config, {}), "", "") + "\n";
}

}  // namespace train
}  // namespace weft
