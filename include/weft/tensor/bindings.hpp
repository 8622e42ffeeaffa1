// Finds the addresses at which a call reads and writes its tensors, and refuses those that it cannot use.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "weft/tensor/function.hpp"

namespace weft::detail {

/// The leaves of one call's arguments.
class Bindings {
 public:
  Bindings(std::span<Buffer**> leaves, const bool* written, const Outline& arguments)
      : leaves_(leaves), written_(written), arguments_(arguments) {}

  /// Checks everything first, so that a refused call changes nothing. Returns whether any leaf is exposed.
  bool bind(const Memory& memory, bool arguments_overlap, void** addresses) const {
    for (int i = 0; i < size(); ++i) {
      const Buffer& buffer = leaf(i);
      if (&buffer.memory() != &memory) {
        fail(name_of(i), " is on ", buffer.memory().name(), ", but the function runs on ", memory.name(),
             ". Move it with to(device, tree)");
      }
      if (arguments_overlap || buffer.borrowed()) check_aliasing(i);
    }
    bool exposed = false;
    for (int i = 0; i < size(); ++i) {
      if (written_[i]) Buffer::unshare(*leaves_[i]);
      const Buffer& buffer = leaf(i);
      addresses[i] = buffer.data();
      exposed |= buffer.exposed();
    }
    return exposed;
  }

 private:
  int size() const { return static_cast<int>(leaves_.size()); }
  const Buffer& leaf(int i) const { return *Buffer::load(*leaves_[i]); }

  [[gnu::cold]] std::string name_of(int leaf) const {
    const int argument = arguments_.descend(leaf);
    const Path path = arguments_.children[argument].outline->path_of(leaf);
    return text(path.view(), path.view().empty() ? "" : " of ", "argument ", argument + 1);
  }

  /// Two tensors that merely share a buffer are no alias: the one that is written gets its own.
  void check_aliasing(int i) const {
    const auto begin = [&](int j) { return reinterpret_cast<std::uintptr_t>(leaf(j).data()); };
    for (int j = 0; j < size(); ++j) {
      if (j == i || !(written_[i] || written_[j])) continue;
      const bool overlap = begin(i) < begin(j) + leaf(j).bytes() && begin(j) < begin(i) + leaf(i).bytes();
      if (leaves_[i] == leaves_[j] || (overlap && &leaf(i) != &leaf(j))) {
        fail(name_of(i), " and ", name_of(j), " are the same memory, and the function updates it. Pass a copy");
      }
    }
  }

  std::span<Buffer**> leaves_;
  const bool* written_;
  const Outline& arguments_;
};

/// Whether one of these objects is another, or a part of it.
template <class... Trees>
bool objects_overlap(const Trees&... trees) {
  const std::uintptr_t begins[] = {reinterpret_cast<std::uintptr_t>(&trees)..., 0};
  constexpr std::size_t sizes[] = {sizeof(Trees)..., 0};
  WEFT_HOST_UNROLL
  for (std::size_t i = 1; i < sizeof...(Trees); ++i) {
    WEFT_HOST_UNROLL
    for (std::size_t j = 0; j < i; ++j) {
      if (begins[i] < begins[j] + sizes[j] && begins[j] < begins[i] + sizes[i]) return true;
    }
  }
  return false;
}

/// Readies a tensor to be overwritten in `memory`, and returns its address.
[[gnu::noinline]] inline void* overwritable(Buffer*& buffer, const Memory& memory) {
  if (&buffer->memory() != &memory) Buffer::release(std::exchange(buffer, Buffer::allocate(buffer->bytes(), memory)));
  Buffer::unshare(buffer, false);
  return buffer->data();
}
template <Expression X>
void* overwritable(X& tensor, const Memory& memory) {
  return overwritable(Internals::buffer(tensor), memory);
}

/// Gives each leaf storage of its own in `memory`, with any contents.
template <class Tree>
void make_overwritable(Tree& tree, const Memory& memory) {
  for_each_leaf([&](auto& leaf) { overwritable(leaf, memory); }, tree);
}

}  // namespace weft::detail
