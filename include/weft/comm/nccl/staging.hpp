// The device buffer through which a blocking collective passes, so that its segments may lie anywhere and have any
// size.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "weft/comm/nccl/enqueue.hpp"
#include "weft/core/function_ref.hpp"
#include "weft/runtime/cuda/memory.hpp"

namespace weft::detail::nccl {

template <class To>
struct Cast {
  template <class From>
  WEFT_INLINE To operator()(From x) const {
    return static_cast<To>(x);
  }
};

/// Lays the segments of each element type end to end, and passes them through one buffer a chunk at a time. What is not
/// reduced counts as bytes, and 16-bit values that are reduced are widened to 32 bits.
class Staging {
 public:
  /// Carries out a collective on device memory, and returns when it has succeeded.
  using Exchange = FunctionRef<void(const Collective&)>;

  Staging(int device, Index chunk_bytes, cudaStream_t stream)
      : memory_(cuda::memory_of(device)), chunk_bytes_(chunk_bytes), stream_(stream) {}

  /// Loads every kernel that the transport has.
  static void load_kernels() {
    load_array_kernels();
    OrderedBits<float>::load_kernels();
    OrderedBits<double>::load_kernels();
    for (const DType type : {DType::f16, DType::bf16, DType::i16, DType::u16}) {
      with_narrow(type, []<class T, class Wide>(std::type_identity<T> /*type*/, Wide /*wide*/) {
        load_transform<Cast<Wide>, T, Wide>();
        load_transform<Cast<T>, Wide, T>();
      });
    }
  }

  void make_room_for(const LocalCall& local) {
    Index bytes = 0;
    for_each_type(local,
                  [&](DType type, Index total) { bytes = std::max(bytes, next_chunk(local, type, total).bytes); });
    const auto needed = static_cast<std::size_t>(bytes);
    if (needed == 0 || (held_.buffer != nullptr && held_.buffer->bytes() >= needed)) return;
    Buffer::release(std::exchange(held_.buffer, nullptr));
    held_.buffer = Buffer::allocate(needed, memory_);
  }

  /// Runs the collective a chunk at a time. The copies of the last results are still in the stream when this returns.
  /// A `divisor` other than 1 is for sums of floats, which it divides while they are still wide.
  void pass(const LocalCall& local, int divisor, Exchange transfer) {
    for_each_type(local, [&](DType type, Index left) {
      Cursor cursor{local.call().segments.data(), 0};
      while (left > 0) {
        const Chunk chunk = next_chunk(local, type, left);
        cut_pieces(local, chunk, cursor);
        load(local, chunk);
        exchange(local, chunk, divisor, transfer);
        store(local, chunk);
        left -= chunk.count;
      }
    });
  }

 private:
  static constexpr Index alignment = 256;
  static constexpr std::size_t types = static_cast<std::size_t>(DType::f64) + 1;

  /// `count` elements of every block, and where they lie in the buffer.
  struct Chunk {
    DType type;
    Index count;
    Index input = 0;
    Index output = 0;
    Index wide_input = 0;
    Index wide_output = 0;
    Index bytes = 0;

    Index block_bytes() const { return count * size_of(type); }
  };

  /// A byte offset, which is the same in each block of a segment.
  struct Cursor {
    const Segment* segment;
    Index offset;
  };

  /// The bytes of one segment that are in a chunk. They start at `place` within each block of the chunk.
  struct Piece {
    Cursor from;
    Index place;
    Index bytes;
  };

  static DType staged_type(const LocalCall& local, const Segment& segment) {
    return reduces(local.call().operation) ? segment.type : DType::u8;
  }

  static void for_each_type(const LocalCall& local, FunctionRef<void(DType, Index total)> f) {
    std::array<Index, types> bytes{};
    for (const Segment& segment : local.call().segments) {
      bytes[static_cast<std::size_t>(staged_type(local, segment))] += segment.block_bytes();
    }
    for (std::size_t i = 0; i < types; ++i) {
      const auto type = static_cast<DType>(i);
      if (bytes[i] > 0) f(type, bytes[i] / size_of(type));
    }
  }

  /// The layout of the next chunk. It depends on nothing that differs between replicas, so all cut the same chunks.
  Chunk next_chunk(const LocalCall& local, DType type, Index left) const {
    const DType wide = reduction_type(type);
    const int outputs = works_in_place(local.call().operation) ? 0 : local.output_blocks();
    const Index cost = (local.input_blocks() + outputs) * (size_of(type) + (wide == type ? 0 : size_of(wide)));
    Chunk chunk{type, std::clamp<Index>(chunk_bytes_ / cost, 1, left)};
    const auto place = [&](Index& input, Index& output, DType element) {
      const auto take = [&](int blocks) {
        return std::exchange(chunk.bytes, chunk.bytes + round_up(blocks * chunk.count * size_of(element), alignment));
      };
      input = take(local.input_blocks());
      output = outputs == 0 ? input : take(outputs);
    };
    place(chunk.wide_input, chunk.wide_output, wide);
    chunk.input = chunk.wide_input;
    chunk.output = chunk.wide_output;
    if (wide != type) place(chunk.input, chunk.output, type);
    return chunk;
  }

  void cut_pieces(const LocalCall& local, const Chunk& chunk, Cursor& cursor) {
    pieces_.clear();
    for (Index place = 0; place < chunk.block_bytes();) {
      const Index bytes = std::min(cursor.segment->block_bytes() - cursor.offset, chunk.block_bytes() - place);
      if (bytes == 0 || staged_type(local, *cursor.segment) != chunk.type) {
        cursor = {cursor.segment + 1, 0};
        continue;
      }
      pieces_.push_back({cursor, place, bytes});
      cursor.offset += bytes;
      place += bytes;
    }
  }

  void load(const LocalCall& local, const Chunk& chunk) const {
    if (!local.sends()) return;
    for (const auto& [from, place, bytes] : pieces_) {
      const char* const input = static_cast<const char*>(from.segment->input) + from.offset;
      for (int block = 0; block < local.input_blocks(); ++block) {
        cuda::copy_async(at(chunk.input + block * chunk.block_bytes() + place),
                         input + block * from.segment->block_bytes(), bytes, stream_);
      }
    }
  }

  void store(const LocalCall& local, const Chunk& chunk) const {
    for (const auto& [from, place, bytes] : pieces_) {
      if (!local.receives(*from.segment)) continue;
      char* const output = static_cast<char*>(from.segment->output) + from.offset;
      for (int block = 0; block < local.output_blocks(); ++block) {
        cuda::copy_async(output + block * from.segment->block_bytes(),
                         at(chunk.output + block * chunk.block_bytes() + place), bytes, stream_);
      }
    }
  }

  void exchange(const LocalCall& local, const Chunk& chunk, int divisor, Exchange transfer) const {
    Collective staged = local.call();
    const DType wide = reduction_type(chunk.type);
    const Index inputs = local.input_blocks() * chunk.count;
    void* const input = at(chunk.wide_input);
    void* const output = at(chunk.wide_output);
    const Segment segment{input, output, chunk.count, reduced_as(wide, staged.reduction)};
    staged.segments = {&segment, 1};

    with_narrow(chunk.type, [&]<class T, class Wide>(std::type_identity<T> /*type*/, Wide /*wide*/) {
      transform<Cast<Wide>>(at<T>(chunk.input), at<Wide>(chunk.wide_input), inputs, stream_);
    });
    encode_order({input, input, inputs, wide}, staged.reduction, stream_);
    transfer(staged);
    decode_order({output, output, chunk.count, wide}, staged.reduction, stream_);
    if (divisor != 1) divide(output, wide, chunk.count, divisor, stream_);
    with_narrow(chunk.type, [&]<class T, class Wide>(std::type_identity<T> /*type*/, Wide /*wide*/) {
      transform<Cast<T>>(at<Wide>(chunk.wide_output), at<T>(chunk.output), chunk.count, stream_);
    });
  }

  template <class F>
  static void with_narrow(DType type, const F& f) {
    if (type == DType::f16) f(std::type_identity<weft::half>{}, float{});
    if (type == DType::bf16) f(std::type_identity<weft::bfloat16>{}, float{});
    if (type == DType::i16) f(std::type_identity<std::int16_t>{}, std::int32_t{});
    if (type == DType::u16) f(std::type_identity<std::uint16_t>{}, std::int32_t{});
  }

  template <class T = void>
  T* at(Index offset) const {
    return reinterpret_cast<T*>(static_cast<char*>(held_.buffer->data()) + offset);
  }

  const Memory& memory_;
  Index chunk_bytes_;
  cudaStream_t stream_;
  Buffer::Reference held_{nullptr};
  std::vector<Piece> pieces_;
};

}  // namespace weft::detail::nccl
