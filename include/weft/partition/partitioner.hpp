// Turns a function of whole values into the one that each replica runs on its own parts.
//
// It goes through the nodes in order. The layouts of a node's operands decide that of its result, and an operand that
// does not suit is resharded. It runs after `grad`, so the backward pass gets its collectives in the same way.
#pragma once

#include "weft/ir/body.hpp"
#include "weft/partition/choice.hpp"
#include "weft/partition/local_nodes.hpp"
#include "weft/partition/usage.hpp"

namespace weft::detail {

class PartitionedBodies;

class Partitioner {
 public:
  /// The first nodes of `source` are its arguments, which become `arguments`. It adds to `target` what `roots` need.
  constexpr Partitioner(const Graph& source, Graph& target, const List<Distributed>& arguments, const List<int>& roots,
                        PartitionedBodies& bodies)
      : source_(source), target_(target), bodies_(bodies), usage_(source, roots), images_(source.size()) {
    for (int id = 0; id < arguments.size(); ++id) images_[id].value = arguments[id];
    for (int id = arguments.size(); id < source.size(); ++id) {
      if (usage_.is_live(id)) with_stack_room([&] { visit(id); });
    }
  }

  /// How node `id` is laid out if nothing asks for anything else.
  constexpr Distributed natural(int id) {
    Image& image = images_[id];
    if (image.gathered_in >= 0 && image.gathered_in != pass_) image.value = with_stack_room([&] { return lower(id); });
    return image.value;
  }

  /// Node `id` under `wanted`. What is cheap to compute again, or has no other use, is computed in blocks from the
  /// start, so that a random draw or a gradient is never whole.
  constexpr Distributed fetch(int id, Sharding wanted, NodeOrigin cause) {
    Distributed x = natural(id);
    if (x.sharding == wanted) return x;
    if (const Sharding hint = hint_for(id, x, wanted); !hint.is_replicated()) {
      const Scoped<int> depth(depth_, depth_ + 1);
      if (images_[id].hint != hint) images_[id].in_blocks = with_stack_room([&] { return lower(id, hint); });
      images_[id].hint = hint;
      x = images_[id].in_blocks;
    }
    if (!x.is_stored || !gathers(x.sharding, wanted)) return resharded(x, wanted, cause);
    x.local = for_this_pass(x.local);
    return resharded(x, wanted, NodeOrigin::weight);
  }

  /// The value that has on each stage the one of `ids` with its number, when all are laid out as `wanted`.
  constexpr Var on_each_stage(const List<int>& ids, Sharding wanted, int mesh_axis, NodeOrigin cause) {
    Vars values;
    for (const int id : ids) values.push(fetch(id, wanted.on_stage(mesh_axis, values.size()), cause).local);
    build::StageMerger merged(mesh_axis);
    return merged(values);
  }

 private:
  friend class BodyOperation;

  /// What a node has become.
  struct Image {
    Distributed value = {};
    NodeOrigin cause = NodeOrigin::operand;  ///< Of the collective that resharding it takes.
    int gathered_in = -1;   ///< The pass, if it is a view or a cast of a weight that was gathered for it.
    int first_result = -1;  ///< Of a tuple, in `results_`.
    Sharding hint = {};
    Distributed in_blocks = {};  ///< It again, computed under that hint.
  };

  /// The copy of a weight that one pass gathers.
  struct Gathering {
    int pass = -1;
    int source = -1;
  };

  static constexpr int deepest_hint = 48;

  template <class Op>
  constexpr Op op_of(const Node& node) const {
    return unpack<Op>(source_.instance(node).attributes);
  }
  constexpr const Shape& shape_of(int id) const { return source_.shape(source_[id].shape); }

  /// A weight is gathered anew for each pass and for each layer, so that its whole is not kept in between.
  constexpr Var for_this_pass(const Var& weight) {
    while (gatherings_.size() <= weight.id) gatherings_.push({});
    Gathering& last = gatherings_[weight.id];
    if (last.pass != pass_)
      last = {pass_, last.pass < 0 ? weight.id : build::shard_like(weight, build::opaque(weight)).id};
    return target_.var(last.source);
  }

  /// The layout under which to compute node `id` again, or the replicated one if its value is to be cut up instead.
  constexpr Sharding hint_for(int id, const Distributed& x, Sharding wanted) const {
    if (depth_ == deepest_hint || x.is_stored || x.sharding.has_shards() || gathers(x.sharding.only_splits(), wanted))
      return {};
    const Sharding hint = wanted.with_pending(0).on_every_stage().replicated_along(x.local.varying());
    if (usage_.can_make_shards(id)) return hint;
    return usage_.can_make_blocks(id) ? hint.only_splits() : Sharding{};
  }

  constexpr void visit(int id) {
    const Node& node = source_[id];
    if (node.origin != std::exchange(origin_, node.origin)) ++pass_;
    Image& image = images_[id];
    const Scoped<NodeOrigin> origin(target_.origin, node.origin);
    image.value = lower(id);
    if (image.value.sharding.pending() != 0) image.cause = cause_of_sum(node);
    // Each further use could otherwise take an all-reduce of its own.
    if (usage_.uses(id) > 1 && image.value.sharding.pending() != 0)
      image.value = resharded(image.value, image.value.sharding.with_pending(0), image.cause);
  }

  /// A sum that the program or `grad` asked for keeps that as its cause, however long it has waited.
  constexpr NodeOrigin cause_of_sum(const Node& node) const {
    if (is<CollectiveOp>(node)) return node.origin;
    const Image& first = images_[source_.inputs_of(node)[0]];
    return first.value.sharding.pending() != 0 ? first.cause : NodeOrigin::partial_sum;
  }

  constexpr Distributed lower(int id, Sharding hint = {}) {
    const Node& node = source_[id];
    if (node.kind == NodeKind::result) return results_[images_[node.inputs[0]].first_result + node.attributes.index];
    if (node.kind == NodeKind::iota && !hint.is_replicated())
      return {build::local_iota(target_, node.type, shape_of(id), hint), hint};
    if (node.kind == NodeKind::pin) return lower_pin(node);
    if (node.kind == NodeKind::operation && source_.instance(node).body != nullptr) return lower_body(id);
    if (is<OwnStage>(node) || is<FromStage>(node)) return cross_stages(node);
    if (is<OwnBlock>(node) || is<AllBlocks>(node)) return cross_blocks(id, node);

    List<Distributed> x(node.sources());
    const int* const inputs = source_.inputs_of(node);
    for (int i = 0; i < x.size(); ++i) x[i] = natural(inputs[i]);
    if (is<CollectiveOp>(node) && can_wait(op_of<CollectiveOp>(node), x[0]))
      return {x[0].local, x[0].sharding.with_pending(x[0].sharding.pending() | op_of<CollectiveOp>(node).axes)};
    if (Sharding common; hint.is_replicated() && agree(source_, node, x, common)) return finish(id, x, common, false);
    return lower_by_rule(id, x, hint);
  }

  constexpr Distributed lower_by_rule(int id, List<Distributed>& x, Sharding hint) {
    const Node& node = source_[id];
    const int* const inputs = source_.inputs_of(node);
    TensorTypes operands;
    for (int i = 0; i < x.size(); ++i) operands.push({x[i].local.type(), shape_of(inputs[i])});
    const TensorTypes results = result_types(source_, node);

    const bool adds_scalars = node.shape == 0 && is_float(node.type) && is_application<AddOp>(node);
    for (Distributed& operand : x) {
      if (adds_scalars && operand.sharding.is_staged()) operand = Resharder(operand, node.origin).stage_as_sum();
    }
    const AxisSet waiting = sums_that_can_wait(node, x);
    const LayoutChoice choice(target_, node, splits_of(source_, node, operands), x, operands, results, hint,
                              waiting | barred_axes(source_, node, x));
    const bool is_sum = is_application<AddOp>(node) || is_application<SubtractOp>(node);
    List<Distributed> fitted(x.size());
    bool gathered = false;
    for (int i = 0; i < x.size(); ++i) {
      const Sharding wanted = choice.of_operand(i).with_pending(is_sum ? waiting : waiting & x[i].sharding.pending());
      const NodeOrigin cause = images_[inputs[i]].cause;
      fitted[i] = adds_scalars ? resharded(x[i], wanted, cause) : fetch(inputs[i], wanted, cause);
      gathered = gathered || gathers(x[i].sharding, wanted);
    }

    const auto of_result = [&](int i) {
      return choice.of_result(i).with_pending(choice.of_result(i).pending() | waiting);
    };
    if (node.kind == NodeKind::reduce) return reduce(node, fitted[0], of_result(0));
    if (node.kind == NodeKind::take)
      return {build::local_take(fitted[0].local, fitted[1].local, node.attributes, choice.position), of_result(0)};
    bool is_split = false;
    for (const char letter : choice.position.letters) is_split = is_split || letter != Letters::whole;
    if (node.kind != NodeKind::operation || !is_split || is<CollectiveOp>(node))
      return finish(id, fitted, of_result(0), gathered);

    Vars blocks;
    for (const Distributed& operand : fitted) blocks.push(operand.local);
    blocks = source_.instance(node).rules->on_blocks(source_.instance(node).attributes, blocks, choice.position);
    images_[id].first_result = results_.size();
    for (int i = 0; i < blocks.size(); ++i) results_.push({blocks[i], of_result(i)});
    return results_[images_[id].first_result];
  }

  /// Adds the node itself, on operands that suit it.
  constexpr Distributed finish(int id, const List<Distributed>& x, Sharding sharding, bool gathered) {
    Node node = source_[id];
    const bool renames = x.size() == 1 && (node.is_view() || node.is_identity() || node.kind == NodeKind::cast);
    const bool is_stored = renames && x[0].is_stored;
    if (is_stored && (gathered || images_[node.inputs[0]].gathered_in >= 0)) images_[id].gathered_in = pass_;
    if (node.kind == NodeKind::vary) node.attributes = {.mesh_axes = node.attributes.mesh_axes & ~sharding.mesh_axes()};
    if (node.is_identity() && node.kind != NodeKind::opaque && node.attributes.mesh_axes == 0)
      return {x[0].local, sharding, is_stored};

    List<int> inputs(x.size());
    for (int i = 0; i < x.size(); ++i) inputs[i] = x[i].local.id;
    node.varying = node.attributes.mesh_axes;
    node.shape = target_.intern(sharding.block_of(shape_of(id), target_.mesh()));
    node.attributes.is_shard = sharding.has_shards();
    if (node.kind == NodeKind::operation) {
      // A collective varies unless it equalizes, even where the `vary` before it fell away with a split.
      node.varying = source_.instance(node).traits.varies | source_.instance(node).traits.communicates;
      node.attributes.index = target_.intern(source_.instance(node));
    }
    const Var y =
        node.kind == NodeKind::reduce ? build::local_reduction(x[0], node.attributes) : target_.add(node, inputs);
    if (!node.attributes.tuple) return {y, sharding, is_stored};
    images_[id].first_result = results_.size();
    for (const Var& result : results_of(y)) results_.push({result, sharding});
    return {y};
  }

  constexpr Distributed reduce(const Node& node, const Distributed& x, Sharding result) {
    const Var y = build::local_reduction(x, node.attributes);
    const AxisSet across = result.pending() | (result.has_shards() ? 1U << result.shard_axis() : 0);
    result = result.with_shards(Sharding::none);
    if (node.attributes.reduction == Reduction::sum) return {y, result.with_pending(across)};
    const Scoped<NodeOrigin> origin(target_.origin, NodeOrigin::partial_sum);
    return {build::all_reduce(y, node.attributes.reduction, across), result.with_pending(0)};
  }

  /// A pin that names no stage leaves its value on the stage that it is on, unless it has a use for that mesh axis.
  constexpr Distributed lower_pin(const Node& node) {
    Sharding wanted(node.attributes.value);
    const Sharding now = natural(node.inputs[0]).sharding;
    if (!wanted.is_staged()) wanted = wanted.on_stage_of(now.replicated_along(wanted.mesh_axes()));
    const Distributed x =
        fetch(node.inputs[0], wanted, node.origin == NodeOrigin::gradient ? node.origin : NodeOrigin::pin);
    return {x.local, x.sharding};
  }

  constexpr Distributed cross_blocks(int id, const Node& node) {
    const Split split = op_of<OwnBlock>(node).split;
    const Distributed x = natural(node.inputs[0]);
    Sharding rest = x.sharding.only_splits().replicated_along(split.mesh_axes());
    for (int axis = 0; axis < max_mesh_axes; ++axis) {
      if (rest.split(axis) == split.axis) rest = rest.with_split(axis, Sharding::none);
    }
    if (is<AllBlocks>(node)) {
      const Var block = fetch(node.inputs[0], rest, NodeOrigin::operand).local;
      return {build::vary(block, split.mesh_axes()), rest.with_split(split.mesh_axis, split.axis)};
    }
    const Sharding wanted = rest.with_split(split.mesh_axis, split.axis);
    if (x.is_stored && gathers(x.sharding, wanted)) images_[id].gathered_in = pass_;
    if (!contains(x.varies(), split.mesh_axis))
      return {fetch(node.inputs[0], wanted, NodeOrigin::operand).local, rest, x.is_stored};
    const Var whole = fetch(node.inputs[0], rest, NodeOrigin::operand).local;
    const Shape block = split.block_of(whole.shape());
    const Var index = build::replica_index(target_, split.mesh_axes());
    return {build::reshape(build::take(build::reshape(whole, split.cut(block)), index, 1), block), rest};
  }

  constexpr Distributed cross_stages(const Node& node) {
    const int* const inputs = source_.inputs_of(node);
    const Distributed first = natural(inputs[0]);
    if (is<FromStage>(node)) {
      const FromStage from = op_of<FromStage>(node);
      return {first.local, first.sharding.on_stage(from.mesh_axis, from.stage)};
    }
    const int mesh_axis = op_of<OwnStage>(node).mesh_axis;
    const Sharding rest = first.sharding.with_pending(0).on_every_stage().replicated_along(1U << mesh_axis);
    const Var own = on_each_stage({inputs, inputs + node.arity}, rest, mesh_axis, NodeOrigin::weight);
    return {build::shard_like(own, build::vary(own, 1U << mesh_axis)), rest, true};
  }

  constexpr Distributed lower_body(int id);

  const Graph& source_;
  Graph& target_;
  PartitionedBodies& bodies_;
  Usage usage_;
  List<Image> images_;
  List<Distributed> results_;
  List<Gathering> gatherings_;  ///< For each node of the target.
  NodeOrigin origin_ = NodeOrigin::written;
  int pass_ = 0;  ///< Counts the changes between the forward and the backward pass, and the layers that are called.
  int depth_ = 0;
};

}  // namespace weft::detail
