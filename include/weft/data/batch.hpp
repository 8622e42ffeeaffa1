// Stacks examples into the rows of a batch, matching their members by name.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>

#include "weft/core/hash.hpp"
#include "weft/tensor/runner.hpp"

namespace weft::detail {

/// The number of the member of `T` with this name, or -1.
template <class T, std::size_t I = 0>
constexpr int member_named([[maybe_unused]] std::string_view name) {
  if constexpr (I == child_count<T>()) {
    return -1;
  } else {
    return member_name<I, T> == name ? int{I} : member_named<T, I + 1>(name);
  }
}

/// The number of rows in the first leaf of a tree.
template <class Tree>
constexpr Index rows_of() {
  Index rows = 0;
  for_each_leaf([&]<class X>(const X& /*leaf*/) { rows = rows == 0 ? X::shape[0] : rows; }, default_tree<Tree>());
  return rows;
}

/// Fills a batch after `prepare`. Nothing else here allocates, or touches a device.
template <class Batch>
class Batcher {
 public:
  static_assert(std::is_aggregate_v<Batch> && leaf_count<Batch> > 0, "weft: a batch is a struct of tensors");
  static constexpr Index capacity = rows_of<Batch>();
  static constexpr int valid_member = member_named<Batch>("valid");

  /// The buffers of a batch's leaves, so that one walk of its tree serves all that need not know their types.
  [[gnu::noinline]] static std::array<Buffer**, leaf_count<Batch>> buffers_of(Batch& batch) {
    std::array<Buffer**, leaf_count<Batch>> buffers;
    std::size_t next = 0;
    for_each_leaf([&](auto& leaf) { buffers[next++] = &Internals::buffer(leaf); }, batch);
    return buffers;
  }

  /// Gives each leaf storage of its own in `memory`, with any contents.
  [[gnu::noinline]] static void prepare(Batch& batch, const Memory& memory) {
    for (Buffer** const leaf : buffers_of(batch)) overwritable(*leaf, memory);
  }

  template <class Example>
  static void put(Batch& batch, Index row, const Example& example) {
    if constexpr (knows_all_names<Example>)
      copy_row(batch, row, example, std::make_index_sequence<child_count<Batch>()>{});
  }

  /// Adds to `hasher` the members of an example that a batch takes.
  template <class Example>
  static void hash(Hasher& hasher, const Example& example) {
    if constexpr (knows_all_names<Example>)
      hash_members(hasher, example, std::make_index_sequence<child_count<Batch>()>{});
  }

  /// Marks the first `count` rows as real. The others repeat the first, if there is one, so that they stay finite.
  static void finish(Batch& batch, Index count) {
    const Index padding = capacity - count;
    if (count > 0 && padding > 0) {
      for (Buffer** const leaf : buffers_of(batch)) repeat_row(**leaf, 0, count, capacity);
    }
    if (bool* const marks = marks_of(batch)) {
      for (Index row = 0; row < capacity; ++row) marks[row] = row < count;
    }
  }

  /// Makes a finished `row` spare. It repeats row `real`, or is zeros if that is -1.
  static void make_spare(Batch& batch, Index row, Index real) {
    for (Buffer** const leaf : buffers_of(batch)) repeat_row(**leaf, real, row, row + 1);
    if (bool* const marks = marks_of(batch)) marks[row] = false;
  }

  /// The elements of `valid`, or null if there is no such member.
  static bool* marks_of([[maybe_unused]] Batch& batch) {
    if constexpr (valid_member >= 0) {
      auto& valid = child<valid_member>(batch);
      static_assert(std::is_same_v<decltype(valid), Tensor<bool, capacity>&>, "weft: `valid` is one bool for each row");
      return static_cast<bool*>(Internals::buffer(valid)->data());
    } else {
      return nullptr;
    }
  }

 private:
  static void repeat_row(const Buffer& leaf, Index source, Index first, Index last) {
    const std::size_t bytes = leaf.bytes() / capacity;
    auto* const rows = static_cast<char*>(leaf.data());
    for (Index row = first; row < last; ++row)
      source < 0 ? std::memset(rows + row * bytes, 0, bytes)
                 : std::memcpy(rows + row * bytes, rows + source * bytes, bytes);
  }

  template <class Example, std::size_t... I>
  static void hash_members(Hasher& hasher, const Example& example, std::index_sequence<I...> /*members*/) {
    (hash_member<member_named<Example>(member_name<I, Batch>)>(hasher, example), ...);
  }

  template <int Member, class Example>
  static void hash_member([[maybe_unused]] Hasher& hasher, [[maybe_unused]] const Example& example) {
    if constexpr (Member >= 0) for_each_leaf([&](const auto& one) { hash_leaf(hasher, one); }, child<Member>(example));
  }

  template <class One>
  static void hash_leaf(Hasher& hasher, const One& one) {
    if constexpr (Element<One>) {
      hasher.add_bytes(&one, sizeof one);
    } else if constexpr (Number<One>) {
      hash_leaf(hasher, static_cast<double>(one));
    } else {
      hasher.add_bytes(one.data(), One::size() * sizeof(typename One::value_type));
    }
  }

  template <class Example, std::size_t... I>
  static void copy_row(Batch& batch, Index row, const Example& example, std::index_sequence<I...> /*members*/) {
    (copy_member<I>(batch, row, example), ...);
  }

  template <std::size_t I, class Example>
  static void copy_member(Batch& batch, Index row, const Example& example) {
    constexpr int source = member_named<Example>(member_name<I, Batch>);
    if constexpr (static_cast<int>(I) == valid_member) {
      static_assert(source < 0, "weft: `valid` marks the real rows of a batch, so an example cannot have one");
    } else if constexpr (source < 0) {
      static_assert(never<Example>, "weft: each member of a batch needs a member of the same name in the example");
    } else {
      for_each_leaf([&](auto& all_rows, const auto& one) { copy_leaf(all_rows, row, one); }, child<I>(batch),
                    child<source>(example));
    }
  }

  /// An example's leaf is a tensor, or a plain number.
  template <class Rows, class One>
  static void copy_leaf(Rows& rows, Index row, const One& one) {
    using T = typename Rows::value_type;
    using Given = std::conditional_t<Number<One>, Tensor<std::conditional_t<Element<One>, One, T>>, One>;
    static_assert(Rows::shape[0] == capacity, "weft: every tensor of a batch needs the same number of rows");
    static_assert(Rows::shape.axes(1, Rows::rank) == Given::shape && std::is_same_v<T, typename Given::value_type>,
                  "weft: a batch's tensor must be the example's, with an axis of rows in front");
    T* const to = static_cast<T*>(Internals::buffer(rows)->data()) + row * Given::size();
    if constexpr (Number<One>) {
      *to = one;
    } else {
      std::memcpy(to, one.data(), One::size() * sizeof(T));
    }
  }
};

}  // namespace weft::detail
