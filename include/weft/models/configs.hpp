// The settings of each published architecture that change its results, but no name or shape of its weights.
//
// The transformers package has no key for the place of the norms, which its class decides. `norm_first` stands for it.
#pragma once

#include <vector>

#include "weft/io/config_value.hpp"

namespace weft::detail {

/// BERT's or a ViT's.
inline std::vector<ConfigValue> encoder_config(const nn::BlockOptions& block, bool published_norm_first) {
  using Word = ConfigValue::Word;
  return with_rotary_config({{{"num_attention_heads"}, Index{12}, {block.heads}},
                             {{"layer_norm_eps"}, 1e-12, {block.epsilon}},
                             {{"hidden_act"}, Word("gelu"), config_names_of(block.activation)},
                             {{"position_embedding_type"}, Word("absolute"), {Word("absolute")}},
                             {{"is_decoder"}, false, {false}},
                             {{"norm_first"}, published_norm_first, {block.norm_first}}},
                            block, 0.0);
}

inline std::vector<ConfigValue> gpt2_config(const nn::BlockOptions& block) {
  using Word = ConfigValue::Word;
  return with_rotary_config({{{"model_type"}, {}, {Word("gpt2")}},
                             {{"n_head"}, Index{12}, {block.heads}},
                             {{"layer_norm_epsilon"}, 1e-5, {block.epsilon}},
                             {{"activation_function"}, Word("gelu_new"), config_names_of(block.activation)},
                             {{"scale_attn_weights"}, true, {true}},
                             {{"scale_attn_by_inverse_layer_idx"}, false, {false}},
                             {{"norm_first"}, true, {block.norm_first}}},
                            block, 0.0);
}

/// Gemma's and Granite's weights have Llama's names and other arithmetic, so the type of the model matters.
inline std::vector<ConfigValue> llama_config(const nn::BlockOptions& block) {
  using Word = ConfigValue::Word;
  return with_rotary_config({{{"model_type"}, {}, {Word("llama")}},
                             {{"num_attention_heads"}, Index{32}, {block.heads}},
                             {{"rms_norm_eps"}, 1e-6, {block.epsilon}},
                             {{"hidden_act"}, Word("silu"), config_names_of(block.activation)},
                             {{"norm_first"}, true, {block.norm_first}}},
                            block, 10000.0);
}

}  // namespace weft::detail
