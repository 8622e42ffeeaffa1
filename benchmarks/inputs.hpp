// The back end that the workloads are built for, and tensors on it filled with the inputs that the peers use.
#pragma once

#include <cstdint>
#include <vector>
#include <weft/span.hpp>

#ifdef WEFT_BENCHMARK_CUDA
#include <weft/cuda.hpp>
#else
#include <weft/weft.hpp>
#endif

#include "harness.hpp"

namespace bench {

using namespace weft;

#ifdef WEFT_BENCHMARK_CUDA
using Backend = Cuda;
inline Device device() { return gpu(); }
#else
using Backend = Cpu;
inline Device device() { return host; }
#endif

inline void wait_for_device() { synchronize(device()); }

template <Index... Dims>
Tensor<float, Dims...> input(std::uint32_t seed, float scale = 1.f) {
  Tensor<float, Dims...> tensor;
  fill(span_of(tensor), seed, scale);
  return to(device(), tensor);
}

/// Integers from 0 to count - 1.
template <Index... Dims>
Tensor<std::int32_t, Dims...> indices(std::uint32_t seed, std::uint32_t count) {
  Tensor<std::int32_t, Dims...> tensor;
  fill_labels(span_of(tensor), seed, count);
  return to(device(), tensor);
}

/// Of the leaves of a tree on the host, laid end to end.
Digest digest_of(const auto& tree) {
  std::vector<float> all;
  const auto append = [&](const auto& leaf) {
    for (const auto& value : span_of(leaf)) all.push_back(static_cast<float>(value));
  };
  for_each_leaf(append, tree);
  return digest(all);
}

/// Compiles `f`, to time it on these arguments.
template <class F, class... Args>
Trial function_trial(F f, const Args&... arguments) {
  const auto compiled = compile<Backend>(f);
  return {[=] { benchmark::DoNotOptimize(compiled(arguments...)); }, digest_of(to(host, compiled(arguments...))),
          explain(compiled, arguments...).workspace_bytes, wait_for_device};
}

/// To time `step`, which updates some of these arguments and returns the loss.
template <std::size_t CheckedSteps = 10>
Trial step_trial(auto step, auto... arguments) {
  const Index workspace_bytes = explain(step, arguments...).workspace_bytes;
  return training_trial<CheckedSteps>([=]() mutable { return step(arguments...); }, workspace_bytes, wait_for_device);
}

}  // namespace bench
