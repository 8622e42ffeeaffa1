// A 64-bit hash of numbers and bytes, by which processes compare their data. It is not cryptographic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::detail {

/// The hash depends on the order of the calls.
class Hasher {
 public:
  template <class... Numbers>
  Hasher& add(Numbers... numbers) {
    (mix(static_cast<std::uint64_t>(numbers)), ...);
    return *this;
  }
  Hasher& add_bytes(const void* data, std::size_t bytes) {
    return add(std::hash<std::string_view>{}({static_cast<const char*>(data), bytes}));
  }
  std::uint64_t value() const { return state_; }

 private:
  void mix(std::uint64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
    state_ ^= state_ >> 32;
  }

  std::uint64_t state_ = 1;
};

}  // namespace weft::detail
