// The forward-mode derivative of a loop: the same loop, with a tangent beside each carry and slice that has one.
#pragma once

#include "weft/bodies/scan.hpp"
#include "weft/transforms/forward.hpp"

namespace weft::detail {

constexpr Duals Scan::push_forward(const Duals& x, const Body& body) const {
  List<bool> moves(x.values.size());
  for (int i = 0; i < moves.size(); ++i) moves[i] = x.tangents[i].exists();
  spread_to_carries(body, moves, true);

  // The carries come first, then their tangents, then the stacks, and then theirs.
  const auto pack = [](Vars& all, const Duals& duals, const List<bool>& has_tangent, int first, int last) {
    for (int i = first; i < last; ++i) all.push(duals.values[i]);
    for (int i = first; i < last; ++i) {
      if (has_tangent[i]) all.push(duals.tangents[i].exists() ? duals.tangents[i] : build::zeros_like(duals.values[i]));
    }
  };
  const auto unpack = [](const Var*& next, Duals& duals, const List<bool>& has_tangent, int first, int last) {
    for (int i = first; i < last; ++i) duals.values[i] = *next++;
    for (int i = first; i < last; ++i) duals.tangents[i] = has_tangent[i] ? *next++ : Var{};
  };

  Scan loop = *this;
  Vars operands;
  pack(operands, x, moves, 0, carries);
  loop.carries = operands.size();
  pack(operands, x, moves, carries, carries + sliced);
  loop.sliced = operands.size() - loop.carries;

  const int count = body.results.size();
  List<bool> result_moves(count);
  const auto step = [&](const Vars& values) {
    Duals inner = x;
    const Var* next = values.begin();
    unpack(next, inner, moves, 0, carries);
    unpack(next, inner, moves, carries, carries + sliced);
    const Duals y = instantiate_with_tangents(body, inner);
    for (int i = 0; i < count; ++i) result_moves[i] = i < carries ? moves[i] : y.tangents[i].exists();
    Vars results;
    pack(results, y, result_moves, 0, carries);
    pack(results, y, result_moves, carries, count);
    return results;
  };
  const Vars results = loop(operands, step);

  Duals y{Vars(count), Vars(count)};
  const Var* next = results.begin();
  unpack(next, y, result_moves, 0, carries);
  unpack(next, y, result_moves, carries, count);
  return y;
}

}  // namespace weft::detail
