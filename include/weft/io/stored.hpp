// An array as it lies in a file: its element type, byte order and strides.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "weft/io/encoding.hpp"
#include "weft/runtime/portion.hpp"

namespace weft::detail {

struct StoredPortion {
  Portion portion;
  const std::byte* data;
};

/// The smallest range [first, last) of the flattened leaf that holds a portion, which must not be empty.
inline std::pair<Index, Index> flat_span_of(const Portion& portion) {
  const Shape grid = portion.grid();
  Index first = 0;
  Index last = 0;
  for (int axis = 0; axis < grid.rank; ++axis) {
    first = first * grid[axis] + portion.offsets[axis];
    last = last * grid[axis] + portion.offsets[axis] + portion.extent[axis] - 1;
  }
  return {first, last + 1};
}

/// Borrowed elements, which need not be aligned.
class Stored {
 public:
  /// Row-major.
  Stored(const Encoding* encoding, const Shape& shape, const void* data, std::endian order = std::endian::little)
      : encoding_(encoding), shape_(shape), data_(static_cast<const std::byte*>(data)), order_(order) {
    for (int axis = 0; axis < shape.rank; ++axis) strides_[axis] = shape.size(axis + 1, shape.rank);
  }

  /// A leaf that lies in portions, which do not overlap. `copy` skips the elements that none of them holds. It has no
  /// `bytes`, and cannot be permuted.
  Stored(const Encoding* encoding, std::span<const StoredPortion> portions)
      : Stored(encoding, portions.front().portion.whole, nullptr) {
    portions_ = portions;
  }

  /// `parts` of one encoding, laid end to end along an axis. It has no `bytes`, and cannot be sliced.
  Stored(std::vector<Stored> parts, int axis) : Stored(parts.front().encoding_, parts.front().shape_, nullptr) {
    shape_.dims[axis] = 0;
    for (const Stored& part : parts) shape_.dims[axis] += part.shape_[axis];
    parts_ = std::move(parts);
    joint_ = axis;
  }

  const Encoding& encoding() const { return *encoding_; }
  const Shape& shape() const { return shape_; }
  Index size() const { return shape_.size(); }
  bool holds(DType type) const { return encoding_ == encoding_of(type); }
  std::string describe() const { return text(encoding_->label, to_string(shape_)); }

  /// The raw bytes, in the order of the file.
  std::span<const std::byte> bytes() const { return {data_, static_cast<std::size_t>(size() * encoding_->bits / 8)}; }

  /// Whether `bytes` is row-major and little-endian.
  bool is_plain() const {
    return portions_.empty() && parts_.empty() && order_ == std::endian::little && is_row_major();
  }

  struct Axis {
    int number;
    Index stride;  ///< In elements.
  };

  /// The axis whose places lie furthest apart in the file. Nothing if the elements are row-major there.
  std::optional<Axis> outer_axis() const {
    if (!parts_.empty()) return parts_.front().outer_axis();
    if (is_row_major()) return std::nullopt;
    Axis outer{0, 0};
    for (int axis = 0; axis < shape_.rank; ++axis) {
      if (shape_[axis] > 1 && strides_[axis] > outer.stride) outer = {axis, strides_[axis]};
    }
    return outer.stride > 0 ? std::optional(outer) : std::nullopt;
  }

  /// Axis `i` of the result is axis `axes[i]` of this. No axes leave it as it is.
  Stored permuted(std::span<const int> axes) const {
    Stored result = *this;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      result.shape_.dims[i] = shape_[axes[i]];
      result.strides_[i] = strides_[axes[i]];
      if (axes[i] == joint_) result.joint_ = static_cast<int>(i);
    }
    for (Stored& part : result.parts_) part = part.permuted(axes);
    return result;
  }

  /// `length` places along an axis, from `first` on.
  Stored sliced(int axis, Index first, Index length) const {
    Stored result = *this;
    result.shape_.dims[axis] = length;
    if (data_ != nullptr) result.data_ += first * strides_[axis] * encoding_->bytes();
    return result;
  }

  /// Copies `count` elements from number `first` on, in row-major order, and makes them little-endian.
  void copy(Index first, Index count, std::byte* to) const {
    if (!parts_.empty()) return copy_parts(first, count, to);
    const Index item = encoding_->bytes();
    for (const StoredPortion& part : portions_) {
      part.portion.for_each_run(first, first + count, [&](Index in_whole, Index in_portion, Index run) {
        std::memcpy(to + (in_whole - first) * item, part.data + in_portion * item, run * item);
      });
    }
    if (!portions_.empty()) return;
    const Index row = is_row_major() ? size() : shape_[shape_.rank - 1];
    const Index stride = is_row_major() ? item : strides_[shape_.rank - 1] * item;
    for (Index done = 0; done < count;) {
      const Index run = std::min(count - done, row - (first + done) % row);
      copy_run(data_ + offset_of(first + done) * item, stride, run, to + done * item);
      done += run;
    }
    if (order_ == std::endian::little) return;
    for (Index i = 0; i < count; ++i) std::reverse(to + i * item, to + (i + 1) * item);
  }

 private:
  void copy_parts(Index first, Index count, std::byte* to) const {
    const Index row = shape_.size(joint_, shape_.rank);
    for (Index at = first; at < first + count;) {
      Index within = at % row;
      const auto length = [&](const Stored& part) { return part.shape_.size(joint_, shape_.rank); };
      auto part = parts_.begin();
      while (within >= length(*part)) within -= length(*part++);
      const Index run = std::min(length(*part) - within, first + count - at);
      part->copy(at / row * length(*part) + within, run, to + (at - first) * encoding_->bytes());
      at += run;
    }
  }

  bool is_row_major() const {
    for (int axis = 0; axis < shape_.rank; ++axis) {
      if (shape_[axis] > 1 && strides_[axis] != shape_.size(axis + 1, shape_.rank)) return false;
    }
    return true;
  }

  Index offset_of(Index element) const {
    Index offset = 0;
    for (int axis = shape_.rank - 1; axis >= 0; element /= shape_[axis--])
      offset += element % shape_[axis] * strides_[axis];
    return offset;
  }

  template <Index Item = 8>
  void copy_run(const std::byte* from, Index stride, Index count, std::byte* to) const {
    if constexpr (Item > 1) {
      if (encoding_->bytes() < Item) return copy_run<Item / 2>(from, stride, count, to);
    }
    if (stride == Item) {
      std::memcpy(to, from, count * Item);
    } else {
      for (Index i = 0; i < count; ++i) std::memcpy(to + i * Item, from + i * stride, Item);
    }
  }

  const Encoding* encoding_;
  Shape shape_;
  std::array<Index, max_rank> strides_{};  ///< In elements.
  const std::byte* data_;
  std::endian order_;
  std::span<const StoredPortion> portions_;
  std::vector<Stored> parts_;
  int joint_ = 0;  ///< The axis along which the parts lie.
};

/// The arrays of a file, by name.
using Catalog = std::map<std::string, Stored, std::less<>>;

}  // namespace weft::detail
