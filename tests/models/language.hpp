// The small GPT-2 and Llama whose weights and results tools/make_model_fixtures.py stored.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <weft/pretrained.hpp>

#include "io/scratch.hpp"
#include "models/reference.hpp"

namespace test {

inline constexpr weft::models::Gpt2Options gpt2_options{
    {16, 2, 24, weft::nn::Activation::gelu_tanh, true, 1e-2, 0.1, 0.1}, 2, 23, 12};
inline constexpr weft::models::LlamaOptions llama_options{weft::models::llama_block(32, 4, 2, 64, 50, 1e-2), 2, 23, 48,
                                                          false};
using Gpt2 = weft::models::Gpt2<gpt2_options>;
using Llama = weft::models::Llama<llama_options>;

struct LanguageCase {
  weft::Tensor<std::int32_t, 3, 7> tokens;
  weft::Tensor<std::int32_t, 3, 7> labels;
  weft::Tensor<float> loss;
  weft::Tensor<float, 3, 7, 23> logits;
  weft::Tensor<std::int32_t, 7> greedy;  ///< What follows the first five tokens of the first row.
};

inline std::filesystem::path stored_folder(const std::string& name) { return reference_path(name).replace_extension(); }

/// A new copy of the folder that the transformers package wrote.
inline std::filesystem::path pretrained_folder(const Scratch& scratch, const std::string& name) {
  std::filesystem::copy(stored_folder(name), scratch.path / name,
                        std::filesystem::copy_options::overwrite_existing | std::filesystem::copy_options::recursive);
  return scratch.path / name;
}

template <class Model>
Model load_stored(const std::string& name) {
  return weft::models::load_pretrained<Model>(stored_folder(name));
}

}  // namespace test
