"""The workloads in JAX, under jit with donated buffers. Usage: jax_peer.py cpu|cuda"""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

import inputs
import jax_layers
import serve
import workloads
from jax_layers import cross_entropy, layer_norm
from workloads import PATCH, Problem

Array: TypeAlias = Any
# The parameters, Adam's two moments of them, and the step count.
State: TypeAlias = tuple[list[Array], list[Array], list[Array], Array]
LossAndGrads: TypeAlias = Callable[..., tuple[Array, list[Array]]]


KERNELS: dict[str, Callable[..., Array]] = {
    "bias_gelu": lambda x, bias, residual: jax.nn.gelu(x + bias, approximate=True) + residual,
    "softmax": jax.nn.softmax,
    "layer_norm": layer_norm,
    "matmul": jnp.matmul,
    "matmul_bfloat16": jnp.matmul,
    "matmul_transposed": lambda a, b: a @ b.T,
    "copy": jnp.copy,
    "column_sum": lambda x: x.sum(0),
    "transpose": jnp.transpose,
    "scatter": lambda rows, indices: jnp.zeros_like(rows).at[indices].add(rows),
}


def linear(x: Array, leaves: Iterator[Array]) -> Array:
    return x @ next(leaves) + next(leaves)


def mlp_loss(parameters: list[Array], x: Array, labels: Array) -> Array:
    leaves = iter(parameters)
    return cross_entropy(linear(jax.nn.relu(linear(x, leaves)), leaves), labels)


def lstm_loss(parameters: list[Array], xs: Array, labels: Array) -> Array:
    leaves = iter(parameters)
    from_inputs, recurrent = linear(xs, leaves), next(leaves)

    def step(state: tuple[Array, Array], from_input: Array) -> tuple[tuple[Array, Array], None]:
        output, cell = state
        admit, forget, candidate, emit = jnp.split(from_input + output @ recurrent, 4, axis=-1)
        cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        return (jax.nn.sigmoid(emit) * jnp.tanh(cell), cell), None

    zeros = jnp.zeros_like(xs[0])
    (last, _), _ = jax.lax.scan(step, (zeros, zeros), from_inputs)
    return cross_entropy(linear(last, leaves), labels)


def vit_loss(problem: Problem, parameters: list[Array], images: Array, labels: Array) -> Array:
    leaves = iter(parameters)
    batch, tokens, _, head_count, depth = problem.sizes
    side = images.shape[1] // PATCH
    patches = images.reshape(batch, side, PATCH, side, PATCH).swapaxes(2, 3).reshape(batch, tokens, -1)
    x = linear(patches, leaves) + next(leaves)
    for _ in range(depth):
        normed = layer_norm(x, next(leaves), next(leaves))
        heads = [linear(normed, leaves).reshape(batch, tokens, head_count, -1) for _ in range(3)]
        x += linear(jax.nn.dot_product_attention(*heads).reshape(x.shape), leaves)
        normed = layer_norm(x, next(leaves), next(leaves))
        x += linear(jax.nn.gelu(linear(normed, leaves), approximate=True), leaves)
    return cross_entropy(linear(layer_norm(x, next(leaves), next(leaves)).mean(1), leaves), labels)


@dataclasses.dataclass(frozen=True)
class Mixed:
    """A transformer's layers, with products in bfloat16. Each takes its parameters from `leaves`."""

    leaves: Iterator[Array]
    epsilon: float
    attention: str

    def linear(self, x: Array, weight: Array = None) -> Array:
        weight = next(self.leaves) if weight is None else weight
        return x.astype(jnp.bfloat16) @ weight.astype(jnp.bfloat16) + next(self.leaves).astype(jnp.bfloat16)

    def norm(self) -> Callable[[Array], Array]:
        scale, shift = next(self.leaves), next(self.leaves)
        return lambda x: layer_norm(x.astype(jnp.float32), scale, shift, self.epsilon)

    def attend(self, x: Array, mask: Array = None) -> Array:
        heads = [self.linear(x).reshape(*x.shape[:2], -1, workloads.HEAD_WIDTH) for _ in range(3)]
        mixed = jax.nn.dot_product_attention(*heads, mask=mask, implementation=self.attention)
        return self.linear(mixed.reshape(x.shape))

    def activated(self, x: Array) -> Array:
        return jax.nn.gelu(self.linear(x), approximate=False)


def mixed_vit_loss(depth: int, attention: str, parameters: list[Array], images: Array, labels: Array) -> Array:
    layers = Mixed(iter(parameters), workloads.VIT_EPSILON, attention)
    batch, patch = len(images), workloads.VIT_PATCH
    side = images.shape[1] // patch
    x = layers.linear(images.reshape(batch, side, patch, side, -1).swapaxes(2, 3).reshape(batch, side * side, -1))
    class_token = jnp.broadcast_to(next(layers.leaves), (batch, 1, x.shape[2]))
    x = jnp.concatenate([class_token, x], axis=1) + next(layers.leaves)
    for _ in range(depth):
        x += layers.attend(layers.norm()(x))
        x += layers.linear(layers.activated(layers.norm()(x)))
    return cross_entropy(layers.linear(layers.norm()(x[:, 0])).astype(jnp.float32), labels)


def mixed_bert_loss(
    depth: int, attention: str, parameters: list[Array], tokens: Array, real: Array, labels: Array
) -> Array:
    words, positions, segments, *others = parameters
    layers = Mixed(iter(others), workloads.BERT_EPSILON, attention)
    batch, length = tokens.shape
    mask = jnp.broadcast_to(real[:, None, None], (batch, 1, length, length))
    x = layers.norm()(words[tokens] + segments[0] + positions[:length])
    for _ in range(depth):
        # A norm's parameters come before those of the branch that it follows.
        x = layers.norm()(x + layers.attend(x, mask))
        x = layers.norm()(x + layers.linear(layers.activated(x)))
    x = layers.activated(x)
    logits = layers.linear(layers.norm()(x), words.T)
    return cross_entropy(logits.reshape(labels.size, -1).astype(jnp.float32), labels.ravel())


def member_loss(parameters: list[Array], target: Array, mask: Array, x: Array, table: Array) -> Array:
    leaves = iter(parameters)
    outputs = linear(jnp.tanh(linear(jnp.tanh(linear(x, leaves)), leaves)), leaves)
    return jnp.where(mask, jnp.square(outputs.ravel() @ table - target), 0).mean()


def ensemble_loss_and_grads(parameters: list[Array], *batch: Array) -> tuple[Array, list[Array]]:
    losses, grads = jax.vmap(jax.value_and_grad(member_loss), in_axes=(0, 0, 0, None, None))(parameters, *batch)
    return losses.mean(), grads


def loss_and_grads(problem: Problem, attention: str) -> LossAndGrads:
    depth = problem.sizes[-1]
    functions: dict[str, LossAndGrads] = {
        "mlp": jax.value_and_grad(mlp_loss),
        "lstm": jax.value_and_grad(lstm_loss),
        "vit": jax.value_and_grad(functools.partial(vit_loss, problem)),
        "ensemble": ensemble_loss_and_grads,
        "mixed_vit": jax.value_and_grad(functools.partial(mixed_vit_loss, depth, attention)),
        "mixed_bert": jax.value_and_grad(functools.partial(mixed_bert_loss, depth, attention)),
        "gpt2": jax.value_and_grad(functools.partial(jax_layers.gpt2_loss, jnp.float32)),
        "gpt2_bfloat16": jax.value_and_grad(functools.partial(jax_layers.gpt2_loss, jnp.bfloat16)),
    }
    return functions[problem.family]


def adam_step(
    function: LossAndGrads, learning_rate: float, decay: float, state: State, batch: list[Array]
) -> tuple[State, Array]:
    parameters, means, squares, count = state
    loss, grads = function(parameters, *batch)
    if decay:
        parameters = [p * (1 - learning_rate * decay) if p.ndim > 1 else p for p in parameters]
    count += 1
    means = jax.tree.map(lambda m, g: inputs.BETA1 * m + (1 - inputs.BETA1) * g, means, grads)
    squares = jax.tree.map(lambda v, g: inputs.BETA2 * v + (1 - inputs.BETA2) * g * g, squares, grads)
    rate = learning_rate / (1 - inputs.BETA1**count)
    correction = 1 / (1 - inputs.BETA2**count)
    parameters = jax.tree.map(
        lambda p, m, v: p - rate * m / (jnp.sqrt(v * correction) + inputs.ADAM_EPSILON), parameters, means, squares
    )
    return (parameters, means, squares, count), loss


def kernel_trial(problem: Problem, on_gpu: bool) -> serve.Trial:
    stored = jnp.bfloat16 if problem.is_bfloat16 else None
    operands = [jnp.array(operand, stored) for operand in inputs.kernel_operands(problem)]
    function = KERNELS.get(problem.family) or jax_layers.kernel_for(problem)
    # The previous output is donated, so that a call allocates nothing.
    compiled = jax.jit(lambda _, *args: function(*args), donate_argnums=0, keep_unused=True)
    output = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *operands))

    def kernel() -> Array:
        nonlocal output
        output = compiled(output, *operands)
        return output if on_gpu else jax.block_until_ready(output)

    return serve.Trial(kernel, jax.tree.leaves(jax.device_get(kernel())), wait=lambda: jax.block_until_ready(output))


def training_trial(problem: Problem, on_gpu: bool, attention: str) -> serve.Trial:
    training = inputs.training(problem)
    batch = [jnp.array(part) for part in training.batch]
    parameters = [jnp.array(parameter) for parameter in training.parameters]
    zeros = functools.partial(jax.tree.map, jnp.zeros_like, parameters)
    state: Any
    if problem.family == "resnet_step":
        state, update = (parameters, zeros()), functools.partial(jax_layers.resnet_step, training.learning_rate)
    else:
        decay = inputs.WEIGHT_DECAY if problem.family.startswith("gpt2") else 0
        state = (parameters, zeros(), zeros(), jnp.zeros(()))
        update = functools.partial(adam_step, loss_and_grads(problem, attention), training.learning_rate, decay)
    compiled = jax.jit(update, donate_argnums=0)
    memory = compiled.lower(state, batch).compile().memory_analysis()

    def step() -> Array:
        nonlocal state
        state, loss = compiled(state, batch)
        return loss if on_gpu else loss.block_until_ready()

    return serve.Trial(
        step, serve.first_losses(problem, step), memory.temp_size_in_bytes, wait=lambda: jax.block_until_ready(state)
    )


def rk4_loss(steps: int, rates: Array, first: Array) -> Array:
    dt = 2 / steps

    def slope(x: Array) -> Array:
        return jnp.stack([x[0] * (rates[0] - rates[1] * x[1]), x[1] * (rates[2] * x[0] - rates[3])])

    def step(_: Array, x: Array) -> Array:
        k1 = slope(x)
        k2 = slope(x + dt / 2 * k1)
        k3 = slope(x + dt / 2 * k2)
        k4 = slope(x + dt * k3)
        return x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

    return jnp.square(jax.lax.fori_loop(0, steps, step, first)).sum()


def gaussian_process_loss(logs: Array, x: Array, y: Array) -> Array:
    length, variance, noise = jnp.exp(logs)
    scaled = x / length
    covariance = variance * jnp.exp(-0.5 * jnp.square(scaled[:, None] - scaled))
    factor = jnp.linalg.cholesky(covariance + noise * jnp.eye(len(x)))
    whitened = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
    return 0.5 * jnp.square(whitened).sum() + jnp.log(jnp.diagonal(factor)).sum()


def program_trial(problem: Problem, function: Callable[..., Array], *, double: bool = False) -> serve.Trial:
    precision = functools.partial(jax.enable_x64, double)
    compiled = jax.jit(function)
    with precision():
        operands = [jnp.array(operand) for operand in inputs.program_operands(problem)]
        output = jax.device_get(compiled(*operands))
    return serve.Trial(lambda: compiled(*operands).block_until_ready(), output, context=precision)


def prepare(problem: Problem, on_gpu: bool) -> serve.Trial:
    if problem.is_kernel:
        return kernel_trial(problem, on_gpu)
    if problem.family == "rk4":
        return program_trial(problem, jax.grad(functools.partial(rk4_loss, *problem.sizes)))
    if problem.family == "gaussian_process":
        both = jax.value_and_grad(gaussian_process_loss)
        return program_trial(problem, lambda *operands: jnp.append(*both(*operands)), double=True)
    if problem.family.startswith("mixed_"):
        # JAX uses cuDNN's fused attention only when asked, and refuses it for some sizes and devices.
        try:
            return training_trial(problem, on_gpu, "cudnn")
        except Exception as error:
            print(f"weft: JAX runs {problem} with XLA's attention, since cuDNN's failed: {error}", file=sys.stderr)
    return training_trial(problem, on_gpu, "xla")


def main() -> None:
    (device,) = sys.argv[1:]
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_default_matmul_precision", "float32")
        # Each call is waited for, so handing it to another thread only adds a context switch.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
    elif jax.default_backend() != "gpu":
        sys.exit("weft: this JAX sees no GPU.")
    serve.serve(lambda problem: prepare(problem, on_gpu=device == "cuda"))


if __name__ == "__main__":
    main()
