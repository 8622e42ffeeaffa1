// Random programs under random layouts, partitioned and planned at run time, against the same programs seen whole.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "partition/mesh_interpreter.hpp"
#include "plan/random_program.hpp"
#include "weft/partition/program.hpp"
#include "weft/sharding/placement.hpp"

namespace {

using namespace weft;
using namespace weft::detail;
using planning::Array;
using planning::RandomProgram;

constexpr MeshNames mesh{3, {"data", "rows", "columns"}, {0, 2, 2}};
constexpr int stage_axis = 2;

/// Each sized mesh axis may split an axis of the tensor, and the open one may cut it into shards.
Sharding random_layout(std::minstd_rand& random, const Shape& shape) {
  Sharding layout;
  for (const int mesh_axis : {1, 2}) {
    const auto axis = static_cast<int>(random() % 5);
    if (axis < shape.rank && shape[axis] % 2 == 0 && layout.split(1) != axis)
      layout = layout.with_split(mesh_axis, axis);
  }
  return random() % 2 == 0 && layout.block_of(shape, mesh)[0] > 1 ? layout.with_shards(0) : layout;
}

/// The layouts of a program's three tensors. In some programs the first two are the stages along the last mesh axis.
class RandomLayouts {
 public:
  explicit RandomLayouts(int seed) : random_(seed + 1), has_stages_(seed % 3 == 0) { random_.discard(3); }

  Sharding operator()(const Shape& shape) {
    const int tensor = count_++;
    if (!has_stages_ || tensor == 2) return random_layout(random_, shape);
    if (tensor == 0) common_ = random_layout(random_, shape).with_split(stage_axis, Sharding::none);
    return common_.on_stage(stage_axis, tensor);
  }

 private:
  std::minstd_rand random_;
  bool has_stages_;
  int count_ = 0;
  Sharding common_;
};

LeafSharding placement_of(const Graph& graph, int binding, const Array& whole) {
  if (binding >= RandomProgram::arguments)
    return {.whole = {1, {std::ssize(whole)}}, .block = {1, {std::ssize(whole)}}};
  const Shape shape = graph.shape(graph[binding].shape);
  const Sharding layout(graph[binding].attributes.value);
  return {.whole = shape, .block = layout.block_of(shape, mesh), .sharding = layout};
}

/// What a replica stores of a binding. Padding is NaN.
Array part_of(const Array& whole, const LeafSharding& placed, const Topology& topology, int rank) {
  Array part(placed.stored_on(topology).size(), NAN);
  placed.portion_on(topology, rank).for_each_run([&](Index in_whole, Index in_part, Index count) {
    std::copy_n(whole.begin() + in_whole, count, part.begin() + in_part);
  });
  return part;
}

TEST(Partitioner, NoLayoutChangesWhatAProgramComputes) {
  int partitioned = 0;
  int with_shard_buffers = 0;
  constexpr int seeds = 3000;
  for (int seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    const RandomProgram program(seed, false, mesh, RandomLayouts(seed));
    const Topology topology({1 + seed % 5, 2, 2});
    double largest = 0;
    const std::vector<Array> expected = program.evaluate(largest);
    // Rounding could change a comparison of large values, and with it a gradient.
    const auto is_tame = [](const Array& x) {
      return std::ranges::all_of(x, [](double y) { return std::isfinite(y); });
    };
    if (!(largest < 1e6) || !std::ranges::all_of(expected, is_tame)) continue;

    Plan plan;
    try {
      plan = make_plan(partition(program.traced), Target::cpu);
    } catch (const Error& error) {
      ASSERT_NE(std::string(error.what()).find("split in ways that conflict"), std::string::npos) << error.what();
      continue;
    }
    ++partitioned;
    with_shard_buffers += plan.main.shard_buffers > 0 ? 1 : 0;

    const auto parts = [&](const std::vector<Array>& wholes, int rank) {
      std::vector<Array> own;
      for (int binding = 0; const Array& whole : wholes)
        own.push_back(part_of(whole, placement_of(program.traced.graph, binding++, whole), topology, rank));
      if (Sharding(program.traced.graph[0].attributes.value).is_staged()) {
        own[0] = own[topology.index_in_group(rank, 1U << stage_axis)];
        own[1] = {};
      }
      return own;
    };
    std::vector<std::vector<Array>> actual;
    for (int rank = 0; rank < topology.replicas(); ++rank) actual.push_back(parts(program.bindings, rank));
    planning::MeshInterpreter(plan, topology, topology.group_size(1), actual).run();

    for (int rank = 0; rank < topology.replicas(); ++rank) {
      const std::vector<Array> wanted = parts(expected, rank);
      for (std::size_t binding = 0; binding < wanted.size(); ++binding) {
        for (std::size_t i = 0; i < wanted[binding].size() && !std::isnan(wanted[binding][i]); ++i)
          ASSERT_NEAR(actual[rank][binding][i], wanted[binding][i], 1e-14 * largest) << "binding " << binding;
      }
    }
  }
  EXPECT_GT(partitioned, seeds * 3 / 4);
  EXPECT_GT(with_shard_buffers, seeds / 10);
}

}  // namespace
