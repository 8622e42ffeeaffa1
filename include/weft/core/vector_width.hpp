// Gives the code that depends on the vector width different symbols for each width.
//
// Sources of one program may differ in it: nvcc's host code is scalar, whatever the others' `-march`. The linker would
// otherwise take some of a kernel's functions from one source and some from another.
#pragma once

#include <Eigen/Core>

namespace weft::detail {  // NOLINT(modernize-concat-nested-namespaces)

#if defined(EIGEN_VECTORIZE_AVX512)
inline namespace bits512 {
#elif defined(EIGEN_VECTORIZE_AVX)
inline namespace bits256 {
#elif defined(EIGEN_VECTORIZE)
inline namespace bits128 {
#else
inline namespace unvectorized {
#endif

// Wherever `weft::detail::simd` or `weft::detail::cpu` is opened after this, it is one of these.
namespace simd {}
namespace cpu {}

}  // The inline namespace.
}  // namespace weft::detail
