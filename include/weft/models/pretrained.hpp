// A language model in a folder, as the transformers package keeps it: its weights and a config.json.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "weft/io/safetensors.hpp"
#include "weft/models/published.hpp"

namespace weft {
namespace detail {

/// What a folder says of a `Model`, beside its `transformers_config()`.
template <class Model>
struct Pretrained {
  static_assert(never<Model>,
                "weft: this takes a Gpt2 or a Llama; for other models, give rules to io::load_safetensors");
};

template <models::Gpt2Options Options, class T, class Projections>
struct Pretrained<models::Gpt2<Options, T, Projections>> {
  static io::LoadOptions options() { return models::gpt2_lm_head_model(); }

  template <class Json>
  static Json sizes() {
    constexpr nn::BlockOptions block = Options.block;
    static_assert(block.norm_first && block.rotary_base == 0 && !block.gated &&
                      (block.key_heads == 0 || block.key_heads == block.heads),
                  "weft: the transformers package has no class for this block; use io::save_safetensors");
    return {{"architectures", Json::array({"GPT2LMHeadModel"})},
            {"vocab_size", Options.vocabulary},
            {"n_positions", Options.positions},
            {"n_layer", Options.depth},
            {"n_embd", block.width},
            {"n_head", block.heads},
            {"n_inner", block.hidden},
            {"embd_pdrop", block.dropout},
            {"resid_pdrop", block.dropout},
            {"attn_pdrop", block.attention_dropout}};
  }
};

template <models::LlamaOptions Options, class T, class Projections>
struct Pretrained<models::Llama<Options, T, Projections>> {
  static io::LoadOptions options() { return models::llama_for_causal_lm(Options); }

  template <class Json>
  static Json sizes() {
    constexpr nn::BlockOptions block = Options.block;
    static_assert(block.norm_first && block.rotary_base > 0 && block.norm == nn::Normalization::rms,
                  "weft: the transformers package has no class for this block; use io::save_safetensors");
    return {{"architectures", Json::array({"LlamaForCausalLM"})},
            {"vocab_size", Options.vocabulary},
            {"max_position_embeddings", Options.positions},
            {"tie_word_embeddings", Options.tied},
            {"num_hidden_layers", Options.depth},
            {"hidden_size", block.width},
            {"intermediate_size", block.hidden},
            {"num_attention_heads", block.heads},
            {"num_key_value_heads", block.key_heads > 0 ? block.key_heads : block.heads},
            {"attention_bias", block.bias == nn::Bias::yes},
            {"mlp_bias", block.bias == nn::Bias::yes},
            {"attention_dropout", block.attention_dropout}};
  }
};

/// The one file of weights in a folder, or else the index of its shards.
inline std::filesystem::path weights_in(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const char* const name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (std::filesystem::exists(folder / name, ignored)) return folder / name;
  }
  fail("cannot load ", folder.string(), ": it is not a folder with model.safetensors or model.safetensors.index.json");
}

template <class Model, class Json = nlohmann::json>
Json config_of() {
  Json config = Pretrained<Model>::template sizes<Json>();
  for (const ConfigValue& value : Model::transformers_config()) {
    if (value.fallback != value.accepted.front())
      config[std::string(value.keys[0])] = config_json<Json>(value.accepted[0]);
  }
  return config;
}

}  // namespace detail

namespace models {

/// Loads a `Gpt2` or a `Llama`, which may be sharded, from a folder of the transformers package.
template <class Model>
void load_pretrained(const std::filesystem::path& folder, Model& model) {
  using Whole = typename detail::WholeTree<Model>::Type;
  io::load_safetensors(detail::weights_in(folder), model, detail::Pretrained<Whole>::options());
}

/// Loads a new one on the host.
template <class Model>
Model load_pretrained(const std::filesystem::path& folder) {
  return io::load_safetensors<Model>(detail::weights_in(folder), detail::Pretrained<Model>::options());
}

/// Makes a folder for `save_pretrained`, and throws if that would refuse it, which a long run should learn at its
/// start.
template <class Model>
void prepare_folder(const std::filesystem::path& folder) {
  std::vector<detail::ConfigValue> expected = Model::transformers_config();
  const nlohmann::json sizes = detail::Pretrained<Model>::template sizes<nlohmann::json>();
  for (const auto& [key, value] : sizes.template get_ref<const nlohmann::json::object_t&>()) {
    // A null `n_inner` means four times the width.
    if (value.is_number_integer() && key != "n_inner") expected.push_back({{key}, {}, {value.template get<Index>()}});
    if (value.is_boolean()) expected.push_back({{key}, {}, {value.template get<bool>()}});
  }
  constexpr std::string_view remedy = "Use another folder. Nothing was saved.";
  std::error_code error;
  if (!detail::require_config_values(folder / "model.safetensors", expected, {remedy, remedy}) &&
      std::filesystem::exists(folder / "config.json", error))
    detail::fail("cannot write ", folder.string(), ": its config.json is another program's. ", remedy);
  std::filesystem::create_directories(folder, error);
  if (!error && ::access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) detail::fail("cannot write ", folder.string(), ": ", error.message());
}

/// Writes a folder that the package's `from_pretrained` loads. Adapters are merged, and 8-bit weights become floats. A
/// config.json that is there stays as it is, and must describe this model.
template <class Model>
void save_pretrained(const std::filesystem::path& folder, const Model& model) {
  prepare_folder<Model>(folder);
  io::save_safetensors(folder / "model.safetensors", model, {{"format", "pt"}},
                       detail::Pretrained<Model>::options().rules);
  if (std::filesystem::exists(folder / "config.json")) return;
  const std::string config = detail::config_of<Model>().dump(2) + "\n";
  detail::write_atomically(folder / "config.json", [&](detail::OutputFile& file) { file.write(config); });
}

}  // namespace models
}  // namespace weft
