// Changes how the values of a dataflow read each other, so that fewer of them have to be stored.
#pragma once

#include <utility>

#include "weft/plan/dataflow.hpp"

namespace weft::detail {

class Rewriter {
 public:
  constexpr explicit Rewriter(Dataflow& flow) : flow_(flow) {}

  constexpr void run(Target target) {
    if (flow_.casts_operands) read_through_casts(target);
    if (flow_.layouts.size() > 1) sink_views();
  }

 private:
  /// What operand `i` of a product was cast from, if reading that is no dearer: it is narrower, or it is an argument,
  /// whose 16-bit copy would take a pass of its own. Otherwise it is the operand.
  constexpr Use before_cast(const Value& product, int i) {
    const Use& operand = product.operands[i];
    const Value& cast = flow_.values[operand.value];
    if (cast.kind != ValueKind::cast) return operand;
    Use source = cast.operands[0];
    const Value& from = flow_.values[source.value];
    const bool widens = from.type != DType::boolean && size_of(from.type) < size_of(cast.type) &&
                        (is_float(cast.type) || !is_float(from.type));
    const bool narrows = from.kind == ValueKind::argument && from.type == DType::f32 && cast.type != DType::f32;
    if (from.is_inline() ||
        !(compute_type(cast.type) == DType::f32 ? widens || narrows : widens && size_of(cast.type) == 4))
      return operand;
    const Node& node = flow_.graph[product.node];
    const Shape& shape = flow_.shape_of(node.inputs[i]);
    const bool composes = operand.layout == 0 || flow_.try_view(source, Layout(flow_.layouts[operand.layout]));
    return composes && flow_.graph.instance(node).rules->reads(flow_.layout_of(source, shape.size()), shape) ? source
                                                                                                             : operand;
  }

  /// A product casts its operands to its own type as it reads them, so those casts need not be stored. A GPU's library
  /// can do that only for two operands of one 16-bit type.
  constexpr void read_through_casts(Target target) {
    for (Value& product : flow_.values) {
      if (product.kind != ValueKind::product) continue;
      const Use sources[] = {before_cast(product, 0), before_cast(product, 1)};
      const DType type = flow_.values[sources[0].value].type;
      if (target != Target::cpu && (compute_type(type) == type || flow_.values[sources[1].value].type != type))
        continue;
      for (int i = 0; i < 2; ++i) {
        ++flow_.values[sources[i].value].readers;
        Value& cast = flow_.values[std::exchange(product.operands[i], sources[i]).value];
        if (--cast.readers > 0) continue;
        --flow_.values[cast.operands[0].value].readers;
        cast = {ValueKind::constant};  // No kernel computes one of these.
      }
    }
  }

  /// How the element-wise operations and reductions that read a value do so.
  struct Viewers {
    int layout = 0;  ///< That of the first one found.
    int count = 0;   ///< Of the reads through that layout.
    bool sunk = false;
  };

  /// Turns `transpose(a + b)` into `transpose(a) + transpose(b)`, which fuses, if nothing reads the sum in another way.
  constexpr void sink_views() {
    List<Viewers> viewers(flow_.values.size());
    bool any = false;
    for (int id = flow_.values.size() - 1; id >= 0; --id) {
      Value& value = flow_.values[id];
      if (Viewers& own = viewers[id]; own.count > 0 && own.count == value.readers)
        any |= own.sunk = sink(value, flow_.layouts[own.layout]);
      if (!value.is_elementwise() && value.kind != ValueKind::reduce) continue;
      for (int i = 0; i < value.arity; ++i) {
        const Use& use = value.operands[i];
        if (use.layout == 0) continue;
        Viewers& found = viewers[use.value];
        if (found.count == 0) found.layout = use.layout;
        if (found.layout == use.layout) ++found.count;
      }
    }
    for (int id = 0; any && id < flow_.values.size(); ++id) {
      for (Use& use : flow_.values[id].operands) use.layout = viewers[use.value].sunk ? 0 : use.layout;
    }
  }

  /// Makes `value` compute what `layout` reads of it. The few elements that the stages of a long reduction share are
  /// computed twice, but those of a convolution's windows would be too many.
  constexpr bool sink(Value& value, Layout layout) {
    if (value.rows > 0) return false;  // Its kernel must keep the order of the elements, since it stops early.
    if (!value.is_elementwise() || layout.repeats() || layout.size() > value.size + value.size / 16) return false;
    Value source = value;
    for (int i = 0; i < source.arity; ++i) {
      if (!flow_.try_view(source.operands[i], layout)) return false;
    }
    source.size = layout.size();
    value = source;
    return true;
  }

  Dataflow& flow_;
};

}  // namespace weft::detail
