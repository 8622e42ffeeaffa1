// A plain GPU kernel for the products that cuBLASLt cannot do.
#pragma once

#include "weft/backend/cuda/gemm.hpp"

namespace weft::detail::cuda {

inline constexpr int gemm_tile = 16;
inline constexpr int gemm_threads = gemm_tile * gemm_tile;

template <class T, class Result>
__global__ void __launch_bounds__(gemm_threads) plain_gemm_kernel(GemmShape shape, const T* a, const T* b, Result* d) {
  __shared__ Compute<T> a_tile[gemm_tile][gemm_tile];
  __shared__ Compute<T> b_tile[gemm_tile][gemm_tile];
  const unsigned y = threadIdx.x / gemm_tile;
  const unsigned x = threadIdx.x % gemm_tile;
  const Index across = (shape.columns + gemm_tile - 1) / gemm_tile;
  const Index down = (shape.rows + gemm_tile - 1) / gemm_tile;
  const Index batch = blockIdx.x / (across * down);
  const Index row = blockIdx.x / across % down * gemm_tile + y;
  const Index column = blockIdx.x % across * gemm_tile + x;
  const auto element = [&](const T* matrix, const Strides& strides, Index i, Index j, bool inside) {
    return inside ? read_one(matrix + batch * strides.batch + i * strides.row + j * strides.column).raw : Compute<T>{};
  };

  Scalar<T> sum[1] = {0};
  for (Index k = 0; k < shape.depth; k += gemm_tile) {
    a_tile[y][x] = element(a, shape.a, row, k + x, row < shape.rows && k + x < shape.depth);
    b_tile[y][x] = element(b, shape.b, k + y, column, k + y < shape.depth && column < shape.columns);
    __syncthreads();
    Scalar<T> part = 0;
    for (int i = 0; i < gemm_tile; ++i) part = part + Scalar<T>(a_tile[y][i]) * Scalar<T>(b_tile[i][x]);
    sum[0] = sum[0] + part;
    __syncthreads();
  }
  if (row < shape.rows && column < shape.columns)
    write_packet(d + batch * shape.d.batch + row * shape.d.row + column, sum);
}

template <class T, class Result>
void launch_plain_gemm(const GemmShape& shape, const GemmAddresses& at, cudaStream_t stream) {
  launch(plain_gemm_kernel<T, Result>,
         shape.count * ceil_div(shape.rows, gemm_tile) * ceil_div(shape.columns, gemm_tile), gemm_threads, stream,
         shape, static_cast<const T*>(at.a), static_cast<const T*>(at.b), static_cast<Result*>(at.d));
}

}  // namespace weft::detail::cuda
