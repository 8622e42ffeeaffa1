// One default-constructed object of each type that is asked for, found without a search.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace weft::detail {

class TypeCache {
 public:
  template <class T>
  T& get() {
    static const std::size_t number = next_number++;
    Box* const known = number < objects_.size() ? objects_[number].get() : nullptr;
    return static_cast<Boxed<T>&>(known != nullptr ? *known : keep(number, Owned(new Boxed<T>))).object;
  }

 private:
  struct Box {
    virtual ~Box() = default;
  };
  template <class T>
  struct Boxed final : Box {
    T object{};
  };

  using Owned = std::unique_ptr<Box>;

  [[gnu::noinline]] Box& keep(std::size_t number, Owned box) {
    if (number >= objects_.size()) objects_.resize(number + 1);
    return *(objects_[number] = std::move(box));
  }

  static inline std::atomic<std::size_t> next_number = 0;
  std::vector<Owned> objects_;
};

}  // namespace weft::detail
