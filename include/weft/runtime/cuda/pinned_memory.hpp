// Page-locked host memory, which a GPU can copy from and to while the host goes on.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include "weft/runtime/cuda/device_stream.hpp"
#include "weft/runtime/memory.hpp"

namespace weft::detail::cuda {

/// CUDA waits for the GPUs to allocate or free it, so a freed block is kept for the next request of its size.
class PinnedMemory final : public Memory {
 public:
  void* allocate(std::size_t bytes) const override {
    if (void* const kept = reuse(bytes)) return kept;
    DeviceStream::finish_collectives();
    void* data = nullptr;
    check(cudaHostAlloc(&data, bytes, cudaHostAllocPortable),
          text("allocating ", bytes, " bytes of pinned host memory"));
    const std::scoped_lock lock(mutex);
    blocks().push_back({data, bytes, true});
    return data;
  }

  void deallocate(void* data) const noexcept override {
    const std::scoped_lock lock(mutex);
    std::ranges::find(blocks(), data, &Block::data)->in_use = false;
  }

  void copy(void* to, const void* from, std::size_t bytes) const override { std::memmove(to, from, bytes); }
  std::string name() const override { return "pinned host memory"; }

  /// Gives back the blocks that are kept.
  static void trim() {
    DeviceStream::finish_collectives();
    const std::scoped_lock lock(mutex);
    std::erase_if(blocks(), [](const Block& block) {
      if (!block.in_use) check_quietly(cudaFreeHost(block.data));
      return !block.in_use;
    });
  }

 private:
  struct Block {
    void* data;
    std::size_t bytes;
    bool in_use;
  };

  /// Never destroyed, since a static object may hold a block.
  static std::vector<Block>& blocks() {
    static auto* const all = new std::vector<Block>;
    return *all;
  }

  static void* reuse(std::size_t bytes) {
    const std::scoped_lock lock(mutex);
    for (Block& block : blocks()) {
      if (block.bytes == bytes && !std::exchange(block.in_use, true)) return block.data;
    }
    return nullptr;
  }

  static inline std::mutex mutex;
};

inline constexpr PinnedMemory pinned_memory;

}  // namespace weft::detail::cuda
