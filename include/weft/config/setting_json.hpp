// Writes settings as JSON that reads back.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "weft/config/setting_keys.hpp"

namespace weft::detail {

template <class Json>
[[gnu::cold]] std::string scalar_as_json(const Setting& setting, std::string_view key) {
  const bool is_real = setting.kind == Setting::Kind::real;
  if (is_real && setting.value.ends_with("nan")) fail("option ", key, " is not a number, which JSON cannot hold");
  if (is_real && setting.value == "-0") return "-0.0";  // An integer would lose the sign.
  if (setting.kind != Setting::Kind::text && !(is_real && setting.value.ends_with("inf"))) return setting.value;
  try {
    return Json(setting.value).dump();
  } catch (const typename Json::type_error&) {
    fail("option ", key, " is not UTF-8, which JSON needs");
  }
}

/// Keeps the order of the struct, with a line for each member. A template, so that only a program that calls it
/// compiles the JSON serializer.
template <class Json = nlohmann::json>
[[gnu::cold]] std::string setting_as_json(const Setting& setting, std::string_view key, std::string_view indent) {
  if (setting.absent) return "null";
  if (setting.is_scalar()) return scalar_as_json<Json>(setting, key);
  const bool is_group = setting.kind == Setting::Kind::group;
  const std::string inner = text(indent, is_group ? "  " : "");
  std::string json;
  for (const Setting& part : setting.parts) {
    if (!json.empty()) json += is_group ? "," : ", ";
    if (is_group) json += text("\n", inner, "\"", part.name, "\": ");
    json += setting_as_json<Json>(part, key_below(key, part.name), inner);
  }
  return is_group ? text("{", json, "\n", indent, "}") : text("[", json, "]");
}

}  // namespace weft::detail
