// Expression templates. An expression's type is its program; its value is the tensors and numbers that it reads.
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

/// An expression holds a copy of a tensor on the host of up to this size, which is quicker than counting a reference.
inline constexpr Index most_copied_bytes = 512;

using InputWord = std::uint64_t;

/// One input of an expression at run time: a share of a tensor's buffer, or else a value in the expression's own words.
struct Input {
  Buffer* buffer;
  int words;  ///< That are set aside for it.
  bool is_number;
};

/// The inputs of an expression, and its words.
template <class Inputs, class Words>
struct InputsAt {
  Inputs* inputs;
  Words* words;
};

using HeldInputs = InputsAt<const Input, const InputWord>;
using NextInput = InputsAt<Input, InputWord>;

/// A program that is its one input.
template <class T, Index... Dims>
struct Leaf {
  static constexpr int inputs = 1;
  static constexpr int nodes = 1;
  static constexpr Index bytes = (Index{sizeof(T)} * ... * Dims);
  static constexpr bool is_small = bytes <= most_copied_bytes;
  static constexpr int words = is_small ? static_cast<int>(ceil_div(bytes, sizeof(InputWord))) : 0;

  static constexpr Var lower(Graph& graph, int binding) {
    return graph.argument(binding, dtype_of<T>, Extents<Dims...>::shape);
  }

  /// Copies in the pieces that were written. A load that spans several recent stores has to wait for them all.
  WEFT_HOST_INLINE static void copy(HeldInputs& from, NextInput& to) {
    *to.inputs++ = {from.inputs->buffer, words, from.inputs->is_number};
    ++from.inputs;
    std::memcpy(std::exchange(to.words, to.words + words), std::exchange(from.words, from.words + words),
                words * sizeof(InputWord));
  }

  /// Lists where each input's copy is.
  WEFT_HOST_INLINE static void locate(const InputWord*& first, void**& addresses) {
    *addresses++ = const_cast<InputWord*>(std::exchange(first, first + words));
  }
};

/// A program that hands the results of its operands to `Rule::lower`.
template <class Rule, class... Programs>
struct Call {
  static constexpr int inputs = (0 + ... + Programs::inputs);
  static constexpr int nodes = (1 + ... + Programs::nodes);
  static constexpr bool is_small = (Programs::is_small && ...);
  static constexpr int words = (0 + ... + Programs::words);

  static constexpr Var lower(Graph& graph, [[maybe_unused]] int binding) {
    const Var operands[] = {Programs::lower(graph, std::exchange(binding, binding + Programs::inputs))..., Var{}};
    return lower(graph, operands, std::index_sequence_for<Programs...>{});
  }

  template <std::size_t... I>
  static constexpr Var lower(Graph& graph, [[maybe_unused]] const Var* operands, std::index_sequence<I...> /*each*/) {
    return Rule::lower(graph, operands[I]...);
  }

  WEFT_HOST_INLINE static void copy([[maybe_unused]] HeldInputs& from, [[maybe_unused]] NextInput& to) {
    (Programs::copy(from, to), ...);
  }

  WEFT_HOST_INLINE static void locate([[maybe_unused]] const InputWord*& first, [[maybe_unused]] void**& addresses) {
    (Programs::locate(first, addresses), ...);
  }
};

/// Whether any input is a share of a buffer. Where the compiler can see that none is, an expression costs no call.
template <class Program>
WEFT_HOST_INLINE bool shares_any(const Input* inputs) {
  bool any = !Program::is_small;
  WEFT_HOST_UNROLL
  for (int i = 0; Program::is_small && i < Program::inputs; ++i) any = any || inputs[i].buffer != nullptr;
  return any;
}

[[gnu::noinline]] inline void retain_inputs(const Input* inputs, int count) {
  for (int i = 0; i < count; ++i) {
    if (inputs[i].buffer != nullptr) inputs[i].buffer->retain();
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
  WEFT_HOST_INLINE static void share(const X& x, NextInput& to) {
    x.share(to);
  }
  template <class X>
  static HeldInputs inputs(const X& x) {
    return {x.inputs_, x.words_};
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
    detail::NextInput next{inputs_, words_};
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
    if (!WEFT_TRACING && detail::shares_any<P>(inputs_)) detail::release_inputs(inputs_, P::inputs);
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
      [[maybe_unused]] detail::NextInput next{inputs_, words_};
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
    inputs_[0] = {nullptr, 1, true};
    words_[0] = 0;
    std::memcpy(words_, &value, sizeof value);
  }

  void share(detail::NextInput& to) const {
    detail::HeldInputs held{inputs_, words_};
    P::copy(held, to);
    if (detail::shares_any<P>(inputs_)) detail::retain_inputs(inputs_, P::inputs);
  }

  detail::Trace trace_;
  // These are unused in constant evaluation.
  detail::Input inputs_[P::inputs > 0 ? P::inputs : 1];
  detail::InputWord words_[P::words > 0 ? P::words : 1];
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
