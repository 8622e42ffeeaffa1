// Whether another library's array can be used, where it lies, as a tensor.
#pragma once

#include <string_view>

#include "weft/core/shape.hpp"

namespace weft::detail {

/// The elements between neighbours along each axis of a row-major array.
constexpr Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  for (int axis = 0; axis < shape.rank; ++axis) strides.dims[axis] = shape.size(axis + 1, shape.rank);
  return strides;
}

/// Throws unless `what`, of this `shape` and these `strides`, lies as a tensor of shape `wanted` does. `remedy` says
/// what to do about the strides.
inline void require_layout(std::string_view what, const Shape& shape, const Shape& strides, const Shape& wanted,
                           std::string_view remedy) {
  if (shape != wanted) {
    fail(what, " of shape ", to_string(shape), " cannot be a tensor of shape ", to_string(wanted));
  }
  const Shape needed = row_major_strides(shape);
  for (int axis = 0; axis < shape.rank; ++axis) {
    // No step is ever taken along an axis of one element, so libraries give it any stride.
    if (shape[axis] == 1 || strides[axis] == needed[axis]) continue;
    fail(what, " of shape ", to_string(shape), " has strides ", to_string(strides),
         ", but a tensor is row-major and contiguous, with strides ", to_string(needed), ". ", remedy);
  }
}

}  // namespace weft::detail
