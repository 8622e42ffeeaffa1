// How to load the safetensors files of the transformers and timm packages. `<weft/io.hpp>` has the functions that take
// these.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/io/loading.hpp"
#include "weft/models/bert.hpp"
#include "weft/models/gpt2.hpp"
#include "weft/models/llama.hpp"
#include "weft/models/resnet.hpp"
#include "weft/models/vit.hpp"

namespace weft {
namespace detail {

inline void map_linear(io::Mapping& rules, const std::string& layer, const std::string& module,
                       nn::Bias bias = nn::Bias::yes) {
  rules.push_back({layer + ".weight", {module + ".weight"}, {1, 0}});
  if (bias == nn::Bias::yes) rules.push_back({layer + ".bias", {module + ".bias"}});
}

/// Files that were converted from TensorFlow say gamma and beta.
inline void map_norm(io::Mapping& rules, const std::string& layer, const std::string& module) {
  rules.push_back({layer + ".scale", {module + ".weight", module + ".gamma"}});
  rules.push_back({layer + ".shift", {module + ".bias", module + ".beta"}});
}

/// The names within a block that differ from one model to the next.
struct BlockNames {
  std::string projections;
  std::string attention_norm;
  std::string mlp_norm;
};

inline void map_blocks(io::Mapping& rules, const std::string& model, const BlockNames& names) {
  const std::string block = model + ".encoder.layer.*.";
  for (const char* const part : {".query", ".key", ".value"})
    map_linear(rules, text("blocks.*.attention", part), text(block, names.projections, part));
  map_linear(rules, "blocks.*.attention.output", block + "attention.output.dense");
  map_linear(rules, "blocks.*.mlp.expand", block + "intermediate.dense");
  map_linear(rules, "blocks.*.mlp.contract", block + "output.dense");
  map_norm(rules, "blocks.*.attention_norm", block + names.attention_norm);
  map_norm(rules, "blocks.*.mlp_norm", block + names.mlp_norm);
}

}  // namespace detail

namespace models {

/// google/vit-base-patch16-224, which differs from `vit_base` in its epsilon.
inline constexpr VitOptions vit_base_patch16_224 = vit_of_width(768, 1e-12);

/// Loads a `BertForMaskedLM` into a `Bert`. The pooler and the next-sentence head of a pretraining file go unused.
inline io::LoadOptions bert_for_masked_lm() {
  io::Mapping rules = {
      {"words.weight", {"bert.embeddings.word_embeddings.weight", "cls.predictions.decoder.weight"}},
      {"positions.weight", {"bert.embeddings.position_embeddings.weight"}},
      {"segments.weight", {"bert.embeddings.token_type_embeddings.weight"}},
      {"word_bias", {"cls.predictions.bias", "cls.predictions.decoder.bias"}},
  };
  detail::map_norm(rules, "embedding_norm", "bert.embeddings.LayerNorm");
  detail::map_blocks(rules, "bert", {"attention.self", "attention.output.LayerNorm", "output.LayerNorm"});
  detail::map_linear(rules, "transform", "cls.predictions.transform.dense");
  detail::map_norm(rules, "transform_norm", "cls.predictions.transform.LayerNorm");
  return {.rules = rules, .spare = {"bert.pooler.*", "cls.seq_relationship.*", "bert.embeddings.position_ids"}};
}

/// Loads a `ViTForImageClassification` into a `Vit` of these options.
inline io::LoadOptions vit_for_image_classification(const VitOptions& options) {
  io::Mapping rules = {
      {"patches.projection.weight", {"vit.embeddings.patch_embeddings.projection.weight"}, {2, 3, 1, 0}},
      {"patches.projection.bias", {"vit.embeddings.patch_embeddings.projection.bias"}},
      {"class_token", {"vit.embeddings.cls_token"}, {}, {1, 1, -1}},
      {"positions.weight", {"vit.embeddings.position_embeddings"}, {}, {1, -1, options.block.width}},
  };
  detail::map_blocks(rules, "vit", {"attention.attention", "layernorm_before", "layernorm_after"});
  detail::map_norm(rules, "norm", "vit.layernorm");
  detail::map_linear(rules, "head", "classifier");
  return {.rules = rules};
}

/// Loads one of timm's plain ResNets, whose names are also torchvision's, into a `ResNet` of these options.
inline io::LoadOptions timm_resnet(const ResNetOptions& options) {
  io::Mapping rules;
  const auto map = [&](const std::string& layer, const std::string& convolution, const std::string& norm) {
    rules.push_back({layer + ".convolution.weight", {convolution + ".weight"}, {2, 3, 1, 0}});
    detail::map_norm(rules, layer + ".norm", norm);
    rules.push_back({layer + ".norm.running_mean", {norm + ".running_mean"}});
    rules.push_back({layer + ".norm.running_variance", {norm + ".running_var"}});
  };
  map("stem", "conv1", "bn1");
  for (int stage = 1; stage <= 4; ++stage) {
    for (Index block = 0; block < options.depths[stage - 1]; ++block) {
      const std::string own = detail::text("stage", stage, block == 0 ? ".entry" : detail::text(".blocks.", block - 1));
      const std::string theirs = detail::text("layer", stage, ".", block);
      map(own + ".first", theirs + ".conv1", theirs + ".bn1");
      map(own + ".second", theirs + ".conv2", theirs + ".bn2");
      if (options.bottleneck) map(own + ".third", theirs + ".conv3", theirs + ".bn3");
      if (block == 0 && (stage > 1 || options.bottleneck))
        map(own + ".shortcut", theirs + ".downsample.0", theirs + ".downsample.1");
    }
  }
  detail::map_linear(rules, "head", "fc");
  return {.rules = rules, .spare = {"*.num_batches_tracked"}};
}

/// Loads a `GPT2LMHeadModel` or a `GPT2Model` into a `Gpt2`. Older files also hold the causal masks, which go unused.
inline io::LoadOptions gpt2_lm_head_model() {
  io::Mapping rules = {{"words.weight", {"transformer.wte.weight", "wte.weight", "lm_head.weight"}}};
  const auto map = [&](const std::string& leaf, const std::string& name, std::optional<int> split = {}) {
    rules.push_back({.leaf = leaf, .from = {"transformer." + name, name}, .split = split});
  };
  const auto map_norm = [&](const std::string& layer, const std::string& module) {
    map(layer + ".scale", module + ".weight");
    map(layer + ".shift", module + ".bias");
  };
  // Its linear layers are a class of their own, whose weights are [In, Out] as Weft's are.
  const auto map_linear = [&](const std::string& layer, const std::string& module, bool is_shared = false) {
    map("blocks.*." + layer + ".weight", "h.*." + module + ".weight", is_shared ? std::optional(1) : std::nullopt);
    map("blocks.*." + layer + ".bias", "h.*." + module + ".bias", is_shared ? std::optional(0) : std::nullopt);
  };
  map("positions.weight", "wpe.weight");
  for (const char* const part : {"attention.query", "attention.key", "attention.value"})
    map_linear(part, "attn.c_attn", true);
  map_linear("attention.output", "attn.c_proj");
  map_linear("mlp.expand", "mlp.c_fc");
  map_linear("mlp.contract", "mlp.c_proj");
  map_norm("blocks.*.attention_norm", "h.*.ln_1");
  map_norm("blocks.*.mlp_norm", "h.*.ln_2");
  map_norm("norm", "ln_f");
  return {.rules = rules, .spare = {"*.attn.bias", "*.attn.masked_bias"}};
}

/// Loads a `LlamaForCausalLM` into a `Llama` of these options. Older files also hold the rotary frequencies, which go
/// unused.
inline io::LoadOptions llama_for_causal_lm(const LlamaOptions& options) {
  io::Mapping rules = {
      {"words.weight", {"model.embed_tokens.weight"}},
      {"blocks.*.attention_norm.scale", {"model.layers.*.input_layernorm.weight"}},
      {"blocks.*.mlp_norm.scale", {"model.layers.*.post_attention_layernorm.weight"}},
      {"norm.scale", {"model.norm.weight"}},
  };
  if (options.tied) {
    rules[0].from.emplace_back("lm_head.weight");
  } else {
    rules.push_back({"head.weight", {"lm_head.weight"}});
  }
  const auto map = [&](const std::string& layer, const std::string& module) {
    detail::map_linear(rules, "blocks.*." + layer, "model.layers.*." + module, options.block.bias);
  };
  map("attention.query", "self_attn.q_proj");
  map("attention.key", "self_attn.k_proj");
  map("attention.value", "self_attn.v_proj");
  map("attention.output", "self_attn.o_proj");
  map("mlp.gate", "mlp.gate_proj");
  map("mlp.expand", "mlp.up_proj");
  map("mlp.contract", "mlp.down_proj");
  return {.rules = rules, .spare = {"*.rotary_emb.inv_freq"}};
}

}  // namespace models
}  // namespace weft
