// The instructions of a fused kernel as types.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/core/reduction.hpp"
#include "weft/plan/plan.hpp"

namespace weft::detail {

/// What a step does, without where its operands come from. A program has many steps but few actions, so a function of
/// an action is compiled far less often. `Detail` is the `Map` of one that has a layout, the primitive that it
/// applies, or the `Whole` of a product that is not a matmul.
template <Code C, DType T, std::uint64_t Immediate, class Detail>
struct ActionOf {
  static constexpr Code code = C;
  static constexpr auto immediate = static_cast<std::int64_t>(Immediate);
  static constexpr bool has_map = C == Code::position || C == Code::load || C == Code::take;
  /// Whether it is cheaper to evaluate again in each pass than to keep.
  static constexpr bool is_leaf = C == Code::constant || C == Code::position || C == Code::load;
  using Type = TypeOf<T>;
  using Indexing = Detail;
  using Op = Detail;
  template <class Other>
  using Through = ActionOf<C, T, Immediate, Other>;
};

inline constexpr int no_pass = -2;

/// An `Instruction` as a type. Each set of passes has one bit for each.
template <int Self, class Base, bool PerLine, int Stage, std::uint64_t Passes, int A, int B, int C, int Slot, int Store>
struct Step : Base {
  static constexpr int self = Self;
  static constexpr bool per_line = PerLine;
  static constexpr int stage = Stage;
  static constexpr int a = A;
  static constexpr int b = B;
  static constexpr int c = C;
  static constexpr int slot = Slot;
  static constexpr int store = Store;
  using Action = Base;
  template <class Other>
  using WithAction = Step<Self, Other, PerLine, Stage, Passes, A, B, C, Slot, Store>;

  /// The passes that evaluate it for each element.
  static constexpr std::uint64_t passes = PerLine || Base::code == Code::operand ? 0
                                          : Base::is_leaf                        ? Passes
                                                                                 : std::uint64_t{1} << Stage;
  /// The later ones that read its elements, which must be kept until then.
  static constexpr std::uint64_t recalls = passes == 0 ? 0 : Passes & ~passes;
  static constexpr bool is_carried = recalls != 0;
  /// The pass in which it accumulates, if it reduces.
  static constexpr int total_pass = Base::code == Code::reduce ? Stage - 1 : no_pass;
};

/// Stands in for each step that has no part in something. They share its empty functions, which compiles faster.
struct Idle {
  static constexpr int self = -1;
  static constexpr int a = -1;
};

template <class S, bool Due>
using Only = std::conditional_t<Due, S, Idle>;
template <class S>
inline constexpr bool is_due = !std::is_same_v<S, Idle>;

/// For a step that reduces.
template <class S>
inline constexpr auto reduction_for = static_cast<Reduction>(S::immediate);
template <class S>
inline constexpr auto identity_for = identity_of<Compute<typename S::Type>>(reduction_for<S>);

}  // namespace weft::detail
