// Tensors written out as nested braces.
#pragma once

#include <initializer_list>

#include "weft/core/error.hpp"
#include "weft/tensor/trace.hpp"

namespace weft::detail {

template <class T, int Rank>
struct Nesting {
  using Type = std::initializer_list<typename Nesting<T, Rank - 1>::Type>;
};
/// Halves are written as floats, since they have no literals.
template <class T>
struct Nesting<T, 0> {
  using Type = Compute<T>;
};

/// Calls `f` on each number in row-major order, checking the braces against `shape`.
template <class Item, class F>
constexpr void for_each_literal(std::initializer_list<Item> items, const Shape& shape, int axis, const F& f) {
  if (static_cast<Index>(items.size()) != shape[axis]) {
    if (WEFT_TRACING) refuse("weft: the braces do not match the tensor's shape");
    fail("the braces hold ", items.size(), " items along axis ", axis, " of a tensor of shape ", to_string(shape));
  }
  for (const Item& item : items) {
    if constexpr (Number<Item>) {
      f(item);
    } else {
      for_each_literal(item, shape, axis + 1, f);
    }
  }
}

/// In a graph a literal is a chain of `where`s on the position, one for each element. That is cheap enough for the few
/// elements that people write out.
template <class Item>
constexpr Trace trace_literal(std::initializer_list<Item> items, DType type, const Shape& shape) {
  const Trace home = Trace::home_of({});
  const Var position = build::iota(home.graph(), DType::i32, shape);
  Var result = build::full(home.graph(), type, shape, 0);
  int next = 0;
  for_each_literal(items, shape, 0, [&](auto number) {
    result = where(position == next++, home.graph().constant(type, number), result);
  });
  return Trace(result);
}

}  // namespace weft::detail
