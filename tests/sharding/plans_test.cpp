// Which collectives a layout costs, where they run, and how much memory a step plans. Nothing here is run.
#include <gmock/gmock.h>

#include <array>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>
#include <weft/sharding.hpp>

namespace {

using namespace weft;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// The lines of a plan that have any of these words, from that word to the name of their layer.
std::vector<std::string> lines_of(const Explanation& plan, const std::vector<std::string>& words) {
  std::vector<std::string> found;
  std::istringstream text(plan.text());
  for (std::string line; std::getline(text, line);) {
    for (const std::string& word : words) {
      if (const auto at = line.find(". " + word); at != std::string::npos) found.push_back(line.substr(at + 2));
    }
  }
  return found;
}

std::vector<std::string> collectives_of(const Explanation& plan, const std::string& until = "  #") {
  std::vector<std::string> lines = lines_of(plan, {"all_", "reduce_scatter", "broadcast", "permute"});
  for (std::string& line : lines) line = line.substr(0, line.find(until));
  return lines;
}

using Over = Axis<"model", 2>;
using Pair = Strategy<Cpu, Threads, Mesh<Over>>;
template <class Tree, const LayoutMap& Layouts>
using OnPair = Sharded<Tree, Layouts, Mesh<Over>>;

constexpr nn::BlockOptions block{.width = 8, .heads = 4, .key_heads = 2, .rotary_base = 100, .gated = true};
constexpr LayoutMap by_heads = nn::block_layouts("model", block);

TEST(Layouts, OrdinaryLayersGetTheCollectivesOfTheParallelOnes) {
  using Tokens = Tensor<float, 2, 3, 8>;
  constexpr auto descend = compile([](auto& layer, const Tokens& x) {
    const auto loss_of = [&](const auto& own) { return sum(square(own(x, nn::causal_mask<3>()))); };
    const auto slopes = grad(loss_of)(layer);
    optim::for_each_parameter([](auto& weight, const auto& slope) { weight -= slope; }, layer, slopes);
  });
  using Parallel = nn::TransformerBlock<block, float, nn::TensorParallel<Over>>;
  const auto written = collectives_of(Pair::explain<OnPair<Parallel, by_heads>&, const Tokens&>(descend), " (");
  const Explanation derived = Pair::explain<OnPair<nn::TransformerBlock<block>, by_heads>&, const Tokens&>(descend);
  EXPECT_EQ(written, std::vector<std::string>(4, "all_reduce sum over model, 192 bytes"));
  EXPECT_EQ(collectives_of(derived, " ("), written);
  EXPECT_THAT(collectives_of(derived), Each(HasSubstr("(a reduction over a split axis)")));
}

constexpr LayoutMap by_words{{"weight", {"model"}}};

TEST(Layouts, NeitherAVocabularyNorItsLogitsAreGatheredHoweverLong) {
  using Words = nn::Embedding<50'000, 4>;
  using Tokens = Tensor<std::int32_t, 3>;
  constexpr auto descend = compile([](Words& words, const Tokens& x) {
    const auto loss_of = [&](const Words& own) { return mean(nn::cross_entropy(own.attend(own(x)), x)); };
    words.weight -= optim::clip_by_global_norm(grad(loss_of)(words), 1).weight;
  });
  const Explanation plan = Pair::explain<OnPair<Words, by_words>&, const Tokens&>(descend);
  EXPECT_THAT(collectives_of(plan), Each(testing::MatchesRegex("all_reduce [a-z]+ over model, [0-9]{1,2} bytes.*")));
}

constexpr LayoutMap by_columns{{"weight", {"", "model"}}};

TEST(Layouts, APinMovesAValueAndIsNamedAsTheCause) {
  using Layer = nn::Linear<4, 6, float, nn::Bias::no>;
  using Rows = Tensor<float, 2, 4>;
  constexpr auto pinned = compile([](const Layer& layer, const Rows& x) { return sum(with_layout<>(layer(x))); });
  EXPECT_THAT(collectives_of(Pair::explain<const OnPair<Layer, by_columns>&, const Rows&>(pinned)),
              ElementsAre("all_gather over model, 48 bytes (with_layout)"));
  constexpr auto free = compile([](const Layer& layer, const Rows& x) { return sum(layer(x)); });
  EXPECT_THAT(collectives_of(Pair::explain<const OnPair<Layer, by_columns>&, const Rows&>(free)),
              ElementsAre(HasSubstr("all_reduce sum over model, 4 bytes")));
  constexpr auto scattered = compile([](const Layer& layer, const Rows& x) {
    return sum(exp(with_layout<"model">(matmul(layer(x), transpose(layer.weight)))));
  });
  EXPECT_THAT(collectives_of(Pair::explain<const OnPair<Layer, by_columns>&, const Rows&>(scattered)),
              Contains("reduce_scatter sum over model, 32 bytes (with_layout)"));
}

/// The sum of the squares of each row.
template <bool HasRule>
struct RowEnergy {
  static constexpr std::string_view name = HasRule ? "split row energy" : "row energy";
  static constexpr graph::TensorTypes results(const graph::TensorTypes& x) {
    return {{x[0].type, {1, {x[0].shape[0]}}}};
  }
};
struct SplitRowEnergy : RowEnergy<true> {
  static constexpr graph::Splits splits(const graph::TensorTypes& /*x*/) { return {{"rc"}, {"r"}}; }
};

TEST(Layouts, AnOperationOfTheUsersFollowsItsRuleOrGetsItsOperandsWhole) {
  using Layer = nn::Linear<4, 6, float, nn::Bias::no>;
  const auto collectives = []<class Op>(Op /*op*/) {
    constexpr auto energy = compile([](const Layer& layer) { return operation<Op{}>(layer.weight); });
    return collectives_of(Pair::explain<const OnPair<Layer, by_columns>&>(energy), " (");
  };
  EXPECT_THAT(collectives(SplitRowEnergy{}), ElementsAre("all_reduce sum over model, 16 bytes"));
  EXPECT_THAT(collectives(RowEnergy<false>{}), ElementsAre("all_gather over model, 96 bytes"));
}

struct Layer {
  nn::Linear<64, 64, float, nn::Bias::no> dense;
  constexpr auto operator()(const auto& x, None /*mask*/, const auto& /*mode*/) const { return tanh(dense(x)); }
};
constexpr Index layer_bytes = 64 * 64 * 4;
constexpr LayoutMap in_shards = fully_sharded("data");

template <std::size_t Depth>
Explanation fully_sharded_step() {
  using Layers = std::array<Layer, Depth>;
  using Rows = Tensor<float, 1, 64>;
  constexpr auto descend = compile([](Layers& layers, const Rows& x) {
    const Layers slopes = grad([&](const Layers& own) { return global_mean(nn::through(own, x)); })(layers);
    for (std::size_t i = 0; i < Depth; ++i) layers[i].dense.weight -= slopes[i].dense.weight;
  });
  return Strategy<Cpu, Threads>::explain<Sharded<Layers, in_shards, Mesh<Axis<"data">>>&, const Varying<Rows, "data">&>(
      descend);
}

TEST(Layouts, AFullyShardedLayerIsGatheredOneAheadAndItsGradientScatteredAtOnce) {
  std::string order;
  for (const std::string& line : lines_of(fully_sharded_step<4>(), {"all_gather", "reduce_scatter", "call"}))
    order += line[0] == 'a' ? 'g' : line[0] == 'r' ? 's' : 'C';
  // The first layer's backward pass needs no weight, and so the two small gradients around it share a call.
  EXPECT_EQ(order,
            "ggCgCgCgC"
            "gCsgCsCCs");
}

TEST(Layouts, TheWorkspaceOfAFullyShardedStepHoldsAFewLayersAtAnyDepth) {
  const Explanation plan = fully_sharded_step<16>();
  EXPECT_LT(plan.workspace_bytes, 6 * layer_bytes);
  // Each replica also has its shards of the weights and of their gradients.
  EXPECT_EQ(plan.bytes_per_replica(8) - plan.workspace_bytes, 2 * 16 * layer_bytes / 8 + 64 * 4);
}

using Stages = Axis<"stage", 4>;
struct Deep {
  std::array<Layer, 8> layers;
};
constexpr LayoutMap in_stages = pipeline_stages("layers", "stage");

template <Index MicroBatches>
Explanation pipelined_step() {
  using Rows = Tensor<float, MicroBatches, 32, 64>;
  constexpr auto descend = compile([](Deep& model, optim::Sgd<Deep>& sgd, const Rows& x) {
    const auto loss_of = [&](const Deep& own) {
      return pipelined<Stages>([&](const auto& part) { return mean(nn::through(own.layers, part)); }, x);
    };
    sgd.update(model, grad(loss_of)(model));
  });
  return Strategy<Cpu, Threads, Mesh<Stages>>::explain<
      Sharded<Deep, in_stages, Mesh<Stages>>&, Sharded<optim::Sgd<Deep>, in_stages, Mesh<Stages>>&, const Rows&>(
      descend);
}

TEST(Layouts, APipelinesMemoryDoesNotGrowWithItsMicroBatchesAndNoWeightTravels) {
  const Explanation plan = pipelined_step<4>();
  EXPECT_EQ(pipelined_step<256>().workspace_bytes, plan.workspace_bytes);
  EXPECT_EQ(collectives_of(plan),
            std::vector<std::string>(2, "permute over stage, 8192 bytes (between the stages of a pipeline)"));
  // A stage has two layers and their velocities, the input, and the optimizer's two numbers.
  EXPECT_EQ(plan.bytes_per_replica() - plan.workspace_bytes, 4 * layer_bytes + 4 * 32 * 64 * 4 + 8);
}

}  // namespace
