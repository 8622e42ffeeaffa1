// The storage of a `Varying`: one value for each local replica, which the replicas can construct at the same time.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory_resource>
#include <new>
#include <utility>

namespace weft::detail {

/// Each call of a strategy returns a list of copies. Recycling their memory keeps steps free of allocations.
inline std::pmr::memory_resource& list_pool() {
  static std::pmr::synchronized_pool_resource pool;
  return pool;
}

template <class T>
class Copies {
 public:
  Copies() = default;

  /// Room for `size` values. Until `construct` has filled every slot, the list may only be moved or destroyed.
  explicit Copies(int size) : size_(size) {
    if (size == 0) return;
    items_ = static_cast<T*>(list_pool().allocate(bytes(), alignof(T)));
    std::memset(constructed(), 0, size * sizeof(bool));
  }

  Copies(const Copies& other) : Copies(other.size_) {
    for (int i = 0; i < size_; ++i) construct(i, [&]() -> const T& { return other[i]; });
  }
  Copies(Copies&& other) noexcept
      : items_(std::exchange(other.items_, nullptr)), size_(std::exchange(other.size_, 0)) {}

  /// Assigns value by value if it can, so that pinned tensors keep their addresses.
  Copies& operator=(const Copies& other) {
    if (size_ != other.size_) return *this = Copies(other);
    for (int i = 0; this != &other && i < size_; ++i) items_[i] = other[i];
    return *this;
  }
  Copies& operator=(Copies&& other) noexcept {
    Copies taken(std::move(other));
    std::swap(items_, taken.items_);
    std::swap(size_, taken.size_);
    return *this;
  }

  [[gnu::noinline]] ~Copies() {
    if (items_ == nullptr) return;
    for (int i = 0; i < size_; ++i) {
      if (constructed()[i]) items_[i].~T();
    }
    list_pool().deallocate(items_, bytes(), alignof(T));
  }

  /// Fills an empty slot with `make(arguments...)`. Different threads may fill different slots at once.
  template <class Make, class... Arguments>
  void construct(int slot, const Make& make, Arguments&... arguments) {
    ::new (static_cast<void*>(items_ + slot)) T(make(arguments...));
    constructed()[slot] = true;
  }

  int size() const { return size_; }
  T& operator[](int slot) { return items_[slot]; }
  const T& operator[](int slot) const { return items_[slot]; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }

 private:
  // The values are followed by a flag for each.
  std::size_t bytes() const { return size_ * (sizeof(T) + sizeof(bool)); }
  bool* constructed() const { return reinterpret_cast<bool*>(items_ + size_); }

  T* items_ = nullptr;
  int size_ = 0;
};

}  // namespace weft::detail
