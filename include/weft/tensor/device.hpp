// Moving trees between the host and devices.
#pragma once

#include <utility>

#include "weft/tensor/tensor_tree.hpp"

namespace weft {

/// A place where tensors can live: `host`, or `gpu(n)` from <weft/cuda.hpp>.
class Device {
 public:
  constexpr explicit Device(const detail::Memory& memory) : memory_(&memory) {}

  constexpr const detail::Memory& memory() const { return *memory_; }
  constexpr bool operator==(const Device&) const = default;

 private:
  const detail::Memory* memory_;
};

inline constexpr Device host{detail::host_memory};

template <class T, Index... Dims>
Device device_of(const Tensor<T, Dims...>& tensor) {
  return Device(detail::Buffer::load(detail::Internals::buffer(tensor))->memory());
}

/// Waits for the work that Weft has given `device`. Reading a tensor does so by itself; this is for timing.
inline void synchronize(Device device) { device.memory().synchronize(); }

namespace detail {

/// Puts each tensor on `device`, in storage that is not a view of someone else's.
template <class Tree>
void move_to(Device device, Tree& tree) {
  const auto move = [&]<class Leaf>(Leaf& leaf) {
    if constexpr (is_tensor<Leaf>) {
      Buffer*& buffer = Internals::buffer(leaf);
      if (device_of(leaf) != device || buffer->borrowed())
        Buffer::release(std::exchange(buffer, buffer->clone(device.memory())));
    }
  };
  for_each_leaf(move, tree);
}

}  // namespace detail

/// A copy of `tree` with every tensor on `device`.
template <class Tree>
detail::Evaluated<Tree> to(Device device, const Tree& tree) {
  detail::Evaluated<Tree> moved = tree;
  detail::move_to(device, moved);
  return moved;
}

}  // namespace weft
