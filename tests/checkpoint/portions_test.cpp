// Sharded values in checkpoints and files: which pieces a portion needs, and how much memory it takes to move it.
#include <gmock/gmock.h>

#include <cstdint>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>
#include <weft/io.hpp>
#include <weft/train/checkpoints.hpp>
#include <weft/weft.hpp>

#include "checkpoint/rows.hpp"
#include "io/scratch.hpp"
#include "support/errors.hpp"
#include "support/process_memory.hpp"

namespace portions_test {

using namespace weft;
using detail::Portion;
using test::Rows;
using train::entry;
using Arrays = std::map<std::string, Array<float>>;

struct Portions : testing::Test {
  const test::Scratch scratch;
  const train::Checkpoints checkpoints{scratch.path, {.keep = 2}};
  const std::filesystem::path file = scratch.path / "model.safetensors";
};

/// What `Rows::fill(x)` gives a whole leaf.
Array<float> whole_of(const Shape& shape, float x) {
  auto array = Array<float>::zeros(shape);
  float* const data = array.data();
  for (Index i = 0; i < shape.size(); ++i) data[i] = Rows::element(x, i);
  return array;
}

std::set<Index> elements_of(const Portion& portion) {
  std::set<Index> elements;
  portion.for_each_run([&](Index first, Index /*in_portion*/, Index count) {
    for (Index i = 0; i < count; ++i) elements.insert(first + i);
  });
  return elements;
}

TEST(LeafTiling, FindsEveryTileThatAPortionNeedsAndOnTheSameGridNoOther) {
  const Shape whole{3, {3, 4, 2}};
  std::vector<Portion> ranges;
  std::vector<Portion> blocks;
  for (Index first = 0; first < 24; ++first) {
    for (Index count = 1; first + count <= 24; ++count) ranges.push_back({whole, {1, {first}}, {1, {count}}});
  }
  for (Index row = 0; row < 3; ++row) {
    blocks.push_back({whole, {3, {row, 0, 0}}, {3, {1, 1, 2}}});
    blocks.push_back({whole, {3, {row, 1, 0}}, {3, {1, 3, 2}}});
  }
  const std::vector<Portion> thirds{
      {whole, {1, {13}}, {1, {11}}}, {whole, {1}, {1, {2}}}, {whole, {1, {2}}, {1, {11}}}};
  for (const std::vector<Portion>& tiles : {blocks, thirds}) {
    const detail::LeafTiling tiling(*detail::encoding_of(DType::f32), tiles);
    ASSERT_TRUE(tiling.is_exact());
    for (const std::vector<Portion>& portions : {ranges, blocks}) {
      for (const Portion& portion : portions) {
        std::set<std::size_t> found;
        tiling.for_each_overlap(portion, [&](std::size_t number) { found.insert(number); });
        for (std::size_t number = 0; number < tiles.size(); ++number) {
          const std::set<Index> own = elements_of(tiles[number]);
          const bool is_needed = std::ranges::any_of(elements_of(portion), [&](Index i) { return own.contains(i); });
          EXPECT_TRUE(found.contains(number) == is_needed || (!is_needed && portion.grid() != tiles[0].grid()));
        }
      }
    }
  }
}

TEST_F(Portions, OfAnyKindRestoreFromThoseOfAnyOther) {
  const Shape whole{2, {5, 4}};
  const std::vector<std::vector<Portion>> layouts{{{whole, {2}, {2, {1, 4}}}, {whole, {2, {1, 0}}, {2, {4, 4}}}},
                                                  {{whole, {2}, {2, {5, 3}}}, {whole, {2, {0, 3}}, {2, {5, 1}}}},
                                                  {{whole, {1}, {1, {7}}}, {whole, {1, {7}}, {1, {13}}}},
                                                  {{whole, {2}, {2, {0, 4}}}, Portion::all_of(whole)}};
  Strategy<Cpu, Threads> strategy(2);
  for (const std::vector<Portion>& layout : layouts) {
    Rows saved;
    for (const int rank : {0, 1}) saved.add("w", layout[rank], rank);
    checkpoints.save(strategy, 1, entry("m", saved.fill(1)));
    test::expect_error([&] { checkpoints.save(2, entry("m", saved)); }, {"m.w", "replica 1", "Pass its strategy"});
    for (const std::vector<Portion>& other : layouts) {
      for (const Portion& portion : other) {
        Rows one;
        one.add("w", portion, 0);
        EXPECT_EQ(checkpoints.restore(entry("m", one.fill(0))), 1);
        one.expect(1);
      }
    }
  }
}

TEST_F(Portions, UnevenAndEmptyOnesLoadFromAFile) {
  io::save_safetensors(
      file,
      Arrays{{"table", whole_of({2, {23, 3}}, 1)}, {"stage", whole_of({2, {4, 2}}, 1)}, {"scale", whole_of({}, 1)}});
  for (int rank = 0; rank < 5; ++rank) {
    Rows own = Rows::uneven(rank, 1, 5).fill(0);
    io::load_safetensors(file, own);
    own.expect(1);
  }
}

TEST_F(Portions, OfSeveralReplicasShareAnEntryThatIsSplit) {
  const Shape whole{1, {4}};
  const io::Mapping rules{{.leaf = "q", .from = {"qk"}, .split = 0}, {.leaf = "k", .from = {"qk"}, .split = 0}};
  io::save_safetensors(file, Arrays{{"q", whole_of(whole, 1)}, {"k", whole_of(whole, 1)}}, {}, rules);
  Rows halves;
  for (const char* path : {"q", "k"}) {
    for (const int rank : {0, 1}) halves.add(path, {whole, {1, {2 * Index{rank}}}, {1, {2}}}, rank);
  }
  io::load_safetensors(file, halves.fill(0), {.rules = rules});
  halves.expect(1);
}

/// One leaf of 48 MiB, of which a process holds a sixteenth.
struct PeakMemory : Portions {
  static constexpr Shape whole{2, {4096, 3072}};
  static constexpr std::int64_t mib = 1 << 20;
  static constexpr std::int64_t allowance = 12 * mib;

  /// How far `work` takes the resident memory above what it is now.
  static std::int64_t growth(FunctionRef<void()> work) {
    std::ofstream("/proc/self/clear_refs") << "5";
    const std::int64_t before = test::process_bytes("VmRSS:");
    work();
    return test::process_bytes("VmHWM:") - before;
  }

  static std::vector<Rows> parts() {
    std::vector<Rows> both(2);
    both[0].add("w", {whole, {2, {512, 0}}, {2, {256, 3072}}}, 0);
    both[1].add("w", {whole, {2, {0, 192}}, {2, {4096, 192}}}, 0);
    return both;
  }
};

TEST_F(PeakMemory, OfSavingPruningAndRestoring) {
  const Arrays model{{"w", whole_of(whole, 1)}};
  for (const int step : {1, 2}) checkpoints.save(step, entry("m", model));
  EXPECT_LT(growth([&] { checkpoints.save(3, entry("m", model)); }), allowance);
  const auto in_background = [&] {
    checkpoints.save_in_background(4, entry("m", model));
    checkpoints.wait();
  };
  EXPECT_LT(growth(in_background), 48 * mib + allowance);
  EXPECT_LT(growth(in_background), allowance) << "the snapshot's memory is used again";
  for (Rows& part : parts()) {
    part.fill(0);
    EXPECT_LT(growth([&] { checkpoints.restore(entry("m", part)); }), allowance);
    part.expect(1);
  }
}

TEST_F(PeakMemory, OfLoadingAFileInEitherOrderOfAxes) {
  for (const io::Mapping& rules : {io::Mapping{}, io::Mapping{{.leaf = "w", .permute = {1, 0}}}}) {
    io::save_safetensors(file, Arrays{{"w", whole_of(whole, 1)}}, {}, rules);
    for (Rows& part : parts()) {
      part.fill(0);
      EXPECT_LT(growth([&] { io::load_safetensors(file, part, {.rules = rules}); }), allowance);
      part.expect(1);
    }
  }
}

}  // namespace portions_test
