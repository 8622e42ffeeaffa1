// What Weft needs of the compiler beyond the standard, on the host and on a GPU.
#pragma once

// These options let the compiler drop the tests for NaN and infinity, and the roundings that `exp` and `log` rely on.
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "weft: -ffast-math, -Ofast, -ffinite-math-only and -fassociative-math give wrong numbers; build without them"
#endif

/// Whether a function is being compiled, so that tensors are nodes. `std::is_constant_evaluated()` is a call, and the
/// compiler would generate code for the graph-building branch behind it before finding that branch dead.
#define WEFT_TRACING __builtin_is_constant_evaluated()

#ifdef __CUDACC__
#define WEFT_HOST_DEVICE __host__ __device__
#else
#define WEFT_HOST_DEVICE
#endif

/// Marks a part of a CPU kernel that must be inlined. nvcc does not compile it for the GPU.
#ifdef __OPTIMIZE__
#define WEFT_HOST_INLINE __attribute__((always_inline)) inline
#else
#define WEFT_HOST_INLINE inline
#endif

/// The same, for arithmetic that every back end shares.
#define WEFT_INLINE WEFT_HOST_DEVICE WEFT_HOST_INLINE

/// Precedes a short loop of a CPU kernel whose length is a constant. nvcc warns of the pragma, but passes it on.
#ifdef __NVCC__
#pragma nv_diag_suppress 1675
#endif
#define WEFT_HOST_UNROLL _Pragma("GCC unroll 32")

/// The same in code that every back end shares. A GPU's compiler unrolls short loops by itself.
#ifdef __CUDA_ARCH__
#define WEFT_SHORT_LOOP
#else
#define WEFT_SHORT_LOOP WEFT_HOST_UNROLL
#endif
