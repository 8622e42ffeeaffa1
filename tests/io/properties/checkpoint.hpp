// A property of the checkpoint reader. Random bytes would stop at a checksum, so the input is a recipe for files whose
// checksums hold and whose other contents need not. An empty line starts the next shard, and other lines are:
//   NAME:SIZES   an entry of i32 with that shape, as in "weight:2,3"; with a semicolon, of u32
//   KEY=VALUE    metadata, which overrides what a save would write
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <numeric>
#include <string>
#include <vector>
#include <weft/train/checkpoints.hpp>

#include "io/properties/property.hpp"
#include "io/scratch.hpp"

namespace test::properties {

class CheckpointRecipe {
 public:
  explicit CheckpointRecipe(std::string_view recipe) {
    // There is always a shard, since an empty folder is no checkpoint.
    while (shards_.empty() || (!recipe.empty() && shards_.size() < 8)) {
      shards_.emplace_back();
      for (std::string_view lines = take_until("\n\n", recipe); !lines.empty();) add(take_until("\n", lines));
    }
  }

  /// Every element has a number of its own. These are those of each leaf, in increasing order.
  std::map<std::string, std::vector<std::int32_t>> numbers;

  void write(const std::filesystem::path& folder, std::int64_t step) const {
    for (std::int64_t number = 0; const auto& [leaves, metadata] : shards_) {
      Text file;
      std::vector<const weft::detail::LeafRef*> entries;
      for (const weft::detail::LeafRef& leaf : leaves) entries.push_back(&leaf);
      weft::detail::write_shard(file, entries, {step, number, std::ssize(shards_)}, folder.string(), metadata);
      write_file(folder / weft::detail::shard_name(number++), file.bytes);
    }
  }

 private:
  struct Shard {
    std::vector<weft::detail::LeafRef> leaves;
    weft::io::Metadata metadata;
  };

  /// An `OutputFile` that does not wait for a disk.
  struct Text {
    std::string bytes;
    std::size_t at = 0;

    void write(std::string_view more) { bytes.replace(std::exchange(at, at + more.size()), more.size(), more); }
    void write(Bytes more) { write(characters_of(more)); }
    void rewind() { at = 0; }
    static void finish() {}
  };

  void add(std::string_view line) {
    const std::size_t mark = line.find_first_of("=:;");
    if (mark == line.npos) return;
    const std::string name(line.substr(0, mark));
    std::string_view rest = line.substr(mark + 1);
    if (line[mark] == '=') return void(shards_.back().metadata.emplace(name, rest));

    weft::Shape shape;
    while (!rest.empty() && shape.rank < weft::max_rank) {
      const std::string_view digits = take_until(",", rest);
      unsigned extent = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), extent);
      shape = shape.then(extent % 5);
    }
    std::vector<std::int32_t>& elements = elements_.emplace_back(shape.size());
    for (std::int32_t& element : elements) element = next_number_++;
    numbers[name].insert(numbers[name].end(), elements.begin(), elements.end());
    shards_.back().leaves.push_back({weft::detail::join_path("m", name),
                                     line[mark] == ':' ? weft::DType::i32 : weft::DType::u32, shape, elements.data()});
  }

  std::vector<Shard> shards_;
  std::deque<std::vector<std::int32_t>> elements_;
  std::int32_t next_number_ = 0;
};

/// A restore gives each leaf every element that was written for it, once. Or else it is refused, and changes nothing.
inline bool checkpoint(Bytes input) {
  const Scratch scratch;
  const weft::train::Checkpoints checkpoints(scratch.path);
  const CheckpointRecipe recipe(characters_of(input));
  std::filesystem::create_directory(checkpoints.path_of(1));
  try {
    recipe.write(checkpoints.path_of(1), 1);
  } catch (const weft::Error&) {
    return false;
  }

  std::map<std::string, weft::Array<std::int32_t>> model;
  for (const auto& leaf : recipe.numbers) model[leaf.first] = {};
  const bool accepted = accepts("step-1", [&] { checkpoints.restore_step(1, weft::train::entry("m", model)); });
  for (const auto& [name, leaf] : std::as_const(model)) {
    std::vector<std::int32_t> found(leaf.data(), leaf.data() + leaf.size());
    std::ranges::sort(found);
    require(accepted ? found == recipe.numbers.at(name) : found.empty(), "a leaf is restored whole or not at all",
            name);
  }
  return accepted;
}

}  // namespace test::properties
