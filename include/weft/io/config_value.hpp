// How a model states the settings that its weights do not show, in the terms of a transformers config.json.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "weft/nn/transformer.hpp"

namespace weft::detail {

/// A model lists these in a static function `transformers_config()`.
struct ConfigValue {
  using Word = std::string_view;
  using Value = std::variant<bool, Index, double, Word>;

  std::vector<Word> keys;         ///< Its names in different releases. A slash leads into an object.
  std::optional<Value> fallback;  ///< What the transformers package assumes if all are absent.
  std::vector<Value> accepted;    ///< The model's own value, and then any other spellings of it.
};

inline std::vector<ConfigValue::Value> config_names_of(nn::Activation activation) {
  using Word = ConfigValue::Word;
  switch (activation) {
    case nn::Activation::gelu:
      return {Word("gelu"), Word("gelu_python")};
    case nn::Activation::gelu_tanh:
      return {Word("gelu_pytorch_tanh"), Word("gelu_new"), Word("gelu_fast"), Word("gelu_accurate"),
              Word("gelu_python_tanh")};
    case nn::Activation::relu:
      return {Word("relu")};
    case nn::Activation::silu:
      return {Word("silu"), Word("swish")};
  }
  fail("activation ", static_cast<int>(activation), " has no name in a config.json");
}

/// Rotary embeddings that are neither scaled nor partial. `usual_base` is what a config.json with none means.
inline std::vector<ConfigValue> with_rotary_config(std::vector<ConfigValue> values, const nn::BlockOptions& block,
                                                   std::optional<ConfigValue::Value> usual_base) {
  constexpr ConfigValue::Word plain = "default";
  values.push_back({{"rope_theta", "rope_parameters/rope_theta"}, usual_base, {block.rotary_base}});
  values.push_back({{"rope_scaling/rope_type", "rope_scaling/type", "rope_parameters/rope_type"}, plain, {plain}});
  values.push_back({{"partial_rotary_factor", "rope_parameters/partial_rotary_factor"}, 1.0, {1.0}});
  return values;
}

/// For the blocks of a user's own model. Its class in the package is unknown, and so are the defaults.
inline std::vector<ConfigValue> block_config(const nn::BlockOptions& block) {
  return with_rotary_config({{{"num_attention_heads", "n_head"}, {}, {block.heads}},
                             {{"layer_norm_eps", "layer_norm_epsilon", "rms_norm_eps"}, {}, {block.epsilon}},
                             {{"hidden_act", "activation_function"}, {}, config_names_of(block.activation)}},
                            block, {});
}

}  // namespace weft::detail
