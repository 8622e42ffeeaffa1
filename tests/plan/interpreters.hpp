// Two slow evaluators, one of a graph and one of a plan, so that the planner can be tested without compiling kernels.
// Every element is a double. Both add in the same order, so they agree exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "weft/core/reduction.hpp"
#include "weft/plan/planner.hpp"

namespace test {

using namespace weft;
using namespace weft::detail;

using Array = std::vector<double>;

inline double apply_named(std::string_view name, double a, double b, double c) {
  if (name == "add") return a + b;
  if (name == "subtract") return a - b;
  if (name == "multiply") return a * b;
  if (name == "divide") return a / b;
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
inline void fold(std::int64_t reduction, Index position, double& total, double x) {
  total = position == 0 ? x : static_cast<Reduction>(reduction) == Reduction::sum ? total + x : std::max(total, x);
}

/// The value of every node, from coordinates alone: it knows nothing of layouts.
class GraphInterpreter {
 public:
  GraphInterpreter(const Graph& graph, const std::vector<Array>& arguments) : graph_(graph) {
    for (int id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      Array value(graph.shape(node.shape).size());
      for (Index i = 0; i < std::ssize(value); ++i) {
        value[i] = node.kind == NodeKind::argument ? arguments[node.a][i] : element(node, i);
      }
      values.push_back(value);
    }
  }

  std::vector<Array> values;

 private:
  /// Coordinates are held in a `Shape`. They broadcast.
  double read(int id, const Shape& at) const {
    const Shape& shape = graph_.shape(graph_[id].shape);
    Index position = 0;
    for (int axis = 0; axis < shape.rank; ++axis) {
      position = position * shape[axis] + (shape[axis] == 1 ? 0 : at[at.rank - shape.rank + axis]);
    }
    return values[id][position];
  }

  double element(const Node& node, Index position) const {
    const Shape& shape = graph_.shape(node.shape);
    const int x = node.inputs[0];
    const int y = node.inputs[1];
    const Shape& from = graph_.shape(graph_[x].shape);
    const auto axis = static_cast<int>(node.a);
    Shape at{shape.rank};
    for (int i = 0; i < shape.rank; ++i) at.dims[i] = position / shape.size(i + 1, shape.rank) % shape[i];
    const auto operand = [&](int i) { return i < node.arity ? read(node.inputs[i], at) : 0; };
    double total = 0;

    switch (node.kind) {
      case NodeKind::constant:
        return decoded(node.type, node.a);
      case NodeKind::iota:
        return static_cast<double>(position);
      case NodeKind::apply:
        return apply_named(node.name, operand(0), operand(1), operand(2));
      case NodeKind::broadcast:
        return operand(0);
      case NodeKind::transpose:
        return read(x, Permutation{node.a}.inverse(shape.rank)(at));
      case NodeKind::slice:
        return read(x, at.with(axis, at[axis] + node.b));
      case NodeKind::pad:
        return at[axis] < node.b || at[axis] >= node.b + from[axis] ? 0 : read(x, at.with(axis, at[axis] - node.b));
      case NodeKind::reduce: {
        const Index length = from.size(axis, static_cast<int>(node.b));
        const Index inner = from.size(static_cast<int>(node.b), from.rank);
        const Index first = position / inner * length * inner + position % inner;
        for (Index k = 0; k < length; ++k) fold(node.c, k, total, values[x][first + k * inner]);
        return total;
      }
      case NodeKind::matmul:
        for (Index k = 0; k < from[from.rank - 1]; ++k) {
          total += read(x, at.with(at.rank - 1, k)) * read(y, at.with(at.rank - 2, k));
        }
        return total;
      case NodeKind::take:  // Its indices have rank 1 here.
        return read(x, at.with(axis, static_cast<Index>(values[y][at[axis]])));
      case NodeKind::scatter:
        for (Index k = 0; k < from[axis]; ++k) {
          if (static_cast<Index>(values[y][k]) == at[axis]) total += read(x, at.with(axis, k));
        }
        return total;
      default:
        return values[x][position];
    }
  }

  const Graph& graph_;
};

/// Runs a plan on `bindings` and a workspace, reading and writing when a kernel would, so that a wrong overlap shows.
class PlanInterpreter {
 public:
  /// A kernel's lines may be taken in any order; `backwards` tries the opposite one.
  PlanInterpreter(const Plan& plan, std::vector<Array>& bindings, bool backwards)
      : plan_(plan), bindings_(bindings), workspace_(plan.workspace_bytes, NAN), backwards_(backwards) {
    for (const Launch& launch : plan.launches) {
      places_ = &plan.places[launch.first_place];
      run(plan.kernels[launch.kernel]);
    }
  }

 private:
  /// The workspace has a cell for each byte, and an element is in its first.
  double& cell(int slot, Index position) {
    const Place& place = places_[slot];
    if (position < 0 || position >= place.count) throw std::out_of_range("a kernel left its operand");
    if (place.binding != workspace_binding) return bindings_[place.binding].at(position);
    return workspace_.at(place.offset + position * size_of(place.type));
  }

  void store(int slot, Index position, double value) {
    double* const first = &cell(slot, position);
    if (places_[slot].binding == workspace_binding) std::fill_n(first, size_of(places_[slot].type), NAN);
    *first = value;
  }

  void run(const Kernel& kernel) {
    const auto [outer, length, inner] = kernel.domain;
    if (kernel.kind == KernelKind::check || kernel.kind == KernelKind::copy) {
      for (Index i = 0; i < places_[0].count; ++i) store(1, i, cell(0, i));
    } else if (kernel.kind == KernelKind::scatter) {
      for (Index i = 0; i < places_[2].count; ++i) store(2, i, 0);
      for (Index i = 0; i < places_[0].count; ++i) {
        const auto index = static_cast<Index>(cell(1, i / inner % kernel.a));
        cell(2, (i / inner / kernel.a * length + index) * inner + i % inner) += cell(0, i);
      }
    } else {
      const bool reduces = kernel.kind == KernelKind::reduction;
      const Index lines = outer * inner * (reduces ? 1 : length);
      for (Index i = 0; i < lines; ++i) run_line(kernel, backwards_ ? lines - 1 - i : i, reduces ? length : 1);
    }
  }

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
          fold(step.immediate, k, value, elements[k][step.a]);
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
      return !step.per_line && step.code != Code::matrix && (step.stage == pass || reloads);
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
    return cell(step.slot, plan_.layouts[step.layout].address(position) + further);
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
      default:
        return operand(step.a);
    }
  }

  const Plan& plan_;
  std::vector<Array>& bindings_;
  Array workspace_;
  bool backwards_;
  const Place* places_ = nullptr;
};

}  // namespace test
