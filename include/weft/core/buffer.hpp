// Reference-counted storage, and the copy-on-write and pinning rules that make tensors values.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

#include "weft/core/error.hpp"
#include "weft/core/memory.hpp"

namespace weft::detail {

/// The storage of a tensor. Tensors and expressions each hold one reference.
class Buffer {
 public:
  [[gnu::noinline]] static Buffer* allocate(std::size_t bytes, const Memory& memory = host_memory) {
    return new Buffer(memory.allocate(bytes), bytes, memory, Ownership::owned);
  }
  [[gnu::noinline]] static Buffer* zeros(std::size_t bytes) {
    Buffer* const buffer = allocate(bytes);
    std::memset(buffer->data_, 0, bytes);
    return buffer;
  }
  static Buffer* borrow(void* data, std::size_t bytes, bool writable, const Memory& memory = host_memory) {
    auto* buffer = new Buffer(data, bytes, memory, writable ? Ownership::borrowed : Ownership::read_only);
    buffer->pinned_ = true;
    return buffer;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  Buffer* retain() {
    references_.fetch_add(1, std::memory_order_relaxed);
    return this;
  }
  [[gnu::noinline]] static void release(Buffer* buffer) noexcept {
    if (buffer != nullptr && buffer->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete buffer;
  }

  void* data() const { return data_; }
  std::size_t bytes() const { return bytes_; }
  const Memory& memory() const { return *memory_; }
  bool pinned() const { return pinned_; }
  bool borrowed() const { return ownership_ != Ownership::owned; }
  bool read_only() const { return ownership_ == Ownership::read_only; }
  bool shared() const { return references_.load(std::memory_order_acquire) > 1; }

  /// Holds the owner of borrowed memory for as long as that memory is in use.
  void adopt(std::shared_ptr<void> owner) { owner_ = std::move(owner); }

  /// Keeps what `data()` now points to alive, whatever becomes of the tensor. If the buffer is not pinned, the contents
  /// stay as they are too.
  std::shared_ptr<void> lend() {
    if (!pinned_) return {retain(), release};
    // A reference would not do, since pinned storage leaves its buffer when it is written. Readers may lend at once.
    static std::mutex lending;
    const std::lock_guard lock(lending);
    if (!borrowed() && owner_ == nullptr) owner_ = std::make_shared<Allocation>(data_, *memory_);
    return owner_;
  }

  /// Readies a tensor's buffer for writes through the returned address, which is then fixed for good.
  static void* pin(Buffer*& buffer) {
    unshare(buffer);
    buffer->pinned_ = true;
    return buffer->data_;
  }

  /// Gives a tensor pinned storage of its own in `memory`. It keeps what it has, if that will do.
  [[gnu::noinline]] static void settle(Buffer*& buffer, const Memory& memory) {
    if (buffer->memory_ != &memory || buffer->borrowed()) release(std::exchange(buffer, buffer->clone(memory)));
    pin(buffer);
  }

  [[gnu::noinline]] Buffer* clone(const Memory& memory) const {
    Buffer* copy = allocate(bytes_, memory);
    copy->copy_from(*this);
    return copy;
  }

  /// The buffer for a copy of the tensor that holds `buffer`, or that has been moved from.
  [[gnu::noinline]] static Buffer* copy_for_tensor(Buffer* buffer) {
    if (buffer == nullptr) return nullptr;
    return buffer->pinned_ ? buffer->clone(*buffer->memory_) : buffer->retain();
  }

  /// Readies a tensor's buffer for a write that no other holder may see.
  static void unshare(Buffer*& buffer, bool keep_contents = true) {
    if (buffer->read_only()) fail("cannot write to a view of const memory");
    if (buffer->shared()) detach(buffer, keep_contents);
  }

  /// Gives `target` the contents of `source`, and consumes the reference to `source`.
  [[gnu::noinline]] static void assign(Buffer*& target, Buffer* source) {
    if (target == nullptr || source == nullptr || !target->pinned_) {
      release(std::exchange(target, source));
      return;
    }
    const Reference consumed{source};
    unshare(target);
    target->copy_from(*source);
  }

  /// Releases a buffer when it goes out of scope.
  struct Reference {
    Buffer* buffer;
    explicit Reference(Buffer* held) : buffer(held) {}
    Reference(const Reference&) = delete;
    Reference& operator=(const Reference&) = delete;
    ~Reference() { release(buffer); }
  };

 private:
  enum class Ownership : unsigned char { owned, borrowed, read_only };

  struct Allocation {
    void* data;
    const Memory& memory;
    Allocation(void* allocated, const Memory& source) : data(allocated), memory(source) {}
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation() { memory.deallocate(data); }
  };

  Buffer(void* data, std::size_t bytes, const Memory& memory, Ownership ownership)
      : data_(data), bytes_(bytes), memory_(&memory), ownership_(ownership) {}
  ~Buffer() {
    if (!borrowed() && owner_ == nullptr) memory_->deallocate(data_);
  }

  void copy_from(const Buffer& source) {
    (memory_ == &host_memory ? source.memory_ : memory_)->copy(data_, source.data_, bytes_);
  }

  [[gnu::noinline]] static void detach(Buffer*& buffer, bool keep_contents) {
    Buffer* own =
        keep_contents || buffer->pinned_ ? buffer->clone(*buffer->memory_) : allocate(buffer->bytes_, *buffer->memory_);
    if (buffer->pinned_) {
      // Only expressions share a pinned buffer. They get the copy, and the tensor keeps its address.
      std::swap(own->data_, buffer->data_);
      std::swap(own->owner_, buffer->owner_);
      std::swap(own->ownership_, buffer->ownership_);
      std::swap(own->pinned_, buffer->pinned_);
    }
    release(std::exchange(buffer, own));
  }

  void* data_;
  std::size_t bytes_;
  const Memory* memory_;
  std::shared_ptr<void> owner_;  ///< Frees the storage, if it is shared with another library.
  std::atomic<int> references_ = 1;
  Ownership ownership_;
  bool pinned_ = false;
};

}  // namespace weft::detail
