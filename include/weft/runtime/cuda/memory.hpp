// The memory of each GPU: a pool that keeps what is freed, and copies that overlap the GPU's work.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "weft/runtime/buffer.hpp"
#include "weft/runtime/cuda/copy.hpp"
#include "weft/runtime/cuda/device_stream.hpp"

namespace weft::detail::cuda {

/// Memory is allocated and freed in the order of the `DeviceStream`, so neither waits for the GPU.
class DeviceMemory final : public Memory {
 public:
  /// The pool is not the device's default one, whose settings belong to the program.
  explicit DeviceMemory(int device) : device_(device), stream_(DeviceStream::of(device)) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    check(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
    std::uint64_t kept = std::numeric_limits<std::uint64_t>::max();
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept), "creating a memory pool");
  }

  void* allocate(std::size_t bytes) const override {
    const OnDevice selected(device_);
    if (void* const data = try_allocate(bytes, stream_.get())) return data;
    std::size_t available = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&available, &total), "asking for free memory");
    fail("out of memory on ", name(), ": could not allocate ", bytes, " bytes, with ", available, " of ", total,
         " free");
  }

  void deallocate(void* data) const noexcept override { check_quietly(cudaFreeAsync(data, stream_.get())); }

  void copy(void* to, const void* from, std::size_t bytes) const override {
    for (const int device : {location_of(to), location_of(from)}) {
      if (device != on_host) DeviceStream::of(device).synchronize();
    }
    const OnDevice selected(device_);
    copy_async(to, from, bytes, cudaStreamPerThread);
    check(cudaStreamSynchronize(cudaStreamPerThread), "copying a tensor");
  }

  void enqueue_copy(void* to, const void* from, std::size_t bytes) const override {
    const int source = location_of(from);
    if (location_of(to) != device_ || (source != device_ && source != on_host)) return copy(to, from, bytes);
    const Transfer transfer{to, from, bytes};
    const OnDevice selected(device_);
    source == on_host ? upload({&transfer, 1}) : copy_async(to, from, bytes, stream_.get());
  }

  /// Copies from the host to this GPU, which must be current, and returns once the sources may be changed. Earlier
  /// steps may still be using the targets. So the bytes go to temporary device memory on a second stream, which
  /// overlaps those steps, and the main stream copies them to the targets afterwards.
  void upload(std::span<const Transfer> transfers) const {
    std::size_t total = 0;
    for (const Transfer& transfer : transfers) total += padded(transfer.bytes);
    const std::unique_ptr<char, Free> spare(static_cast<char*>(try_allocate(total, uploads_.get())), {this});
    if (spare == nullptr) {
      for (const auto& [to, from, bytes] : transfers) copy(to, from, bytes);
      return;
    }
    for (char* next = spare.get(); const auto& [to, from, bytes] : transfers) {
      copy_async(std::exchange(next, next + padded(bytes)), from, bytes, uploads_.get());
    }
    const Event arrived = end_of(uploads_.get());
    await(arrived, stream_.get());
    for (char* next = spare.get(); const auto& [to, from, bytes] : transfers) {
      copy_async(to, std::exchange(next, next + padded(bytes)), bytes, stream_.get());
    }
    stream_.wait(arrived);
  }

  void synchronize() const override { stream_.synchronize(); }

  void synchronize_foreign_work() const noexcept override {
    DeviceStream::call_when_quiet([&] {
      const OnDevice selected(device_);
      check_quietly(cudaDeviceSynchronize());
    });
  }

  std::string name() const override { return text("GPU ", device_); }

  /// Lets kernels on `peer` use this memory, if the two GPUs are connected. `cudaDeviceEnablePeerAccess` does not cover
  /// pools.
  void grant(int peer) const {
    if (peer == device_) return;
    int connected = 0;
    check(cudaDeviceCanAccessPeer(&connected, peer, device_), "asking whether two GPUs are connected");
    const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, peer}, cudaMemAccessFlagsProtReadWrite};
    if (connected == 0) return;
    check(cudaMemPoolSetAccess(pool_, &access, 1), "sharing memory with another GPU");
    pool_access[device_][peer] = true;
  }

  /// Gives back what no tensor holds.
  void trim() const {
    synchronize();
    check(cudaMemPoolTrimTo(pool_, 0), "releasing memory");
  }

 private:
  struct Free {
    const DeviceMemory* memory;
    void operator()(void* data) const noexcept { memory->deallocate(data); }
  };

  static std::size_t padded(std::size_t bytes) { return static_cast<std::size_t>(round_up(Index(bytes), 256)); }

  /// Null if there is no room.
  void* try_allocate(std::size_t bytes, cudaStream_t stream) const {
    void* data = nullptr;
    const cudaError_t status = cudaMallocFromPoolAsync(&data, std::max<std::size_t>(bytes, 1), pool_, stream);
    status == cudaErrorMemoryAllocation ? check_quietly(status) : check(status, "allocating memory");
    return status == cudaSuccess ? data : nullptr;
  }

  int device_;
  const DeviceStream& stream_;
  Stream uploads_ = make_stream();
  cudaMemPool_t pool_ = nullptr;
};

inline const DeviceMemory& memory_of(int device) {
  if (const int count = device_count(); device < 0 || device >= count) {
    fail("there is no GPU ", device, ": this process sees ", count);
  }
  return PerDevice<DeviceMemory>::get(device);
}

}  // namespace weft::detail::cuda
