// Gives the code that depends on the vector width different symbols for each width.
//
// Sources of one program may differ in it: nvcc's host code is scalar, whatever the others' `-march`. The linker would
// otherwise take some of a kernel's functions from one source and some from another.
#pragma once

#include <Eigen/Core>

#if defined(EIGEN_VECTORIZE_AVX512)
#define WEFT_VECTOR_WIDTH bits512
#elif defined(EIGEN_VECTORIZE_AVX)
#define WEFT_VECTOR_WIDTH bits256
#elif defined(EIGEN_VECTORIZE)
#define WEFT_VECTOR_WIDTH bits128
#else
#define WEFT_VECTOR_WIDTH unvectorized
#endif

namespace weft::detail {  // NOLINT(modernize-concat-nested-namespaces)
inline namespace WEFT_VECTOR_WIDTH {

// Wherever `weft::detail::simd` or `weft::detail::cpu` is opened after this, it is one of these.
namespace simd {}
namespace cpu {}

}  // namespace WEFT_VECTOR_WIDTH
}  // namespace weft::detail

#undef WEFT_VECTOR_WIDTH
