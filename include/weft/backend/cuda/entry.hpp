// What the executor knows of a GPU kernel.
#pragma once

#include "weft/backend/cuda/gemm.hpp"

namespace weft::detail::cuda {

/// How to launch one kernel. A program holds only the device code that its entries point to.
struct Entry {
  void (*launch)(const Call&) = nullptr;  ///< For a product, its epilogue.
  void (*plain_gemm)(const GemmShape&, const GemmAddresses&, cudaStream_t) = nullptr;
  void (*list)(const BatchMap&, const void**, cudaStream_t) = nullptr;
  void (*copy)(const Call&, Index bytes) = nullptr;
  void (*raise)(const Fault&) = nullptr;  ///< Throws for what a kernel that can fail has reported.
  Index (*scratch_bytes)() = nullptr;     ///< That `launch` needs for itself.
  int bundled_blocks = 0;                 ///< If it is launched as part of a `Bundle`.
};

/// Specialized, with a `launch(call, op, slots...)` or an `entry(kernel)`, by the header that includes the library.
template <class Op>
struct LibraryKernel {
  static_assert(never<Op>,
                "weft: on a GPU, matrices of more than 16 rows need cuSOLVER; include <weft/cusolver.hpp>, and link "
                "weft::cusolver");
};

/// `K` is deduced because nvcc would spell out an alias in the kernel's stub, and a program's lambda has no name.
template <class K>
constexpr Entry entry_for(K /*kernel*/) {
  if constexpr (requires { K::scratch_bytes; }) {
    return {.launch = K::launch_all, .scratch_bytes = [] { return Index{K::scratch_bytes}; }};
  } else {
    return {.launch = launch_fused<K>};
  }
}

}  // namespace weft::detail::cuda
