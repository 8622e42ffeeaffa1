// MPI's own non-blocking collectives, and the cases in which they keep the promises of `Communicator`. Blocking ones
// are of no use, since they cannot time out.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "weft/comm/mpi/point_to_point.hpp"

namespace weft::detail::mpi {

/// The type as which MPI may reduce `type`, or `MPI_DATATYPE_NULL`. MPI has no 16-bit floats, and Open MPI's minimum
/// and maximum lose NaNs and its 8-bit sums saturate. Integers are summed as unsigned, which must wrap around.
inline MPI_Datatype native_type(DType type, Reduction reduction) {
  if (reduction != Reduction::sum) return MPI_DATATYPE_NULL;
  if (type == DType::f32) return MPI_FLOAT;
  if (type == DType::f64) return MPI_DOUBLE;
  if (type == DType::i32 || type == DType::u32) return MPI_UINT32_T;
  if (type == DType::i64 || type == DType::u64) return MPI_UINT64_T;
  return MPI_DATATYPE_NULL;
}

/// An all-reduce by sum, an all-gather, an all-to-all, or a broadcast of `output`. Blocks are adjacent, and `input` and
/// `output` do not overlap.
struct NativeCall {
  Operation operation;
  MPI_Comm communicator;
  const void* input;
  void* output;
  int count;
  MPI_Datatype type;
  int root = 0;

  void post(MPI_Request* request) const {
    if (operation == Operation::all_reduce) {
      check(MPI_Iallreduce(input, output, count, type, MPI_SUM, communicator, request));
    } else if (operation == Operation::all_gather) {
      check(MPI_Iallgather(input, count, type, output, count, type, communicator, request));
    } else if (operation == Operation::all_to_all) {
      check(MPI_Ialltoall(input, count, type, output, count, type, communicator, request));
    } else {
      check(MPI_Ibcast(output, count, type, root, communicator, request));
    }
  }
};

/// The standard requires an all-reduce to give all ranks identical results, but in some libraries each rank adds the
/// others' values to its own. This finds those: the first four ranks sum values whose rounding depends on the order.
/// All ranks call it together, and get the same answer.
inline bool native_sums_are_identical(PointToPoint& p2p) {
  constexpr int sample = 4;
  MPI_Comm sampled = MPI_COMM_NULL;
  check(MPI_Comm_split(p2p.communicator(), p2p.rank() < sample ? 0 : MPI_UNDEFINED, p2p.rank(), &sampled));
  // The bits of each sum, and their complement. Some bit is set in both, over all ranks, only if two ranks differ.
  std::array<std::array<std::uint32_t, 2>, sample> bits{};
  if (sampled != MPI_COMM_NULL) {
    std::array<float, sample> values{1, 1, 1, 1};
    std::array<float, sample> sums{};
    values[p2p.rank()] = 0x1p24F;
    NativeCall{Operation::all_reduce, sampled, values.data(), sums.data(), sample, MPI_FLOAT}.post(p2p.new_request());
    p2p.wait_all();
    check(MPI_Comm_free(&sampled));
    for (int i = 0; i < sample; ++i) {
      const auto sum = std::bit_cast<std::uint32_t>(sums[i]);
      bits[i] = {sum, ~sum};
    }
  }
  check(MPI_Allreduce(MPI_IN_PLACE, bits.data(), sizeof bits, MPI_BYTE, MPI_BOR, p2p.communicator()));
  return std::ranges::all_of(bits, [](const auto& seen) { return (seen[0] & seen[1]) == 0; });
}

}  // namespace weft::detail::mpi
