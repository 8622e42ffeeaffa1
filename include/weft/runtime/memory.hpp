// Where bytes live: the host's heap, or one device's memory.
#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <string>

#include "weft/core/error.hpp"
#include "weft/runtime/huge_pages.hpp"

namespace weft {

struct Transfer {
  void* to;
  const void* from;
  std::size_t bytes;
};

namespace detail {

class Memory {
 public:
  virtual void* allocate(std::size_t bytes) const = 0;
  virtual void deallocate(void* data) const noexcept = 0;
  /// Copies within this memory, or between it and the host, after the work that a device has been given.
  virtual void copy(void* to, const void* from, std::size_t bytes) const = 0;
  /// The same, but it may leave the copy to the device. A source on the host may be changed on return.
  virtual void enqueue_copy(void* to, const void* from, std::size_t bytes) const { copy(to, from, bytes); }
  /// Waits for the work that Weft has given the device.
  virtual void synchronize() const {}
  /// Waits for the work that other code has given it.
  virtual void synchronize_foreign_work() const noexcept {}
  virtual std::string name() const = 0;

 protected:
  ~Memory() = default;
};

class HostMemory final : public Memory {
 public:
  void* allocate(std::size_t bytes) const override {
    void* data = ::operator new(bytes, cache_line, std::nothrow);
    if (data == nullptr) fail("out of host memory: could not allocate ", bytes, " bytes");
    prefer_huge_pages(data, bytes);
    return data;
  }
  void deallocate(void* data) const noexcept override { ::operator delete(data, cache_line); }
  void copy(void* to, const void* from, std::size_t bytes) const override { std::memmove(to, from, bytes); }
  std::string name() const override { return text("the host"); }

 private:
  static constexpr std::align_val_t cache_line{64};
};

inline constexpr HostMemory host_memory;

}  // namespace detail
}  // namespace weft
