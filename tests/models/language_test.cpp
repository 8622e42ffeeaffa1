// GPT-2 and Llama against the transformers package: their results, their files, and their narrow and adapted forms.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <weft/sharding.hpp>

#include "language.hpp"
#include "support/errors.hpp"

namespace {

using namespace weft;
using test::expect_error, test::expect_matches, test::load_reference, test::load_stored;
using test::Gpt2, test::LanguageCase, test::Llama;

using Bytes = models::Llama<test::llama_options, float, nn::FrozenWeights<std::int8_t>>;
using Adapted = models::Gpt2<test::gpt2_options, float, nn::LoraWeights<2, float, 2.0>>;

constexpr auto differentiate = compile(value_and_grad([](const auto& model, const LanguageCase& c) {
  const Tensor logits = model(c.tokens);
  return std::pair(eval(mean(nn::cross_entropy(logits, c.labels))), logits);
}));

template <class Model>
void expect_stored_results(const std::string& name, const io::LoadOptions& published) {
  const auto expected = load_reference<LanguageCase>(name + "_case");
  const auto [outputs, gradients] = differentiate(load_stored<Model>(name), expected);
  expect_matches("loss and logits", outputs, {expected.loss, expected.logits});
  expect_matches("gradients", gradients, load_reference<Model>(name + "_gradients", published));
}

TEST(LanguageModels, HaveThePackagesOutputsAndGradients) {
  expect_stored_results<Gpt2>("gpt2", models::gpt2_lm_head_model());
  expect_stored_results<Llama>("llama", models::llama_for_causal_lm(test::llama_options));
}

template <class Model>
void expect_to_save_the_same(const std::string& name) {
  const test::Scratch scratch;
  const auto original = test::pretrained_folder(scratch, name), saved = scratch.path / "new" / "folder";
  models::save_pretrained(saved, models::load_pretrained<Model>(original));

  const io::Safetensors theirs(original / "model.safetensors"), ours(saved / "model.safetensors");
  ASSERT_EQ(ours.names(), theirs.names());
  for (const std::string& entry : theirs.names()) {
    EXPECT_EQ(ours.shape(entry), theirs.shape(entry)) << entry;
    EXPECT_TRUE(std::ranges::equal(ours.read<float>(entry).span(), theirs.read<float>(entry).span())) << entry;
  }
  auto known = nlohmann::json::parse(test::read_file(original / "config.json"));
  known["rope_theta"] = known["rope_parameters"]["rope_theta"];
  const auto written = nlohmann::json::parse(test::read_file(saved / "config.json"));
  for (const auto& item : written.items()) {
    if (item.key() == "architectures" || item.key() == "activation_function") continue;
    EXPECT_EQ(item.value(), known[item.key()]) << item.key();
  }
  models::load_pretrained<Model>(saved);
}

TEST(LanguageModels, SaveWhatThePackageWrote) {
  expect_to_save_the_same<Gpt2>("gpt2");
  expect_to_save_the_same<Llama>("llama");
}

TEST(LanguageModels, KeepAConfigOfTheirOwnAndRefuseAnotherModelsFolder) {
  const test::Scratch scratch;
  const auto folder = test::pretrained_folder(scratch, "gpt2");
  const std::string config = test::read_file(folder / "config.json");
  const std::string weights = test::read_file(folder / "model.safetensors");
  expect_error([&] { models::load_pretrained<Llama>(folder); }, {R"(model_type is "gpt2")", "Nothing was loaded"});
  expect_error([&] { models::save_pretrained(folder, Llama{}); }, {"model_type", "Nothing was saved"});
  EXPECT_EQ(test::read_file(folder / "model.safetensors"), weights);
  models::save_pretrained(folder, Gpt2{});
  EXPECT_EQ(test::read_file(folder / "config.json"), config);

  std::filesystem::remove(folder / "config.json");
  expect_error([&] { models::load_pretrained<Llama>(folder); }, {"no entry 'model.embed_tokens.weight'", "nearest"});
  expect_error([&] { models::load_pretrained<Llama>(scratch.path); }, {"not a folder with model.safetensors"});
}

/// A user's own model, which states no settings.
struct Decoder {
  std::array<Llama::Block, 2> blocks;
};

TEST(LanguageModels, MustAgreeWithTheConfigBesideTheirWeights) {
  const test::Scratch scratch;
  const auto changed = [&](const std::string& name, const char* patch) {
    auto folder = test::pretrained_folder(scratch, name);
    auto config = nlohmann::json::parse(test::read_file(folder / "config.json"));
    config.merge_patch(nlohmann::json::parse(patch));
    test::write_file(folder / "config.json", config.dump());
    return folder;
  };
  const auto llama = [&](const char* patch) { models::load_pretrained<Llama>(changed("llama", patch)); };
  const auto gpt2 = [&](const char* patch) { models::load_pretrained<Gpt2>(changed("gpt2", patch)); };
  llama(R"({"rope_parameters":null,"rope_theta":50})");
  expect_error([&] { llama(R"({"rope_parameters":{"rope_theta":1e4}})"); }, {"rope_theta is 10000.0 in", "and 50.0"});
  expect_error([&] { llama(R"({"rope_parameters":null})"); }, {"rope_theta is 10000.0 by default"});
  expect_error([&] { llama(R"({"rope_scaling":{"rope_type":"llama3"}})"); }, {R"(rope_type is "llama3")"});
  expect_error([&] { llama(R"({"num_attention_heads":2})"); }, {"num_attention_heads is 2"});
  expect_error([&] { llama(R"({"rms_norm_eps":1e-5})"); }, {"rms_norm_eps is 1e-05"});
  expect_error([&] { llama(R"({"hidden_act":"gelu"})"); }, {R"(hidden_act is "gelu")"});
  expect_error([&] { gpt2(R"({"n_head":4,"transformers_version":null})"); }, {"n_head is 4"});
  expect_error([&] { gpt2(R"({"layer_norm_epsilon":1e-5})"); }, {"layer_norm_epsilon"});
  expect_error([&] { gpt2(R"({"activation_function":"gelu"})"); }, {"activation_function"});

  io::LoadOptions own = {.rules = models::llama_for_causal_lm(test::llama_options).rules, .unused = io::Unused::ignore};
  std::erase_if(own.rules, [](const io::Rule& rule) { return !rule.leaf.starts_with("blocks"); });
  const auto decoder = [&](const char* patch) {
    io::load_safetensors<Decoder>(changed("llama", patch) / "model.safetensors", own);
  };
  decoder(R"({"rms_norm_eps":null})");
  expect_error([&] { decoder(R"({"rope_parameters":{"rope_theta":1e4}})"); }, {"rope_theta is 10000.0"});
}

constexpr auto logits_of = compile([](const auto& model, const LanguageCase& c) { return model(c.tokens); });

using Over = Axis<"model", 2>;
constexpr LayoutMap by_heads = nn::block_layouts("model", test::llama_options.block);

TEST(LanguageModels, LoadIntoTensorParallelBlocks) {
  const auto c = load_reference<LanguageCase>("llama_case");
  Strategy<Cpu, Threads, Mesh<Over>> strategy;
  Sharded<models::Llama<test::llama_options, float, nn::TensorParallel<Over>>, by_heads, Mesh<Over>> model(strategy);
  models::load_pretrained(test::stored_folder("llama"), model);
  expect_matches("logits", *strategy.run(logits_of, model, c), c.logits);
}

TEST(LanguageModels, AreQuantizedAsTheyLoadAndSaveEitherForm) {
  const test::Scratch scratch;
  const auto c = load_reference<LanguageCase>("llama_case");
  const Bytes bytes = load_stored<Bytes>("llama");
  models::save_pretrained(scratch.path, bytes);
  const Llama widened = models::load_pretrained<Llama>(scratch.path);
  // The largest weight of a block is 127 units, and each is within half a unit.
  const auto expect_near = [](std::string_view path, const auto& rounded, const auto& exact) {
    float largest = 0;
    for (Index i = 0; i < exact.size(); ++i) largest = std::max(largest, std::abs(exact.data()[i]));
    for (Index i = 0; i < exact.size(); ++i) ASSERT_NEAR(rounded.data()[i], exact.data()[i], largest / 253) << path;
  };
  for_each_leaf_with_path(expect_near, widened, load_stored<Llama>("llama"));
  expect_matches("logits", logits_of(bytes, c), differentiate(widened, c).first.second);

  io::save_safetensors(scratch.path / "own.safetensors", bytes);
  EXPECT_EQ(io::Safetensors(scratch.path / "own.safetensors").type("words.weight.values"), "I8");
  expect_matches("logits", logits_of(io::load_safetensors<Bytes>(scratch.path / "own.safetensors"), c),
                 logits_of(bytes, c));
}

constexpr auto tune = compile([](Adapted& model, optim::AdamW<Adapted>& adamw, const LanguageCase& c) {
  const auto loss_of = [&](const Adapted& own) { return mean(nn::cross_entropy(own(c.tokens), c.labels)); };
  const auto [loss, gradients] = value_and_grad(loss_of)(model);
  adamw.update(model, gradients);
  return loss;
});

TEST(Lora, StartsAsThePublishedModelTrainsOnlyItsAdaptersAndIsMergedForThePackage) {
  const test::Scratch scratch;
  const auto c = load_reference<LanguageCase>("gpt2_case");
  Adapted model = load_stored<Adapted>("gpt2");
  optim::AdamW<Adapted> adamw{.learning_rate = 1e-2f};
  expect_matches("first loss", tune(model, adamw, c), c.loss);
  for (int step = 0; step < 10; ++step) tune(model, adamw, c);

  // The published weights and a file of adapters alone make the trained model.
  io::save_safetensors(scratch.path / "adapters.safetensors", optim::trainable(model));
  EXPECT_EQ(io::Safetensors(scratch.path / "adapters.safetensors").names().size(), 2 * 6 * 2);
  Adapted rebuilt = load_stored<Adapted>("gpt2");
  io::load_safetensors(scratch.path / "adapters.safetensors", rebuilt, {.missing = io::Missing::keep});
  expect_matches("weights", rebuilt, model);

  models::save_pretrained(scratch.path, model);
  const Tensor<float> merged = differentiate(models::load_pretrained<Gpt2>(scratch.path), c).first.first;
  EXPECT_LT(merged.item(), c.loss.item() - 0.5);
  expect_matches("merged", tune(model, adamw, c), merged);
  // An adapter that stayed would count twice.
  models::load_pretrained(scratch.path, model);
  expect_matches("loaded over", tune(model, adamw, c), merged);
}

}  // namespace
