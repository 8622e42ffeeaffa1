// Turns the CUDA runtime's return codes into errors that say what to do.
#pragma once

#include <cuda_runtime.h>

#include <string_view>

#include "weft/core/error.hpp"

namespace weft::detail::cuda {

/// `doing` completes "CUDA failed while ...".
inline void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Otherwise the next check of a launch would report this again.
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    fail("there is no NVIDIA driver, or it is too old for this CUDA runtime. Install one, or use the Cpu back end");
  }
  if (status == cudaErrorNoDevice) fail("there is no GPU. Check CUDA_VISIBLE_DEVICES, or use the Cpu back end");
  fail("CUDA failed while ", doing, ": ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
}

/// For destructors, which cannot throw. A fault of the device stays set, and the next `check` reports it.
inline void check_quietly(cudaError_t status) noexcept {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

inline constexpr int max_devices = 64;

/// At least 1; with no GPU it throws.
inline int device_count() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "counting GPUs");
  if (count == 0) check(cudaErrorNoDevice, "counting GPUs");
  return count;
}

inline int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "asking for the current GPU");
  return device;
}

/// Makes a device current for as long as it lives.
class OnDevice {
 public:
  explicit OnDevice(int device) : outer_(current_device()), switched_(device != outer_) {
    if (switched_) check(cudaSetDevice(device), "selecting a GPU");
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() {
    if (switched_) check_quietly(cudaSetDevice(outer_));
  }

 private:
  int outer_;
  bool switched_;
};

}  // namespace weft::detail::cuda
