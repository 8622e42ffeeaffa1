// Operations: everything that the planner does not fuse by itself. Each is one struct, whose members are its attributes
// (numbers, enumerations, and arrays and structs of those), and which has:
//  - `name`, which no other operation or primitive has;
//  - `results(operands)`, their `TensorTypes`;
//  - optionally `traits(operands)`, which gives its aliases and its scratch memory;
//  - `fail_at(position, value)` if it can fail, which throws the error;
//  - optionally `decompose(x)`, the same results from simpler nodes, which stands in for a missing rule or kernel;
//  - `derivative(g, y, x)`, each operand's cotangent, or `pull_back(pullback)`, which also sees masks and mesh axes;
//  - `batched(stacks)`, its results under `vmap`;
//  - optionally `splits(operands)`, the axes along which it can work on blocks of sharded operands, and
//    `on_blocks(x, position)` if it has to know which block it has.
// A user's operation has `run_on_cpu` and `launch_on_gpu`. The kernels of Weft's own are in each back end, unless one
// loop serves them all: then it has `units<LastSlot>()` independent parts, and `run_unit(unit, fail, slots...)`.
#pragma once

#include <initializer_list>

#include "weft/core/stack_room.hpp"
#include "weft/core/tensor_ref.hpp"
#include "weft/ops/attributes.hpp"
#include "weft/ops/rule_arguments.hpp"

namespace weft::detail {

constexpr TensorTypes types_of(const Vars& values) {
  TensorTypes types;
  types.reserve(values.size());
  for (const Var& value : values) types.push({value.type(), value.shape()});
  return types;
}

constexpr Vars operands_of(const Var& operation) {
  const Node& node = operation.node();
  const int* const inputs = operation.graph->inputs_of(node);
  Vars operands(node.arity);
  for (int i = 0; i < node.arity; ++i) operands[i] = {{}, operation.graph, inputs[i]};
  return operands;
}

/// For an operation without a body.
constexpr TensorTypes result_types(const Graph& graph, const Node& operation) {
  if (!operation.attributes.tuple) return {{operation.type, graph.shape(operation.shape)}};
  TensorTypes operands;
  for (int i = 0; i < operation.arity; ++i) {
    const Node& input = graph[graph.inputs_of(operation)[i]];
    operands.push({input.type, graph.shape(input.shape)});
  }
  return graph.instance(operation).rules->results(graph.instance(operation).attributes, operands);
}

/// One result of an operation that has a body. Those of a loop that are not carried have an axis for its iterations.
constexpr Var body_result(const Var& operation, int index) {
  Graph& graph = *operation.graph;
  const Instance& instance = operation.instance();
  const Node& inner = instance.body->graph[instance.body->results[index]];
  const Shape& own = instance.body->graph.shape(inner.shape);
  const Index iterations = instance.traits.iterations;
  const int shape = index < instance.traits.in_place ? operation.input(index).node().shape
                    : iterations > 0                 ? graph.intern(Shape{1, {iterations}}.then(own, 0, own.rank))
                                                     : graph.intern(own);
  return graph.add({NodeKind::result, inner.type, shape, 1, {operation.id}, {.index = index}, inner.varying});
}

/// The results of an operation. For one with a body, they are those that it was traced with.
constexpr Vars results_of(const Var& operation) {
  if (!operation.node().attributes.tuple) return {operation};
  Graph& graph = *operation.graph;
  Vars results;
  if (const Body* const body = operation.instance().body) {
    results.reserve(body->traced_results);
    for (int i = 0; i < body->traced_results; ++i) results.push(body_result(operation, i));
    return results;
  }
  const TensorTypes types = result_types(graph, operation.node());
  for (int i = 0; i < types.size(); ++i)
    results.push(
        graph.add({NodeKind::result, types[i].type, graph.intern(types[i].shape), 1, {operation.id}, {.index = i}}));
  return results;
}

/// Finds a member by its name alone, which is ambiguous in a class that also inherits one of these. A trial call would
/// overlook a rule with the wrong signature, and a kernel cannot be called until its operands' types are known.
struct MemberNames {
  int traits, decompose, derivative, batched, splits, fail_at, run_on_cpu, launch_on_gpu, run_unit;
};
template <class Op>
struct WithMemberNames : Op, MemberNames {};
template <class Op>
concept CanFail = !requires { &WithMemberNames<Op>::fail_at; };
template <class Op>
concept HasCpuKernel = !requires { &WithMemberNames<Op>::run_on_cpu; };
template <class Op>
concept HasGpuKernel = !requires { &WithMemberNames<Op>::launch_on_gpu; };

template <class Op>
concept HasUnits = !requires { &WithMemberNames<Op>::run_unit; };

// These two are templates so that the compiler's backtrace names the operation.
template <class Op>
constexpr void refuse_grad(const Var& x) {
  if (x.exists()) refuse("weft: grad reached an operation that has no `derivative`; add that rule, or `decompose`");
}
template <class Op>
constexpr void refuse_vmap(const Var& x) {
  if (x.instance().rules->has_decomposition)
    refuse("weft: vmap would lose this operation's `derivative` or `fail_at`; add `batched`");
  if (x.exists()) refuse("weft: vmap reached an operation that has no `batched`; add that rule, or `decompose`");
}

namespace build {
template <class Op>
constexpr Vars operation(Graph& graph, const Op& op, const Vars& operands);
}  // namespace build

/// Erases the type of `Op`. Each rule is called on a named object, because g++ 12 frees the result of a static function
/// early if that is called through a temporary.
template <class Op>
struct RulesOf {
  static constexpr bool has_traits = !requires { &WithMemberNames<Op>::traits; };
  static constexpr bool has_decomposition = !requires { &WithMemberNames<Op>::decompose; };
  static constexpr bool has_derivative = !requires { &WithMemberNames<Op>::derivative; };
  static constexpr bool has_batching = !requires { &WithMemberNames<Op>::batched; };
  static constexpr bool has_splits = !requires { &WithMemberNames<Op>::splits; };
  static constexpr bool has_pull_back = requires(const Op& op, Pullback& pullback) { op.pull_back(pullback); };
  static constexpr bool has_body = requires { Op::has_body; };

  static constexpr void pull_back(Pullback& pullback) {
    [[maybe_unused]] const Op op = as<Op>(pullback.node);
    if constexpr (has_pull_back) {
      op.pull_back(pullback);
    } else if constexpr (has_derivative) {
      const Vars y = results_of(pullback.node);
      pullback.give_each(op.derivative(pullback.dense(y), y, pullback.operands));
    } else {
      refuse_grad<Op>(pullback.node);
    }
  }

  static constexpr Vars batch(const Var& node, [[maybe_unused]] const Stacks& operands) {
    [[maybe_unused]] const Op op = as<Op>(node);
    if constexpr (has_body && has_batching) {
      return op.batched(operands, *node.instance().body);
    } else if constexpr (has_batching) {
      return op.batched(operands);
    } else {
      refuse_vmap<Op>(node);
      return {};
    }
  }

  static constexpr Duals push_forward([[maybe_unused]] const Var& node, [[maybe_unused]] const Duals& operands) {
    if constexpr (has_body && has_pull_back) {
      const Op op = as<Op>(node);
      return op.push_forward(operands, *node.instance().body);
    } else {
      return {};
    }
  }

  static constexpr Vars decompose([[maybe_unused]] const PackedAttributes& attributes,
                                  [[maybe_unused]] const Vars& operands) {
    if constexpr (has_decomposition) {
      const Op op = unpack<Op>(attributes);
      Vars parts = op.decompose(operands);
      if (types_of(parts) != results(attributes, types_of(operands)))
        refuse("weft: an operation's `decompose` must give the shapes and element types that its `results` states");
      return parts;
    } else {
      return {};
    }
  }

  static constexpr TensorTypes results([[maybe_unused]] const PackedAttributes& attributes,
                                       [[maybe_unused]] const TensorTypes& operands) {
    if constexpr (has_body) {
      return {};
    } else {
      const Op op = unpack<Op>(attributes);
      return op.results(operands);
    }
  }

  static constexpr bool reads([[maybe_unused]] const Layout& layout, [[maybe_unused]] const Shape& shape) {
    if constexpr (requires { Op::reads(layout, shape); }) return Op::reads(layout, shape);
    return false;
  }

  static constexpr Vars lower(const PackedAttributes& attributes, const Vars& operands,
                              [[maybe_unused]] Target target) {
    if constexpr (requires(const Op& op) { op.for_cudnn(operands); }) {
      const Op op = unpack<Op>(attributes);
      if (target == Target::cudnn && op.suits_cudnn(types_of(operands))) return op.for_cudnn(operands);
    }
    return decompose(attributes, operands);
  }

  /// One of Weft's own that has a decomposition says where it has a kernel too.
  static constexpr bool has_kernel([[maybe_unused]] const Op& op, Target target,
                                   [[maybe_unused]] const TensorTypes& operands) {
    if constexpr (requires { op.has_kernel(target, operands); }) return op.has_kernel(target, operands);
    return !has_decomposition || (target == Target::cpu ? HasCpuKernel<Op> : HasGpuKernel<Op>);
  }

  static constexpr Splits splits([[maybe_unused]] const PackedAttributes& attributes,
                                 [[maybe_unused]] const TensorTypes& operands) {
    if constexpr (has_splits) {
      const Op op = unpack<Op>(attributes);
      return op.splits(operands);
    } else {
      return {};
    }
  }

  static constexpr Vars on_blocks([[maybe_unused]] const PackedAttributes& attributes,
                                  [[maybe_unused]] const Vars& operands,
                                  [[maybe_unused]] const BlockPosition& position) {
    if constexpr (has_splits) {
      const Op op = unpack<Op>(attributes);
      if constexpr (requires { op.on_blocks(operands, position); }) {
        return op.on_blocks(operands, position);
      } else {
        return build::operation(*operands[0].graph, op, operands);
      }
    } else {
      return {};
    }
  }

  static constexpr bool is_foreign = HasCpuKernel<Op> || HasGpuKernel<Op> || requires { Op::is_foreign; };

  static constexpr Rules rules{.id = Registered<Op>::id,
                               .name = Registered<Op>::name,
                               .has_derivative = has_derivative || has_pull_back,
                               .has_batching = has_batching,
                               .has_decomposition = has_decomposition,
                               .is_foreign = is_foreign,
                               .pull_back = pull_back,
                               .batch = batch,
                               .push_forward = push_forward,
                               .decompose = decompose,
                               .lower = lower,
                               .results = results,
                               .reads = reads,
                               .splits = splits,
                               .on_blocks = on_blocks};
};

namespace build {

/// Adds the node of an operation. `only` is its one result, or null if it is a tuple.
constexpr Var operation_node(Graph& graph, const Instance& instance, const Vars& operands, const TensorType* only) {
  Node node{NodeKind::operation, only != nullptr ? only->type : DType::u8,
            only != nullptr ? graph.intern(only->shape) : 0};
  node.attributes = {.id = instance.rules->id,
                     .index = graph.intern(instance),
                     .equalized = instance.traits.equalizes,
                     .tuple = only == nullptr};
  node.varying = instance.traits.varies;
  List<int> inputs(operands.size());
  for (int i = 0; i < operands.size(); ++i) inputs[i] = operands[i].id;
  return graph.add(node, inputs);
}

constexpr Vars operation(Graph& graph, const Instance& instance, const Vars& operands, const TensorTypes& results) {
  for (int i = 0; i < instance.traits.in_place; ++i) {
    if (i >= operands.size() || i >= results.size() ||
        results[i] != TensorType{operands[i].type(), operands[i].shape()})
      refuse("weft: a result that is computed in place must have the shape and element type of its operand");
  }
  return results_of(operation_node(graph, instance, operands, results.size() == 1 ? &results[0] : nullptr));
}

/// The results of `op`.
template <class Op>
constexpr Vars operation(Graph& graph, const Op& op, const Vars& operands) {
  const TensorTypes types = types_of(operands);
  Instance instance{&RulesOf<Op>::rules, pack(op), {}};
  if constexpr (RulesOf<Op>::has_traits) instance.traits = op.traits(types);
  instance.traits.can_fail = instance.traits.can_fail || CanFail<Op>;
  for (int target = 0; RulesOf<Op>::has_decomposition && target < target_count; ++target) {
    if (!RulesOf<Op>::has_kernel(op, static_cast<Target>(target), types)) instance.traits.lacks_kernel |= 1U << target;
  }
  return operation(graph, instance, operands, op.results(types));
}

/// The result of an operation that has only one.
template <class Op>
constexpr Var result_of(Graph& graph, const Op& op, std::initializer_list<Var> operands) {
  return with_stack_room([&]() -> Var { return operation(graph, op, operands)[0]; });
}

/// The node of an operation that runs `body`.
template <class Op>
constexpr Var operation_with_body(const Op& op, Body* body, const Vars& operands) {
  return operation_node(*operands[0].graph, {&RulesOf<Op>::rules, pack(op), op.traits(), body}, operands, nullptr);
}

}  // namespace build
}  // namespace weft::detail
