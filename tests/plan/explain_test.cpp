// What fuses, pinned through `explain`. Nothing here runs, so no kernel is compiled.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <sstream>
#include <utility>

#include "weft/weft.hpp"

#include "support/decomposed.hpp"

namespace {

using namespace weft;

using Rows = Tensor<float, 32, 64>;
constexpr Index rows_bytes = Rows::size() * sizeof(float);
using Layer = nn::Linear<64, 64>;

void expect_one_kernel(const Explanation& plan) {
  EXPECT_EQ(plan.kernels, 1) << plan;
  EXPECT_EQ(plan.workspace_bytes, 0) << plan;
}

TEST(Fusion, SoftmaxIsOneKernel) {
  expect_one_kernel(explain(compile([](const Rows& x) { return softmax(x); })));
}

TEST(Fusion, LayerNormIsOneKernel) {
  expect_one_kernel(explain(compile([](const nn::LayerNorm<64>& norm, const Rows& x) { return norm(x); })));
}

TEST(Fusion, MatmulWithBiasAndReluIsOneKernel) {
  expect_one_kernel(explain(compile([](const Layer& layer, const Rows& x) { return relu(layer(x)); })));
}

TEST(Fusion, TransposedOperandsGoToTheMatmulAsTheyAre) {
  expect_one_kernel(explain(compile([](const Rows& x) { return matmul(transpose(x), x); })));
}

TEST(Fusion, ViewsAndBroadcastsAreReadInPassing) {
  expect_one_kernel(explain(compile([](const Rows& x, const Tensor<float, 32>& row) {
    return sum<1>(slice<0, 1, 9>(transpose(exp(x) + 1)) * row);
  })));
}

TEST(Fusion, TheGradientOfCrossEntropyIsOneKernelAfterTheCheck) {
  const Explanation plan = explain(compile([](const Rows& x, const Tensor<std::int32_t, 32>& labels) {
    return grad([&](const Rows& logits) { return sum(nn::cross_entropy(logits, labels)); })(x);
  }));
  EXPECT_EQ(plan.kernels, 2) << plan;
}

TEST(Fusion, AdamIsOneKernelForEachLeafAndOneForItsScalars) {
  using Model = std::array<Rows, 5>;
  const Explanation plan =
      explain(compile([](Model& model, optim::Adam<Model>& adam, const Model& g) { adam.update(model, g); }));
  EXPECT_EQ(plan.kernels, 5 + 1) << plan;
  EXPECT_EQ(plan.distinct_kernels, 2) << plan;
  EXPECT_LT(plan.workspace_bytes, rows_bytes) << plan;
}

TEST(Fusion, AValueIsNarrowedWhereItIsComputed) {
  constexpr auto both = compile([](const Rows& x, const Tensor<bfloat16, 64, 64>& w) {
    const Rows y = tanh(x);
    const Tensor totals = sum<0>(y);
    return std::pair(totals, matmul(cast<bfloat16>(y), w));
  });
  EXPECT_EQ(explain(both).kernels, 3) << explain(both);
}

TEST(Fusion, OnAGpuMixedPrecisionNarrowsItsWeightsFirstUnlessTheyAreCheckpointed) {
  using Weights = std::array<Tensor<float, 64, 64>, 3>;
  static constexpr auto layer = [](const Rows& x, const Tensor<float, 64, 64>& w) { return tanh(matmul(x, w)); };
  const auto narrowed_before_any_product = []<class Backend>(Backend /*backend*/, auto apply) {
    static constexpr auto loss = mixed_precision<bfloat16>([](const Rows& x, const Weights& weights) {
      Rows y = x;
      for (const auto& w : weights) y = decltype(apply){}(y, w);
      return sum(y);
    });
    std::ostringstream out;
    out << explain(
        compile<Backend>([](const Rows& x, const Weights& weights) { return value_and_grad(loss)(x, weights); }));
    const std::string start = out.str().substr(0, out.str().find("product"));
    int count = 0;
    for (std::size_t at = 0; (at = start.find("map over 4096: to_bf16", at + 1)) != std::string::npos;) ++count;
    return count;
  };
  EXPECT_EQ(narrowed_before_any_product(test::Decomposing{}, layer), 3);
  EXPECT_EQ(narrowed_before_any_product(test::Decomposing{}, checkpoint(layer)), 1);
  // The CPU's products round them as they pack them.
  EXPECT_EQ(narrowed_before_any_product(Cpu{}, layer), 0);
}

TEST(Fusion, AValueIsComputedOnceAndOnlyIfItIsUsed) {
  const Explanation plan = explain(compile([](const Layer& layer, const Rows& x) {
    static_cast<void>(matmul(transpose(x), x));
    return layer(x) * layer(x);
  }));
  expect_one_kernel(plan);
}

template <std::size_t Depth>
constexpr Explanation stack_plan = explain(compile([](const std::array<Layer, Depth>& layers, const Rows& input) {
  Rows x = input;
  for (const Layer& layer : layers) x = x + relu(layer(x));
  return x;
}));

TEST(Plan, EqualLayersShareOneKernel) {
  EXPECT_EQ(stack_plan<12>.kernels, 12);
  EXPECT_EQ(stack_plan<12>.distinct_kernels, 1);
}

TEST(Plan, AChainOfAnyDepthAlternatesBetweenTwoBuffers) { EXPECT_EQ(stack_plan<12>.workspace_bytes, 2 * rows_bytes); }

TEST(Plan, ALongReductionStoresOnlyItsPartialResultsAtAnyLength) {
  constexpr Index prime = 65537;
  using Bytes = Tensor<std::uint8_t, 3300, prime>;
  using Halves = Tensor<half, prime, 64>;
  using Square = Tensor<float, 4099, 4099>;
  const auto expect_small = [](const Explanation& plan, Index elements) {
    EXPECT_LT(plan.workspace_bytes, elements / 32) << plan;
  };
  expect_small(explain(compile([](const Bytes& x) { return sum<1>(x); })), Bytes::size());
  expect_small(explain(compile([](const Halves& x) { return max<0>(x); })), Halves::size());
  // The difference has two readers, and one of its operands is a broadcast.
  constexpr auto spread = [](const auto& x, const auto& row) { return mean(where(x > row, square(x - row), x - row)); };
  expect_small(explain(compile(spread), Halves(), Tensor<half, 64>()), Halves::size());
  expect_small(explain(compile([](const Square& x, const Tensor<float, 4099>& row) { return sum(exp(x - row)); })),
               Square::size());
}

TEST(Plan, AWeightThatIsUsedManyTimesHasOneBufferForItsGradient) {
  using Weight = Tensor<float, 512, 512>;
  using Line = Tensor<float, 1, 512>;
  constexpr Index mebibyte = 1 << 20;
  static_assert(Weight::size() * sizeof(float) == mebibyte);
  constexpr auto unrolled = [](const Weight& w, Line x) {
    for (int use = 0; use < 100; ++use) x = tanh(matmul(x, w));
    return sum(x);
  };
  constexpr auto looped = [](const Weight& w, const Line& first) {
    const auto step = [&](const Line& x, const auto& /*use*/) { return std::pair(tanh(matmul(x, w)), None{}); };
    return sum(scan(step, first, iota<std::int32_t, 100>()).first);
  };
  EXPECT_LT(explain(compile(grad(unrolled)), Weight(), Line()).workspace_bytes, 3 * mebibyte);
  EXPECT_LT(explain(compile(grad(looped)), Weight(), Line()).workspace_bytes, 3 * mebibyte);
}

TEST(Plan, PrintsALoopOnceWithItsBodyInside) {
  const Explanation plan = explain(compile([](const Layer& layer, const Tensor<float, 9, 32, 64>& xs) {
    const auto step = [&](const Rows& h, const Rows& x) { return std::pair(matmul(h, layer.weight) + x, max(h)); };
    return scan(step, Rows(), xs).second;
  }));
  EXPECT_EQ(plan.text(),
            "kernels: 28 (4 distinct), collectives: 0, workspace: 16384 bytes\n"
            "0. map over 2048: to_f32\n"
            "      -> @0\n"
            "1. loop of 9  # weight\n"
            "     arg2[i], arg0, @0 -> @0, out0[i], @8192\n"
            "  1.0. product [1, 32, 64]: matmul(depth 64) add  # weight\n"
            "       @0, arg0, arg2 -> @8192\n"
            "  1.1. 1 rows of 2048: max\n"
            "       @0 -> out0\n"
            "  1.2. copy 8192 bytes\n"
            "       @8192 -> @0\n");
}

TEST(Plan, NamesTheLayerOrWeightOfEachKernel) {
  struct Model {
    std::array<nn::FeedForward<64, 16>, 2> blocks;
    Layer head;
  };
  const Explanation plan = explain(compile([](Model& model, optim::Adam<Model>& adam, const Rows& x) {
    const auto loss = [&](const Model& m) { return sum(square(m.head(m.blocks[1](m.blocks[0](x))))); };
    adam.update(model, grad(loss)(model));
  }));
  for (const char* ending : {"add gelu  # blocks.1.expand\n", "matmul(depth 64)  # head.weight\n",
                             "divide multiply subtract  # blocks.0.contract.bias\n"})
    EXPECT_THAT(plan.text(), testing::HasSubstr(ending));
}

TEST(Plan, PrintsEachLaunchWithItsArithmeticAndItsMemory) {
  std::ostringstream out;
  out << explain(compile([](const Layer& layer, const Rows& x) { return max<1>(matmul(x, layer.weight)); }));
  EXPECT_EQ(out.str(),
            "kernels: 2 (2 distinct), collectives: 0, workspace: 8192 bytes\n"
            "0. product [1, 32, 64]: matmul(depth 64)  # weight\n"
            "     arg2, arg0 -> @0\n"
            "1. 32 rows of 64: max\n"
            "     @0 -> out0\n");
}

TEST(Plan, DrawsAnEdgeFromWhereEachOperandWasWritten) {
  const Explanation plan = explain(compile([](Rows& x, const Layer& layer) {
    const Tensor largest = max<0>(matmul(x, layer.weight));
    x -= largest;
  }));
  EXPECT_EQ(plan.graphviz(), R"dot(digraph plan {
  k0 [shape=box, label="0. product [1, 32, 64]: matmul(depth 64)"];
  arg0 -> k0 [label="f32[2048]"];
  arg1 -> k0 [label="f32[4096]"];
  k1 [shape=box, label="1. 64 columns of 32: max"];
  k0 -> k1 [label="f32[2048]"];
  k2 [shape=box, label="2. map over 2048: subtract"];
  arg0 -> k2 [label="f32[2048]"];
  k1 -> k2 [label="f32[64]"];
  k2 -> new_arg0 [label="f32[2048]"];
}
)dot");
}

}  // namespace
