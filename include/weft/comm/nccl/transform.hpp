// The one kernel that the transport needs: a function of each element of an array.
#pragma once

#include <algorithm>

#include "weft/runtime/cuda/handles.hpp"

namespace weft::detail::nccl {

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
  constexpr int threads = 256;
  constexpr Index max_blocks = 4096;
  if (count == 0) return;
  const Index blocks = std::min(ceil_div(count, threads), Index{max_blocks});
  cuda::launch(transform_kernel<F, From, To>, blocks, threads, stream, from, to, count);
}

}  // namespace weft::detail::nccl
