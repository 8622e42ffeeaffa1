// A block's options as the config.json of a BERT or a ViT spells them.
#pragma once

#include <string_view>
#include <vector>

#include "weft/io/config_value.hpp"
#include "weft/nn/transformer.hpp"

namespace weft::detail {

/// The values of `hidden_act` that mean this function.
inline std::vector<ConfigValue::Value> config_names_of(nn::Activation activation) {
  using Word = std::string_view;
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

/// The settings that change an encoder's results, but no name or shape of its weights. The package has no key for the
/// place of the norms, which its class decides: `published_norm_first` says how.
inline std::vector<ConfigValue> encoder_config(const nn::BlockOptions& block, bool published_norm_first) {
  constexpr std::string_view absolute = "absolute";
  return {{"num_attention_heads", 12.0, {static_cast<double>(block.heads)}},
          {"layer_norm_eps", 1e-12, {block.epsilon}},
          {"hidden_act", std::string_view("gelu"), config_names_of(block.activation)},
          {"position_embedding_type", absolute, {absolute}},
          {"is_decoder", false, {false}},
          {"norm_first", published_norm_first, {block.norm_first}}};
}

}  // namespace weft::detail
