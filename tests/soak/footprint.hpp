// What a process holds, to compare late in a long run with early in it.
#pragma once

#include <gtest/gtest.h>
#include <malloc.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <iterator>

#include "support/process_memory.hpp"

/// A sanitizer replaces malloc, and defines this.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace test {

struct Footprint {
  static bool is_sanitized() { return __sanitizer_get_current_allocated_bytes != nullptr; }

  static std::int64_t heap_in_use() {
    return is_sanitized() ? __sanitizer_get_current_allocated_bytes() : mallinfo2().uordblks + mallinfo2().hblkhd;
  }
  static std::int64_t items_in(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  std::int64_t heap = heap_in_use();
  std::int64_t resident = process_bytes("VmRSS:");
  std::int64_t files = items_in("/proc/self/fd");
  std::int64_t threads = items_in("/proc/self/task");
};

/// The allowance for the heap is less than a byte for each of 90,000 steps. A sanitizer's own
/// records grow, so under one the resident size says nothing.
inline void expect_no_growth(const Footprint& early, const Footprint& late = {}) {
  std::cout << "heap: " << early.heap << " bytes, then " << late.heap << '\n';
  EXPECT_LE(late.heap, early.heap + (64 << 10));
  EXPECT_LE(late.files, early.files);
  EXPECT_LE(late.threads, early.threads);
  if (Footprint::is_sanitized()) return;
  std::cout << "resident: " << early.resident / 1024 << " KiB, then " << late.resident / 1024 << '\n';
  EXPECT_LE(late.resident, early.resident + (1 << 20));
}

}  // namespace test
