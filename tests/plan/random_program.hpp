// Random graphs, with loops, calls, writes in place, `vmap`, `checkpoint` and gradients nested in each other.
#pragma once

#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "plan/interpreters.hpp"
#include "weft/bodies/call.hpp"
#include "weft/bodies/scan_batching.hpp"
#include "weft/bodies/scan_pullback.hpp"
#include "weft/bodies/scan_tangents.hpp"

namespace planning {

/// Adds random values of rank 3 to a pool. A copy that gets values of the same shapes makes the same choices.
class RandomValues {
 public:
  /// If `unrolled`, the body of each loop and call is repeated in place, which must mean the same.
  RandomValues(int seed, bool unrolled) : random_(seed), unrolled_(unrolled) {}

  Index below(Index bound) { return static_cast<Index>(random_() % bound); }

  Shape reshaped(const Shape& shape) {
    const Index outer = std::gcd(shape.size(), 1 + below(6));
    const Index middle = std::gcd(shape.size() / outer, 1 + below(6));
    return {3, {outer, middle, shape.size() / outer / middle}};
  }

  void grow(Index count) {
    for (; count > 0; --count) {
      if (const Var next = below(7) == 0 && depth_ < 2 ? nested() : simple(); next.shape().size() <= 200)
        pool.push_back(next);
    }
  }

  /// Favours recent values, which makes long chains.
  Var pick() { return pool[std::ssize(pool) - 1 - below(1 + below(std::ssize(pool)))]; }

  /// A value of the shape of `x`.
  Var pick_like(const Var& x) { return build::broadcast(pick_to_meet(x), x.shape()); }

  /// Adds the gradients of the last value's sum by the opaque nodes that the pool has from `first` on.
  void differentiate(std::size_t first, int count) {
    Backward backward(build::reduce_to(pool.back(), Reduction::sum, {}), pool[first].id, pool[first].id + count);
    for (int i = 0; i < count; ++i) pool.push_back(backward.gradient(pool[first + i]));
  }

  std::vector<Var> pool;
  Var indices;  ///< Three of them, each 0 or 1,
  Var start;    ///< and one more.

 private:
  Var pick_to_meet(const Var& x) {
    for (int attempt = 0; attempt < 10; ++attempt) {
      const Var y = pick();
      if (broadcasts_to(y.shape(), x.shape())) return y;
      if (y.shape().size() == x.shape().size()) return build::reshape(y, x.shape());
    }
    return -x;
  }

  Var simple() {
    const Var x = pick();
    const Var y = pick_to_meet(x);
    Graph& graph = *x.graph;
    const Shape shape = x.shape();
    const auto axis = static_cast<int>(below(3));
    const Index offset = below(shape[axis]);
    const Reduction reduction = below(2) == 0 ? Reduction::sum : Reduction::max;
    switch (below(20)) {
      case 0:
        return build::transpose(x, Permutation::swapping(3, axis, (axis + 1) % 3));
      case 1:
        return build::reshape(x, reshaped(shape));
      case 2:
        return build::slice(x, axis, offset, offset + 1 + below(shape[axis] - offset));
      case 3:
        return build::pad(x, axis, offset, 1);
      case 4:
        return build::concatenate(x, build::broadcast(y, shape), axis);
      case 5:
        return build::reduce(x, reduction, static_cast<AxisSet>(1 + below(7)));
      case 6:
        return x - build::reduce(x, reduction, 1U << axis);
      case 7:
        return y - build::reduce(x, reduction, 4);
      case 8:
        return build::matmul(x, build::transpose_matrices(build::broadcast(y, shape)));
      case 9:
        return where(x < y, x, y + 1);
      case 10:
        return x + (offset == 0 ? build::iota(graph, DType::f64, shape) : build::full(graph, DType::f64, shape, 2));
      case 11:
        return build::cast(build::cast(x, DType::f32) + 1, DType::f64);
      case 12:
        return y * 2;
      case 13:
      case 14:
      case 15:
      case 16:
      case 17:
        return shape[axis] > 1 ? indexed(x, build::broadcast(y, shape), axis)
                               : build::broadcast(x, shape.with(axis, 2));
      default:
        return x - y;
    }
  }

  Var indexed(const Var& x, const Var& y, int axis) {
    const Index length = x.shape()[axis];
    const Index span = 1 + below(length - 1);
    const auto rows = [&] { return build::check(indices, length, Checked::index); };
    const auto first = [&] { return build::check(start, length, Checked::start, span); };
    switch (below(5)) {
      case 0:
        return build::take(x, rows(), axis);
      case 1:
        return build::take(x, first(), axis, span);
      case 2:
        return build::scatter_add(x, build::take(y, rows(), axis), rows(), axis);
      default:
        return build::update_slice(x, build::slice(y, axis, 0, span), first(), axis);
    }
  }

  /// A generator for the inside of a function of `parameters`, which may capture anything so far.
  RandomValues inside(int seed, const Vars& parameters, Index statements) const {
    RandomValues inner = *this;
    inner.random_.seed(seed);
    ++inner.depth_;
    inner.pool.insert(inner.pool.end(), parameters.begin(), parameters.end());
    inner.grow(statements);
    return inner;
  }

  Var nested() {
    const auto seed = static_cast<int>(below(1 << 30));
    const Index statements = 1 + below(6);
    const Var x = pick();
    const Var y = pick();
    switch (below(8)) {
      case 0:
        return checkpointed(seed, statements);
      case 1:
        return mapped(x, seed, statements);
      case 2:
        return gradient(x, seed, statements);
      case 3:
        return called(x, y, seed, statements);
      default:
        return scanned(x, y, seed, statements);
    }
  }

  Var checkpointed(int seed, Index statements) const {
    Graph& graph = *start.graph;
    graph.has_checkpoints = true;
    ++graph.open_checkpoints;
    const Var result = inside(seed, {}, statements).pool.back();
    --graph.open_checkpoints;
    return build::opaque(result);
  }

  /// Over `x` and `-x`, and perhaps over where slices start.
  Var mapped(const Var& x, int seed, Index statements) {
    const Var row = build::reshape(x, Shape{1, {1}}.then(x.shape(), 0, 3));
    const Var stack = build::concatenate(row, -row, 0);
    const Var starts = build::slice(indices, 0, 0, 2);
    const Batching batching(*x.graph, 2);
    RandomValues own = *this;
    if (below(2) == 0) own.start = batching.member_of(starts);
    const Var result = own.inside(seed, {batching.member_of(stack)}, statements).pool.back();
    return build::reshape(build::reduce(batching.stacks_of({result})[0], Reduction::sum, 1), result.shape());
  }

  Var gradient(const Var& x, int seed, Index statements) const {
    RandomValues inner = inside(seed, {build::opaque(x)}, statements);
    inner.differentiate(pool.size(), 1);
    return inner.pool.back();
  }

  /// Two calls of one body, which changes its first operand in place and has one more result.
  Var called(Var x, const Var& y, int seed, Index statements) {
    const auto body = [&](const Vars& parameters) {
      RandomValues inner = inside(seed, parameters, statements);
      return Vars{inner.pick_like(parameters[0]), inner.pool.back()};
    };
    BodyTracer tracer(*x.graph);
    for (const Var& operand : {x, y}) tracer.parameter(operand.type(), operand.shape(), 0);
    const Closure closure = tracer.finish(body(tracer.parameters()));
    Var others[2];
    for (Var& other : others) {
      Vars operands{x, y};
      if (!unrolled_) operands.append(closure.captured);
      const Vars results = unrolled_ ? body(operands) : BodyCall{1}(closure.body, operands);
      x = results[0];
      other = results[1];
    }
    pool.insert(pool.end(), others, others + 2);
    return x;
  }

  /// Two carries, over the slices of a value and over where slices start.
  Var scanned(const Var& x, const Var& y, int seed, Index statements) {
    const Var source = pick();
    const Index count = std::min<Index>(source.shape()[0], 3);
    const Var stack =
        build::reshape(build::slice(source, 0, 0, count), Shape{2, {count, 1}}.then(source.shape(), 1, 3));
    const Scan loop{count, 2, 2, below(2) == 0};
    const auto step = [&](const Vars& parameters) {
      RandomValues own = *this;
      if (seed % 2 == 0) own.start = parameters[3];
      RandomValues inner = own.inside(seed, {parameters[0], parameters[2], parameters[1]}, statements);
      return Vars{inner.pick_like(parameters[0]), inner.pick_like(parameters[1]), inner.pick()};
    };
    const Vars operands{x, y, stack, build::slice(indices, 0, 0, count)};
    const Vars results = unrolled_ ? unroll(loop, operands, step) : loop(operands, step);
    const Shape each = results[2].shape();
    const Var all[] = {results[0], results[1], build::reshape(results[2], {3, {each.size(0, 2), each[2], each[3]}})};
    if (const Var other = all[below(3)]; other.shape().size() <= 200) pool.push_back(other);
    return all[below(3)];
  }

  static Vars unroll(const Scan& loop, const Vars& operands, const auto& step) {
    Vars values = operands;
    Var stack;
    for (Index run = 0; run < loop.iterations; ++run) {
      const Index i = loop.reversed ? loop.iterations - 1 - run : run;
      for (const int sliced : {2, 3}) {
        const Shape shape = operands[sliced].shape();
        values[sliced] = build::reshape(build::slice(operands[sliced], 0, i, i + 1), shape.axes(1, shape.rank));
      }
      const Vars results = step(values);
      values[0] = results[0];
      values[1] = results[1];
      const Var row = build::reshape(results[2], Shape{1, {1}}.then(results[2].shape(), 0, 3));
      stack = run == 0 ? row : loop.reversed ? build::concatenate(row, stack, 0) : build::concatenate(stack, row, 0);
    }
    return {values[0], values[1], stack};
  }

  std::minstd_rand random_;
  bool unrolled_;
  int depth_ = 0;
};

/// Three tensors and some indices go in. Two results come out, and some of the tensors are updated.
class RandomProgram {
 public:
  static constexpr int tensors = 3;
  static constexpr int arguments = tensors + 2;

  /// `layout_of(shape)` lays out each of the tensors on the `mesh`, if there is one.
  RandomProgram(int seed, bool unrolled, const MeshNames& mesh = {},
                const std::function<Sharding(const Shape&)>& layout_of = {})
      : traced{Graph(64, mesh), {.arguments = arguments}, 2}, random_(seed + 1, unrolled) {
    const Index unit = layout_of ? 2 : 1;
    const Shape shape{
        3, {1 + random_.below(3 * unit), 2 + unit * random_.below(4 - unit), 2 + unit * random_.below(4 - unit)}};
    traced.graph.has_layouts = bool(layout_of);
    for (int i = 0; i < tensors; ++i) {
      const Shape own = i < 2 ? shape : random_.reshaped(shape);
      random_.pool.push_back(argument(DType::f64, own, 9, layout_of ? layout_of(own) : Sharding{}));
    }
    random_.indices = argument(DType::i32, {1, {3}}, 2);
    random_.start = argument(DType::i32, {}, 2);
    for (Var& x : random_.pool) x = build::opaque(x);

    random_.grow(2 + random_.below(24));
    if (random_.below(3) == 0) random_.differentiate(0, tensors);
    deliver(random_.pool.back());
    deliver(random_.pick());
    for (int i = 0; i < tensors; ++i) {
      if (random_.below(2) == 0) traced.signature.outputs.push({random_.pick_like(traced.graph.var(i)).id, i});
    }
  }

  /// The bindings after a run, by the graph alone. `largest` gets the largest magnitude on the way.
  std::vector<Array> evaluate(double& largest) const {
    List<int> wanted;
    for (const Output& output : traced.signature.outputs) wanted.push(output.node);
    const GraphInterpreter graph(traced.graph, bindings, wanted);
    std::vector<Array> after = bindings;
    for (const Output& output : traced.signature.outputs) after[output.binding] = graph.values[output.node];
    largest = graph.largest;
    return after;
  }

  Traced traced;
  std::vector<Array> bindings;

 private:
  Var argument(DType type, const Shape& shape, Index bound, Sharding layout = {}) {
    for (double& element : bindings.emplace_back(shape.size())) element = static_cast<double>(random_.below(bound));
    return traced.graph.argument(
        {.value = layout.code(), .index = static_cast<int>(bindings.size()) - 1, .offset = layout.stage()}, type, shape,
        0);
  }

  void deliver(const Var& x) {
    traced.signature.outputs.push({x.id, static_cast<int>(bindings.size())});
    bindings.emplace_back(x.shape().size(), NAN);
  }

  RandomValues random_;
};

}  // namespace planning
