// The kernels that the transport needs: a function of each element, a division, and a transpose.
#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/comm/device_arrays.hpp"
#include "weft/runtime/cuda/handles.hpp"

namespace weft::detail::nccl {

/// Launches a kernel whose threads stride over `count` elements, which is its last parameter.
template <class Kernel, class... Arguments>
void launch_over(Index count, cudaStream_t stream, Kernel* kernel, const Arguments&... arguments) {
  constexpr int threads = 256;
  constexpr Index max_blocks = 4096;
  if (count == 0) return;
  cuda::launch(kernel, std::min(ceil_div(count, threads), Index{max_blocks}), threads, stream, arguments..., count);
}

template <class F, class From, class To>
__global__ void transform_kernel(const From* from, To* to, Index count) {
  const Index stride = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) to[i] = F{}(from[i]);
}

template <class F, class From, class To = From>
void load_transform() {
  cuda::load_kernel(transform_kernel<F, From, To>);
}

/// `from` and `to` are the same, or do not overlap.
template <class F, class From, class To>
void transform(const From* from, To* to, Index count, cudaStream_t stream) {
  launch_over(count, stream, transform_kernel<F, From, To>, from, to);
}

template <class T>
__global__ void divide_kernel(T* values, T divisor, Index count) {
  const Index stride = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) values[i] /= divisor;
}

/// Divides in place. `type` is `f32` or `f64`.
inline void divide(void* values, DType type, Index count, int divisor, cudaStream_t stream) {
  if (type == DType::f32) {
    launch_over(count, stream, divide_kernel<float>, static_cast<float*>(values), static_cast<float>(divisor));
  } else {
    launch_over(count, stream, divide_kernel<double>, static_cast<double*>(values), static_cast<double>(divisor));
  }
}

/// `from` is [rows, columns, run], and `to` is [columns, rows, run].
template <class Word>
__global__ void transpose_kernel(const Word* from, Word* to, Index rows, Index columns, Index run, Index count) {
  const Index stride = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    const Index row = i / run % rows;
    const Index column = i / run / rows;
    to[i] = from[(row * columns + column) * run + i % run];
  }
}

inline void transpose_runs(const void* from, void* to, const RunMatrix& matrix, cudaStream_t stream) {
  const auto in_words = [&]<class Word>(Word /*type*/) {
    constexpr Index width = sizeof(Word);
    launch_over(matrix.bytes() / width, stream, transpose_kernel<Word>, static_cast<const Word*>(from),
                static_cast<Word*>(to), matrix.rows, matrix.columns, matrix.run_bytes / width);
  };
  const auto low_bits = reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to) |
                        static_cast<std::uintptr_t>(matrix.run_bytes);
  low_bits % sizeof(std::uint32_t) == 0 ? in_words(std::uint32_t{}) : in_words(std::uint8_t{});
}

inline void load_array_kernels() {
  cuda::load_kernel(divide_kernel<float>);
  cuda::load_kernel(divide_kernel<double>);
  cuda::load_kernel(transpose_kernel<std::uint32_t>);
  cuda::load_kernel(transpose_kernel<std::uint8_t>);
}

}  // namespace weft::detail::nccl
