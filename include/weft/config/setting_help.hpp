// Gives settings the descriptions and limits that a program has for them, and prints those.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "weft/config/setting_keys.hpp"

namespace weft::detail {

[[gnu::cold]] inline void impose(Setting& setting, const train::Limit& limit, std::string_view key) {
  if (setting.kind == Setting::Kind::list) {
    for (Setting& item : setting.parts) impose(item, limit, key);
    return impose(setting.blank[0], limit, key);
  }
  const bool for_text = !limit.choices.empty() || !limit.may_be_empty;
  const bool is_free_text = setting.kind == Setting::Kind::text && setting.respell == nullptr;
  if (!setting.is_scalar() || (limit.has_range() && !setting.is_number()) || (for_text && !is_free_text)) {
    fail("the help gives ", key, " a limit that does not suit it: it is ", setting.accepted(false));
  }
  setting.limit = limit;
}

/// Where a key is described twice, what the later one gives replaces what the earlier one did.
[[gnu::cold]] inline void annotate(Setting& root, const std::vector<train::KeyHelp>& keys) {
  for (const auto& [key, description, limit] : keys) {
    Setting* const setting = find_setting(root, key, false);
    if (setting == nullptr) fail("the help describes '", key, "', which is not an option. ", suggestions(root, key));
    if (!description.empty()) setting->description = description;
    if (limit.has_range() || !limit.choices.empty() || !limit.may_be_empty || !limit.fixed_when.empty()) {
      impose(*setting, limit, key);
    }
  }
}

/// A value as it would be written after `key=`.
[[gnu::cold]] inline std::string argument_for(const Setting& setting) {
  if (setting.absent) return "null";
  if (setting.is_scalar()) return setting.value;
  std::string items;
  for (const Setting& item : setting.parts) {
    items.append(items.empty() ? "" : ",").append(item.is_scalar() ? argument_for(item) : "...");
  }
  return text("[", items, "]");
}

[[gnu::cold]] inline void print_help(const Setting& root, std::string_view summary, std::ostream& out) {
  if (!summary.empty()) out << summary << "\n\n";
  if (!root.parts.empty()) out << "Options, with their defaults:\n";
  for_each_key(root, "", [&](const std::string& key, const Setting& setting) {
    const bool is_group = setting.kind == Setting::Kind::group;
    if (is_group && !setting.optional && setting.description.empty()) return;
    const std::string value = is_group && !setting.absent ? ".*" : text("=", argument_for(setting));
    out << text("  ", key, value, "\n      ", setting.description, setting.description.empty() ? "(" : " (",
                setting.accepted(false), ")\n");
  });
}

}  // namespace weft::detail
