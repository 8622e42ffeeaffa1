// Two slow evaluators, one of a graph and one of a plan, so that the planner can be tested without compiling kernels.
// Every element is a double. Both add in the same order, so they agree exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "weft/ops/check.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/scatter.hpp"
#include "weft/plan/planner.hpp"
#include "weft/plan/site.hpp"

namespace planning {

using namespace weft;
using namespace weft::detail;

using Array = std::vector<double>;

inline double apply_named(std::string_view name, double a, double b, double c) {
  if (name == "add") return a + b;
  if (name == "subtract") return a - b;
  if (name == "multiply") return a * b;
  if (name == "divide") return a / b;
  if (name == "floor_divide") return std::floor(a / b);
  if (name == "minimum") return std::min(a, b);
  if (name == "negate") return -a;
  if (name == "abs") return std::abs(a);
  if (name == "where") return a != 0 ? b : c;
  if (name == "equal") return a == b;
  if (name == "less") return a < b;
  if (name == "less_equal") return a <= b;
  if (name == "and") return a != 0 && b != 0;
  if (name == "or") return a != 0 || b != 0;
  if (name == "not") return a == 0;
  throw std::logic_error("the interpreters lack a primitive");
}

inline double decoded(DType type, std::int64_t word) {
  return is_float(type) ? decode<double>(word) : static_cast<double>(word);
}

/// Adds the element at `position` of a line to its `total`.
inline void fold(Reduction reduction, Index position, double& total, double x) {
  total = position == 0 ? x : reduction == Reduction::sum ? total + x : std::max(total, x);
}

/// Writes or adds each of `count` updates, as `Scatter` does. The functions take row-major positions.
inline void scatter(const Scatter& op, const Shape& table, Index count, const auto& index, const auto& update,
                    const auto& cell) {
  const Index run = op.run(table);
  for (Index i = 0; i < op.outer(table) * count * run; ++i) {
    const auto row = static_cast<Index>(index(i / run % count));
    double& target = cell((i / run / count * op.length + row) * op.inner(table) + i % run);
    target = op.replaces ? update(i) : target + update(i);
  }
}

/// The value of every node that some `wanted` ones need, from coordinates alone: it knows nothing of layouts.
class GraphInterpreter {
 public:
  GraphInterpreter(const Graph& graph, const std::vector<Array>& arguments, const List<int>& wanted)
      : values(graph.size()), graph_(graph), tuples_(graph.size()) {
    Marks live(graph);
    for (const int id : wanted) live.mark(id);
    mark_live(graph, live);
    for (int id = 0; id < graph.size(); ++id) {
      if (live[id]) evaluate(id, arguments);
      for (const double x : values[id]) largest = std::abs(x) <= largest ? largest : std::abs(x);
    }
  }

  std::vector<Array> values;
  double largest = 0;  ///< Of all the magnitudes on the way.

 private:
  void evaluate(int id, const std::vector<Array>& arguments) {
    const Node& node = graph_[id];
    if (node.kind == NodeKind::argument) {
      values[id] = arguments[node.attributes.index];
    } else if (node.kind == NodeKind::result) {
      values[id] = tuples_[node.inputs[0]][node.attributes.index];
    } else if (node.attributes.tuple) {
      tuples_[id] = run_body(node);
    } else if (node.attributes.id == Registered<Scatter>::id) {
      values[id] = run_scatter(node);
    } else {
      for (Index i = 0; i < graph_.shape(node.shape).size(); ++i) values[id].push_back(element(node, i));
    }
  }

  Array run_scatter(const Node& node) const {
    const auto op = unpack<Scatter>(graph_.instance(node).attributes);
    const Shape& shape = graph_.shape(node.shape);
    Array table = op.has_table ? values[node.inputs[0]] : Array(shape.size());
    const Array& updates = values[node.inputs[node.arity - 2]];
    const Array& indices = values[node.inputs[node.arity - 1]];
    scatter(
        op, shape, std::ssize(indices), [&](Index i) { return indices[i]; }, [&](Index i) { return updates[i]; },
        [&](Index i) -> double& { return table.at(i); });
    return table;
  }

  std::vector<Array> run_body(const Node& node) {
    const Body& body = *graph_.instance(node).body;
    const Traits& traits = graph_.instance(node).traits;
    const Index runs = std::max<Index>(traits.iterations, 1);
    std::vector<Array> parameters;
    for (int i = 0; i < node.arity; ++i) parameters.push_back(values[graph_.inputs_of(node)[i]]);
    std::vector<Array> results(body.results.size());
    for (Index run = 0; run < runs; ++run) {
      const Index iteration = traits.reversed ? runs - 1 - run : run;
      for (int i = traits.in_place; i < traits.in_place + traits.sliced; ++i) {
        const Array& stack = values[graph_.inputs_of(node)[i]];
        const Index size = std::ssize(stack) / runs;
        parameters[i].assign(stack.begin() + iteration * size, stack.begin() + (iteration + 1) * size);
      }
      const GraphInterpreter inner(body.graph, parameters, body.results);
      largest = inner.largest <= largest ? largest : inner.largest;
      for (int i = 0; i < body.results.size(); ++i) {
        const Array& value = inner.values[body.results[i]];
        if (i < traits.in_place) {
          results[i] = parameters[i] = value;
        } else {
          results[i].insert(traits.reversed ? results[i].begin() : results[i].end(), value.begin(), value.end());
        }
      }
    }
    return results;
  }

  /// Coordinates are held in a `Shape`. They broadcast.
  double read(int id, const Shape& at) const {
    const Shape& shape = graph_.shape(graph_[id].shape);
    Index position = 0;
    for (int axis = 0; axis < shape.rank; ++axis) {
      position = position * shape[axis] + (shape[axis] == 1 ? 0 : at[at.rank - shape.rank + axis]);
    }
    return values[id].at(position);
  }

  double element(const Node& node, Index position) const {
    const Shape& shape = graph_.shape(node.shape);
    const Attributes& own = node.attributes;
    const int x = node.inputs[0];
    const int y = node.inputs[1];
    const Shape& from = graph_.shape(graph_[x].shape);
    const int axis = own.axis;
    Shape at{shape.rank};
    for (int i = 0; i < shape.rank; ++i) at.dims[i] = position / shape.size(i + 1, shape.rank) % shape[i];
    const auto operand = [&](int i) { return i < node.arity ? read(node.inputs[i], at) : 0; };

    double total = 0;
    switch (node.kind) {
      case NodeKind::constant:
        return decoded(node.type, own.value);
      case NodeKind::iota:
        return static_cast<double>(position);
      case NodeKind::apply:
        return apply_named(node.name, operand(0), operand(1), operand(2));
      case NodeKind::broadcast:
        return operand(0);
      case NodeKind::transpose:
        return read(x, own.order.inverse(shape.rank)(at));
      case NodeKind::slice:
        return read(x, at.with(axis, at[axis] + own.offset));
      case NodeKind::pad:
        return at[axis] < own.offset || at[axis] >= own.offset + from[axis]
                   ? 0
                   : read(x, at.with(axis, at[axis] - own.offset));
      case NodeKind::window:
        return read(x, at.axes(0, axis).then(at[axis] * own.stride + at[axis + 1]).then(at, axis + 2, at.rank));
      case NodeKind::take: {
        if (own.span > 0) return read(x, at.with(axis, static_cast<Index>(values[y][0]) + at[axis]));
        const int end = axis + graph_.shape(graph_[y].shape).rank;
        return read(x, at.axes(0, axis).then(static_cast<Index>(read(y, at.axes(axis, end)))).then(at, end, at.rank));
      }
      case NodeKind::reduce: {
        const Index length = from.size(axis, own.end_axis);
        const Index inner = from.size(own.end_axis, from.rank);
        const Index first = position / inner * length * inner + position % inner;
        for (Index k = 0; k < length; ++k) fold(own.reduction, k, total, values[x][first + k * inner]);
        return total;
      }
      case NodeKind::operation:
        if (own.id == Registered<Check>::id) return values[x][position];
        for (Index k = 0; k < from[from.rank - 1]; ++k) {
          total += read(x, at.with(at.rank - 1, k)) * read(y, at.with(at.rank - 2, k));
        }
        return total;
      case NodeKind::cast:
      case NodeKind::reshape:
      case NodeKind::opaque:
      case NodeKind::stop_gradient:
      case NodeKind::vary:
      case NodeKind::custom:
      case NodeKind::pin:
        return values[x][position];
      case NodeKind::argument:
      case NodeKind::placeholder:
      case NodeKind::result:
        break;
    }
    throw std::logic_error("this node has no elements of its own");
  }

  const Graph& graph_;
  std::vector<std::vector<Array>> tuples_;
};

/// Runs a plan on `bindings` and a workspace, reading and writing when a kernel would, so that a wrong overlap shows.
class PlanInterpreter {
 public:
  /// A kernel's lines may be taken in any order; `backwards` tries the opposite one.
  PlanInterpreter(const Plan& plan, std::vector<Array>& bindings, bool backwards)
      : plan_(plan),
        kernels_(plan.kernels.begin(), plan.kernels.end()),
        bindings_(bindings),
        workspace_(plan.main.workspace_bytes, NAN),
        backwards_(backwards) {
    for (Kernel& kernel : kernels_) kernel.is_serial = false;
  }

  PlanView view() const {
    const auto all = [](const auto& list) { return std::span(list.begin(), list.size()); };
    return {kernels_, {},      {}, {},    all(plan_.launches), all(plan_.places), plan_.main, 0, 0, 0,
            nullptr,  nullptr, 0,  shards};
  }

  void run() {
    for_each_site(view(), view().main_launches(), [&](const Site& site) {
      const Kernel& kernel = enter(site);
      if (kernel.can_fail) before_last_check = bindings_;
      run(kernel);
    });
  }

  /// Makes the slots those of the launch at `site`.
  const Kernel& enter(const Site& site) {
    places_.clear();
    for (const Place& place : view().places_of(*site.launch)) places_.push_back(resolve(view(), site, place));
    return kernels_[site.launch->kernel];
  }

  const std::vector<Place>& places() const { return places_; }

  int shards = 1;
  std::vector<Array> before_last_check;  ///< The bindings at that moment, if there is a check.

  /// The workspace has a cell for each byte, and an element is in its first.
  double& cell(int slot, Index position) {
    const Place& place = places_[slot];
    if (position < 0 || position >= place.count) throw std::out_of_range("a kernel left its operand");
    if (place.binding != workspace_binding)
      return bindings_[place.binding].at(place.offset / size_of(place.type) + position);
    return workspace_.at(place.offset + position * size_of(place.type));
  }

  void store(int slot, Index position, double value) {
    double* const first = &cell(slot, position);
    if (places_[slot].binding == workspace_binding) std::fill_n(first, size_of(places_[slot].type), NAN);
    *first = value;
  }

  void run(const Kernel& kernel) {
    const auto [outer, length, inner] = kernel.domain;
    if (kernel.operation == Registered<Check>::id || kernel.kind == KernelKind::copy) {
      for (Index i = 0; i < places_[0].count; ++i) store(1, i, cell(0, i));
    } else if (kernel.operation == Registered<Scatter>::id) {
      const auto op = unpack<Scatter>(kernel.attributes);
      for (Index i = 0; !op.has_table && i < places_[2].count; ++i) store(2, i, 0);
      scatter(
          op, plan_.types[kernel.first_type + 2].shape, places_[1].count, [&](Index i) { return cell(1, i); },
          [&](Index i) { return cell(0, i); }, [&](Index i) -> double& { return cell(2, i); });
    } else {
      const bool reduces = kernel.kind == KernelKind::reduction;
      const Index lines = outer * inner * (reduces ? 1 : length_of_shard(length, kernel.rows, shards));
      for (Index i = 0; i < lines; ++i) run_line(kernel, backwards_ ? lines - 1 - i : i, reduces ? length : 1);
    }
  }

 private:
  void run_line(const Kernel& kernel, Index line, Index length) {
    const std::span steps(&plan_.instructions[kernel.first_instruction], kernel.instruction_count);
    const Index inner = kernel.domain.inner;
    std::vector<Array> elements(length, Array(steps.size(), NAN));
    int last_stage = 0;
    for (const Instruction& step : steps) last_stage = std::max(last_stage, step.stage);

    for (int pass = 0; pass <= last_stage; ++pass) {
      for (std::size_t s = 0; s < steps.size(); ++s) {
        const Instruction& step = steps[s];
        if (!step.per_line || step.stage != pass) continue;
        double value = step.code == Code::reduce ? 0 : evaluate(kernel, step, elements[0], line);
        for (Index k = 0; step.code == Code::reduce && k < length; ++k) {
          fold(static_cast<Reduction>(step.immediate), k, value, elements[k][step.a]);
        }
        for (Array& registers : elements) registers[s] = value;
      }
      for (Index k = 0; k < length; ++k) {
        visit(kernel, steps, pass, elements[k], (line / inner * length + k) * inner + line % inner);
      }
    }
    for (std::size_t s = 0; s < steps.size(); ++s) {
      if (steps[s].per_line && steps[s].store >= 0) store(steps[s].store, line, elements[0][s]);
    }
  }

  void visit(const Kernel& kernel, std::span<const Instruction> steps, int pass, Array& registers, Index position) {
    const auto is_due = [&](const Instruction& step) {
      const bool reloads = step.code == Code::load && (step.passes >> pass & 1) != 0;
      return !step.per_line && step.code != Code::operand && (step.stage == pass || reloads);
    };
    for (std::size_t s = 0; s < steps.size(); ++s) {
      if (!is_due(steps[s])) continue;
      if (pass > 0 && kernel.domain.inner > 1) throw std::logic_error("a column kernel has only one pass");
      registers[s] = evaluate(kernel, steps[s], registers, position);
    }
    for (std::size_t s = 0; s < steps.size(); ++s) {
      if (is_due(steps[s]) && steps[s].store >= 0) store(steps[s].store, position, registers[s]);
    }
  }

  double load(const Instruction& step, Index position, Index further = 0) {
    const Index at = plan_.layouts[step.layout].address(position) + further;
    // A reduction passes over the room of a shard's whole block, which must then be in the workspace.
    const Place& place = places_[step.slot];
    const bool is_padding = place.rows > 0 && at >= place.count && place.binding == workspace_binding;
    return is_padding ? NAN : cell(step.slot, at);
  }

  double evaluate(const Kernel& kernel, const Instruction& step, const Array& registers, Index position) {
    const auto operand = [&](int number) { return number < 0 ? 0 : registers[number]; };
    switch (step.code) {
      case Code::constant:
        return decoded(step.type, step.immediate);
      case Code::position:
        return static_cast<double>(plan_.layouts[step.layout].address(position));
      case Code::load:
        return load(step, position);
      case Code::take:
        return load(step, position, static_cast<Index>(operand(step.a)) * step.immediate);
      case Code::pad: {
        const Layout& layout = plan_.layouts[step.layout];
        const Index place = position % layout.extents[1] + layout.offset;
        return place >= 0 && place < layout.strides[0] ? load(step, position) : 0;
      }
      case Code::product: {
        const Instruction* const steps = &plan_.instructions[kernel.first_instruction];
        const Index columns = kernel.domain.inner;
        const Index row = position / columns;
        double total = 0;
        for (Index k = 0; k < step.immediate; ++k) {
          total +=
              load(steps[step.a], row * step.immediate + k) *
              load(steps[step.b], (row / kernel.domain.length * step.immediate + k) * columns + position % columns);
        }
        return total;
      }
      case Code::apply:
        return apply_named(step.name, operand(step.a), operand(step.b), operand(step.c));
      case Code::cast:
      case Code::reduce:
      case Code::operand:
        break;
    }
    return operand(step.a);
  }

  const Plan& plan_;
  std::vector<Kernel> kernels_;
  std::vector<Array>& bindings_;
  Array workspace_;
  bool backwards_;
  std::vector<Place> places_;
};

}  // namespace planning
