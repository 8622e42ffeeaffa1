// Random numbers on the host, one at a time, for choices that no kernel makes.
#pragma once

#include <cstdint>

#include "weft/tensor/random.hpp"

namespace weft::detail {

class Draws {
 public:
  /// Each `purpose` gives other numbers, so one key can serve a crop and then an augmentation.
  enum Purpose : std::uint8_t { crop, augmentation };

  Draws(const Key& key, Purpose purpose) : key_(fold_in_bits(key.bits.item(), UINT64_MAX / 2 + purpose)) {}

  /// From 0 to `count - 1`.
  Index below(Index count) { return static_cast<Index>(next() % static_cast<std::uint64_t>(count)); }
  double between(double low, double high) { return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  std::uint64_t next() { return fold_in_bits(key_, drawn_++); }

  std::uint64_t key_;
  std::uint64_t drawn_ = 0;
};

}  // namespace weft::detail
