// A heap array whose size is fixed when it is made.
//
// Each `std::vector<T>` that is filled costs the compiler some fifty functions, and this costs five. Code that every
// program instantiates uses it, and `Box`, for that reason.
#pragma once

#include <cstddef>
#include <utility>

namespace weft::detail {

/// Its elements are value-initialized and never move, so they need be neither copyable nor movable.
template <class T>
class FixedArray {
 public:
  FixedArray() = default;
  explicit FixedArray(std::ptrdiff_t size) : items_(size > 0 ? new T[size]() : nullptr), size_(size) {}
  FixedArray(FixedArray&& other) noexcept { swap(other); }
  FixedArray& operator=(FixedArray&& other) noexcept {
    swap(other);
    return *this;
  }
  ~FixedArray() { delete[] items_; }

  void swap(FixedArray& other) noexcept {
    items_ = std::exchange(other.items_, items_);
    size_ = std::exchange(other.size_, size_);
  }

  std::ptrdiff_t size() const { return size_; }
  T& operator[](std::ptrdiff_t index) { return items_[index]; }
  const T& operator[](std::ptrdiff_t index) const { return items_[index]; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }

 private:
  T* items_ = nullptr;
  std::ptrdiff_t size_ = 0;
};

}  // namespace weft::detail
