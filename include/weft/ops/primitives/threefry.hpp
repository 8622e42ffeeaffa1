// Threefry-2x32 with 20 rounds (Salmon et al., 2011): random bits as a pure function of a key and a counter.
// It needs only 32-bit additions, rotations and exclusive ors, so it vectorizes everywhere and has one answer.
#pragma once

#include <cstdint>
#include <string_view>

#include "weft/ir/primitive.hpp"
#include "weft/simd/convert.hpp"

namespace weft::detail {

template <class Word>
struct WordPair {
  Word low;
  Word high;
};

template <int... Rotations, class Word>
WEFT_INLINE void mix(WordPair<Word>& x) {
  ((x.low = x.low + x.high, x.high = (x.high << Rotations | x.high >> (32 - Rotations)) ^ x.low), ...);
}

template <class Word>
WEFT_INLINE void inject(WordPair<Word>& x, Word low, Word high, std::uint32_t count) {
  x = {x.low + low, x.high + high + count};
}

/// `Word` is `std::uint32_t`, or lanes of it.
template <class Word>
WEFT_INLINE WordPair<Word> threefry(WordPair<Word> key, WordPair<Word> x) {
  const Word parity = key.low ^ key.high ^ 0x1BD11BDAU;
  inject(x, key.low, key.high, 0);
  mix<13, 15, 26, 6>(x);
  inject(x, key.high, parity, 1);
  mix<17, 29, 16, 24>(x);
  inject(x, parity, key.low, 2);
  mix<13, 15, 26, 6>(x);
  inject(x, key.low, key.high, 3);
  mix<17, 29, 16, 24>(x);
  inject(x, key.high, parity, 4);
  mix<13, 15, 26, 6>(x);
  inject(x, parity, key.low, 5);
  return x;
}

/// The whole block function on 64-bit words, which derives one key from another.
struct FoldInOp {
  static constexpr std::string_view name = "fold_in";
  static constexpr Accepts accepts = Accepts::integers;

  template <int N>
  WEFT_INLINE static auto value(simd::Lanes<std::uint64_t, N> key, simd::Lanes<std::uint64_t, N> data) {
    const auto x = threefry(halves(key), halves(data));
    return simd::convert<std::uint64_t>(x.high) << 32 | simd::convert<std::uint64_t>(x.low);
  }

  template <int N>
  WEFT_INLINE static WordPair<simd::Lanes<std::uint32_t, N>> halves(simd::Lanes<std::uint64_t, N> x) {
    return {simd::convert<std::uint32_t>(x), simd::convert<std::uint32_t>(x >> 32)};
  }
};

/// 32 random bits. The counter's fixed upper half keeps them apart from the keys that small numbers fold to.
struct RandomBitsOp {
  static constexpr std::string_view name = "random_bits";
  static constexpr Accepts accepts = Accepts::integers;

  template <class Word>
  WEFT_INLINE static Word value(Word key_low, Word key_high, Word counter) {
    return threefry<Word>({key_low, key_high}, {counter, Word(0x80000000U)}).low;
  }
};

}  // namespace weft::detail
