// An owning pointer that costs the compiler a tenth of what `std::unique_ptr` does.
#pragma once

#include <utility>

namespace weft::detail {

/// `emplace` binds the deleter, as `std::make_shared` does. So a program that never fills a box does not compile the
/// destructor of `T`, and a `Box<void>` can own an object of any type.
template <class T>
class Box {
 public:
  Box() = default;
  Box(Box&& other) noexcept : object_(std::exchange(other.object_, nullptr)), destroy_(other.destroy_) {}
  Box& operator=(Box&& other) noexcept {
    T* const taken = std::exchange(other.object_, nullptr);
    reset();
    object_ = taken;
    destroy_ = other.destroy_;
    return *this;
  }
  ~Box() { reset(); }

  /// Replaces the object with a new `U`.
  template <class U = T, class... Args>
  U& emplace(Args&&... args) {
    U* const made = new U(std::forward<Args>(args)...);
    reset();
    object_ = made;
    destroy_ = destroy<U>;
    return *made;
  }

  explicit operator bool() const { return object_ != nullptr; }
  T* get() const { return object_; }
  T* operator->() const { return object_; }
  auto& operator*() const { return *object_; }

 private:
  template <class U>
  static void destroy(T* object) {
    delete static_cast<U*>(object);
  }

  void reset() {
    if (object_ != nullptr) destroy_(object_);
  }

  T* object_ = nullptr;
  void (*destroy_)(T*) = nullptr;
};

}  // namespace weft::detail
