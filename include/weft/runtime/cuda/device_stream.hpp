// The one stream in which all of Weft's work on a GPU is ordered, and how the host waits for it.
#pragma once

#include <array>
#include <atomic>
#include <exception>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "weft/core/function_ref.hpp"
#include "weft/runtime/cuda/handles.hpp"

namespace weft::detail::cuda {

/// One `T` for each GPU, made from the GPU's number when it is first asked for. None is ever destroyed, since a static
/// tensor may outlive any other static.
template <class T>
class PerDevice {
 public:
  static T& get(int device) {
    if (T* const known = find(device)) return *known;
    const std::scoped_lock lock(mutex);
    if (find(device) == nullptr) {
      const OnDevice selected(device);
      all[device] = new T(device);
    }
    return *find(device);
  }

  /// Null if it has not been made.
  static T* find(int device) { return all.at(device).load(); }

 private:
  static inline std::mutex mutex;
  static inline std::array<std::atomic<T*>, max_devices> all{};
};

/// A transport that waits for a stream which holds its collectives. CUDA's own waits never return if one of those is
/// stuck.
class Supervisor {
 public:
  /// Waits for an event of its GPU, on any thread. If a peer fails, or the transport reports an error, or time runs
  /// out, it aborts the collectives and throws.
  virtual void wait(cudaEvent_t event) = 0;

 protected:
  ~Supervisor() = default;
};

/// Every thread puts its steps, copies and allocations here, so no tensor needs to know what last used it.
class DeviceStream {
 public:
  explicit DeviceStream(int device) : device_(device) {}

  static DeviceStream& of(int device) { return PerDevice<DeviceStream>::get(device); }

  cudaStream_t get() const { return stream_.get(); }

  /// Waits for the work that is in the stream now.
  void synchronize() const {
    const OnDevice selected(device_);
    wait(end_of(get()));
  }

  /// `event` is of this GPU.
  void wait(const Event& event) const {
    const std::shared_lock lock(mutex_);
    supervisor_ != nullptr ? supervisor_->wait(event.get())
                           : check(cudaEventSynchronize(event.get()), "waiting for a GPU");
    const std::scoped_lock unreported_lock(unreported_mutex);
    if (unreported) std::rethrow_exception(std::exchange(unreported, nullptr));
  }

  /// Waits for each stream that may hold collectives. This must precede any call that can wait for the GPUs inside the
  /// driver, where no timeout reaches: allocating pinned memory, loading a kernel, instantiating a graph, or
  /// connecting.
  static void finish_collectives() {
    for (int device = 0; device < max_devices; ++device) {
      const DeviceStream* const stream = PerDevice<DeviceStream>::find(device);
      if (stream != nullptr && stream->supervisor() != nullptr) stream->synchronize();
    }
  }

  /// For destructors: makes a call that waits for a whole GPU, once no collective is running and no thread is
  /// capturing. If a collective fails, the call is left out. The next wait on any GPU throws that error, or the call's
  /// own.
  static void call_when_quiet(FunctionRef<void()> call) noexcept {
    try {
      finish_collectives();
      const std::scoped_lock lock(capture_mutex);
      call();
    } catch (...) {
      const std::scoped_lock lock(unreported_mutex);
      unreported = std::current_exception();
    }
  }

  /// Makes `transport` do all waits for this stream. Call it before putting collectives in the stream. Those of another
  /// transport finish first.
  void supervise(Supervisor& transport) {
    if (supervisor() == &transport) return;
    synchronize();
    const std::scoped_lock lock(mutex_);
    supervisor_ = &transport;
  }

  /// Undoes `supervise`. Call it before the transport is destroyed, once its collectives have finished.
  void dismiss(const Supervisor& transport) noexcept {
    const std::scoped_lock lock(mutex_);
    if (supervisor_ == &transport) supervisor_ = nullptr;
  }

  /// A thread holds this shared while it captures a graph, since `cudaDeviceSynchronize` would invalidate the capture.
  static inline std::shared_mutex capture_mutex;

 private:
  const Supervisor* supervisor() const {
    const std::shared_lock lock(mutex_);
    return supervisor_;
  }

  static inline std::mutex unreported_mutex;
  static inline std::exception_ptr unreported;

  int device_;
  Stream stream_ = make_stream();
  mutable std::shared_mutex mutex_;
  Supervisor* supervisor_ = nullptr;
};

}  // namespace weft::detail::cuda
