// Splits a collective on host memory into pieces of bounded size: small segments are packed, and large ones cut.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "weft/comm/collective.hpp"

namespace weft::detail {

/// Small enough that a piece is still in the cache for the step after the one that fetched it.
inline constexpr Index default_chunk_bytes = Index{256} << 10;

/// A collective on one array, whose blocks of `count` elements lie a stride of bytes apart.
struct Piece {
  const char* input;
  char* output;
  Index count;
  DType type;
  Index input_stride;
  Index output_stride;

  Index bytes() const { return count * size_of(type); }
};

/// A buffer that only grows, so that it stops allocating once it has seen the largest size.
class Scratch {
 public:
  char* at_least(Index bytes) {
    if (std::ssize(bytes_) < bytes) bytes_.resize(bytes);
    return bytes_.data();
  }
  const char* data() const { return bytes_.data(); }

 private:
  std::vector<char> bytes_;
};

template <class From, class To>
void cast_elements(const void* from, void* to, Index count) {
  for (Index i = 0; i < count; ++i) static_cast<To*>(to)[i] = static_cast<To>(static_cast<const From*>(from)[i]);
}

/// Copies `count` elements. The types are the same, or one is `f32` and the other a 16-bit float.
inline void convert_elements(const void* from, DType from_type, void* to, DType to_type, Index count) {
  if (from_type == to_type) return static_cast<void>(std::memcpy(to, from, count * size_of(to_type)));
  if (from_type == DType::f16) return cast_elements<weft::half, float>(from, to, count);
  if (from_type == DType::bf16) return cast_elements<weft::bfloat16, float>(from, to, count);
  if (to_type == DType::f16) return cast_elements<float, weft::half>(from, to, count);
  cast_elements<float, weft::bfloat16>(from, to, count);
}

class Buckets {
 public:
  enum class Mode {
    /// Large segments are used in place.
    lend,
    /// Everything is copied: blocks are adjacent, halves are reduced as floats, and there is room for one more element
    /// for each member, which is zero in the input.
    stage,
  };

  /// The most that the blocks of all members may hold together.
  static constexpr Index budget = Index{8} << 20;

  explicit Buckets(Mode mode) : mode_(mode) {}

  /// Begins to cut `call` into pieces whose blocks have at most `limit` bytes, or one element. The cuts depend only on
  /// what the members of the group agree on. Where this member, `self`, has no use for an output, it gets a dummy.
  void begin(const Collective& call, int members, int self, Index limit) {
    const bool broadcast = call.operation == Operation::broadcast;
    inputs_ = broadcast && self != call.root ? 0 : reads_all_blocks(call.operation) ? members : 1;
    outputs_ = writes_all_blocks(call.operation) ? members : 1;
    receives_ = !broadcast || call.receiver == Collective::everyone || call.receiver == self;
    slack_ = mode_ == Mode::stage ? members : 0;
    segments_ = call.segments;
    reduces_ = reduces(call.operation);
    limit_ = limit;
    types_done_ = 0;
    segment_ = segments_.size();
    discard_output();
  }

  /// The next piece, if there is one. The piece before it must be complete, since this copies its results out.
  std::optional<Piece> next() {
    if (awaits_unpacking_) unpack();
    do {
      for (; segment_ < segments_.size(); ++segment_, taken_ = 0) {
        const Segment& segment = segments_[segment_];
        if (unit_of(segment) != unit_ || taken_ == units_in(segment)) continue;
        const bool worth_packing = segments_.size() > 1 && segment.block_bytes() < small;
        if (mode_ == Mode::lend && !worth_packing) return lend(take(segment, capacity_));
        parts_.push_back(take(segment, capacity_ - filled_));
        filled_ += parts_.back().count;
        if (filled_ == capacity_) return pack();
      }
      if (filled_ > 0) return pack();
    } while (begin_next_type());
    return std::nullopt;
  }

  /// These let a call be cut twice: first to read its inputs, and later to write its outputs. This one, after `next`,
  /// keeps that piece's output from being copied out.
  void discard_output() {
    awaits_unpacking_ = false;
    parts_.clear();
    filled_ = 0;
  }

  /// After `begin`: the pieces have no input.
  void skip_inputs() { inputs_ = 0; }

 private:
  /// Below this, a copy costs less than a message.
  static constexpr Index small = Index{32} << 10;

  /// The same range of each block of a segment.
  struct Part {
    const char* input;
    char* output;
    Index count;
    Index stride;
  };

  Index units_in(const Segment& segment) const { return segment.type == unit_ ? segment.count : segment.block_bytes(); }

  /// Only a reduction depends on the element type, so only it needs a pass for each type.
  DType unit_of(const Segment& segment) const { return reduces_ ? segment.type : DType::u8; }

  bool begin_next_type() {
    for (const Segment& segment : segments_) {
      const unsigned bit = 1U << static_cast<int>(unit_of(segment));
      if ((types_done_ & bit) != 0) continue;
      types_done_ |= bit;
      unit_ = unit_of(segment);
      carried_ = mode_ == Mode::stage ? compute_type(unit_) : unit_;
      capacity_ = std::max<Index>(1, limit_ / size_of(carried_));
      segment_ = 0;
      taken_ = 0;
      return true;
    }
    return false;
  }

  Part take(const Segment& segment, Index most) {
    const Index offset = taken_ * size_of(unit_);
    const Index count = std::min(most, units_in(segment) - taken_);
    taken_ += count;
    return {inputs_ > 0 ? static_cast<const char*>(segment.input) + offset : nullptr,
            receives_ && segment.output != nullptr ? static_cast<char*>(segment.output) + offset : nullptr, count,
            segment.block_bytes()};
  }

  Piece lend(const Part& part) {
    Piece piece{part.input, part.output, part.count, unit_, part.stride, part.stride};
    if (part.output == nullptr) {
      piece.output = unpacked_.at_least(outputs_ * piece.bytes());
      piece.output_stride = piece.bytes();
    }
    return piece;
  }

  Piece pack() {
    const Index width = size_of(carried_);
    const Index bytes = filled_ * width;
    char* const input = packed_.at_least(inputs_ * bytes + slack_ * width);
    char* const output = unpacked_.at_least(outputs_ * bytes + slack_ * width);
    char* cursor = input;
    for (int block = 0; block < inputs_; ++block) {
      for (const Part& part : parts_) {
        convert_elements(part.input + block * part.stride, unit_, cursor, carried_, part.count);
        cursor += part.count * width;
      }
    }
    std::fill_n(cursor, slack_ * width, 0);
    awaits_unpacking_ = true;
    return {input, output, filled_, carried_, bytes, bytes};
  }

  void unpack() {
    const char* cursor = unpacked_.data();
    for (int block = 0; block < outputs_; ++block) {
      for (const Part& part : parts_) {
        if (part.output != nullptr) {
          convert_elements(cursor, carried_, part.output + block * part.stride, unit_, part.count);
        }
        cursor += part.count * size_of(carried_);
      }
    }
    discard_output();
  }

  Mode mode_;
  std::span<const Segment> segments_;
  bool reduces_ = false;
  Index limit_ = 0;
  unsigned types_done_ = 0;  ///< A bit for each `DType` whose pass has begun.
  std::size_t segment_ = 0;  ///< Where this pass has got to,
  Index taken_ = 0;          ///< and how many units of that segment are in pieces.
  bool awaits_unpacking_ = false;
  int inputs_ = 0;   ///< Blocks read here.
  int outputs_ = 0;  ///< Blocks in the result.
  bool receives_ = true;
  Index slack_ = 0;
  DType unit_ = DType::u8;     ///< What the segments of this pass are counted in.
  DType carried_ = DType::u8;  ///< The type in which they are sent.
  Index capacity_ = 0;
  Index filled_ = 0;
  std::vector<Part> parts_;
  Scratch packed_;
  Scratch unpacked_;
};

}  // namespace weft::detail
