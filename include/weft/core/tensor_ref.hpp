// How the kernel of an operation sees its operands and results.
#pragma once

#include <type_traits>

#include "weft/core/attributes.hpp"
#include "weft/core/shape.hpp"

namespace weft {

/// The address of a row-major array, whose type gives its shape. `T` is const for an operand. It can be passed to a
/// GPU's kernel. Under `vmap` it can have up to 8 axes.
template <class T, Index... Dims>
class TensorRef {
 public:
  using Element = T;
  using value_type = std::remove_const_t<T>;  // NOLINT(readability-identifier-naming): as in the standard library

  static constexpr Shape shape{sizeof...(Dims), {Dims...}};
  static constexpr int rank = sizeof...(Dims);
  WEFT_HOST_DEVICE static constexpr Index size() { return (Index{1} * ... * Dims); }

  WEFT_HOST_DEVICE explicit TensorRef(T* elements) : elements_(elements) {}

  WEFT_HOST_DEVICE T* data() const { return elements_; }
  WEFT_HOST_DEVICE T& operator[](Index position) const { return elements_[position]; }

 private:
  T* elements_;
};

}  // namespace weft
