// The step of the example parallel_gpt on simulated GPUs, against the same steps on one CPU.
#include <gtest/gtest.h>

#include <simulator.hpp>
#include <weft/nccl.hpp>

#include "examples/parallel_gpt/training.hpp"

namespace {

using namespace parallel_gpt;

TEST(ParallelGpt, TrainsOnSimulatedGpusAsOneReplicaDoes) {
  const std::vector<Example> examples = examples_for(3);
  const Model expected = train_alone(examples, Key{1});
  ASSERT_GT(largest_difference(expected, make_model(Key{1})), 5e-3);
  simulator::reset({.devices = 8});
  {
    Strategy<Cuda, Nccl, Grid> strategy(8);
    EXPECT_LT(largest_difference(train_on_mesh(strategy, examples, Key{1}).model, expected), 1e-5);
  }
  simulator::reset();
}

}  // namespace
