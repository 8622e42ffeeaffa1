// `vmap`: a function of one example, or one model, applied to a stack of them.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/tensor/stacked.hpp"
#include "weft/tensor/traced_leaves.hpp"
#include "weft/transforms/batching.hpp"

namespace weft {

template <class Tree>
struct Shared {
  Tree value;
};

/// Marks an argument of a mapped function that every member gets whole.
template <class Tree>
constexpr Shared<detail::Evaluated<Tree>> shared(const Tree& tree) {
  return {tree};
}

namespace detail {

/// One argument of a mapped function, passed as `A&&`: what the function sees of it, and the way back for updates.
template <class A, class Stack = Evaluated<A>>
class MappedArgument {
 public:
  using Mapped = Stack;
  static constexpr bool writable = !std::is_const_v<TreeOf<A>>;
  using Seen = std::conditional_t<writable, MemberOf<Stack>, const MemberOf<Stack>>;

  constexpr MappedArgument(const std::remove_cvref_t<A>& given, Graph& graph, const Batching& batching,
                           AxisSet hidden) {
    const auto stand_in = [&](auto& leaf, const auto& stack) {
      Internals::trace(leaf) = Trace(batching.member_of(Internals::var(stack, graph), hidden));
    };
    for_each_leaf(stand_in, member_, given);
  }

  constexpr Seen& seen() { return member_; }

  /// Calls `f` with each leaf of `given` that the function has assigned to, and its new value for one member.
  constexpr void for_each_update([[maybe_unused]] auto& given, [[maybe_unused]] Graph& graph,
                                 [[maybe_unused]] const Batching& batching, [[maybe_unused]] const auto& f) {
    if constexpr (writable) {
      const auto compare = [&](auto& stack, const auto& leaf) {
        if (!batching.stands_for(Internals::var(leaf, graph), Internals::var(stack, graph))) f(stack, leaf);
      };
      for_each_leaf(compare, given, member_);
    }
  }

 private:
  MemberOf<Stack> member_{};
};

template <class A, class Tree>
class MappedArgument<A, Shared<Tree>> {
 public:
  using Mapped = None;
  using Seen = const Tree;

  constexpr MappedArgument(const Shared<Tree>& given, Graph& /*graph*/, const Batching& /*batching*/,
                           AxisSet /*hidden*/)
      : tree_(&given.value) {}

  constexpr Seen& seen() const { return *tree_; }
  constexpr void for_each_update(auto& /*given*/, Graph& /*graph*/, const Batching& /*batching*/,
                                 const auto& /*f*/) const {}

 private:
  const Tree* tree_;
};

template <class F, class... Args>
class MappedCall {
 public:
  static constexpr Index members = common_members<typename MappedArgument<Args>::Mapped...>();
  static_assert(members > 0, "weft: vmap needs an argument to map; one that is shared(x) is not");
  using Returned = std::invoke_result_t<const F&, typename MappedArgument<Args>::Seen&...>;
  using Result = Stacked<Evaluated<Returned>, members>;

  /// To `f`, the members do not seem to vary along the `hidden` mesh axes.
  static constexpr Result run(const F& f, AxisSet hidden, std::remove_reference_t<Args>&... given) {
    const auto call = [&] {
      const TransformGraph home(leaves_of(given...));
      Graph& graph = home.get();
      const Batching batching(graph, members);
      return run(f, graph, batching, given..., MappedArgument<Args>(given, graph, batching, hidden)...);
    };
    return with_stack_room(call);
  }

 private:
  static constexpr Result run(const F& f, Graph& graph, const Batching& batching,
                              std::remove_reference_t<Args>&... given, MappedArgument<Args>&&... arguments) {
    const auto finish = [&](const auto& value) {
      Result result{};
      TracedLeaves stacks;
      Vars members;
      const auto deliver = [&](auto& stack, const auto& leaf) {
        stacks.append(leaves_of(stack));
        members.push(Internals::var(leaf, graph));
      };
      for_each_leaf(deliver, result, value);
      (arguments.for_each_update(given, graph, batching, deliver), ...);
      assign_each(stacks, batching.stacks_of(members));
      return moved_out(result);
    };
    if constexpr (std::is_void_v<Returned>) {
      f(arguments.seen()...);
      return with_stack_room([&] { return finish(None{}); });
    } else {
      const Returned returned = f(arguments.seen()...);
      const auto finish_with_result = [&] { return finish(returned); };
      return with_stack_room(finish_with_result);
    }
  }
};

/// Holds `F` as a base, so that it is empty whenever `F` is.
template <class F>
class Vectorized : private F {
 public:
  constexpr Vectorized() = default;
  constexpr explicit Vectorized(const F& f) : F(f) {}

  template <class... Args>
  constexpr auto operator()(Args&&... args) const {
    require_tracing(*this);
    using Call = MappedCall<F, Args&&...>;
    if constexpr (std::is_void_v<typename Call::Returned>) {
      Call::run(*this, 0, args...);
    } else {
      return Call::run(*this, 0, args...);
    }
  }
};

}  // namespace detail

/// `f` for each member of its arguments, which are stacks along their first axis unless they are `shared(x)`. The
/// results are stacked likewise, and what `f` assigns to a mapped argument reaches the caller.
template <class F>
constexpr auto vmap(const F& f) {
  if constexpr (detail::check_lambda<F>()) return detail::Vectorized<F>(f);
}

}  // namespace weft
