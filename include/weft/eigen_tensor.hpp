// The tensors of Eigen's Tensor module as Weft's, and the reverse, without a copy.
#pragma once

#include <type_traits>
#include <unsupported/Eigen/CXX11/Tensor>
#include <utility>

#include "weft/span.hpp"
#include "weft/tensor/foreign.hpp"

namespace weft {
namespace detail {

template <class T>
inline constexpr bool is_eigen_tensor_map = false;
template <class Plain, int Options, template <class> class Pointer>
inline constexpr bool is_eigen_tensor_map<Eigen::TensorMap<Plain, Options, Pointer>> = true;

}  // namespace detail

/// A tensor over an `Eigen::Tensor`, `TensorFixedSize` or `TensorMap`, which must outlive it and not be resized
/// meanwhile. Throws unless the elements are in row-major order.
template <Index... Dims, class Other, class Plain = std::remove_cvref_t<Other>>
  requires requires(Plain& other) {
    Plain::NumIndices;
    other.data();
  }
Tensor<std::remove_const_t<typename Plain::Scalar>, Dims...> eigen_view(Other&& other) {
  static_assert(Plain::NumIndices == sizeof...(Dims), "weft: a view needs a size for each axis of the Eigen tensor");
  static_assert(std::is_lvalue_reference_v<Other> || detail::is_eigen_tensor_map<Plain>,
                "weft: this Eigen tensor is a temporary, and would be gone; give it a name");
  using View = Tensor<std::remove_const_t<typename Plain::Scalar>, Dims...>;
  Shape shape;
  Shape column_major_strides;
  for (int axis = 0; axis < View::rank; ++axis) {
    column_major_strides = column_major_strides.then(shape.size());
    shape = shape.then(other.dimension(axis));
  }
  const bool row_major = static_cast<int>(Plain::Layout) == Eigen::RowMajor;
  detail::require_layout("an Eigen tensor", shape, row_major ? detail::row_major_strides(shape) : column_major_strides,
                         View::shape,
                         "Make it RowMajor, or view its data() with the sizes reversed and transpose that");
  return View::view(other.data());
}

/// A row-major `Eigen::TensorMap` of a tensor on the host. It lasts as `data()` does, and pins a non-const tensor.
template <class X>
  requires is_tensor<std::remove_cvref_t<X>>
auto eigen_tensor_map(X&& tensor) {
  using Plain = std::remove_cvref_t<X>;
  using Other = Eigen::Tensor<typename Plain::value_type, Plain::rank, Eigen::RowMajor>;
  using Map = Eigen::TensorMap<std::conditional_t<std::is_const_v<std::remove_reference_t<X>>, const Other, Other>>;
  typename Other::Dimensions sizes;
  for (int axis = 0; axis < Plain::rank; ++axis) sizes[axis] = Plain::shape[axis];
  return Map(span_of(std::forward<X>(tensor)).data(), sizes);
}

}  // namespace weft
