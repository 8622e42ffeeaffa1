// Small facts of any length, as bytes that replicas can exchange.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// Values are taken in the order in which they were put, and as the same types.
class Wire {
 public:
  std::string bytes;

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

/// Every replica's wire, by rank. Like much of the host collectives, it is a template only so that programs which do
/// not call it need not compile it.
template <class = void>
std::vector<Wire> all_gather_wires(Wire own, Communicator& link) {
  const auto all_gather = [&](const Segment& segment) {
    link.perform({{&segment, 1}, {}, link.topology().all_axes(), Operation::all_gather});
  };
  const std::int64_t size = std::ssize(own.bytes);
  std::vector<std::int64_t> sizes(link.topology().replicas());
  all_gather({&size, sizes.data(), 1, DType::i64});

  const std::int64_t longest = *std::max_element(sizes.begin(), sizes.end());
  own.bytes.resize(longest);
  std::string all(longest * sizes.size(), '\0');
  all_gather({own.bytes.data(), all.data(), longest, DType::u8});

  std::vector<Wire> wires(sizes.size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) wires[rank].bytes = all.substr(rank * longest, sizes[rank]);
  return wires;
}

}  // namespace weft::detail
