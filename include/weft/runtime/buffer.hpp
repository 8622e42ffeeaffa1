// Reference-counted storage, and the copy-on-write and pinning rules that make tensors values.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstring>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "weft/core/error.hpp"
#include "weft/runtime/memory.hpp"

namespace weft::detail {

/// The storage of a tensor. It is in one of two states:
///
/// - Unpinned, tensors and expressions share it, and a tensor that is to be written first takes a copy.
/// - Pinned, it has one tensor and a fixed address. Expressions hold a *snapshot*, a second buffer that reads the same
///   memory until the tensor is next written, and is then given a copy of the old contents.
///
/// Functions that take a `Buffer*&` act on a tensor's pointer. Of those, only `pin` may run while other threads use
/// that tensor, as the non-const `operator[]` of a `std::vector` may.
class Buffer {
 public:
  /// What a pin is for: a reference to an element, or an address that code outside Weft may keep.
  enum Pin : unsigned { element = 1U << 30, address = 3U << 30 };

  [[gnu::noinline]] static Buffer* allocate(std::size_t bytes, const Memory& memory = host_memory) {
    return new Buffer(memory.allocate(bytes), bytes, memory, Ownership::owned);
  }
  [[gnu::noinline]] static Buffer* zeros(std::size_t bytes) {
    Buffer* const buffer = allocate(bytes);
    std::memset(buffer->data(), 0, bytes);
    return buffer;
  }
  static Buffer* borrow(void* data, std::size_t bytes, bool writable, const Memory& memory = host_memory) {
    auto* const view = new Buffer(data, bytes, memory, writable ? Ownership::borrowed : Ownership::read_only, address);
    view->exposed_.store(true, std::memory_order_relaxed);
    return view;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// Reads a tensor's pointer, which `pin` may be replacing on another thread.
  static Buffer* load(Buffer* const& buffer) {
    return std::atomic_ref(const_cast<Buffer*&>(buffer)).load(std::memory_order_acquire);
  }

  Buffer* retain() {
    state_.fetch_add(1, std::memory_order_relaxed);
    return this;
  }
  [[gnu::noinline]] static void release(Buffer* buffer) noexcept {
    if (buffer != nullptr && (buffer->state_.fetch_sub(1, std::memory_order_acq_rel) & ~address) == 1) delete buffer;
  }

  void* data() const { return data_; }
  std::size_t bytes() const { return bytes_; }
  const Memory& memory() const { return *memory_; }
  bool borrowed() const { return ownership_ != Ownership::owned; }
  bool read_only() const { return ownership_ == Ownership::read_only; }
  bool shared() const { return (state_.load(std::memory_order_acquire) & ~address) > 1; }

  /// Whether it can be written as it is, with nothing to copy or detach first.
  bool is_private_on_host() const { return memory_ == &host_memory && !read_only() && !is_seen_by_others(); }

  /// Whether code outside Weft may have the address. Such code cannot wait for work that is queued on a device, so
  /// whatever queues work on this buffer must synchronize before it returns.
  bool exposed() const { return exposed_.load(std::memory_order_relaxed); }
  void* expose() {
    exposed_ = true;
    memory_->synchronize();
    return data();
  }

  /// `source` has the same size.
  void copy_from(const Buffer& source) {
    const Memory& copier = memory_ == &host_memory ? *source.memory_ : *memory_;
    copier.enqueue_copy(data(), source.data(), bytes_);
    if (exposed() || (source.exposed() && source.memory_ == &copier)) copier.synchronize();
  }

  /// Holds the owner of borrowed memory for as long as that memory is in use.
  void adopt(std::shared_ptr<void> owner) { owner_.swap(owner); }

  /// Keeps what `data()` points to alive, whatever becomes of the tensor. If the buffer is not pinned, the contents
  /// stay as they are too.
  template <class = void>  // Compiled only where it is used.
  std::shared_ptr<void> lend() {
    if (retain_unless_pinned()) return {this, release};
    const std::scoped_lock lock(mutex_);
    if (!borrowed() && owner_ == nullptr) owner_ = std::make_shared<Allocation>(data(), *memory_);
    return owner_;
  }

  /// Readies a tensor's buffer for writes through the returned address, which is then fixed.
  static void* pin(Buffer*& buffer, Pin purpose = address) {
    const Buffer& held = *load(buffer);
    const bool ready = held.is_pinned(purpose) && !held.read_only() && held.snapshot_ == nullptr;
    return ready ? held.data() : pin_under_lock(buffer, purpose);
  }

  /// Gives a tensor pinned storage of its own in `memory`. It keeps what it has, if that will do.
  [[gnu::noinline]] static void settle(Buffer*& buffer, const Memory& memory) {
    if (buffer->memory_ != &memory || buffer->borrowed()) release(std::exchange(buffer, buffer->clone(memory)));
    unshare(buffer);
    pin(buffer);
  }

  [[gnu::noinline]] Buffer* clone(const Memory& memory) const {
    Reference copy(allocate(bytes_, memory));
    copy.buffer->copy_from(*this);
    return std::exchange(copy.buffer, nullptr);
  }

  /// The buffer for a copy of the tensor that holds `buffer`, or that has been moved from.
  [[gnu::noinline]] static Buffer* copy_for_tensor(Buffer* const& buffer) {
    Buffer* const held = load(buffer);
    return held == nullptr || held->retain_unless_pinned() ? held : held->clone(*held->memory_);
  }

  /// A buffer that keeps the present contents of a tensor's. Read it between `begin_reading` and `end_reading`.
  [[gnu::noinline]] static Buffer* share_with_expression(Buffer* const& buffer) {
    Buffer& held = *load(buffer);
    if (held.retain_unless_pinned()) return &held;
    const std::scoped_lock lock(held.mutex_);
    if (held.snapshot_ == nullptr) {
      auto* const snapshot = new Buffer(held.data(), held.bytes_, *held.memory_, Ownership::borrowed);
      snapshot->is_snapshot_ = true;
      snapshot->exposed_ = held.exposed();
      held.snapshot_ = snapshot;
    }
    return held.snapshot_.load()->retain();
  }

  /// Delays writes to the memory behind a snapshot until `end_reading`. Returns whether that call is needed.
  bool begin_reading() {
    if (!is_snapshot_) return false;
    ++readers_;
    return true;
  }
  void end_reading() { --readers_; }

  /// Readies a tensor's buffer for a write that no other holder may see.
  static void unshare(Buffer*& buffer, bool keep_contents = true) {
    const Buffer& held = *buffer;
    held.require_writable();
    if (held.is_seen_by_others()) detach(buffer, keep_contents);
  }

  /// Gives `target` the contents of `source`, and consumes the reference to `source`.
  ///
  /// A view that is moved into another view, or into a tensor that was moved from, replaces it: that is how containers
  /// rearrange their elements. A tensor that owns its storage never comes to alias foreign memory.
  [[gnu::noinline]] static void assign(Buffer*& target, Buffer* source) {
    if (target == nullptr || source == nullptr || (target->borrowed() && source->borrowed())) {
      release(std::exchange(target, source));
      return;
    }
    Reference consumed{source};
    if (target->is_pinned(target->memory_ == source->memory_ ? element : address)) {
      unshare(target);
      target->copy_from(*source);
    } else {
      const bool is_foreign = source->borrowed() || source->owner_ != nullptr;
      release(std::exchange(target,
                            is_foreign ? source->clone(*source->memory_) : std::exchange(consumed.buffer, nullptr)));
    }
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
    ~Allocation() {
      memory.synchronize_foreign_work();
      memory.deallocate(data);
    }
  };

  Buffer(void* data, std::size_t bytes, const Memory& memory, Ownership ownership, unsigned pinned = 0)
      : data_(data), bytes_(bytes), memory_(&memory), state_(1 | pinned), ownership_(ownership) {}
  ~Buffer() {
    if (Buffer* const snapshot = snapshot_) {
      snapshot->ownership_ = ownership_;
      snapshot->exposed_ = exposed_.load();
      snapshot->owner_.swap(owner_);
      release(snapshot);
    } else if (!borrowed() && owner_ == nullptr) {
      if (exposed()) memory_->synchronize_foreign_work();
      memory_->deallocate(data());
    }
    if (replaced_ != nullptr) release(replaced_);
  }

  bool is_seen_by_others() const { return shared() || snapshot_ != nullptr || replaced_ != nullptr; }
  bool is_pinned(Pin purpose) const { return (state_.load(std::memory_order_acquire) & purpose) == purpose; }

  bool retain_unless_pinned() {
    for (unsigned state = state_.load(std::memory_order_acquire); (state & element) == 0;) {
      if (state_.compare_exchange_weak(state, state + 1, std::memory_order_acquire)) return true;
    }
    return false;
  }

  void require_writable() const {
    if (read_only()) fail("cannot write to a view of const memory");
  }

  [[gnu::noinline]] static void* pin_under_lock(Buffer*& buffer, Pin purpose) {
    for (;;) {
      Buffer& held = *load(buffer);
      held.require_writable();
      const std::scoped_lock lock(held.mutex_);
      if (load(buffer) != &held) continue;  // Another thread has just given the tensor a copy.
      if (unsigned alone = 1; held.is_pinned(element) || held.state_.compare_exchange_strong(alone, 1 | purpose)) {
        held.state_ |= purpose;
        held.detach_snapshot();
        return held.data();
      }
      Buffer* const own = held.clone(*held.memory_);
      own->state_ |= purpose;
      own->replaced_ = &held;
      std::atomic_ref(buffer).store(own, std::memory_order_release);
      return own->data();
    }
  }

  [[gnu::noinline]] static void detach(Buffer*& buffer, bool keep_contents) {
    if (buffer->is_pinned(element)) {
      release(std::exchange(buffer->replaced_, nullptr));
      buffer->detach_snapshot();
    } else {
      const Memory& memory = *buffer->memory_;
      release(std::exchange(buffer, keep_contents ? buffer->clone(memory) : allocate(buffer->bytes_, memory)));
    }
  }

  /// Gives the snapshot a copy, if an expression holds it, and waits for evaluations that still read this memory.
  [[gnu::noinline]] void detach_snapshot() {
    Buffer* const snapshot = snapshot_;
    if (snapshot == nullptr) return;
    if (snapshot->shared()) {
      const Reference copy(clone(*memory_));
      std::swap(snapshot->ownership_, copy.buffer->ownership_);
      snapshot->data_ = copy.buffer->data();
      snapshot->is_snapshot_ = snapshot->exposed_ = false;
      while (snapshot->readers_ != 0) std::this_thread::yield();
    }
    snapshot_ = nullptr;
    release(snapshot);
  }

  std::atomic<void*> data_;  ///< Changes only in a snapshot.
  std::size_t bytes_;
  const Memory* memory_;
  std::atomic<unsigned> state_;  ///< The references and the `Pin`, in one word so that sharing cannot race pinning.
  Ownership ownership_;
  std::atomic<bool> is_snapshot_ = false;  ///< Whether `data_` is the memory of a pinned tensor.
  std::atomic<bool> exposed_ = false;
  std::atomic<int> readers_ = 0;
  std::atomic<Buffer*> snapshot_ = nullptr;
  /// The shared buffer that `pin` copied. Other threads may be reading it, so it stays until the next assignment.
  Buffer* replaced_ = nullptr;
  std::shared_ptr<void> owner_;  ///< Frees the storage, if it is shared with another library.
  std::mutex mutex_;
};

}  // namespace weft::detail
