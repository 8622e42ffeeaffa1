// The function attributes that kernel code needs, on the host and on a GPU.
#pragma once

#ifdef __CUDACC__
#define WEFT_HOST_DEVICE __host__ __device__
#else
#define WEFT_HOST_DEVICE
#endif

/// Marks a part of a CPU kernel that must dissolve into its caller. nvcc does not compile it for the GPU.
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
