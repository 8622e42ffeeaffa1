// Plans a training step of Llama 2 7B on a mesh of 64 devices, and prints what each of them needs. Nothing is allocated
// or run. WEFT_DEPTH is its 32 layers, or fewer for a build that only checks this file.
#include <cstdint>
#include <cstdio>
#include <tuple>
#include <weft/models.hpp>
#include <weft/sharding.hpp>

using namespace weft;

constexpr Index length = 4096;
constexpr Index micro_batches = 16;
using Model =
    models::Llama<models::LlamaOptions{models::llama_block(4096, 32, 32, 11008), WEFT_DEPTH, 32000, length, false}>;
using Optimizer = optim::AdamW<Model>;
using Tokens = Tensor<std::int32_t, micro_batches, 1, length>;

using Stages = Axis<"stage", 4>;
using Grid = Mesh<Axis<"data", 8>, Stages, Axis<"model", 2>>;
constexpr LayoutMap layouts = nn::block_layouts("model", models::llama_block(4096, 32, 32, 11008)) +
                              LayoutMap{{"words.weight", {"model"}}, {"head.weight", {"model"}}} +
                              pipeline_stages("blocks", "stage") + fully_sharded("data");

constexpr auto step = compile([](Model& model, Optimizer& adam, const Tokens& text, const Tokens& next) {
  const auto loss_of = [&](const Model& m) {
    const auto of_part = [&](const auto& part) { return global_mean(nn::cross_entropy(m(part.first), part.second)); };
    return pipelined<Stages>(of_part, std::pair(text, next));
  };
  const auto [loss, gradients] = value_and_grad(mixed_precision<bfloat16>(loss_of))(model);
  adam.update(model, optim::clip_by_global_norm(gradients, 1));
  return loss;
});

constexpr Index count_parameters() {
  Index count = 0;
  const Model model{};
  for_each_leaf([&]<class Leaf>(const Leaf& /*leaf*/) { count += Leaf::size(); }, model);
  return count;
}

/// A back end that is only planned for: a GPU without cuDNN, which stores the scores of attention.
struct PlannedGpu : Cpu {
  using Cpu::Cpu;
  static constexpr detail::Target target = detail::Target::gpu;
};

int main() {
  using Batch = const Varying<Tokens, "data">&;
  constexpr Index parameters = count_parameters();
  const Explanation plan =
      Strategy<PlannedGpu, Threads, Grid>::explain<Sharded<Model, layouts, Grid>&, Sharded<Optimizer, layouts, Grid>&,
                                                   Batch, Batch>(step);
  std::printf("parameters=%td devices=%d workspace_gb=%.1f gb_per_device=%.1f\n", parameters, Grid::fixed,
              static_cast<double>(plan.workspace_bytes) * 1e-9, static_cast<double>(plan.bytes_per_replica()) * 1e-9);
}
