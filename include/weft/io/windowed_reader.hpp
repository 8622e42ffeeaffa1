// Reads the arrays of a mapped file a window at a time, so that little of the file is resident at once.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/io/convert.hpp"

namespace weft::detail {

/// The pages of a mapping that have been read count as resident memory. Readers release them after so many bytes.
inline constexpr Index mapped_window_bytes = Index{4} << 20;

class WindowedReader {
 public:
  /// `release` takes the pages of the files out of memory. It may be empty.
  explicit WindowedReader(std::function<void()> release) : release_(std::move(release)) {}

  /// Copies a `portion` of `stored` to `address`, as `type`. `portion.whole` may be `stored.shape()` reshaped.
  void load(const Stored& stored, const Portion& portion, DType type, void* address, const Memory& memory) {
    if (portion.extent.size() == 0) return;
    const bool is_one_run = portion.extent.size() == stored.size() && !stored.outer_axis();
    if (&memory == &host_memory || is_one_run) return load_runs(stored, portion, type, address, memory);
    // The runs may be many and short. They are packed on the host, so that a device gets one copy.
    std::vector<std::byte> staged(portion.extent.size() * size_of(type));
    load_runs(stored, portion, type, staged.data(), host_memory);
    memory.copy(address, staged.data(), staged.size());
  }

  /// Why some element of `stored` cannot become `type`, as `conversion_fault` says it.
  std::optional<std::string> find_fault(const Stored& stored, DType type) {
    // With no elements, this compares only the types.
    if (auto fault = conversion_fault(stored, 0, 0, type)) return fault;
    if (always_fits(stored, type)) return std::nullopt;
    for (Index first = 0; first < stored.size(); first += window_of(stored)) {
      const Index count = std::min(window_of(stored), stored.size() - first);
      if (auto fault = conversion_fault(stored, first, count, type)) return fault;
      note_read(count * stored.encoding().bytes());
    }
    return std::nullopt;
  }

  /// Whether two arrays of one size have the same bits as `type`.
  bool are_equal(const Stored& a, const Stored& b, DType type) {
    bool equal = true;
    std::vector<std::byte> expected(piece_elements * size_of(type));
    for (Index first = 0; first < a.size() && equal; first += piece_elements) {
      const Index count = std::min(a.size() - first, piece_elements);
      convert_into(a, first, count, type, expected.data());
      stream_as(b, first, count, type, [&](std::span<const std::byte> piece) {
        equal = std::memcmp(piece.data(), expected.data(), piece.size()) == 0;
      });
      note_read(count * (a.encoding().bytes() + b.encoding().bytes()));
    }
    return equal;
  }

  /// Counts bytes of the files as read, and releases the pages once they fill a window.
  void note_read(Index bytes) {
    constexpr Index fault_around = 64 << 10;  // Linux maps so much around any page that is read.
    read_ += bytes + fault_around;
    if (read_ < mapped_window_bytes) return;
    read_ = 0;
    if (release_) release_();
  }

 private:
  static Index window_of(const Stored& stored) { return mapped_window_bytes / stored.encoding().bytes(); }

  /// A window is a part of the array that lies together in the file: a range of a row-major array, and otherwise a
  /// slice along the outer axis. Reading a transposed array in its own order would touch all its pages at once.
  void load_runs(const Stored& stored, const Portion& portion, DType type, void* address, const Memory& memory) {
    const std::optional<Stored::Axis> outer = stored.outer_axis();
    const Shape grid = outer ? stored.shape() : Shape{1, {stored.size()}};
    const auto [axis, stride] = outer.value_or(Stored::Axis{0, 1});
    const Index width = std::max<Index>(window_of(stored) / stride, 1);
    for (Index at = 0; at < grid[axis]; at += width) {
      const Index length = std::min(width, grid[axis] - at);
      const Portion window{grid, Shape{grid.rank}.with(axis, at), grid.with(axis, length)};
      const auto [begin, end] = flat_span_of(window);
      bool was_read = false;
      portion.for_each_run(begin, end, [&](Index in_whole, Index in_portion, Index run) {
        window.for_each_run(in_whole, in_whole + run, [&](Index first, Index /*in_window*/, Index count) {
          auto* const to = static_cast<std::byte*>(address) + (in_portion + first - in_whole) * size_of(type);
          convert_into(stored, first, count, type, to, memory);
          was_read = true;
        });
      });
      if (was_read) note_read(length * stride * stored.encoding().bytes());
    }
  }

  std::function<void()> release_;
  Index read_ = 0;
};

}  // namespace weft::detail
