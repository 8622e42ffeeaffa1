// Host arrays whose shape is known only at run time, such as an uneven shard or what a gather returns.
#pragma once

#include <concepts>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>
#include <utility>

#include "weft/tensor/tensor.hpp"

namespace weft {
namespace detail {

inline std::string describe(DType type, const Shape& shape) { return text(name_of(type), to_string(shape)); }

inline Shape shape_from(std::initializer_list<Index> extents) {
  if (extents.size() > max_rank) fail("an array has at most ", max_rank, " axes, not ", extents.size());
  Shape shape;
  for (const Index extent : extents) shape = shape.then(extent);
  return shape;
}

inline Index bytes_of(DType type, const Shape& shape) {
  Index bytes = size_of(type);
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (shape[axis] < 0 || (shape[axis] > 0 && bytes > std::numeric_limits<Index>::max() / shape[axis]))
      fail("an array cannot have the shape ", to_string(shape));
    bytes *= shape[axis];
  }
  return bytes;
}

}  // namespace detail

template <class T>
class Array;

/// An `Array` whose element type is a run-time value too.
class AnyArray {
 public:
  AnyArray(const AnyArray& other)
      : type_(other.type_), shape_(other.shape_), buffer_(detail::Buffer::copy_for_tensor(other.buffer_)) {}
  /// Leaves `other` empty.
  AnyArray(AnyArray&& other) noexcept
      : type_(other.type_),
        shape_(std::exchange(other.shape_, {1, {0}})),
        buffer_(std::exchange(other.buffer_, nullptr)) {}
  ~AnyArray() { detail::Buffer::release(buffer_); }

  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  Index size() const { return shape_.size(); }
  Index bytes() const { return size() * size_of(type_); }

  /// The same elements, with their type. Throws if it is not `T`.
  template <class T>
  Array<T> as() const {
    if (type_ != dtype_of<T>) detail::fail("an array of ", name_of(type_), " was read as ", name_of(dtype_of<T>));
    return Array<T>(AnyArray(*this));
  }

  /// An array whose elements have no values yet.
  AnyArray(detail::Internals /*key*/, DType type, const Shape& shape)
      : AnyArray(type, shape, detail::Buffer::allocate(detail::bytes_of(type, shape))) {}
  /// The address of its storage, which copies may share. This neither copies nor pins it.
  void* address(detail::Internals /*key*/) const {
    const detail::Buffer* const held = detail::Buffer::load(buffer_);
    return held == nullptr ? nullptr : held->data();
  }
  /// Its storage, ready for a write that no copy may see. This does not pin it.
  void* overwritable(detail::Internals key) {
    if (buffer_ != nullptr) detail::Buffer::unshare(buffer_);
    return address(key);
  }
  /// Takes the shape and the elements of `other`, which must have the same element type.
  void assign(detail::Internals /*key*/, AnyArray other) noexcept {
    std::swap(shape_, other.shape_);
    std::swap(buffer_, other.buffer_);
  }

 private:
  template <class T>
  friend class Array;

  AnyArray(DType type, const Shape& shape, detail::Buffer* buffer) : type_(type), shape_(shape), buffer_(buffer) {}

  DType type_;
  Shape shape_;
  detail::Buffer* buffer_;
};

/// A row-major array on the host, whose shape is a run-time value and may have extents of 0. It is a leaf of host
/// trees, and a value as `Tensor` is: copies share storage until one is written, and mutable access pins it.
template <class T>
class Array : public AnyArray {
  static_assert(Element<T>, "weft: elements are float, double, half, bfloat16, bool, or integers of 8 to 64 bits");
  using Buffer = detail::Buffer;

 public:
  using value_type = T;  // NOLINT(readability-identifier-naming): as in the standard library

  /// Empty, of shape [0].
  Array() : AnyArray(dtype_of<T>, {1, {0}}, nullptr) {}

  /// Zeros, as in `Array<float>::zeros({rows, 10})`.
  static Array zeros(std::initializer_list<Index> extents) { return zeros(detail::shape_from(extents)); }
  static Array zeros(const Shape& shape) {
    Array array(AnyArray(detail::Internals{}, dtype_of<T>, shape));
    std::memset(array.buffer_->data(), 0, array.bytes());
    return array;
  }

  /// A copy of `elements` in row-major order, as in `Array<int>({2, 2}, {1, 2, 3, 4})`.
  Array(std::initializer_list<Index> extents, std::span<const T> elements)
      : AnyArray(detail::Internals{}, dtype_of<T>, detail::shape_from(extents)) {
    if (std::ssize(elements) != size())
      detail::fail("an array of shape ", to_string(shape_), " needs ", size(), " elements, not ", elements.size());
    if (size() > 0) std::memcpy(buffer_->data(), elements.data(), bytes());
  }
  Array(std::initializer_list<Index> extents, std::initializer_list<T> elements)
      : Array(extents, std::span<const T>(elements.begin(), elements.size())) {}

  /// Takes over the storage of a tensor on the host, and copies a view or a tensor on a device.
  template <Index... Dims>
  explicit Array(Tensor<T, Dims...> tensor) : AnyArray(dtype_of<T>, Extents<Dims...>::shape, nullptr) {
    Buffer*& held = detail::Internals::buffer(tensor);
    const bool adoptable = &held->memory() == &detail::host_memory && !held->borrowed();
    buffer_ = adoptable ? std::exchange(held, nullptr) : held->clone(detail::host_memory);
  }

  Array(const Array&) = default;
  Array(Array&&) noexcept = default;
  Array& operator=(Array other) & noexcept {
    assign({}, std::move(other));
    return *this;
  }
  ~Array() = default;

  /// The same elements as a tensor, which shares them as a copy of this array would. Throws if the shapes differ.
  template <Index... Dims>
  Tensor<T, Dims...> tensor() const& {
    return Array(*this).template tensor<Dims...>();
  }
  template <Index... Dims>
  Tensor<T, Dims...> tensor() && {
    constexpr Shape wanted = Extents<Dims...>::shape;
    if (shape_ != wanted)
      detail::fail("an array of shape ", to_string(shape_), " cannot become a tensor of shape ", to_string(wanted));
    Array taken = std::move(*this);
    return detail::Internals::make<Tensor<T, Dims...>>(std::exchange(taken.buffer_, nullptr));
  }

  /// The elements, in row-major order. A temporary gives them as const, so that reading it never copies.
  const T* data() const& { return static_cast<const T*>(address({})); }
  T* data() & { return address({}) == nullptr ? nullptr : static_cast<T*>(Buffer::pin(buffer_)); }
  std::span<const T> span() const& { return {data(), static_cast<std::size_t>(size())}; }
  std::span<T> span() & { return {data(), static_cast<std::size_t>(size())}; }

  /// One element, with an index for each axis. Throws if one is out of range.
  const T& operator()(std::integral auto... indices) const& { return data()[offset_of({Index(indices)...})]; }
  T& operator()(std::integral auto... indices) & { return data()[offset_of({Index(indices)...})]; }

  T item() const {
    if (size() != 1) detail::fail("item() needs an array of one element, not one of shape ", to_string(shape_));
    return *data();
  }

  T* overwritable(detail::Internals key) { return static_cast<T*>(AnyArray::overwritable(key)); }

 private:
  friend AnyArray;
  explicit Array(AnyArray&& typed) : AnyArray(std::move(typed)) {}

  Index offset_of(std::initializer_list<Index> indices) const {
    if (std::ssize(indices) != shape_.rank)
      detail::fail("an array of shape ", to_string(shape_), " needs ", shape_.rank, " indices, not ", indices.size());
    return detail::position_in("an array", shape_, indices);
  }
};

template <class X>
inline constexpr bool is_host_array = false;
template <class T>
inline constexpr bool is_host_array<Array<T>> = true;

}  // namespace weft
