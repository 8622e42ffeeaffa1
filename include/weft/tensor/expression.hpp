// Expression templates. An expression's type is its program; its value is the buffers and numbers that it reads.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "weft/runtime/buffer.hpp"
#include "weft/tensor/trace.hpp"

namespace weft {

template <class T, Index... Dims>
class Tensor;

/// A `Tensor`, or an operation on tensors that has yet to be evaluated.
template <class X>
concept Expression = Symbolic<X> && requires { typename X::Program; };

namespace detail {

/// A program that is its one input.
template <class T, Index... Dims>
struct Leaf {
  static constexpr int inputs = 1;
  static constexpr int nodes = 1;

  static constexpr Var lower(Graph& graph, int binding) {
    return graph.argument(binding, dtype_of<T>, Extents<Dims...>::shape);
  }
};

/// A program that hands the results of its operands to `Rule::lower`.
template <class Rule, class... Programs>
struct Call {
  static constexpr int inputs = (0 + ... + Programs::inputs);
  static constexpr int nodes = (1 + ... + Programs::nodes);

  static constexpr Var lower(Graph& graph, [[maybe_unused]] int binding) {
    const Var operands[] = {Programs::lower(graph, std::exchange(binding, binding + Programs::inputs))..., Var{}};
    return lower(graph, operands, std::index_sequence_for<Programs...>{});
  }

  template <std::size_t... I>
  static constexpr Var lower(Graph& graph, [[maybe_unused]] const Var* operands, std::index_sequence<I...> /*each*/) {
    return Rule::lower(graph, operands[I]...);
  }
};

/// One input of an expression at run time: a share of a tensor's buffer, or else a number.
struct Input {
  Buffer* buffer;
  alignas(8) unsigned char number[8];

  void* address() const { return buffer != nullptr ? buffer->data() : const_cast<unsigned char*>(number); }
};

[[gnu::noinline]] inline void share_inputs(const Input* from, int count, Input*& to) {
  for (int i = 0; i < count; ++i, ++to) {
    *to = from[i];
    if (to->buffer != nullptr) to->buffer->retain();
  }
}

[[gnu::noinline]] inline void release_inputs(const Input* inputs, int count) noexcept {
  for (int i = 0; i < count; ++i) Buffer::release(inputs[i].buffer);
}

/// The library's way into tensors and expressions.
struct Internals {
  template <class X>
  static constexpr auto& trace(X& x) {
    return x.trace_;
  }
  template <class X>
  static constexpr Var var(const X& x, Graph& graph) {
    return x.trace_.in(graph, dtype_of<typename X::value_type>, X::shape);
  }
  template <class X>
  static void require_storage(const X& x) {
    if constexpr (std::is_same_v<X, typename X::Evaluated>) x.storage();
  }
  template <class X>
  static void share(const X& x, Input*& to) {
    x.share(to);
  }
  template <class X>
  static const Input* inputs(const X& x) {
    return x.inputs_;
  }
  template <class X>
  static auto& buffer(X& tensor) {
    tensor.storage();
    return tensor.buffer_;
  }
  template <class X, class... Args>
  static X borrow(const Args&... args) {
    return X::borrowing(args...);
  }
  template <class X, class... Args>
  static constexpr X make(Args&&... args) {
    return X(Internals{}, std::forward<Args>(args)...);
  }
};

/// Selects the constructor that fills an expression with one number.
struct Filled {};

}  // namespace detail

/// The result of an operation, evaluated when it is assigned to a `Tensor`. It keeps its operands alive and sees them
/// as they were when it was made, unless they are written through a pointer or reference that was taken earlier.
template <class P, class T, Index... Dims>
class [[nodiscard]] Expr : public Symbol {
 public:
  using Program = P;
  using value_type = T;  // NOLINT(readability-identifier-naming): as in the standard library
  using Sizes = Extents<Dims...>;
  using Evaluated = Tensor<T, Dims...>;
  static constexpr Shape shape = Sizes::shape;
  static constexpr int rank = sizeof...(Dims);

  constexpr Expr(const Expr& other) : trace_(other.trace_) {
    if (WEFT_TRACING) return;
    detail::Input* next = inputs_;
    other.share(next);
  }
  /// Name a `Tensor` to hold a value that changes.
  Expr& operator=(const Expr&) = delete;
  template <Expression X>
  constexpr Expr& operator=(const X& /*other*/) {
    static_assert(detail::never<X>, "weft: an expression cannot be assigned to; declare the variable Tensor, not auto");
    return *this;
  }
  constexpr ~Expr() {
    if (!WEFT_TRACING) detail::release_inputs(inputs_, P::inputs);
  }

  /// Evaluates an expression of one element.
  constexpr T item() const { return Evaluated(*this).item(); }
  constexpr explicit operator bool() const { return static_cast<bool>(Evaluated(*this)); }

 private:
  friend detail::Internals;

  template <class Rule, class... Xs>
  constexpr Expr(detail::Internals /*key*/, Rule /*rule*/, const Xs&... xs) {
    using detail::Internals;
    if (WEFT_TRACING) {
      const detail::Trace home = detail::Trace::home_of({&Internals::trace(xs)...});
      trace_ = detail::Trace(Rule::lower(home.graph(), Internals::var(xs, home.graph())...));
    } else {
      (Internals::require_storage(xs), ...);
      [[maybe_unused]] detail::Input* next = inputs_;
      (Internals::share(xs, next), ...);
    }
  }

  constexpr Expr(detail::Internals /*key*/, detail::Filled /*tag*/, Number auto number) {
    detail::require_fit<T>(number);
    if (WEFT_TRACING) {
      trace_ = detail::Trace::filled(detail::encode(number, dtype_of<T>));
    } else {
      hold(detail::element_from<T>(number));
    }
  }

  /// Under nvcc `half` is not a literal type, so a constexpr function cannot have one as a local.
  void hold(T value) {
    inputs_[0] = {};
    std::memcpy(inputs_[0].number, &value, sizeof value);
  }

  void share(detail::Input*& to) const { detail::share_inputs(inputs_, P::inputs, to); }

  detail::Trace trace_;
  detail::Input inputs_[P::inputs > 0 ? P::inputs : 1];  ///< Unused in constant evaluation.
};

namespace detail {

/// Past this many nodes an operation gives a `Tensor`, since a type doubles each time it is used twice.
inline constexpr int largest_expression = 32;

template <class Program, class T, Index... Dims>
auto expression_of(Extents<Dims...>) -> Expr<Program, T, Dims...>;

/// The expression `Rule` of `xs`, with elements `T` and shape `S`.
template <class Rule, class T, Shape S, class... Xs>
constexpr auto make_expression(const Xs&... xs) {
  using Program = Call<Rule, typename Xs::Program...>;
  using Result = decltype(expression_of<Program, T>(extents_of<S>()));
  if constexpr (Program::nodes > largest_expression) {
    return typename Result::Evaluated(Internals::make<Result>(Rule{}, xs...));
  } else {
    return Internals::make<Result>(Rule{}, xs...);
  }
}

/// A number as an operand with elements `T`.
template <class T>
constexpr auto scalar(Number auto number) {
  return Internals::make<Expr<Leaf<T>, T>>(Filled{}, number);
}

}  // namespace detail
}  // namespace weft
