// A call of a body. Equal layers are calls of one, so that build time does not grow with a model's depth.
#pragma once

#include <string_view>

#include "weft/bodies/linearize.hpp"
#include "weft/transforms/forward.hpp"

namespace weft::detail {

/// Runs its body once, with an operand for each parameter.
struct BodyCall {
  static constexpr std::string_view name = "call";
  static constexpr bool has_body = true;

  int in_place = 0;

  constexpr Traits traits() const { return {.in_place = in_place}; }

  constexpr Vars operator()(Body* body, const Vars& operands) const {
    return results_of(build::operation_with_body(*this, body, operands));
  }

  /// The derivative of a call is a call of the backward body.
  static constexpr void pull_back(Pullback& pullback) {
    List<CotangentType> types;
    Vars operands;
    for (const Cotangent& g : pullback.cotangents) {
      types.push(CotangentType::of(g));
      if (g.value.exists()) push_cotangent(operands, g, g.mask.exists());
    }
    const Body::Backward& backward =
        backward_of(*pullback.node.instance().body, pullback.wanted, types, pullback.loss_varies, 0);
    operands.reserve(operands.size() + backward.residuals.size());
    for (const int residual : backward.residuals)
      operands.push(residual < 0 ? pullback.operands[~residual] : body_result(pullback.node, residual));

    const Vars results = BodyCall{}(backward.body, operands);
    pullback.shares.reserve(backward.terms.size());
    for (const Body::Term& term : backward.terms)
      pullback.shares.push({term.parameter, cotangent_in(results, term), term.pending});
  }

  /// A call of a body that also computes the tangents. Equal layers get an equal one.
  constexpr Duals push_forward(const Duals& x, const Body& body) const {
    BodyTracer tracer(*x.values[0].graph);
    const auto parameter_for = [&](const Var& v) {
      return v.exists() ? tracer.parameter(v.type(), v.shape(), v.varying()) : v;
    };
    Duals inner;
    for (const Var& value : x.values) inner.values.push(parameter_for(value));
    for (const Var& tangent : x.tangents) inner.tangents.push(parameter_for(tangent));
    Duals y = instantiate_with_tangents(body, inner);

    const Closure closure = tracer.finish(flattened(y));
    Vars operands = flattened(x);
    operands.append(closure.captured);
    const Vars results = (*this)(closure.body, operands);
    const Var* next = results.begin();
    for (Var& value : y.values) value = *next++;
    for (Var& tangent : y.tangents) tangent = tangent.exists() ? *next++ : tangent;
    return y;
  }

  /// Under `vmap` the body is copied into its caller.
  static constexpr Vars batched(const Stacks& x, const Body& body) { return instantiate_batched(body, x); }

 private:
  static constexpr Vars flattened(const Duals& duals) {
    Vars all = duals.values;
    for (const Var& tangent : duals.tangents) {
      if (tangent.exists()) all.push(tangent);
    }
    return all;
  }
};

}  // namespace weft::detail
