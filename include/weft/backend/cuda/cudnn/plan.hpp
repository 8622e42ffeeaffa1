// One of cuDNN's graphs with its chosen kernels, through its front end.
#pragma once

#ifndef CUDNN_FRONTEND_SKIP_JSON_LIB
#define CUDNN_FRONTEND_SKIP_JSON_LIB  // It would bring a second copy of that library.
#endif
#include <cudnn_frontend.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "weft/core/element.hpp"
#include "weft/runtime/cuda/device_stream.hpp"

namespace weft::detail::cuda::cudnn {

namespace fe = cudnn_frontend;
using Operand = std::shared_ptr<fe::graph::Tensor_attributes>;
using Numbers = std::vector<std::int64_t>;

inline void check(cudnnStatus_t status, std::string_view doing) {
  if (status != CUDNN_STATUS_SUCCESS) fail("cuDNN failed while ", doing, ": ", cudnnGetErrorString(status));
}

inline void check(fe::error_t status, std::string_view doing) {
  if (status.is_bad())
    fail("cuDNN failed while ", doing, ": ", status.get_message(), ". Without weft::cudnn, Weft runs this by itself");
}

/// The threads of one GPU take turns with its handle.
class Handle {
 public:
  explicit Handle(int /*device*/) { check(cudnnCreate(&handle_), "starting"); }

  static Handle& of_current_device() { return PerDevice<Handle>::get(current_device()); }

  template <class F>
  void use(const F& f) {
    const std::scoped_lock lock(mutex_);
    f(handle_);
  }

 private:
  std::mutex mutex_;
  cudnnHandle_t handle_ = nullptr;
};

/// A tensor as cuDNN sees it.
struct View {
  Numbers sizes;
  Numbers strides;
  DType type;
};

/// The slots of a launch are its tensors, which it knows by their numbers.
class Plan {
 public:
  Plan() { graph.set_intermediate_data_type(fe::DataType_t::FLOAT).set_compute_data_type(fe::DataType_t::FLOAT); }

  Operand input(int slot, const View& view) {
    fe::graph::Tensor_attributes tensor;
    return graph.tensor(describe(tensor, slot, view));
  }

  void output(const Operand& tensor, int slot, const View& view) { describe(*tensor, slot, view).set_output(true); }

  /// Takes the first kernels of the heuristic that have none of the `unwanted` properties. It never times them, so that
  /// results repeat.
  void choose(const std::vector<fe::NumericalNote_t>& unwanted) {
    DeviceStream::finish_collectives();
    check(graph.validate(), "checking an operation");
    Handle::of_current_device().use(
        [&](cudnnHandle_t handle) { check(graph.build_operation_graph(handle), "describing an operation"); });
    check(graph.create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK}), "choosing a kernel");
    check(graph.deselect_numeric_notes(unwanted).check_support(), "choosing a kernel");
    check(graph.build_plans(), "building a kernel");
    check(graph.get_workspace_size(scratch_bytes_), "sizing its workspace");
  }

  Index scratch_bytes() const { return scratch_bytes_; }

  void launch(void* const* slots, void* scratch, cudaStream_t stream) const {
    std::unordered_map<std::int64_t, void*> addresses;
    for (int slot = 0; slot < slots_; ++slot) addresses[slot + 1] = slots[slot];
    Handle::of_current_device().use([&](cudnnHandle_t handle) {
      check(cudnnSetStream(handle, stream), "choosing a stream");
      check(graph.execute(handle, addresses, scratch), "launching a kernel");
    });
  }

  fe::graph::Graph graph;

 private:
  fe::graph::Tensor_attributes& describe(fe::graph::Tensor_attributes& tensor, int slot, const View& view) {
    ++slots_;
    const fe::DataType_t narrow = view.type == DType::f16 ? fe::DataType_t::HALF : fe::DataType_t::BFLOAT16;
    return tensor.set_uid(slot + 1)
        .set_dim(view.sizes)
        .set_stride(view.strides)
        .set_data_type(view.type == DType::f32 ? fe::DataType_t::FLOAT : narrow);
  }

  int slots_ = 0;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace weft::detail::cuda::cudnn
