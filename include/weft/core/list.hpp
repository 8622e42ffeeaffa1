// A growable array for constant evaluation, where `std::vector` costs the compiler several times as much.
#pragma once

#include <initializer_list>
#include <utility>

#include "weft/core/attributes.hpp"

namespace weft::detail {

/// Whether the constant evaluator makes an array that is a member in constant time, however long it is. g++ does,
/// though it makes one from `new[]` item by item. The others would fill all of it.
#if defined(__clang__) || defined(__NVCC__)
inline constexpr bool has_sparse_arrays = false;
#else
inline constexpr bool has_sparse_arrays = true;
#endif

/// Its items must own nothing, because nvcc destroys only one element of an array in constant evaluation. Their default
/// values must hold no address, not even that of "", or else g++'s arrays of them are not sparse.
template <class T>
class List {
 public:
  constexpr List() = default;
  constexpr explicit List(int size) : size_(size) { allocate(size + 1); }
  constexpr List(int size, const T& value) : List(size) {
    for (int i = 0; i < size; ++i) items_[i] = value;
  }
  constexpr List(const T* first, const T* last) {
    reserve(static_cast<int>(last - first));
    while (first != last) items_[size_++] = *first++;
  }
  constexpr List(std::initializer_list<T> items) : List(items.begin(), items.end()) {}
  constexpr List(const List& other) : List(other.begin(), other.end()) {}
  constexpr List(List&& other) noexcept { swap(other); }
  constexpr List& operator=(List other) noexcept {
    swap(other);
    return *this;
  }
  constexpr ~List() { release(items_, block_); }

  /// Returns the index of the new item. References to other items do not survive.
  constexpr int push(T item) {
    if (size_ == capacity_) reserve(3 * capacity_ + 4);
    items_[size_] = item;
    return size_++;
  }
  constexpr void append(const List& more) {
    for (const T& item : more) push(item);
  }
  constexpr void insert(int index, T item) {
    for (int i = push(item); i > index; --i) items_[i] = items_[i - 1];
    items_[index] = item;
  }
  constexpr void erase(int index) {
    for (int i = index + 1; i < size_; ++i) items_[i - 1] = items_[i];
    --size_;
  }
  constexpr void truncate(int size) { size_ = size; }

  constexpr void reserve(int capacity) {
    if (capacity <= capacity_) return;
    const T* const old = items_;
    const Block* const old_block = block_;
    allocate(capacity);
    for (int i = 0; i < size_; ++i) items_[i] = old[i];
    release(old, old_block);
  }

  constexpr int size() const { return size_; }
  constexpr T& operator[](int index) { return items_[index]; }
  constexpr const T& operator[](int index) const { return items_[index]; }
  constexpr T* begin() { return items_; }
  constexpr T* end() { return items_ + size_; }
  constexpr const T* begin() const { return items_; }
  constexpr const T* end() const { return items_ + size_; }

  constexpr bool operator==(const List& other) const {
    int same = 0;
    while (same < size_ && same < other.size_ && items_[same] == other.items_[same]) ++same;
    return same == size_ && same == other.size_;
  }

 private:
  static constexpr int block_capacity = has_sparse_arrays ? 1 << 16 : 1;
  struct Block {
    T items[block_capacity];
  };

  constexpr void allocate(int capacity) {
    if (WEFT_TRACING && capacity > 4 && capacity <= block_capacity) {
      block_ = new Block{};
      items_ = block_->items;
      capacity_ = block_capacity;
    } else {
      block_ = nullptr;
      items_ = new T[capacity]();
      capacity_ = capacity;
    }
  }

  static constexpr void release(const T* items, const Block* block) {
    if (block != nullptr) {
      delete block;
    } else {
      delete[] items;
    }
  }

  constexpr void swap(List& other) noexcept {
    block_ = std::exchange(other.block_, block_);
    items_ = std::exchange(other.items_, items_);
    size_ = std::exchange(other.size_, size_);
    capacity_ = std::exchange(other.capacity_, capacity_);
  }

  T* items_ = nullptr;
  Block* block_ = nullptr;  ///< What holds the items, if they did not come from `new[]`.
  int size_ = 0;
  int capacity_ = 0;
};

/// A list in which equal items are one item, so that an index stands for a value.
template <class T>
class Interned : private List<T> {
 public:
  constexpr explicit Interned(int buckets) : heads_(buckets), buckets_(buckets) {}

  /// Looks for an equal item only from index `first` on.
  constexpr int intern(const T& item, unsigned long long hash, int first = 0) {
    int& head = heads_[static_cast<int>(hash % buckets_)];
    for (int i = head - 1; i >= first; i = next_[i] - 1) {
      if ((*this)[i] == item) return i;
    }
    next_.push(head);
    head = this->push(item) + 1;
    return head - 1;
  }

  /// Adds an item that nothing else will ever equal.
  constexpr int push_unique(const T& item) {
    next_.push(0);
    return this->push(item);
  }

  constexpr void reserve(int capacity) {
    List<T>::reserve(capacity);
    next_.reserve(capacity);
  }

  using List<T>::size;
  using List<T>::operator[];
  using List<T>::begin;

 private:
  List<int> next_;   ///< Both hold an index plus 1, so that
  List<int> heads_;  ///< a zero ends a bucket's chain.
  unsigned buckets_;
};

}  // namespace weft::detail
