// Compares a model with the config.json that the transformers package keeps beside the weights.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <system_error>
#include <variant>

#include "weft/data/mapped_file.hpp"
#include "weft/io/config_value.hpp"
#include "weft/io/file_kind.hpp"

namespace weft::detail {

inline constexpr std::size_t max_model_config = 16 << 20;

/// Numbers agree to a float's precision, since either may have passed through one.
template <class Json>
bool config_values_agree(const Json& a, const Json& b) {
  if (!a.is_number() || !b.is_number()) return a == b;
  return std::abs(a.template get<double>() - b.template get<double>()) <= 1e-6 * std::abs(b.template get<double>());
}

/// Throws if the transformers package has left a config.json beside `weights` that lacks one of the `expected` values.
/// A template, so that only a program that loads such a model compiles the parser.
template <class Json = nlohmann::json>
void require_config_values(const std::filesystem::path& weights, std::span<const ConfigValue> expected) {
  const std::filesystem::path path = weights.parent_path() / "config.json";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  const MappedFile file(path);
  const std::string_view json = as_characters(file.bytes());
  // Other programs use that file name too.
  if (json.find("\"num_attention_heads\"") == json.npos && json.find("\"transformers_version\"") == json.npos) return;

  constexpr std::string_view way_out = "set LoadOptions::config to io::ModelConfig::ignore. Nothing was loaded.";
  const auto is_outermost = [](int depth, typename Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth <= 1;
  };
  const Json config = json.size() > max_model_config
                          ? Json()
                          : Json::parse(json.data(), json.data() + json.size(), is_outermost, false);
  if (!config.is_object())
    fail("cannot read ", path.string(), ": it is not a JSON object of at most 16 MiB. Repair it, or ", way_out);

  const auto to_json = [](const ConfigValue::Value& value) {
    return std::visit([](auto x) { return Json(x); }, value);
  };
  for (const auto& [key, fallback, accepted] : expected) {
    const auto entry = config.find(key);
    const Json found = entry == config.end() ? to_json(fallback) : *entry;
    const auto agrees = [&](const ConfigValue::Value& own) { return config_values_agree(found, to_json(own)); };
    if (std::any_of(accepted.begin(), accepted.end(), agrees)) continue;
    fail(weights.string(), " does not fit the model: ", key, " is ", excerpt(found.dump()),
         entry == config.end() ? " by default in " : " in ", path.string(), ", and ", to_json(accepted.front()).dump(),
         " in the model. Change the model's options, or to differ on purpose, ", way_out);
  }
}

/// Does nothing for a `Tree` that states no such values. A sharded tree has those of its `Whole`.
template <class Tree>
void check_model_config([[maybe_unused]] const std::filesystem::path& weights) {
  if constexpr (requires { Tree::transformers_config(); }) {
    require_config_values(weights, Tree::transformers_config());
  } else if constexpr (requires { typename Tree::Whole; }) {
    check_model_config<typename Tree::Whole>(weights);
  }
}

}  // namespace weft::detail
