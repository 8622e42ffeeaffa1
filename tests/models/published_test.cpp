// BERT and ViT, loaded from files of the transformers package, against its outputs and gradients.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <weft/models.hpp>
#include <weft/sharding.hpp>

#include "io/scratch.hpp"
#include "reference.hpp"
#include "support/errors.hpp"

namespace {

using namespace weft;
using test::expect_matches;
using test::load_reference;

constexpr models::BertOptions bert_options{
    .block = {.width = 16, .heads = 2, .hidden = 24, .norm_first = false, .epsilon = 1e-2, .dropout = 0.1},
    .depth = 2,
    .vocabulary = 23,
    .positions = 9};
using Bert = models::Bert<bert_options>;

/// The loss is that of two segments, and the logits those of one.
struct BertCase {
  Tensor<std::int32_t, 3, 7> tokens;
  Tensor<bool, 3, 7> real;
  Tensor<std::int32_t, 3, 7> segments;
  Tensor<std::int32_t, 3, 7> labels;
  Tensor<float> loss;
  Tensor<float, 3, 7, 23> logits;
};

constexpr auto bert_loss = [](const Bert& model, const BertCase& c) {
  const Tensor logits = model.predict(model.encode(c.tokens, c.real, c.segments));
  return global_mean(nn::cross_entropy(logits, maximum(c.labels, 0)), c.labels >= 0);
};

TEST(PublishedBert, HasThePackagesOutputsAndGradients) {
  constexpr auto run = compile([](const Bert& model, const BertCase& c) {
    return std::pair(model(c.tokens, c.real), value_and_grad(bert_loss)(model, c));
  });
  const auto model = load_reference<Bert>("bert", models::bert_for_masked_lm());
  const auto expected = load_reference<BertCase>("bert_case");

  const auto [logits, derived] = run(model, expected);
  expect_matches("logits", logits, expected.logits);
  expect_matches("loss", derived.first, expected.loss);
  expect_matches("gradients", derived.second, load_reference<Bert>("bert_gradients", models::bert_for_masked_lm()));
}

using Entries = std::map<std::string, Array<float>>;

/// The stored BERT, under the other name of each entry that has two, and with a pooler.
Entries renamed_bert() {
  const io::Safetensors file(test::reference_path("bert"));
  Entries entries{{"bert.pooler.dense.bias", Array<float>::zeros({16})}};
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> endings{{
      {"LayerNorm.weight", "LayerNorm.gamma"},
      {"LayerNorm.bias", "LayerNorm.beta"},
      {"LayerNorm.gamma", "LayerNorm.weight"},
      {"LayerNorm.beta", "LayerNorm.bias"},
      {"bert.embeddings.word_embeddings.weight", "cls.predictions.decoder.weight"},
      {"cls.predictions.bias", "cls.predictions.decoder.bias"},
  }};
  for (const std::string& name : file.names()) {
    std::string other = name;
    for (const auto& [from, to] : endings) {
      if (name.ends_with(from)) other.replace(name.size() - from.size(), from.size(), to);
    }
    entries[other] = file.read<float>(name);
  }
  return entries;
}

TEST(PublishedBert, LoadsUnderEitherNameButRefusesAnUntiedDecoder) {
  const test::Scratch scratch;
  const auto path = scratch.path / "bert.safetensors";
  const auto load = [&] { return io::load_safetensors<Bert>(path, models::bert_for_masked_lm()); };
  Entries entries = renamed_bert();
  io::save_safetensors(path, entries);
  expect_matches("weights", load(), load_reference<Bert>("bert", models::bert_for_masked_lm()));

  entries["bert.embeddings.word_embeddings.weight"] = Array<float>::zeros({23, 16});
  io::save_safetensors(path, entries);
  test::expect_error([&] { load(); }, {"cls.predictions.decoder.weight", "words.weight", "differ"});
}

/// The stored weights of that name, in a folder with a config.json whose object has these `members`.
std::filesystem::path with_config(const test::Scratch& scratch, const std::string& name, const std::string& members) {
  test::write_file(scratch.path / "config.json", "{" + members + "}");
  return test::write_file(scratch.path / "model.safetensors", test::read_file(test::reference_path(name)));
}

TEST(PublishedBert, MustAgreeWithTheConfigBesideItsWeights) {
  const test::Scratch scratch;
  const auto load = [&](const std::string& members, const io::LoadOptions& options = models::bert_for_masked_lm()) {
    return io::load_safetensors<Bert>(with_config(scratch, "bert", members), options);
  };
  const std::string right = R"("num_attention_heads":2,"layer_norm_eps":0.01)";
  const std::string four_heads = R"("num_attention_heads":4,"layer_norm_eps":0.01)";
  const Bert expected = load_reference<Bert>("bert", models::bert_for_masked_lm());
  expect_matches("weights", load(right + R"(,"hidden_act":"gelu","text_config":{"num_attention_heads":4})"), expected);
  expect_matches("beside another program's config", load(R"("epochs":3)"), expected);

  test::expect_error([&] { load(four_heads); }, {"num_attention_heads is 4 in", "config.json, and 2", "Nothing"});
  test::expect_error([&] { load(R"("num_attention_heads":2)"); }, {"layer_norm_eps is 1e-12 by default", "0.01"});
  test::expect_error([&] { load(right + R"(,"hidden_act":"gelu_new")"); }, {R"(hidden_act is "gelu_new")"});
  test::expect_error([&] { load(right + R"(,"is_decoder":true)"); }, {"is_decoder is true"});
  test::expect_error([&] { load(right + R"(,"position_embedding_type":"relative_key")"); }, {"relative_key"});
  test::expect_error([&] { load(right + ","); }, {"config.json", "not a JSON object"});

  io::LoadOptions on_purpose = models::bert_for_masked_lm();
  on_purpose.config = io::ModelConfig::ignore;
  expect_matches("on purpose", load(four_heads, on_purpose), expected);
}

constexpr models::VitOptions vit_options{.block = {.width = 16, .heads = 2, .hidden = 24, .epsilon = 1e-2},
                                         .depth = 1,
                                         .image = 8,
                                         .patch = 4,
                                         .classes = 5};
using Vit = models::Vit<vit_options>;

struct VitCase {
  Tensor<float, 3, 8, 8, 3> images;
  Tensor<std::int32_t, 3> labels;
  Tensor<float> loss;
  Tensor<float, 3, 5> logits;
};

constexpr auto vit_loss = [](const Vit& model, const VitCase& c) {
  const Tensor logits = model(c.images);
  return std::pair(eval(mean(nn::cross_entropy(logits, c.labels))), logits);
};

TEST(PublishedVit, HasThePackagesOutputsAndGradients) {
  constexpr auto run = compile([](const Vit& model, const VitCase& c) { return value_and_grad(vit_loss)(model, c); });
  const io::LoadOptions published = models::vit_for_image_classification(vit_options);
  const auto expected = load_reference<VitCase>("vit_case");

  const auto [outputs, gradients] = run(load_reference<Vit>("vit", published), expected);
  expect_matches("loss and logits", outputs, {expected.loss, expected.logits});
  expect_matches("gradients", gradients, load_reference<Vit>("vit_gradients", published));
}

constexpr LayoutMap by_rows{{"head.weight", {"model"}}};

TEST(PublishedVit, MustAgreeWithTheConfigBesideItsWeights) {
  const test::Scratch scratch;
  const auto load = [&](const std::string& epsilon) {
    const auto path = with_config(scratch, "vit", R"("num_attention_heads":2,"layer_norm_eps":)" + epsilon);
    return io::load_safetensors<Vit>(path, models::vit_for_image_classification(vit_options));
  };
  expect_matches("weights", load("1e-2"),
                 load_reference<Vit>("vit", models::vit_for_image_classification(vit_options)));
  test::expect_error([&] { load("1e-6"); }, {"layer_norm_eps is 1e-06"});

  using Pair = Mesh<Axis<"model", 2>>;
  Strategy<Cpu, Threads, Pair> strategy;
  Sharded<Vit, by_rows, Pair> sharded(strategy);
  const io::Safetensors file(scratch.path / "model.safetensors");
  test::expect_error([&] { file.load(sharded, models::vit_for_image_classification(vit_options)); }, {"1e-06"});
}

/// A constant expression, in which tensors have no storage.
template <class Tree>
constexpr Index parameter_count() {
  Index count = 0;
  const Tree tree{};
  for_each_leaf([&]<class Leaf>(const Leaf& /*leaf*/) { count += Leaf::shape.size(); }, tree);
  return count;
}

template <class Model>
constexpr Index backbone = parameter_count<Model>() - parameter_count<decltype(Model::head)>();

static_assert(backbone<models::Vit<models::vit_tiny>> == 5'524'416);
static_assert(backbone<models::Vit<models::vit_small>> == 21'665'664);
static_assert(backbone<models::Vit<models::vit_base>> == 85'798'656);
static_assert(parameter_count<models::Bert<models::bert_base_cased>>() == 108'340'804);
static_assert(parameter_count<models::Gpt2<models::gpt2_small>>() == 124'439'808);
static_assert(parameter_count<models::Llama<models::smollm2_135m>>() == 134'515'008);
// Each channel of a batch norm also has two running statistics.
static_assert(parameter_count<models::ResNet<models::resnet18>>() == 11'689'512 + 2 * 4'800);
static_assert(parameter_count<models::ResNet<models::resnet50>>() == 25'557'032 + 2 * 26'560);

}  // namespace
