// Splits a collective on host memory into pieces of bounded size: small segments are packed, and large ones cut.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "weft/comm/collective.hpp"
#include "weft/core/function_ref.hpp"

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

 private:
  std::vector<char> bytes_;
};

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

  /// Calls `move` with pieces whose blocks have at most `limit` bytes, or one element. The cuts depend only on what
  /// the members of the group agree on. Where this member, `self`, has no use for an output, it gets a dummy.
  void for_each(const Collective& call, int members, int self, Index limit, FunctionRef<void(const Piece&)> move) {
    const bool broadcast = call.operation == Operation::broadcast;
    inputs_ = broadcast && self != call.root ? 0 : reads_all_blocks(call.operation) ? members : 1;
    outputs_ = writes_all_blocks(call.operation) ? members : 1;
    receives_ = !broadcast || call.receiver == Collective::everyone || call.receiver == self;
    slack_ = mode_ == Mode::stage ? members : 0;
    parts_.clear();
    filled_ = 0;

    // Only a reduction depends on the element type, so only it needs a pass for each type.
    const auto unit_of = [&](const Segment& segment) { return reduces(call.operation) ? segment.type : DType::u8; };
    unsigned done = 0;
    for (const Segment& first : call.segments) {
      const unsigned bit = 1U << static_cast<int>(unit_of(first));
      if ((done & bit) != 0) continue;
      done |= bit;
      unit_ = unit_of(first);
      carried_ = mode_ == Mode::stage ? compute_type(unit_) : unit_;
      capacity_ = std::max<Index>(1, limit / size_of(carried_));
      for (const Segment& segment : call.segments) {
        if (unit_of(segment) != unit_) continue;
        const bool worth_packing = call.segments.size() > 1 && segment.block_bytes() < small;
        mode_ == Mode::stage || worth_packing ? pack(segment, move) : lend(segment, move);
      }
      flush(move);
    }
  }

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

  Part part_of(const Segment& segment, Index begin, Index most) const {
    const Index offset = begin * size_of(unit_);
    return {inputs_ > 0 ? static_cast<const char*>(segment.input) + offset : nullptr,
            receives_ && segment.output != nullptr ? static_cast<char*>(segment.output) + offset : nullptr,
            std::min(most, units_in(segment) - begin), segment.block_bytes()};
  }

  void lend(const Segment& segment, FunctionRef<void(const Piece&)> move) {
    for (Index begin = 0; begin < units_in(segment); begin += capacity_) {
      const Part part = part_of(segment, begin, capacity_);
      Piece piece{part.input, part.output, part.count, unit_, part.stride, part.stride};
      if (part.output == nullptr) {
        piece.output = unpacked_.at_least(outputs_ * piece.bytes());
        piece.output_stride = piece.bytes();
      }
      move(piece);
    }
  }

  void pack(const Segment& segment, FunctionRef<void(const Piece&)> move) {
    for (Index begin = 0; begin < units_in(segment);) {
      parts_.push_back(part_of(segment, begin, capacity_ - filled_));
      begin += parts_.back().count;
      filled_ += parts_.back().count;
      if (filled_ == capacity_) flush(move);
    }
  }

  void flush(FunctionRef<void(const Piece&)> move) {
    if (filled_ == 0) return;
    const Index width = size_of(carried_);
    const Index bytes = filled_ * width;
    char* const input = packed_.at_least(inputs_ * bytes + slack_ * width);
    char* const output = unpacked_.at_least(outputs_ * bytes + slack_ * width);
    char* cursor = input;
    for (int block = 0; block < inputs_; ++block) {
      for (const Part& part : parts_) {
        convert(part.input + block * part.stride, unit_, cursor, carried_, part.count);
        cursor += part.count * width;
      }
    }
    std::fill_n(cursor, slack_ * width, 0);
    move({input, output, filled_, carried_, bytes, bytes});
    cursor = output;
    for (int block = 0; block < outputs_; ++block) {
      for (const Part& part : parts_) {
        if (part.output != nullptr) convert(cursor, carried_, part.output + block * part.stride, unit_, part.count);
        cursor += part.count * width;
      }
    }
    parts_.clear();
    filled_ = 0;
  }

  template <class From, class To>
  static void cast(const void* from, void* to, Index count) {
    for (Index i = 0; i < count; ++i) static_cast<To*>(to)[i] = static_cast<To>(static_cast<const From*>(from)[i]);
  }

  static void convert(const void* from, DType from_type, void* to, DType to_type, Index count) {
    if (from_type == to_type) return static_cast<void>(std::memcpy(to, from, count * size_of(to_type)));
    if (from_type == DType::f16) return cast<weft::half, float>(from, to, count);
    if (from_type == DType::bf16) return cast<weft::bfloat16, float>(from, to, count);
    to_type == DType::f16 ? cast<float, weft::half>(from, to, count) : cast<float, weft::bfloat16>(from, to, count);
  }

  Mode mode_;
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
