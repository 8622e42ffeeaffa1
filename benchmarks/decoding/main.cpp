// Serves peers/decoding.py the time of greedy decoding with the published SmolLM2-135M, whose folder is its argument.
#include <cstdint>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <weft/pretrained.hpp>

#include "../../examples/support/run_main.hpp"
#include "../serve.hpp"

using namespace weft;

namespace {

constexpr Index capacity = 512;
constexpr std::int32_t first_token = 1;

/// A call makes so many `tokens` from one. The output is the logits after the tokens 100 to 115, fed one by one.
template <class Stored>
bench::Trial trial(const std::filesystem::path& folder, Index tokens) {
  using Model = models::Llama<models::smollm2_135m, float, nn::FrozenWeights<Stored>>;
  using Cache = typename Model::template Cache<1, capacity>;
  constexpr auto feed = compile([](const Model& model, Cache& cache, const Tensor<std::int32_t, 1, 1>& token) {
    return model.predict(model.extend(cache, token, ones<std::int32_t, 1>()));
  });
  const auto model = models::load_pretrained<Model>(folder);
  Cache cache;
  Tensor<float, 1, 1, Model::vocabulary> logits;
  for (std::int32_t token = 100; token < 116; ++token) logits = feed(model, cache, Tensor<std::int32_t, 1, 1>{{token}});
  return {[=] { models::generate<capacity>(model, {{first_token}}, {.max_tokens = tokens}); },
          bench::digest(std::span(logits.data(), logits.size()))};
}

}  // namespace

int main(int argc, char** argv) {
  return support::run_main([&] {
    if (argc != 2) throw std::invalid_argument("weft: `./dev bench decoding` runs this program.");
    bench::serve([&](const std::string& name) {
      const Index tokens = std::stol(name.substr(name.find('/') + 1));
      if (name.starts_with("int8/")) return trial<std::int8_t>(argv[1], tokens);
      return name.starts_with("bfloat16/") ? trial<bfloat16>(argv[1], tokens) : trial<float>(argv[1], tokens);
    });
  });
}
