// Serializes numbers, strings and shapes into bytes that replicas can exchange.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/shape.hpp"

namespace weft::detail {

/// Values are taken in the order in which they were put, and as the same types.
class ByteBuffer {
 public:
  std::string bytes;

  ByteBuffer() = default;
  explicit ByteBuffer(std::string received) : bytes(std::move(received)) {}

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      put(value.size());
      bytes += value;
    } else if constexpr (std::is_same_v<T, Shape>) {
      put(value.rank);
      put(value.dims);
    } else {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }

  template <class T>
  T take() {
    T value{};
    if constexpr (std::is_same_v<T, std::string>) {
      value = next(take<std::size_t>());
    } else if constexpr (std::is_same_v<T, Shape>) {
      value.rank = take<int>();
      for (Index& extent : value.dims) extent = take<Index>();
    } else {
      std::memcpy(static_cast<void*>(&value), next(sizeof value).data(), sizeof value);
    }
    return value;
  }

  bool finished() const { return taken_ == bytes.size(); }
  [[noreturn]] static void refuse_other_type() {
    fail("another replica sent a tree of a different type. Every process must make the same calls in the same order");
  }

 private:
  std::string_view next(std::size_t count) {
    if (count > bytes.size() - taken_) refuse_other_type();
    taken_ += count;
    return std::string_view(bytes).substr(taken_ - count, count);
  }

  std::size_t taken_ = 0;
};

}  // namespace weft::detail
