// Tensors as spans, without a copy. `Tensor::view` goes the other way.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "weft/tensor/tensor.hpp"

namespace weft {

/// The elements of a tensor on the host, in row-major order. It lasts as `data()` does, and pins a non-const tensor.
template <class X>
  requires is_tensor<std::remove_cvref_t<X>>
auto span_of(X&& tensor) {
  static_assert(std::is_lvalue_reference_v<X>, "weft: this tensor is a temporary, and would be gone; give it a name");
  constexpr auto size = static_cast<std::size_t>(std::remove_cvref_t<X>::size());
  return std::span<std::remove_pointer_t<decltype(tensor.data())>, size>(tensor.data(), size);
}

}  // namespace weft
