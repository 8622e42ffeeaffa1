// The algorithms by which every member of a group gets a block from every other: for an all-gather, an all-to-all and a
// reduce-scatter.
#pragma once

#include <algorithm>

#include "weft/comm/mpi/groups.hpp"
#include "weft/comm/mpi/schedule.hpp"

namespace weft::detail::mpi {

/// Blocks of `bytes` each. Member `m`'s input is at `input + m * input_stride`, and a stride of 0 sends all members the
/// same block. The block from member `m` goes to `output + m * output_stride`.
struct BlockExchange {
  const char* input;
  Index input_stride;
  char* output;
  Index output_stride;
  Index bytes;

  const char* input_for(int member) const { return input + member * input_stride; }
  char* output_from(int member) const { return output + member * output_stride; }
};

/// One message to each other member, and nothing for this one's own block. Each member starts with the one after it, so
/// that they do not all send to one rank at once.
inline void exchange_directly(Schedule& schedule, const Group& group, const BlockExchange& blocks) {
  for (int step = 1; step < group.members(); ++step) {
    const int peer = group.after(step);
    schedule.receive(group.ranks[peer], blocks.output_from(peer), blocks.bytes);
    schedule.send(group.ranks[peer], blocks.input_for(peer), blocks.bytes);
  }
  schedule.wait();
}

/// Bruck's all-gather: in each of log2(members) rounds, a member passes on all the blocks that it has.
inline void all_gather_by_bruck(Workspace& space, const Group& group, const BlockExchange& blocks) {
  Schedule& schedule = space.schedule;
  const int members = group.members();
  // Slot i holds the block of the member i places after this one.
  char* const slots = space.work.at_least(members * blocks.bytes);
  schedule.copy(blocks.input, slots, blocks.bytes);
  for (int known = 1; known < members; known *= 2) {
    const Index fresh = std::min(known, members - known) * blocks.bytes;
    schedule.receive(group.ranks[group.after(known)], slots + known * blocks.bytes, fresh);
    schedule.send(group.ranks[group.after(-known)], slots, fresh);
    schedule.wait();
  }
  for (int i = 0; i < members; ++i) {
    schedule.copy(slots + i * blocks.bytes, blocks.output_from(group.after(i)), blocks.bytes);
  }
}

/// Bruck's all-to-all: a block that has `i` places to go moves on by each power of two in `i`. That takes log2(members)
/// messages, each of about half the blocks.
inline void all_to_all_by_bruck(Workspace& space, const Group& group, const BlockExchange& blocks) {
  Schedule& schedule = space.schedule;
  const int members = group.members();
  const Index bytes = blocks.bytes;
  char* const outgoing = space.work.at_least(members * bytes);
  char* const incoming = outgoing + members / 2 * bytes;
  // The block that will have come `i` places waits where it is to end up.
  const auto slot = [&](int i) { return blocks.output_from(group.after(-i)); };
  for (int i = 0; i < members; ++i) schedule.copy(blocks.input_for(group.after(i)), slot(i), bytes);
  for (int bit = 1; bit < members; bit *= 2) {
    Index sent = 0;
    for (int i = bit; i < members; i = (i + 1) | bit, sent += bytes) schedule.copy(slot(i), outgoing + sent, bytes);
    schedule.receive(group.ranks[group.after(-bit)], incoming, sent);
    schedule.send(group.ranks[group.after(bit)], outgoing, sent);
    schedule.wait();
    Index read = 0;
    for (int i = bit; i < members; i = (i + 1) | bit, read += bytes) schedule.copy(incoming + read, slot(i), bytes);
  }
}

/// `MPI_Iallgather` or `MPI_Ialltoall`. They take adjacent blocks, so others pass through scratch memory.
inline void exchange_natively(Workspace& space, const Group& group, const BlockExchange& blocks) {
  Schedule& schedule = space.schedule;
  const int members = group.members();
  const Index bytes = blocks.bytes;
  const bool gathers = blocks.input_stride == 0;
  const bool packs = !gathers && blocks.input_stride != bytes;
  const bool unpacks = blocks.output_stride != bytes;
  const Index packed_bytes = packs ? members * bytes : 0;
  char* const packed = space.work.at_least(packed_bytes + (unpacks ? members * bytes : 0));
  char* const arrived = unpacks ? packed + packed_bytes : blocks.output;
  for (int m = 0; packs && m < members; ++m) schedule.copy(blocks.input_for(m), packed + m * bytes, bytes);
  schedule.call_native({gathers ? Operation::all_gather : Operation::all_to_all, group.native,
                        packs ? packed : blocks.input, arrived, static_cast<int>(bytes), MPI_BYTE});
  schedule.wait();
  for (int m = 0; unpacks && m < members; ++m) schedule.copy(arrived + m * bytes, blocks.output_from(m), bytes);
}

}  // namespace weft::detail::mpi
