// What a tensor or an expression is during constant evaluation: a node of a graph, or a value that fills it.
//
// A traced function's graph owns its nodes, and a `Trace` only points into it: nvcc fails to destroy the elements of
// an array in constant evaluation, so a tensor in one must own nothing. A constant has no such graph to join until it
// meets an argument. Until then it is a fill value, or lives in a small graph of its own.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "weft/ops/views.hpp"

namespace weft::detail {

class Trace {
 public:
  constexpr Trace() = default;
  constexpr explicit Trace(const Var& var) : graph_(var.graph), node_(var.id) { retain(); }
  constexpr Trace(const Trace& other) : graph_(other.graph_), node_(other.node_), fill_(other.fill_) { retain(); }
  constexpr Trace& operator=(const Trace& other) {  // NOLINT(bugprone-unhandled-self-assignment): retains first
    other.retain();
    release();
    graph_ = other.graph_;
    node_ = other.node_;
    fill_ = other.fill_;
    return *this;
  }
  constexpr ~Trace() { release(); }

  /// The same as assigning `Trace(var)`, in fewer steps of constant evaluation.
  constexpr void assign(const Var& var) {
    if (var.graph->owners > 0) ++var.graph->owners;
    if (node_ >= 0 && graph_->owners > 0) release();
    graph_ = var.graph;
    node_ = var.id;
    fill_ = 0;
  }

  static constexpr Trace filled(std::int64_t encoded) {
    Trace trace;
    trace.fill_ = encoded;
    return trace;
  }

  /// Keeps the graph that an operation on these operands belongs in: the traced function's, if one of them is in it.
  static constexpr Trace home_of(std::initializer_list<const Trace*> operands) {
    for (const Trace* operand : operands) {
      if (operand->is_in_function()) return *operand;
    }
    for (const Trace* operand : operands) {
      if (operand->open_graph() != nullptr) return *operand;
    }
    auto* const constants = new Graph(7);
    constants->owners = 1;
    Trace home;
    home.graph_ = constants;
    home.node_ = 0;
    return home;
  }

  constexpr bool operator==(const Trace&) const = default;
  constexpr bool is_directly_in(const Graph* graph) const { return node_ >= 0 && graph_ == graph; }
  constexpr bool is_in_function() const { return node_ >= 0 && (graph_->owners == 0 || graph().owners == 0); }
  constexpr Graph& graph() const { return graph_->successor == nullptr ? *graph_ : *graph_->var(0).relocated().graph; }
  /// Its graph, if that is the compiled function's or a provisional one. Otherwise it is a constant, and this is null.
  constexpr Graph* open_graph() const {
    return is_in_function() || (node_ >= 0 && graph().is_provisional()) ? &graph() : nullptr;
  }

  /// Its node in `home`, added if it has none there. If either graph is provisional, the two become one.
  constexpr Var in(Graph& home, DType type, const Shape& shape) const {
    if (home.successor != nullptr) return in(*home.successor, type, shape);
    if (node_ < 0) return build::broadcast(home.encoded_constant(type, fill_), shape);
    if (graph_ == &home) return {{}, graph_, node_};
    const Var own = graph_->var(node_).relocated();
    if (own.graph == &home) return own;
    if (own.graph->is_provisional()) {
      home.absorb(*own.graph);
    } else if (own.graph->owners == 0) {
      own.graph->absorb(home);
    } else {
      return home.import(own);
    }
    return own.relocated();
  }

 private:
  constexpr void retain() const {
    if (WEFT_TRACING && node_ >= 0 && graph_->owners > 0) ++graph_->owners;
  }
  constexpr void release() {
    if (!WEFT_TRACING || node_ < 0) return;
    for (Graph* graph = graph_; graph != nullptr && graph->owners > 0 && --graph->owners == 0;) {
      const Graph* const unused = graph;
      graph = graph->successor;
      delete unused;
    }
  }

  Graph* graph_ = nullptr;
  int node_ = -1;
  std::int64_t fill_ = 0;
};

}  // namespace weft::detail
