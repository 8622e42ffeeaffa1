// Scratch memory that grows to fit the largest plan that it has served.
#pragma once

#include <utility>

#include "weft/core/shape.hpp"
#include "weft/runtime/buffer.hpp"

namespace weft::detail {

class Workspace {
 public:
  char* reserve(Index bytes, const Memory& memory) {
    const auto needed = static_cast<std::size_t>(bytes);
    if (needed == 0) return nullptr;
    if (held_.buffer == nullptr || held_.buffer->bytes() < needed) grow(needed, memory);
    return static_cast<char*>(held_.buffer->data());
  }

 private:
  [[gnu::noinline]] void grow(std::size_t bytes, const Memory& memory) {
    Buffer::release(std::exchange(held_.buffer, nullptr));
    held_.buffer = Buffer::allocate(bytes, memory);
  }

  Buffer::Reference held_{nullptr};
};

}  // namespace weft::detail
