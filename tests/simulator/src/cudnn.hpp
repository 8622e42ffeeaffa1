// What the stand-in for cuDNN computes.
#pragma once

#include <cudnn_frontend.h>

namespace weft::simulator::detail::cudnn {

using Addresses = std::unordered_map<std::int64_t, void*>;

/// With `tf32`, it rounds the inputs of a float convolution as tensor cores do.
void compute(const cudnn_frontend::graph::Graph& graph, const Addresses& addresses, bool tf32);

}  // namespace weft::simulator::detail::cudnn
