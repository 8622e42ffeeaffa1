// What each member of an optimizer is for, which the servers that split its state must know.
#pragma once

#include <cstddef>
#include <type_traits>

#include "weft/optim/elementwise.hpp"
#include "weft/tree/parts.hpp"

namespace weft::detail {

enum class MemberRole : unsigned char {
  state,    ///< A tree of the model's type, or its `Trainable`, which is split as the weights are.
  flags,    ///< A `LeafFlags`.
  setting,  ///< Anything that does not depend on the model.
};

/// A member's role shows in how its type changes with the model. One optimizer alone could not tell, since a model may
/// be a scalar like the learning rate.
template <template <class> class Optimizer>
class OptimizerRoles {
  template <std::size_t I, class Model>
  using Member = ChildType<I, Optimizer<Model>>;
  static constexpr std::size_t members = child_count<Optimizer<None>>();

  template <std::size_t I>
  static constexpr MemberRole role_of() {
    if (std::is_same_v<Member<I, None>, Member<I, Tensor<float>>>) return MemberRole::setting;
    return std::is_same_v<Member<I, None>, None> ? MemberRole::state : MemberRole::flags;
  }

 public:
  template <std::size_t I = 0>
  static constexpr int count([[maybe_unused]] MemberRole role) {
    if constexpr (I == members) {
      return 0;
    } else {
      return int{role_of<I>() == role} + count<I + 1>(role);
    }
  }

  /// Calls `f` on each member of the `optimizers` together, after a `std::integral_constant` of its role.
  template <std::size_t I = 0, class F, class... Optimizers>
  static constexpr void for_each(const F& f, Optimizers&... optimizers) {
    if constexpr (I < members) {
      f(std::integral_constant<MemberRole, role_of<I>()>{}, child<I>(optimizers)...);
      for_each<I + 1>(f, optimizers...);
    }
  }

  template <class Model, std::size_t I = 0>
  static constexpr bool check_splittable() {
    if constexpr (I == members) {
      static_assert(optim::is_elementwise<Optimizer>,
                    "weft: servers split leaves, so the optimizer must update each weight by itself. If "
                    "this one does, specialize optim::is_elementwise");
      return true;
    } else {
      using Other = std::conditional_t<role_of<I>() == MemberRole::flags, LeafFlags<Model>, Member<I, None>>;
      constexpr bool fits = role_of<I>() == MemberRole::state ? OneOf<Member<I, Model>, Model, optim::Trainable<Model>>
                                                              : std::is_same_v<Member<I, Model>, Other>;
      static_assert(fits || !optim::is_elementwise<Optimizer>,
                    "weft: an optimizer's state for the weights must be members of the model's type");
      return check_splittable<Model, I + 1>();
    }
  }
};

}  // namespace weft::detail
