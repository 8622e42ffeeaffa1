// `checkpoint`: a function whose intermediate values the backward pass computes again, instead of keeping them.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/tensor/traced_leaves.hpp"

namespace weft {
namespace detail {

/// Holds `F` as a base, so that it is empty whenever `F` is.
template <class F>
class Checkpointed : private F {
 public:
  constexpr Checkpointed() = default;
  constexpr explicit Checkpointed(const F& f) : F(f) {}

  template <class... Args>
  constexpr auto operator()(Args&&... args) const {
    using Result = Evaluated<std::invoke_result_t<const F&, Args&...>>;
    if (!WEFT_TRACING) return Result(static_cast<const F&>(*this)(args...));
    const auto call = [&] { return trace<Result>(args...); };
    return with_stack_room(call);
  }

 private:
  template <class Result, class... Args>
  constexpr Result trace(Args&... args) const {
    const F& f = *this;
    const TransformGraph home(leaves_of(args...));
    Graph& graph = home.get();
    graph.has_checkpoints = true;
    ++graph.open_checkpoints;
    Result result = f(args...);
    --home.get().open_checkpoints;
    // The results lie outside, so that a later checkpoint starts from them.
    const TracedLeaves leaves = leaves_of(result);
    for (const TracedLeaf& leaf : leaves) leaf.trace->assign(build::opaque(leaf.in(graph)));
    return moved_out(result);
  }
};

}  // namespace detail

/// `f`, with the same values and gradients. The backward pass keeps only what `f` reads, and runs `f` again for the
/// rest.
template <class F>
constexpr auto checkpoint(const F& f) {
  if constexpr (detail::check_lambda<F>()) return detail::Checkpointed<F>(f);
}

}  // namespace weft
