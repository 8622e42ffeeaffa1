// Compares a model with the config.json that the transformers package keeps beside the weights.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <string>
#include <system_error>
#include <type_traits>
#include <variant>

#include "weft/data/mapped_file.hpp"
#include "weft/io/config_value.hpp"
#include "weft/io/file_kind.hpp"
#include "weft/io/messages.hpp"
#include "weft/tree/parts.hpp"

namespace weft::detail {

inline constexpr std::size_t max_model_config = 16 << 20;

/// Numbers agree to a float's precision, since either may have passed through one.
template <class Json>
bool config_values_agree(const Json& a, const Json& b) {
  if (!a.is_number() || !b.is_number()) return a == b;
  return std::abs(a.template get<double>() - b.template get<double>()) <= 1e-6 * std::abs(b.template get<double>());
}

template <class Json>
Json config_json(const ConfigValue::Value& value) {
  return std::visit([](auto x) { return Json(x); }, value);
}

/// What the user can do about a config.json that cannot be read, and about one that differs from the model.
struct ConfigRemedies {
  std::string_view repair = "Repair it, or set LoadOptions::config to io::ModelConfig::ignore. Nothing was loaded.";
  std::string_view change =
      "Change the model's options, or to differ on purpose, set LoadOptions::config to io::ModelConfig::ignore. "
      "Nothing was loaded.";
};

/// Throws if the transformers package has left a config.json beside `weights` that lacks one of the `expected` values.
/// Returns whether there is one. A template, so that only a program that loads such a model compiles the parser.
template <class Json = nlohmann::json>
bool require_config_values(const std::filesystem::path& weights, std::span<const ConfigValue> expected,
                           const ConfigRemedies& remedies = {}) {
  const std::filesystem::path path = weights.parent_path() / "config.json";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  const MappedFile file(path);
  const std::string_view json = as_characters(file.bytes());
  // Other programs use that file name too.
  const auto mentions = [&](std::string_view key) { return json.find(text("\"", key, "\"")) != json.npos; };
  if (!mentions("num_attention_heads") && !mentions("n_head") && !mentions("transformers_version")) return false;

  const auto is_shallow = [](int depth, typename Json::parse_event_t /*event*/, Json& /*value*/) { return depth <= 2; };
  const Json config =
      json.size() > max_model_config ? Json() : Json::parse(json.data(), json.data() + json.size(), is_shallow, false);
  if (!config.is_object())
    fail("cannot read ", path.string(), ": it is not a JSON object of at most 16 MiB. ", remedies.repair);

  for (const ConfigValue& value : expected) {
    const auto require = [&](std::string_view key, const Json& found, std::string_view place) {
      const auto agrees = [&](const auto& own) { return config_values_agree(found, config_json<Json>(own)); };
      if (std::any_of(value.accepted.begin(), value.accepted.end(), agrees)) return;
      fail(weights.string(), " does not fit the model: ", key, " is ", excerpt(found.dump()), place, path.string(),
           ", and ", config_json<Json>(value.accepted.front()).dump(), " in the model. ", remedies.change);
    };
    bool is_present = false;
    for (const std::string_view key : value.keys) {
      const typename Json::json_pointer pointer(text("/", key));
      if (!config.contains(pointer) || config.at(pointer).is_null()) continue;
      is_present = true;
      require(key, config.at(pointer), " in ");
    }
    if (!is_present && value.fallback) require(value.keys[0], config_json<Json>(*value.fallback), " by default in ");
  }
  return true;
}

template <class T>
struct IsBlock : std::false_type {};
template <nn::BlockOptions Options, class T, class Projections>
struct IsBlock<nn::TransformerBlock<Options, T, Projections>> : std::true_type {
  static constexpr nn::BlockOptions options = Options;
};

/// Checks the values that a `Tree` states, or else those of its transformer blocks. If those differ from each other, it
/// is not known which the config.json describes.
template <class Tree>
void check_model_config([[maybe_unused]] const std::filesystem::path& weights) {
  if constexpr (requires { Tree::transformers_config(); }) {
    require_config_values(weights, Tree::transformers_config());
  } else if constexpr (has_part<IsBlock, Tree>()) {
    std::set<const nn::BlockOptions*> kinds;
    for_each_part_type<IsBlock, Tree>({}, [&]<class Block>(std::string_view /*path*/, std::type_identity<Block>) {
      kinds.insert(&IsBlock<Block>::options);
    });
    if (kinds.size() == 1) require_config_values(weights, block_config(**kinds.begin()));
  }
}

}  // namespace weft::detail
