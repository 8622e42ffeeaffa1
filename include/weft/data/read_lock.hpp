// Which datasets several threads may read at once, and the lock that serializes reads of the others.
#pragma once

#include <pthread.h>

#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <type_traits>
#include <vector>

namespace weft {
namespace detail {

template <class T>
inline constexpr bool is_standard_sequence = std::is_array_v<T>;
template <class T, class Allocator>
inline constexpr bool is_standard_sequence<std::vector<T, Allocator>> = true;
template <class T, class Allocator>
inline constexpr bool is_standard_sequence<std::deque<T, Allocator>> = true;
template <class T, std::size_t Size>
inline constexpr bool is_standard_sequence<std::array<T, Size>> = true;
template <class T, std::size_t Size>
inline constexpr bool is_standard_sequence<std::span<T, Size>> = true;

}  // namespace detail

/// A dataset whose `[]` several threads may call at once. The standard sequences are such, and any other type says so
/// with a member `static constexpr bool concurrent_reads = true`.
template <class T>
concept ConcurrentlyReadable = detail::is_standard_sequence<std::remove_cvref_t<T>> ||
                               requires { requires std::remove_cvref_t<T>::concurrent_reads; };

namespace detail {

/// There is one for the whole process, because two passes may run at once, over datasets that share a file or a buffer.
/// It is recursive, so that a dataset's `[]` may make a pass of its own.
inline std::recursive_mutex& dataset_mutex() {
  static std::recursive_mutex mutex;
  // The thread that holds it at a fork does not exist in the child.
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { std::construct_at(&mutex); });
  return mutex;
}

/// Hold it while calling a member of `Examples`, and until the example has been copied: that may be a view of a buffer
/// which the next read overwrites.
template <class Examples>
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_for_reading() {
  if constexpr (ConcurrentlyReadable<Examples>) {
    return {};
  } else {
    return std::unique_lock(dataset_mutex());
  }
}

}  // namespace detail
}  // namespace weft
