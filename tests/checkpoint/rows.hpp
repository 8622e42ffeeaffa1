// A sharded value made by hand, with any portions. Each buffer is longer than its portion.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weft/tensor/leaf_ref.hpp>

namespace test {

class Rows {
  using Index = weft::Index;
  using Shape = weft::Shape;
  using Portion = weft::detail::Portion;
  using Buffer = weft::detail::Buffer;

 public:
  Rows() = default;

  /// The portions of `count` replicas from `first` on, out of `replicas`. "table" lies in uneven blocks of rows. One
  /// replica holds all of "stage", and one the scalar "scale". `shift` rotates the portions among the replicas.
  static Rows uneven(int first, int count, int replicas, int shift = 0,
                     const weft::detail::Memory& memory = weft::detail::host_memory) {
    Rows rows;
    for (int rank = first; rank < first + count; ++rank) {
      const int place = (rank + shift) % replicas;
      const auto start = [&](Index at) { return 23 * at * at / (Index{replicas} * replicas); };
      const Index length = start(place + 1) - start(place);
      rows.add("table", {{2, {23, 3}}, {2, {start(place), 0}}, {2, {length, 3}}}, rank, memory);
      rows.add("stage", {{2, {4, 2}}, {2}, {2, {place == replicas - 1 ? 4 : 0, 2}}}, rank, memory);
      rows.add("scale", place == replicas / 2 ? Portion::all_of({}) : Portion{{}, {1}, {1}}, rank, memory);
    }
    return rows;
  }

  void add(std::string path, const Portion& portion, int rank,
           const weft::detail::Memory& memory = weft::detail::host_memory) {
    Buffer* const buffer = Buffer::allocate((portion.extent.size() + spare) * sizeof(float), memory);
    held_.push_back({std::move(path), portion, rank, buffer, {buffer, Buffer::release}});
  }

  void for_each_portion(weft::detail::PortionVisitor visit) const {
    for (const Held& held : held_)
      visit(weft::detail::portion_ref(held.path, weft::DType::f32, held.portion, held.buffer, held.rank, true));
  }

  /// Element `i` of a whole leaf.
  static float element(float x, Index i) { return x + static_cast<float>(i % 1'000'003); }

  /// Sets the elements of every leaf, or of the one at `path`. The rest of each buffer is NaN, which no scan may see.
  Rows& fill(float x, std::string_view path = "") {
    for (const Held& held : held_) {
      if (!path.empty() && held.path != path) continue;
      std::vector<float> values(held.portion.extent.size() + spare, std::numeric_limits<float>::quiet_NaN());
      held.portion.for_each_run([&](Index in_whole, Index in_portion, Index count) {
        for (Index i = 0; i < count; ++i) values[in_portion + i] = element(x, in_whole + i);
      });
      held.buffer->memory().copy(held.buffer->data(), values.data(), held.buffer->bytes());
    }
    return *this;
  }

  void expect(float x) const {
    for (const Held& held : held_) {
      std::vector<float> values(held.portion.extent.size() + spare);
      held.buffer->memory().copy(values.data(), held.buffer->data(), held.buffer->bytes());
      Index wrong = std::count_if(values.end() - spare, values.end(), [](float rest) { return !std::isnan(rest); });
      held.portion.for_each_run([&](Index in_whole, Index in_portion, Index count) {
        for (Index i = 0; i < count; ++i) wrong += values[in_portion + i] == element(x, in_whole + i) ? 0 : 1;
      });
      EXPECT_EQ(wrong, 0) << held.path << " on replica " << held.rank;
    }
  }

 private:
  static constexpr Index spare = 2;

  struct Held {
    std::string path;
    Portion portion;
    int rank;
    Buffer* buffer;
    std::shared_ptr<Buffer> owner;  ///< Copies of a `Rows` share their storage.
  };

  std::vector<Held> held_;
};

}  // namespace test
