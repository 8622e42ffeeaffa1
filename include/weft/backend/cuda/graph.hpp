// Captures what is put on a stream as a CUDA graph.
#pragma once

#include <shared_mutex>

#include "weft/core/function_ref.hpp"
#include "weft/runtime/cuda/device_stream.hpp"

namespace weft::detail::cuda {

using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// The capture is local to the thread, so other replicas may go on allocating meanwhile.
inline GraphExec capture(cudaStream_t stream, FunctionRef<void()> enqueue) {
  const std::shared_lock lock(DeviceStream::capture_mutex);
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting to capture a step");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    check_quietly(cudaStreamEndCapture(stream, &graph));  // The stream is unusable until then.
    const Owned<cudaGraph_t, cudaGraphDestroy> discarded(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "capturing a step");
  const Owned<cudaGraph_t, cudaGraphDestroy> captured(graph);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph, 0), "instantiating a step's graph");
  return GraphExec(executable);
}

}  // namespace weft::detail::cuda
