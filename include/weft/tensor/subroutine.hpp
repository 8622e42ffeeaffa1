// A function that is traced once and then only called, as each of a model's equal layers is.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/bodies/call.hpp"
#include "weft/tensor/frozen.hpp"
#include "weft/tensor/traced_leaves.hpp"
#include "weft/tree/without.hpp"

namespace weft::detail {

template <class T>
constexpr bool is_only_leaves();

template <class T, std::size_t... I>
constexpr bool are_only_leaves(std::index_sequence<I...> /*children*/) {
  return (is_only_leaves<ChildType<I, T>>() && ...);
}

/// Whether a `T` is certain to hold nothing but tensors, so that two of them differ only in a body's operands. A class
/// that specializes `TreeTraits` may have members that its children leave out.
template <class T>
constexpr bool is_only_leaves() {
  if constexpr (is_array<T>) {
    return is_only_leaves<typename T::value_type>();
  } else if constexpr (Record<T> && !Expression<T>) {
    return (!OptedIn<T> || is_frozen<T> || is_retyped<T>) && are_only_leaves<T>(ChildNumbers<T>{});
  } else {
    return Expression<T>;
  }
}

class Subroutine {
 public:
  constexpr explicit Subroutine(const TransformGraph& home) : home_(home) {}

  /// The same as `f(trees...)`, which may assign to the trees that are not const. Every call must pass the same `f`,
  /// with the same captured values, and trees for which `is_only_leaves` holds. `f` must have no other effect.
  template <class F, class... Trees>
  constexpr auto operator()(const F& f, Trees&... trees) {
    const TracedLeaves leaves = leaves_of(trees...);
    const Vars values = home_.vars_of(leaves);
    if (!fits(values)) {
      std::tuple<std::remove_const_t<Trees>...> copies(trees...);
      std::apply([&](auto&... own) { trace(f, values, static_cast<Trees&>(own)...); }, copies);
    }
    Evaluated<std::invoke_result_t<const F&, Trees&...>> result{};
    call(leaves, values, leaves_of(result));
    return moved_out(result);
  }

 private:
  /// A body is traced for operands that vary along certain mesh axes.
  constexpr bool fits(const Vars& values) const {
    if (closure_.body == nullptr) return false;
    const bool has_mesh = home_.get().mesh().count > 0;
    for (int i = 0; has_mesh && i < order_.size(); ++i) {
      if (values[order_[i]].varying() != closure_.body->graph[i].varying) return false;
    }
    return true;
  }

  template <class F, class... Trees>
  constexpr void trace(const F& f, const Vars& values, Trees&... copies) {
    BodyTracer tracer(home_.get());
    for (const Var& value : values) tracer.parameter(value.type(), value.shape(), value.varying());
    const TracedLeaves leaves = leaves_of(copies...);
    assign_each(leaves, tracer.parameters());
    if constexpr (std::is_void_v<std::invoke_result_t<const F&, Trees&...>>) {
      f(copies...);
      finish(tracer, leaves, {});
    } else {
      const auto returned = f(copies...);
      finish(tracer, leaves, leaves_of(returned));
    }
  }

  /// The leaves that the function assigned to come first, among both the operands and the results.
  constexpr void finish(BodyTracer& tracer, const TracedLeaves& leaves, const TracedLeaves& returned) {
    const Vars others = home_.vars_of(returned);
    const Vars after = home_.vars_of(leaves);
    Vars results;
    List<int> unchanged;
    order_ = {};
    for (int i = 0; i < after.size(); ++i) {
      const bool assigned = was_assigned(tracer.parameters()[i], after[i]);
      (assigned ? order_ : unchanged).push(i);
      if (assigned) results.push(after[i]);
    }
    in_place_ = order_.size();
    order_.append(unchanged);
    results.append(others);
    tracer.reorder(order_);
    closure_ = tracer.finish(results);
  }

  constexpr void call(const TracedLeaves& leaves, const Vars& values, const TracedLeaves& returned) const {
    Vars operands(order_.size() + closure_.captured.size());
    Var* next = operands.begin();
    for (const int leaf : order_) *next++ = values[leaf];
    for (const Var& captured : closure_.captured) *next++ = captured;
    if (values[0].graph->successor != nullptr || next[-1].graph->successor != nullptr) {
      for (Var& operand : operands) operand = operand.relocated();
    }
    const Vars results = BodyCall{in_place_}(closure_.body, operands);
    for (int i = 0; i < results.size(); ++i)
      (i < in_place_ ? leaves[order_[i]] : returned[i - in_place_]).trace->assign(results[i]);
  }

  const TransformGraph& home_;
  Closure closure_;
  List<int> order_;  ///< The leaf that each operand is.
  int in_place_ = 0;
};

}  // namespace weft::detail
