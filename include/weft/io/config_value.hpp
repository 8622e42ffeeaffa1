// How a model states the settings that its weights do not show, in the terms of a transformers config.json.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace weft::detail {

/// A model lists these in a static function `transformers_config()`.
struct ConfigValue {
  using Value = std::variant<bool, double, std::string_view>;

  std::string_view key;
  Value fallback;               ///< What the transformers package assumes if the key is absent.
  std::vector<Value> accepted;  ///< The model's own value, and then any other spellings of it.
};

}  // namespace weft::detail
