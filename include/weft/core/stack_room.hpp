// Works round a fault of nvcc's constant evaluator. Its stack grows in blocks of 64 KiB, and a scope whose variables or
// temporaries straddle two blocks forgets the destructors of those in the first. If one owns memory, nvcc reports a
// leak. A user's function can call Weft at any depth, so code that owns lists first makes sure that it has room.
// A temporary tree takes much of that stack, so do it after making one. A named tree takes none.
#pragma once

#include <type_traits>
#include <utility>

namespace weft::detail {

#ifdef __NVCC__
/// Takes a little under 1 KiB of that stack. Anything larger would be kept elsewhere.
struct StackPadding {
  int words[48];
};

struct DestructorWitness {
  bool& has_run;
  constexpr ~DestructorWitness() { has_run = true; }
};

constexpr void keep_alive(const auto&... /*temporaries*/) {}

/// Finds the end of the block by the fault itself, and recurses until that is no longer near.
template <class F, int... Kibibytes>
constexpr std::invoke_result_t<const F&> call_with_room(const F& f, std::integer_sequence<int, Kibibytes...> room) {
  bool has_room = false;
  keep_alive(DestructorWitness{has_room}, StackPadding{{Kibibytes}}...);
  // If the block ended just before the witness, that was in the next one. This goes there too, and keeps `f` there.
  [[maybe_unused]] const StackPadding step{};
  if (has_room) return f();
  return call_with_room(f, room);
}
#endif

/// Calls `f()` where the next 32 KiB of the constant evaluator's stack are in one block. If `f` can
/// fail, pass it by name: clang would print the whole of a lambda expression in the diagnostic.
template <class F>
constexpr decltype(auto) with_stack_room(const F& f) {
#ifdef __NVCC__
  return call_with_room(f, std::make_integer_sequence<int, 40>{});
#else
  return f();
#endif
}

/// For returning a tree from a scope that owns lists. `return tree;` would build it on that scope's part of the stack.
template <class Tree>
constexpr Tree moved_out(Tree& tree) {
  return std::move(tree);
}

}  // namespace weft::detail
