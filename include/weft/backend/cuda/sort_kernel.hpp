// Sorts rows on a GPU with CUB's radix sorts, which are stable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "weft/backend/cuda/entry.hpp"
#include "weft/ops/sort.hpp"

namespace weft::detail::cuda {

template <class T>
__global__ void sort_keys_kernel(Argsort op, const T* elements, Argsort::Key<T>* keys, std::int32_t* positions,
                                 std::int32_t* starts, Index size, Index length) {
  const Index i = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (i <= size && i % length == 0) starts[i / length] = static_cast<std::int32_t>(i);
  if (i >= size) return;
  keys[i] = op.key_of(elements + i);
  positions[i] = static_cast<std::int32_t>(i % length);
}

template <class Position>
__global__ void first_of_rows_kernel(const Position* sorted, Position* first, Index size, Index count, Index length,
                                     const int* permit) {
  const Index i = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (i < size && !is_forbidden(permit)) first[i] = sorted[i / count * length + i % count];
}

template <class W, class T, Index Rows, Index Length>
class SortKernel {
  static constexpr Index size = Rows * Length;
  static_assert(size <= INT32_MAX, "weft: a GPU sorts at most 2^31 - 1 elements at once");
  using Key = Argsort::Key<T>;

  /// The parts of the scratch memory. CUB's own follows them.
  struct Room {
    alignas(256) Key keys[size];
    alignas(256) Key sorted_keys[size];
    alignas(256) std::int32_t positions[size];
    alignas(256) std::int32_t sorted[size];
    alignas(256) std::int32_t starts[Rows + 1];
  };

  /// With no `own`, it only sets `bytes`. The segmented sort has one block for each row, too few for a few long ones.
  static void sort(Room* room, void* own, std::size_t& bytes, cudaStream_t stream) {
    const auto part = [&](auto member) { return room != nullptr ? room->*member : nullptr; };
    constexpr int bits = 8 * sizeof(Key);
    if constexpr (Length > (Rows << 13)) {
      for (Index first = 0; first < (room != nullptr ? size : 1); first += Length) {
        check(cub::DeviceRadixSort::SortPairs(own, bytes, part(&Room::keys) + first, part(&Room::sorted_keys) + first,
                                              part(&Room::positions) + first, part(&Room::sorted) + first, int{Length},
                                              0, bits, stream),
              "sorting");
      }
    } else {
      const std::int32_t* const starts = part(&Room::starts);
      check(cub::DeviceSegmentedRadixSort::SortPairs(own, bytes, part(&Room::keys), part(&Room::sorted_keys),
                                                     part(&Room::positions), part(&Room::sorted), int{size}, int{Rows},
                                                     starts, starts + (room != nullptr ? 1 : 0), 0, bits, stream),
            "sorting");
    }
  }

 public:
  static Index scratch_bytes() {
    std::size_t bytes = 0;
    sort(nullptr, nullptr, bytes, nullptr);
    return static_cast<Index>(sizeof(Room) + bytes);
  }

  static void launch_all(const Call& call) {
    auto* const room = static_cast<Room*>(call.scratch);
    constexpr Argsort op = W::op;
    launch(sort_keys_kernel<T>, ceil_div(size + 1, block_threads), block_threads, call.stream, op,
           static_cast<const T*>(call.addresses[0]), room->keys, room->positions, room->starts, size, Length);
    std::size_t bytes = static_cast<std::size_t>(scratch_bytes()) - sizeof(Room);
    sort(room, room + 1, bytes, call.stream);
    launch(first_of_rows_kernel<std::int32_t>, ceil_div(Rows * op.count, block_threads), block_threads, call.stream,
           room->sorted, static_cast<std::int32_t*>(call.addresses[1]), Rows * op.count, op.count, Length, call.permit);
  }
};

template <class Words, class Rows, class Positions>
constexpr Entry entry_of(Whole<Argsort, Words, Rows, Positions> kernel) {
  constexpr Index length = Rows::shape[Rows::rank - 1];
  using Sorter = SortKernel<decltype(kernel), typename Rows::value_type, Rows::size() / length, length>;
  return {.launch = Sorter::launch_all, .scratch_bytes = Sorter::scratch_bytes};
}

}  // namespace weft::detail::cuda
