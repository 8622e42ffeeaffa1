// A planned kernel as a type, which back ends instantiate. It names no plan and no address, so equal kernels are
// compiled once, and it has only numbers and types as arguments, because nvcc cannot launch anything else.
#pragma once

#include <cstdint>
#include <utility>

#include "weft/core/reduction.hpp"
#include "weft/graph/primitive.hpp"
#include "weft/plan/planner.hpp"

namespace weft::detail {

/// One digit of a `Layout`. `Place` is the number of positions that one step of it covers.
template <Index Extent, Index Stride, Index Place, bool Outermost>
struct Digit {
  static constexpr Index extent = Extent;
  static constexpr Index stride = Stride;

  template <class I>
  WEFT_INLINE static I address(I position) {
    using Unsigned = std::make_unsigned_t<I>;
    const Unsigned steps = static_cast<Unsigned>(position) / Unsigned{Place};
    return static_cast<I>(Outermost ? steps : steps % Unsigned{Extent}) * I{Stride};
  }
};

/// A `Layout` as a type.
template <Index Offset, class... Digits>
struct Map {
  static constexpr Layout layout{Offset, sizeof...(Digits), {Digits::extent...}, {Digits::stride...}};

  template <class I>
  WEFT_INLINE static I address([[maybe_unused]] I position) {
    return (I{Offset} + ... + Digits::address(position));
  }
};

constexpr Index place_of(const Layout& layout, int digit) {
  Index place = 1;
  for (int i = digit + 1; i < layout.digits; ++i) place *= layout.extents[i];
  return place;
}

/// `Source::layout` as a `Map`. Passing the layout itself as a template argument crashes g++ 12.
template <class Source, int... I>
auto map_of(std::integer_sequence<int, I...>)
    -> Map<Source::layout.offset,
           Digit<Source::layout.extents[I], Source::layout.strides[I], place_of(Source::layout, I), I == 0>...>;

template <class Source>
using MapOf = decltype(map_of<Source>(std::make_integer_sequence<int, Source::layout.digits>{}));

template <class M, Index Length>
struct RunsOf {
  static constexpr Layout layout = M::layout.starts_of_runs_of(Length);
};

/// The `Map` from the number of each run of `Length` positions to its first address.
template <class M, Index Length>
using RunStarts = MapOf<RunsOf<M, Length>>;

inline constexpr int no_pass = -2;

/// The `Map` of a take, with the one through which its indices were read.
template <class Table, class IndexMap>
struct Indexed : Table {
  using Indices = IndexMap;
};

/// What a step does, without where its operands come from. A program has many steps but few actions, so a function of
/// an action is compiled far less often. `Detail` is the `Map` of one that has a layout, or the primitive that it
/// applies.
template <Code C, DType T, std::uint64_t Immediate, class Detail>
struct Action {
  static constexpr Code code = C;
  static constexpr auto immediate = static_cast<std::int64_t>(Immediate);
  static constexpr bool has_map = C == Code::position || C == Code::load || C == Code::take;
  /// Whether it is cheaper to evaluate again in each pass than to keep.
  static constexpr bool is_leaf = C == Code::constant || C == Code::position || C == Code::load;
  using Type = TypeOf<T>;
  using Indexing = Detail;
  using Op = Detail;
  template <class Other>
  using Through = Action<C, T, Immediate, Other>;
};

/// An `Instruction` as a type. Each set of passes has one bit for each.
template <int Self, class Deed, bool PerLine, int Stage, std::uint64_t Passes, int A, int B, int C, int Slot, int Store>
struct Step : Deed {
  static constexpr int self = Self;
  static constexpr bool per_line = PerLine;
  static constexpr int stage = Stage;
  static constexpr int a = A;
  static constexpr int b = B;
  static constexpr int c = C;
  static constexpr int slot = Slot;
  static constexpr int store = Store;
  using Does = Deed;
  template <class Other>
  using Doing = Step<Self, Other, PerLine, Stage, Passes, A, B, C, Slot, Store>;

  /// The passes that evaluate it for each element.
  static constexpr std::uint64_t passes = PerLine || Deed::code == Code::matrix ? 0
                                          : Deed::is_leaf                       ? Passes
                                                                                : std::uint64_t{1} << Stage;
  /// The later ones that read its elements, which must be kept until then.
  static constexpr std::uint64_t recalls = passes == 0 ? 0 : Passes & ~passes;
  static constexpr bool is_carried = recalls != 0;
  /// The pass in which it accumulates, if it reduces.
  static constexpr int total_pass = Deed::code == Code::reduce ? Stage - 1 : no_pass;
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

/// The `Map` of a pad: in each block, the `kept` places from `-offset` on come from the source.
template <class M>
struct Padding {
  static constexpr Index block = M::layout.extents[1];
  static constexpr Index kept = M::layout.strides[0];
  static constexpr Index offset = M::layout.offset;
};

/// A `Kernel` as a type.
template <KernelKind Kind, Index Outer, Index Length, Index Inner, int Slots, class... Steps>
struct Fused {};

template <class Program, int Number>
struct LayoutIn {
  static constexpr Layout layout = plan_of<Program>.layouts[Number];
};

template <class Program, int First, int Self>
constexpr auto detail_of() {
  constexpr Instruction step = plan_of<Program>.instructions[First + Self];
  if constexpr (step.code == Code::apply) {
    return std::type_identity<PrimitiveWithId<step.immediate>>{};
  } else if constexpr (step.code == Code::take) {
    using IndexMap = MapOf<LayoutIn<Program, plan_of<Program>.instructions[First + step.a].layout>>;
    return std::type_identity<Indexed<MapOf<LayoutIn<Program, step.layout>>, IndexMap>>{};
  } else if constexpr (step.code == Code::position || step.slot >= 0) {
    return std::type_identity<MapOf<LayoutIn<Program, step.layout>>>{};
  } else {
    return std::type_identity<void>{};
  }
}

template <class Program, int First, int Self>
struct StepOf {
  static constexpr Instruction s = plan_of<Program>.instructions[First + Self];
  using Detail = typename decltype(detail_of<Program, First, Self>())::type;
  using Type = Step<Self, Action<s.code, s.type, static_cast<std::uint64_t>(s.immediate), Detail>, s.per_line, s.stage,
                    s.passes, s.a, s.b, s.c, s.slot, s.store>;
};

template <class Program, int Number>
struct FusedKernel {
  static constexpr Kernel k = plan_of<Program>.kernels[Number];

  template <int... I>
  static auto spell(std::integer_sequence<int, I...>)
      -> Fused<k.kind, k.domain.outer, k.domain.length, k.domain.inner, k.slots,
               typename StepOf<Program, k.first_instruction, I>::Type...>;

  using Type = decltype(spell(std::make_integer_sequence<int, k.instruction_count>{}));
};

/// The addresses behind a kernel's slots.
template <int Count>
struct Slots {
  void* addresses[Count];

  static Slots of(void* const* given) {
    Slots slots;
    for (int slot = 0; slot < Count; ++slot) slots.addresses[slot] = given[slot];
    return slots;
  }
};

/// The step of a product kernel that holds the product.
template <class... Steps>
using ProductStep = typename Nth<((Steps::code == Code::product ? Steps::self : 0) + ...), Steps...>::Type;

/// An operand of a product, given by the `Code::matrix` step `S`.
template <class S, Index Rows, Index Columns>
struct Matrices {
  using RowStarts = RunStarts<typename S::Indexing, Columns>;
  static constexpr Index row_stride = RowStarts::layout.stride_within_runs_of(Rows);
  static constexpr Index column_stride = S::Indexing::layout.stride_within_runs_of(Columns);
  using Step = S;
  using Starts = RunStarts<RowStarts, Rows>;

  template <int Count>
  WEFT_INLINE static const typename S::Type* element(const Slots<Count>& slots, Index batch, Index row, Index column) {
    const auto* const first = static_cast<const typename S::Type*>(slots.addresses[S::slot]);
    return first + Starts::address(batch) + row * row_stride + column * column_stride;
  }
};

}  // namespace weft::detail
