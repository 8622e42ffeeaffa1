// One default-constructed object of each type that is asked for, found without a search.
#pragma once

#include <atomic>
#include <utility>

#include "weft/core/box.hpp"
#include "weft/core/fixed_array.hpp"

namespace weft::detail {

class TypeCache {
 public:
  template <class T>
  T& get() {
    static const int number = next_number++;
    if (number >= objects_.size()) grow(2 * number + 8);
    Box<void>& box = objects_[number];
    return box ? *static_cast<T*>(box.get()) : box.emplace<T>();
  }

 private:
  [[gnu::noinline]] void grow(int size) {
    FixedArray<Box<void>> larger(size);
    for (int i = 0; i < objects_.size(); ++i) larger[i] = std::move(objects_[i]);
    objects_.swap(larger);
  }

  static inline std::atomic<int> next_number = 0;
  FixedArray<Box<void>> objects_;
};

}  // namespace weft::detail
