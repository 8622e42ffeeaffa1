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

#include "weft/graph/views.hpp"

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
    auto* const constants = new Graph(7);
    constants->owners = 1;
    Trace home;
    home.graph_ = constants;
    home.node_ = 0;
    return home;
  }

  constexpr bool operator==(const Trace&) const = default;
  constexpr bool is_in_function() const { return node_ >= 0 && graph_->owners == 0; }
  constexpr Graph& graph() const { return *graph_; }

  /// Its node in `graph`, added if it has none there.
  constexpr Var in(Graph& graph, DType type, const Shape& shape) const {
    if (node_ < 0) return build::broadcast(graph.encoded_constant(type, fill_), shape);
    return graph_ == &graph ? graph.var(node_) : graph.import(graph_->var(node_));
  }

 private:
  constexpr void retain() const {
    if (WEFT_TRACING && node_ >= 0 && graph_->owners > 0) ++graph_->owners;
  }
  constexpr void release() {
    if (WEFT_TRACING && node_ >= 0 && graph_->owners > 0 && --graph_->owners == 0) delete graph_;
  }

  Graph* graph_ = nullptr;
  int node_ = -1;
  std::int64_t fill_ = 0;
};

}  // namespace weft::detail
