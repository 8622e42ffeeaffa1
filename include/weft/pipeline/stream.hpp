// What passes between the stages of a pipeline: items whose values have yet to be made.
//
// A map only wraps an item's function in its own. So skipping an example costs no map, a shuffle buffer holds what the
// maps start from, and the threads that finally call the functions cannot change their order.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "weft/tensor/random.hpp"

namespace weft::detail {

/// Where an example comes from. A part is a file, or one example of a dataset.
struct Origin {
  Index part = 0;
  Index record = 0;

  auto operator<=>(const Origin&) const = default;
};

/// Says where an origin is, for an error.
using Namer = std::function<std::string(const Origin&)>;

template <class T>
struct Item {
  std::function<T()> make;  ///< Is called at most once, on any thread. It throws if the record is bad.
  Origin origin;
  std::uint64_t repetition = 0;  ///< Tells apart the items that `repeat` gives for one origin.
};

/// Gives the next item, and is not called again once it has given none.
template <class T>
using ItemStream = std::function<std::optional<Item<T>>()>;

template <class T>
std::function<T()> giving(T value) {
  return [value = std::move(value)]() mutable { return std::move(value); };
}

template <class T>
std::function<T()> throwing(const std::exception_ptr& failure) {
  return [failure]() -> T { std::rethrow_exception(failure); };
}

/// One shard's pass over a pipeline.
struct Reading {
  int shard = 0;
  int shards = 1;
  std::optional<std::uint64_t> key = std::nullopt;

  /// Random bits that depend on the key and on these numbers alone.
  std::uint64_t draw(std::integral auto... numbers) const {
    if (!key) fail("this pipeline shuffles or draws random numbers, so give distribute a key: {.shuffle = key}");
    std::uint64_t bits = *key;
    ((bits = fold_in_bits(bits, static_cast<std::uint64_t>(numbers))), ...);
    return bits;
  }
};

}  // namespace weft::detail
