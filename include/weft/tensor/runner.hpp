// Calls a compiled function: binds the leaves of its arguments and result, and has a back end execute its plan.
#pragma once

#include <array>
#include <type_traits>
#include <utility>

#include "weft/runtime/type_cache.hpp"
#include "weft/tensor/bindings.hpp"
#include "weft/tensor/function.hpp"

namespace weft::detail {

/// A back end, with the result buffers of the programs that it has run. One thread uses it at a time.
template <Backend B>
class Runner {
 public:
  Runner() = default;
  explicit Runner(const Seat& seat) : backend_(seat), link_(&seat.communicator) {}

  B& backend() { return backend_; }

  template <class Program, class... Trees>
  typename Program::Result call(Trees&... trees) {
    constexpr const auto& plan = checked_plan<Program>();
    Program::check_arguments(trees...);
    Buffer** leaves[Program::arguments + 1] = {};
    [[maybe_unused]] Buffer*** next_leaf = leaves;
    // Only leaves of non-const arguments are ever written.
    (for_each_leaf([&](auto& leaf) { *next_leaf++ = const_cast<Buffer**>(&Internals::buffer(leaf)); }, trees), ...);

    void* addresses[plan.sizes.bindings + 1];
    const bool exposed = Bindings({leaves, Program::arguments}, plan.written, *Program::outline)
                             .bind(backend_.memory(), objects_overlap(trees...), addresses);

    auto& result = cache_.get<Results<Program>>().next(backend_.memory());
    void** next_address = addresses + Program::arguments;
    for_each_leaf([&](auto& leaf) { *next_address++ = overwritable(leaf, backend_.memory()); }, result);
    if constexpr (plan.main.shard_buffers > 0)
      bind_shard_buffers<plan.main.shard_buffers>(view_of<Program>(), next_address);
    backend_.template execute<Program>(addresses);
    if (exposed) backend_.memory().synchronize();
    return result;
  }

  /// A tree that is kept for filling in the back end's staging memory.
  template <class Tree>
  Tree& staged() {
    return cache_.get<std::pair<std::type_identity<void>, Tree>>().second;
  }

  /// Copies `staged`, best a tree in the back end's staging memory, over one in its own memory.
  template <class Tree>
  void upload(const Tree& staged, Tree& tree) {
    Transfer transfers[leaf_count<Tree> + 1];
    std::size_t count = 0;
    const auto plan = [&](const auto& from, auto& to) {
      const Buffer& source = *Internals::buffer(from);
      void* const target = overwritable(to, backend_.memory());
      if (&source.memory() == &host_memory || &source.memory() == &backend_.staging_memory()) {
        transfers[count++] = {target, source.data(), source.bytes()};
      } else {
        Internals::buffer(to)->copy_from(source);
      }
    };
    for_each_leaf(plan, staged, tree);
    backend_.upload({transfers, count});
  }

  /// `tree` if the back end works on the host, and otherwise a copy that is kept for each `Tag`.
  template <class Tag, class Tree>
  const Tree* within_reach(const Tree* tree) {
    if (&backend_.memory() == &host_memory) return tree;
    auto& copy = cache_.get<std::pair<std::type_identity<Tag>, Tree>>().second;
    upload(*tree, copy);
    return &copy;
  }

 private:
  template <int Count>
  void bind_shard_buffers(const PlanView& plan, void** addresses) {
    Index offsets[Count];
    char* const memory = shards_.reserve(lay_out_shard_buffers(fitted_to(plan, link_), offsets), backend_.memory());
    for (const Index offset : offsets) *addresses++ = memory + offset;
  }

  /// A result's buffers are used again once the caller has let go of them. There are two sets, because in
  /// `loss = step(...)` the caller still holds the last one.
  template <class Program>
  class Results {
   public:
    typename Program::Result& next(const Memory& memory) {
      if (!std::exchange(placed_, true)) make_overwritable(sets_, memory);
      bool held = false;
      for_each_leaf([&](auto& leaf) { held |= Internals::buffer(leaf)->shared(); }, sets_[current_]);
      if (held) current_ = 1 - current_;
      return sets_[current_];
    }

   private:
    std::array<typename Program::Result, 2> sets_{};
    std::size_t current_ = 0;
    bool placed_ = false;
  };

  B backend_;
  const Communicator* link_ = nullptr;
  Workspace shards_;
  TypeCache cache_;
};

}  // namespace weft::detail
