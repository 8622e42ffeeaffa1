// Finds a setting by its dotted key, and suggests what a misspelt key meant.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/config/setting.hpp"
#include "weft/core/function_ref.hpp"

namespace weft::detail {

/// The fewest insertions, deletions and substitutions that turn `from` into `to`.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t substituted = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substituted, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

inline std::string key_below(std::string_view key, std::string_view name) {
  return text(key, key.empty() ? "" : ".", name);
}

/// Visits every setting below `setting`, parents first. It skips the items of a list of scalars.
[[gnu::cold]] inline void for_each_key(const Setting& setting, std::string_view key,
                                       FunctionRef<void(const std::string&, const Setting&)> visit) {
  if (setting.kind == Setting::Kind::list && setting.blank[0].is_scalar()) return;
  for (const Setting& part : setting.parts) {
    const std::string below = key_below(key, part.name);
    visit(below, part);
    for_each_key(part, below, visit);
  }
}

/// Null if there is no such key. The optional groups on the way are made present if `to_change` it.
[[gnu::cold]] inline Setting* find_setting(Setting& setting, std::string_view key, bool to_change) {
  const std::size_t dot = key.find('.');
  for (Setting& part : setting.parts) {
    if (part.name != key.substr(0, dot)) continue;
    if (to_change) setting.absent = false;
    return dot == std::string_view::npos ? &part : find_setting(part, key.substr(dot + 1), to_change);
  }
  return nullptr;
}

/// The rest of the message about an unknown key: the nearest key, and all the options. Last names are compared first,
/// so a key that is in the wrong group is found too.
[[gnu::cold]] inline std::string suggestions(const Setting& root, std::string_view unknown) {
  constexpr std::size_t longest_detour = 64;
  const std::string_view last_name = unknown.substr(unknown.rfind('.') + 1);
  std::vector<std::string> keys;
  std::string nearest;
  std::pair least(std::string::npos, std::string::npos);
  for_each_key(root, "", [&](const std::string& key, const Setting& setting) {
    if (setting.kind != Setting::Kind::group) keys.push_back(key);
    // A much longer key cannot be near, and its edit distance to every option would take long to compute.
    if (last_name.size() > 2 * setting.name.size() || unknown.size() > key.size() + longest_detour) return;
    const std::size_t by_name = edit_distance(last_name, setting.name);
    const std::pair distance(by_name, edit_distance(unknown, key));
    if (2 * by_name > setting.name.size() || distance >= least) return;
    least = distance;
    nearest = key;
  });
  if (keys.empty()) return "This program has none.";
  return text(nearest.empty() ? "" : text("Did you mean '", nearest, "'? "), "The options are: ", comma_separated(keys),
              ".");
}

/// `place` is empty or " in FILE".
inline Setting& setting_to_change(Setting& root, std::string_view key, std::string_view place) {
  Setting* const found = find_setting(root, key, true);
  if (found == nullptr) reject("unknown option '", excerpt(key), "'", place, ". ", suggestions(root, key));
  return *found;
}

[[gnu::cold]] inline Setting& add_item(Setting& list) {
  Setting& item = list.parts.emplace_back(list.blank[0]);
  item.name = text(list.parts.size() - 1);
  return item;
}

}  // namespace weft::detail
