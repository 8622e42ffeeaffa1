// Broadcasts regions from one replica to the others, in bounded memory whatever their size.
#pragma once

#include <algorithm>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/gather/region.hpp"

namespace weft::detail {

/// Small regions share a broadcast, and large ones take several. Only what is not contiguous is copied on the way.
/// It is a template only so that programs that never gather need not compile it.
template <class = void>
class ChunkedBroadcast {
 public:
  static constexpr Index chunk_bytes = Index{4} << 20;

  ChunkedBroadcast(Communicator& link, int sender, int receiver) : link_(link), sender_(sender), receiver_(receiver) {}

  /// Every replica calls this with the same blocks. Only the sender's `from` is read, and a replica that does not
  /// receive gives a `to` with no base.
  void add(const Region& from, const Region& to) {
    const Index item = size_of(to.type);
    for (Index at = 0; at < to.block.size();) {
      if (queued_ + item > chunk_bytes) flush();
      const Index count = std::min(to.block.size() - at, (chunk_bytes - queued_) / item);
      const void* const input = link_.rank() == sender_ ? input_for(from, at, count) : nullptr;
      void* const output = to.base != nullptr ? output_for(to, at, count) : nullptr;
      segments_.push_back({input, output, count * item, DType::u8});
      queued_ += count * item;
      at += count;
    }
  }

  /// Sends what `add` has queued.
  void flush() {
    if (segments_.empty()) return;
    link_.perform({segments_, {}, link_.topology().all_axes(), Operation::broadcast, sender_, receiver_});
    for (const auto& [to, at, count, arrived] : scattered_) to.write(at, count, arrived);
    segments_.clear();
    scattered_.clear();
    queued_ = 0;
  }

 private:
  struct Scattered {
    Region to;
    Index at;
    Index count;
    const char* arrived;
  };

  const void* input_for(const Region& from, Index at, Index count) {
    if (const Region::Run run = from.run_at(at, count); run.count == count) return run.address;
    from.read(at, count, room_in(packed_));
    return room_in(packed_);
  }

  void* output_for(const Region& to, Index at, Index count) {
    if (const Region::Run run = to.run_at(at, count); run.count == count) return run.address;
    scattered_.push_back({to, at, count, room_in(arriving_)});
    return room_in(arriving_);
  }

  char* room_in(Buffer::Reference& scratch) const {
    if (scratch.buffer == nullptr) scratch.buffer = Buffer::allocate(chunk_bytes);
    return static_cast<char*>(scratch.buffer->data()) + queued_;
  }

  Communicator& link_;
  int sender_;
  int receiver_;
  Index queued_ = 0;
  std::vector<Segment> segments_;
  std::vector<Scattered> scattered_;
  Buffer::Reference packed_{nullptr};
  Buffer::Reference arriving_{nullptr};
};

}  // namespace weft::detail
