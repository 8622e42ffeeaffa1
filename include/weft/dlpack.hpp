// Tensors on the host to and from NumPy, PyTorch and whatever else speaks DLPack, without a copy. Link `weft::dlpack`.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/tensor/device.hpp"
#include "weft/tensor/dlpack_exchange.hpp"

namespace weft {

/// The tensor `X` over another library's elements. It takes `managed` over, even if it throws, and calls its deleter
/// once no tensor or expression uses them. The result is read-only if `X` is const, or the producer says so.
template <class X, DlpackTensor Managed>
std::remove_const_t<X> from_dlpack(Managed* managed) {
  auto received = detail::dlpack::receive(managed);
  if (const DLDevice device = received.tensor->device;
      device.device_type != kDLCPU && device.device_type != kDLCUDAHost) {
    detail::fail("from_dlpack needs a tensor on the host, and this one is on ", detail::dlpack::describe(device),
                 ". For a CUDA GPU, use gpu_from_dlpack");
  }
  return detail::dlpack::adopt<X>(std::move(received), [](auto* elements) { return X::view(elements); });
}

/// Lends a tensor's elements until the consumer calls the deleter, which may be after the tensor has gone. A non-const
/// tensor is pinned, and each side sees the other's writes. A const one is lent read-only.
template <DlpackTensor Managed = DLManagedTensorVersioned, class X>
  requires is_tensor<std::remove_cvref_t<X>>
[[nodiscard]] Managed* to_dlpack(X&& tensor) {
  if (const Device device = device_of(tensor); device != host) {
    detail::fail("to_dlpack needs a tensor on the host, and this one is on ", device.memory().name(),
                 ". Use gpu_to_dlpack");
  }
  return detail::dlpack::lend<Managed>(tensor, {kDLCPU, 0});
}

}  // namespace weft
