// `Tensor`: storage at run time, and a node of a graph while a function is being compiled.
#pragma once

#include <concepts>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/plan/backend.hpp"
#include "weft/tensor/evaluate.hpp"
#include "weft/tensor/literal.hpp"

namespace weft {
namespace detail {

template <class To, class ToSizes, class From, class FromSizes>
constexpr bool check_assignment() {
  static_assert(std::is_same_v<ToSizes, FromSizes>,
                "weft: a tensor or a parameter takes only a value of its own shape");
  static_assert(std::is_same_v<To, From>,
                "weft: a tensor or a parameter takes only its own element type; use cast<T>(x)");
  return std::is_same_v<ToSizes, FromSizes> && std::is_same_v<To, From>;
}

}  // namespace detail

/// A row-major array of static shape, which starts as zeros and behaves as a value. Copies share storage until one is
/// written. Mutable access pins the storage: from then on it stays where it is, and copies are deep.
template <class T, Index... Dims>
class Tensor : public Symbol {
  static_assert(Element<T>, "weft: elements are float, double, half, bfloat16, bool, or integers of 8 to 64 bits");
  using Buffer = detail::Buffer;
  using Literal =
      std::initializer_list<typename detail::Nesting<T, (sizeof...(Dims) > 0 ? sizeof...(Dims) - 1 : 0)>::Type>;

 public:
  using Program = detail::Leaf<T, Dims...>;
  using value_type = T;  // NOLINT(readability-identifier-naming): as in the standard library
  using Sizes = Extents<Dims...>;
  using Evaluated = Tensor;
  static constexpr Shape shape = Sizes::shape;
  static constexpr int rank = sizeof...(Dims);
  static constexpr Index size() { return (Index{1} * ... * Dims); }

  constexpr Tensor() {
    if (!WEFT_TRACING) buffer_ = Buffer::zeros(bytes);
  }

  /// A scalar.
  template <Number N>
    requires(rank == 0)
  constexpr Tensor(N number) {
    static_assert(FloatElement<T> || std::is_integral_v<N>, "weft: an integer tensor cannot hold a float");
    detail::require_fit<T>(number);
    if (WEFT_TRACING) {
      trace_ = detail::Trace::filled(detail::encode(number, dtype_of<T>));
    } else {
      *static_cast<T*>((buffer_ = Buffer::allocate(bytes))->data()) = detail::element_from<T>(number);
    }
  }

  /// One level of braces for each axis.
  constexpr Tensor(Literal items)
    requires(rank > 0)
  {
    if (WEFT_TRACING) {
      trace_ = detail::trace_literal(items, dtype_of<T>, shape);
    } else {
      buffer_ = buffer_of(items);
    }
  }

  template <class P, class U, Index... Others>
  constexpr Tensor(const Expr<P, U, Others...>& expression) : trace_(detail::Internals::trace(expression)) {
    if constexpr (detail::check_assignment<T, Sizes, U, Extents<Others...>>()) {
      if (!WEFT_TRACING) buffer_ = detail::evaluate<P>(Cpu(), detail::Internals::inputs(expression), bytes);
    }
  }

  /// Exists to explain why it is not allowed.
  template <class U, Index... Others>
  constexpr Tensor(const Tensor<U, Others...>& /*other*/) : Tensor() {
    [[maybe_unused]] constexpr bool refused = !detail::check_assignment<T, Sizes, U, Extents<Others...>>();
  }

  constexpr Tensor(const Tensor& other) : trace_(other.trace_) {
    if (!WEFT_TRACING) buffer_ = Buffer::copy_for_tensor(other.buffer_);
  }
  /// Leaves `other` fit only to be assigned or destroyed.
  constexpr Tensor(Tensor&& other) noexcept : trace_(other.trace_) {
    if (!WEFT_TRACING) buffer_ = std::exchange(other.buffer_, nullptr);
  }

  /// A pinned tensor, and so a view, keeps its address and has the elements copied in. Only a view that is moved into
  /// another view replaces it.
  constexpr Tensor& operator=(Tensor other) & {
    if (WEFT_TRACING) {
      trace_ = other.trace_;
    } else {
      Buffer::assign(buffer_, std::exchange(other.buffer_, nullptr));
    }
    return *this;
  }
  /// A small expression of one kernel is evaluated straight into the tensor, if nothing else can see that.
  template <class P>
    requires(P::is_small && Program::is_small)
  constexpr Tensor& operator=(const Expr<P, T, Dims...>& expression) & {
    if (WEFT_TRACING) {
      trace_ = detail::Internals::trace(expression);
    } else if (!detail::try_evaluate_into<P>(buffer_, detail::Internals::inputs(expression))) {
      Buffer::assign(buffer_, detail::evaluate<P>(Cpu(), detail::Internals::inputs(expression), bytes));
    }
    return *this;
  }

  Tensor& operator=(Tensor) && = delete;  // weft: a temporary cannot be assigned to; if it is a view, name it first

  constexpr ~Tensor() {
    if (!WEFT_TRACING) Buffer::release(buffer_);
  }

  /// A tensor over the caller's memory, which must outlive it and every expression that uses it.
  static Tensor view(T* elements) { return borrowing(elements, size(), true); }
  static Tensor view(std::span<T> elements) { return borrowing(elements.data(), std::ssize(elements), true); }
  /// Writing to a view of const memory throws, so declare it `const`.
  static Tensor view(const T* elements) { return borrowing(elements, size(), false); }
  template <std::size_t Extent>
  static Tensor view(std::span<const T, Extent> elements) {
    return borrowing(elements.data(), std::ssize(elements), false);
  }

  /// The elements, in row-major order. Unless the tensor is pinned, the pointer lasts until it is next written.
  constexpr const T* data() const {
    if (WEFT_TRACING) {
      detail::refuse("weft: a compiled function cannot read or branch on a tensor; use where, slice or take");
    }
    // Unless some path could be constant, g++ rejects the whole function and never shows the line above.
    return WEFT_TRACING ? nullptr : host_elements();
  }
  constexpr T* data() { return pinned_elements(Buffer::address); }

  /// One element, with an index for each axis. Throws if one is out of range. A temporary gives it as const.
  constexpr const T& operator()(std::integral auto... indices) const& { return data()[offset_of(indices...)]; }
  constexpr T& operator()(std::integral auto... indices) & {
    return pinned_elements(Buffer::element)[offset_of(indices...)];
  }

  /// The one element, wherever the tensor lives.
  constexpr T item() const {
    static_assert(size() == 1, "weft: item() needs a tensor of one element");
    if (WEFT_TRACING) return *data();
    T element;
    storage().memory().copy(&element, storage().data(), bytes);
    return element;
  }
  constexpr explicit operator bool() const {
    static_assert(size() == 1, "weft: only a tensor of one element is true or false; use any(x) or all(x)");
    return static_cast<bool>(item());
  }

 private:
  friend detail::Internals;
  static constexpr std::size_t bytes = sizeof(T) * static_cast<std::size_t>((Index{1} * ... * Dims));

  constexpr Tensor(detail::Internals /*key*/, const detail::Var& var) : trace_(var) {
    if (!WEFT_TRACING) buffer_ = nullptr;
  }
  Tensor(detail::Internals /*key*/, Buffer* buffer) : buffer_(buffer) {}

  static Tensor borrowing(const T* elements, Index count, bool writable,
                          const detail::Memory& memory = detail::host_memory) {
    if (count != size())
      detail::fail("a view of shape ", to_string(shape), " needs ", size(), " elements, not ", count);
    if (elements == nullptr) detail::fail("a view of shape ", to_string(shape), " was given a null pointer");
    return {detail::Internals{}, Buffer::borrow(const_cast<T*>(elements), bytes, writable, memory)};
  }

  static Buffer* buffer_of(Literal items) {
    const Buffer::Reference filled(Buffer::allocate(bytes));
    T* next = static_cast<T*>(filled.buffer->data());
    detail::for_each_literal(items, shape, 0, [&](auto number) { *next++ = static_cast<T>(number); });
    return filled.buffer->retain();
  }

  static constexpr Index offset_of(auto... indices) {
    static_assert(sizeof...(indices) == rank, "weft: an element needs one index for each axis");
    return detail::position_in("a tensor", shape, {static_cast<Index>(indices)...});
  }

  const T* host_elements() const {
    const Buffer& held = storage();
    if (&held.memory() != &detail::host_memory) {
      detail::fail("the elements of a tensor on ", held.memory().name(), " cannot be read here; use to(host, tensor)");
    }
    return static_cast<const T*>(held.data());
  }

  constexpr T* pinned_elements(Buffer::Pin purpose) {
    static_cast<void>(std::as_const(*this).data());
    return WEFT_TRACING ? nullptr : static_cast<T*>(Buffer::pin(buffer_, purpose));
  }

  const Buffer& storage() const {
    const Buffer* const held = Buffer::load(buffer_);
    if (held == nullptr) detail::refuse("weft: a tensor was used after it had been moved from");
    return *held;
  }

  void share(detail::NextInput& to) const {
    const Buffer& held = *Buffer::load(buffer_);
    const bool is_copied = Program::is_small && &held.memory() == &detail::host_memory;
    if (is_copied) std::memcpy(to.words, held.data(), bytes);
    *to.inputs++ = {is_copied ? nullptr : Buffer::share_with_expression(buffer_), Program::words, false};
    to.words += Program::words;
  }

  detail::Trace trace_;
  /// Stays uninitialized in constant evaluation. That keeps a static tensor from being constant-initialized as a
  /// traced one, with no storage.
  Buffer* buffer_;
};

template <class P, class T, Index... Dims>
Tensor(const Expr<P, T, Dims...>&) -> Tensor<T, Dims...>;

namespace detail {

/// For `decltype`. An alias that took the shape would crash g++ 12.
template <class T, Index... Dims>
auto tensor_of(Extents<Dims...>) -> Tensor<T, Dims...>;

}  // namespace detail

template <class X>
inline constexpr bool is_tensor = false;
template <class T, Index... Dims>
inline constexpr bool is_tensor<Tensor<T, Dims...>> = true;

/// An expression as a tensor.
template <Expression X>
constexpr typename X::Evaluated eval(const X& x) {
  return x;
}

/// Evaluates an expression on a back end, as in `eval(Cuda{}, x + 1.f)`. Its tensors must be there, as the result is.
template <class B, class P, class T, Index... Dims>
  requires Backend<std::remove_reference_t<B>>
Tensor<T, Dims...> eval(B&& backend, const Expr<P, T, Dims...>& expression) {
  using detail::Internals;
  constexpr std::size_t bytes = sizeof(T) * Tensor<T, Dims...>::size();
  return Internals::make<Tensor<T, Dims...>>(detail::evaluate<P>(backend, Internals::inputs(expression), bytes));
}

}  // namespace weft
