// Eigen's matrices as tensors, and tensors as Eigen's matrices, without a copy.
#pragma once

#include <Eigen/Core>
#include <type_traits>
#include <utility>

#include "weft/span.hpp"
#include "weft/tensor/foreign.hpp"

namespace weft {

/// A tensor over a matrix, array, map or block of Eigen's, which must outlive it and not be resized meanwhile. One size
/// fits a vector, and two a matrix. Throws unless the elements are contiguous and in row-major order.
template <Index... Dims, class Dense, class Plain = std::remove_cvref_t<Dense>>
  requires requires { Plain::RowsAtCompileTime; }
Tensor<typename Plain::Scalar, Dims...> eigen_view(Dense&& dense) {
  static_assert(sizeof...(Dims) == 1 || sizeof...(Dims) == 2, "weft: a vector has one size, and a matrix has two");
  static_assert((Plain::Flags & Eigen::DirectAccessBit) != 0,
                "weft: this Eigen expression has no memory of its own to view; assign it to a matrix first");
  static_assert(std::is_lvalue_reference_v<Dense> || !std::is_base_of_v<Eigen::PlainObjectBase<Plain>, Plain>,
                "weft: this matrix is a temporary, and would be gone; give it a name");
  using View = Tensor<typename Plain::Scalar, Dims...>;
  Shape shape{2, {dense.rows(), dense.cols()}};
  Shape strides{2, {dense.rowStride(), dense.colStride()}};
  if (View::rank == 1 && (dense.rows() == 1 || dense.cols() == 1)) {
    const int axis = dense.rows() == 1 ? 1 : 0;
    shape = shape.axes(axis, axis + 1);
    strides = strides.axes(axis, axis + 1);
  }
  detail::require_layout("an Eigen matrix", shape, strides, View::shape,
                         "For a column-major m, write transpose(eigen_view<Columns, Rows>(m.transpose())); "
                         "otherwise copy it to a RowMajor matrix");
  return View::view(dense.data());
}

/// An `Eigen::Map` of a tensor on the host: a column vector for one axis, and a row-major matrix for two. It lasts as
/// `data()` does, and pins a non-const tensor.
template <class X>
  requires is_tensor<std::remove_cvref_t<X>>
auto eigen_map(X&& tensor) {
  using Plain = std::remove_cvref_t<X>;
  static_assert(Plain::rank == 1 || Plain::rank == 2, "weft: a matrix has one or two axes; use eigen_tensor_map");
  // With fixed sizes, Eigen would put its temporaries on the stack.
  using Matrix = Eigen::Matrix<typename Plain::value_type, Eigen::Dynamic, Plain::rank == 1 ? 1 : Eigen::Dynamic,
                               Plain::rank == 1 ? Eigen::ColMajor : Eigen::RowMajor>;
  using Map = Eigen::Map<std::conditional_t<std::is_const_v<std::remove_reference_t<X>>, const Matrix, Matrix>>;
  return Map(span_of(std::forward<X>(tensor)).data(), Plain::shape[0], Plain::shape.size(1, Plain::rank));
}

}  // namespace weft
