// `compile`: a function of tensors, planned and fused by the C++ compiler.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/comm/current.hpp"
#include "weft/plan/explain.hpp"
#include "weft/tensor/runner.hpp"

namespace weft {
namespace detail {

template <Backend B>
Runner<B>& runner_of_this_thread() {
  thread_local Runner<B> runner;
  return runner;
}

constexpr void adopt(const TracedLeaves& leaves, const TracedLeaves& sources) {
  for (int i = 0; i < leaves.size(); ++i) *leaves[i].trace = *sources[i].trace;
}

template <Target Device, class F, class R, class... Parameters>
auto program_of(R (F::*)(Parameters...) const) -> Function<Device, F, Alone, Argument<TreeOf<Parameters>>...>;

}  // namespace detail

/// What `compile` returns. Each combination of argument types gets its own plan.
template <class F, Backend B>
class Compiled {
 public:
  /// Arguments that `F` assigns to are updated in place. After the first call on a thread nothing is allocated, unless
  /// the caller keeps more than the last result, or a copy of an updated argument.
  template <class... Args>
  constexpr auto operator()(Args&&... args) const {
    if constexpr (detail::check_call<F, detail::Argument<detail::TreeOf<Args>>...>()) {
      using Program =
          detail::Function<detail::target_of<B>, F, detail::Alone, detail::Argument<detail::TreeOf<Args>>...>;
      if constexpr (std::is_void_v<typename Program::Returned>) {
        call<Program>(detail::tree_of<Args>(args)...);
      } else {
        return call<Program>(detail::tree_of<Args>(args)...);
      }
    }
  }

 private:
  template <class Program, class... Trees>
  static constexpr typename Program::Result call(Trees&&... trees) {
    if constexpr (!detail::check_trace<Program>()) {
      return {};
    } else if (WEFT_TRACING) {  // Inside another compiled function, it becomes part of that one.
      if constexpr (std::is_void_v<typename Program::Returned>) {
        F{}(trees...);
        return {};
      } else {
        // Converting the expressions instead would instantiate an eager plan for each, which nothing would run.
        typename Program::Result result{};
        const typename Program::Returned returned = F{}(trees...);
        detail::with_stack_room([&] { detail::adopt(detail::leaves_of(result), detail::leaves_of(returned)); });
        return result;
      }
    } else {
      if (detail::plan_of<Program>.wants_replicas && detail::CurrentReplica::get() != nullptr) {
        detail::fail(
            "a compiled function with collectives was called directly on a replica, where it would ignore the "
            "others. Pass it to strategy.run instead");
      }
      return detail::runner_of_this_thread<B>().template call<Program>(trees...);
    }
  }
};

/// Compiles `f`: a lambda without captures, or an empty function object, on trees of tensors.
template <Backend B = Cpu, class F>
constexpr Compiled<F, B> compile(F /*f*/) {
  [[maybe_unused]] constexpr bool checked = detail::check_stateless<F>();
  return {};
}

/// The plan that `step(args...)` would run. Only the types of `args` matter.
template <class F, class B, class First, class... Rest>
[[nodiscard("print it, as in std::cout << explain(step)")]] constexpr Explanation explain(Compiled<F, B> /*step*/,
                                                                                          First&& /*first*/,
                                                                                          Rest&&... /*rest*/) {
  using detail::Argument, detail::TreeOf;
  using Program =
      detail::Function<detail::target_of<B>, F, detail::Alone, Argument<TreeOf<First>>, Argument<TreeOf<Rest>>...>;
  return Explanation(detail::view_of<Program>());
}

/// The plan of a function whose parameters name their types.
template <class F, class B>
[[nodiscard("print it, as in std::cout << explain(step)")]] constexpr Explanation explain(Compiled<F, B> /*step*/) {
  static_assert(requires { &F::operator(); }, "weft: this function is generic, so explain needs its arguments too");
  return Explanation(detail::view_of<decltype(detail::program_of<detail::target_of<B>>(&F::operator()))>());
}

}  // namespace weft
