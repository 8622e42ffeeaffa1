// Writing at positions that are known only at run time.
#pragma once

#include <string_view>

#include "weft/ops/replica.hpp"
#include "weft/ops/take.hpp"
#include "weft/simd/combine.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail {

/// Puts updates where `take` would read them. Its operands are a table, which it changes in place, the updates, and
/// checked indices. Without a table, it starts from zeros.
struct Scatter {
  static constexpr std::string_view name = "scatter";

  int axis = 0;
  Index length = 0;       ///< Of the table along that axis.
  Index span = 0;         ///< As for `take`.
  bool replaces = false;  ///< Otherwise it adds. The derivative of replacing holds only if no index repeats.
  bool has_table = false;

  /// A kernel sees a table as [outer, length, inner]. Each index starts a run of elements.
  constexpr Index outer(const Shape& table) const { return table.size(0, axis); }
  constexpr Index inner(const Shape& table) const { return table.size(axis + 1, table.rank); }
  constexpr Index run(const Shape& table) const { return inner(table) * (span > 0 ? span : 1); }

  constexpr TensorTypes results(const TensorTypes& x) const {
    if (has_table) return {x[0]};
    const Shape& updates = x[0].shape;
    const int rest = axis + (span > 0 ? 1 : x[1].shape.rank);
    return {{x[0].type, updates.axes(0, axis).then(length).then(updates, rest, updates.rank)}};
  }

  constexpr Traits traits(const TensorTypes& x) const {
    const Index written = has_table ? x[1].shape.size() : x[0].shape.size() + results(x)[0].shape.size();
    return {.in_place = has_table ? 1 : 0, .label = replaces ? "scatter" : "scatter-add", .serial_work = 2 * written};
  }

  /// For a serial kernel. Each back end has a faster one of its own.
  template <class Table>
  static constexpr Index units() {
    return 1;
  }

  template <class Fail, class Updates, class Indices, class Table>
  WEFT_INLINE void run_unit(Index /*unit*/, const Fail& /*fail*/, Updates updates, Indices indices, Table table) const {
    constexpr Shape shape = Table::shape;
    for (Index i = 0; !has_table && i < table.size(); ++i) simd::write_one(&table[i], 0);
    for (Index i = 0; i < updates.size(); ++i) {
      const Index start = i / run(shape);
      auto* const to =
          &table[(start / indices.size() * length + indices[start % indices.size()]) * inner(shape) + i % run(shape)];
      const auto update = simd::read_one(&updates[i]);
      simd::write_one(to, replaces ? update : combine<Reduction::sum>(simd::read_one(to), update));
    }
  }

  /// `table` need not exist.
  constexpr Var operator()(const Var& table, const Var& updates, const Var& checked) const {
    const Scatter op{axis, length, span, replaces, table.exists()};
    if (table.exists()) return build::result_of(*updates.graph, op, {table, updates, checked});
    return build::result_of(*updates.graph, op, {updates, checked});
  }

  constexpr void pull_back(Pullback& pullback) const {
    const Cotangent& g = pullback.cotangents[0];
    const int updates = pullback.operands.size() - 2;
    const Var indices = pullback.operands[updates + 1];
    const Shape written = pullback.operands[updates].shape();
    const auto read = [&](const Var& table) { return build::take(table, indices, axis, span); };
    const auto erase = [&](const Var& table) {
      return (*this)(table, build::full(*table.graph, table.type(), written, 0), indices);
    };
    pullback.give(updates, g.moved(read));
    if (updates > 0 && pullback.wanted[0]) pullback.give(0, replaces ? g.moved(erase) : g);
  }

  constexpr Splits splits(const TensorTypes& x) const {
    const int rank = results(x)[0].shape.rank;
    TakeLetters letters(rank, x[x.size() - 1].shape.rank, axis, span);
    const int updates_rank = x[x.size() - 2].shape.rank;
    for (int own = 0; own < x[x.size() - 1].shape.rank; ++own)
      letters.taken.set(axis + own, updates_rank, Letters::whole);
    if (replaces) letters.table.set(axis, rank, Letters::whole);
    if (has_table) return {{letters.table, letters.taken, {}}, {letters.table}};
    return {{letters.taken, {}}, {letters.table}};
  }

  /// Where the rows of the table are split, each replica adds only the updates for its own.
  constexpr Vars on_blocks(const Vars& x, const BlockPosition& position) const {
    const Var table = has_table ? x[0] : Var{};
    const Var& updates = x[x.size() - 2];
    const Var& indices = x[x.size() - 1];
    if (!position.is_split(TakeLetters::index_letter)) return {(*this)(table, updates, indices)};
    const Index rows = length / position.count(TakeLetters::index_letter);
    const LocalIndices local(indices, position.index(TakeLetters::index_letter), rows);
    const int trailing = updates.shape().rank - axis - indices.shape().rank;
    return {Scatter{axis, rows}(table, local.only_own(updates, trailing), local.indices)};
  }

  /// If the members have indices of their own, their tables are laid end to end.
  constexpr Vars batched(const Stacks& x) const {
    const int updates = x.size() - 2;
    const Var table = updates > 0 ? x.stack(0) : Var{};
    if (!x.is_stack(updates + 1))
      return {Scatter{axis + 1, length, span, replaces}(table, x.stack(updates), x[updates + 1])};

    const Var joined = Scatter{axis, x.members() * length, 0, replaces}(
        table.exists() ? build::joined_tables(table, axis) : table, build::move_axis(x.stack(updates), 0, axis),
        build::joined_indices(build::spell_out(x[updates + 1], span), length));
    return {build::split_tables(joined, axis, x.members())};
  }
};

namespace build {

/// The transpose of `take`: sums `updates` into zeros with this `length` along `axis`. Halves accumulate in float.
constexpr Var scatter(const Var& updates, const Var& checked, int axis, Index length, Index span = 0) {
  return cast(Scatter{axis, length, span}({}, widen(updates), checked), updates.type());
}

/// `table`, with `update` in place of its slice from `start` along `axis`.
constexpr Var update_slice(const Var& table, const Var& update, const Var& start, int axis) {
  return Scatter{axis, table.shape()[axis], update.shape()[axis], true}(table, update, start);
}

/// `table`, with `updates` where `take` would read. Of equal indices the last wins, and only it gets a gradient.
constexpr Var scatter_set(const Var& table, const Var& updates, const Var& checked, int axis) {
  const Index length = table.shape()[axis];
  const Var numbers = iota(*table.graph, counter_type(checked.shape().size()), checked.shape());
  Shape aligned = checked.shape();
  for (int later = axis + 1; later < table.shape().rank; ++later) aligned = aligned.then(1);
  const Var wins = reshape(take(Scatter{0, length, 0, true}({}, numbers, checked), checked, 0) == numbers, aligned);
  const Derivative of_winners = [](const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
    cotangents[0] = where(x[1], g, 0);
  };
  return Scatter{axis, length, 0, true}(table, with_derivative("last_update", of_winners, updates, updates, wins),
                                        checked);
}

/// `table`, with `updates` added. Where an index may repeat, halves are summed in float, which takes a whole table.
constexpr Var scatter_add(const Var& table, const Var& updates, const Var& checked, int axis) {
  const Index length = table.shape()[axis];
  if (table.type() == compute_type(table.type())) return Scatter{axis, length}(table, updates, checked);
  if (checked.shape().size() > 1) return table + scatter(updates, checked, axis, length);
  return Scatter{axis, length, 0, true}(table, take(table, checked, axis) + updates, checked);
}

}  // namespace build
}  // namespace weft::detail
