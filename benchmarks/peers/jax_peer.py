"""The workloads in JAX, under jit with donated buffers. Usage: jax_peer.py cpu|cuda"""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

import inputs
import serve
from workloads import PATCH, Problem

Array: TypeAlias = Any
# The parameters, Adam's two moments of them, and the step count.
State: TypeAlias = tuple[list[Array], list[Array], list[Array], Array]


def layer_norm(x: Array, scale: Array, shift: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + inputs.LAYER_NORM_EPSILON) * scale + shift


KERNELS: dict[str, Callable[..., Array]] = {
    "bias_gelu": lambda x, bias, residual: jax.nn.gelu(x + bias, approximate=True) + residual,
    "softmax": jax.nn.softmax,
    "layer_norm": layer_norm,
    "matmul": jnp.matmul,
    "copy": jnp.copy,
}


def linear(x: Array, leaves: Iterator[Array]) -> Array:
    return x @ next(leaves) + next(leaves)


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()


def mlp_loss(parameters: list[Array], x: Array, labels: Array) -> Array:
    leaves = iter(parameters)
    return cross_entropy(linear(jax.nn.relu(linear(x, leaves)), leaves), labels)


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


def member_loss(parameters: list[Array], target: Array, mask: Array, x: Array, table: Array) -> Array:
    leaves = iter(parameters)
    outputs = linear(jnp.tanh(linear(jnp.tanh(linear(x, leaves)), leaves)), leaves)
    return jnp.where(mask, jnp.square(outputs.ravel() @ table - target), 0).mean()


def ensemble_loss_and_grads(parameters: list[Array], *batch: Array) -> tuple[Array, list[Array]]:
    losses, grads = jax.vmap(jax.value_and_grad(member_loss), in_axes=(0, 0, 0, None, None))(parameters, *batch)
    return losses.mean(), grads


def loss_and_grads(problem: Problem, parameters: list[Array], batch: list[Array]) -> tuple[Array, list[Array]]:
    functions: dict[str, Callable[..., tuple[Array, list[Array]]]] = {
        "mlp": jax.value_and_grad(mlp_loss),
        "vit": jax.value_and_grad(functools.partial(vit_loss, problem)),
        "ensemble": ensemble_loss_and_grads,
    }
    return functions[problem.family](parameters, *batch)


def adam_step(problem: Problem, state: State, batch: list[Array]) -> tuple[State, Array]:
    parameters, means, squares, count = state
    loss, grads = loss_and_grads(problem, parameters, batch)
    count += 1
    means = jax.tree.map(lambda m, g: inputs.BETA1 * m + (1 - inputs.BETA1) * g, means, grads)
    squares = jax.tree.map(lambda v, g: inputs.BETA2 * v + (1 - inputs.BETA2) * g * g, squares, grads)
    rate = inputs.LEARNING_RATE / (1 - inputs.BETA1**count)
    correction = 1 / (1 - inputs.BETA2**count)
    parameters = jax.tree.map(
        lambda p, m, v: p - rate * m / (jnp.sqrt(v * correction) + inputs.ADAM_EPSILON), parameters, means, squares
    )
    return (parameters, means, squares, count), loss


def kernel_trial(problem: Problem) -> serve.Trial:
    operands = [jnp.array(operand) for operand in inputs.kernel_operands(problem)]
    function = KERNELS[problem.family]
    # The previous output is donated, so that a call allocates nothing.
    compiled = jax.jit(lambda _, *args: function(*args), donate_argnums=0, keep_unused=True)
    output = function(*operands)

    def kernel() -> Array:
        nonlocal output
        output = compiled(output, *operands)
        return output.block_until_ready()

    return serve.Trial(kernel, jax.device_get(kernel()))


def training_trial(problem: Problem) -> serve.Trial:
    training = inputs.training(problem)
    batch = [jnp.array(part) for part in training.batch]
    parameters = [jnp.array(parameter) for parameter in training.parameters]
    means, squares = (jax.tree.map(jnp.zeros_like, parameters) for _ in range(2))
    state = (parameters, means, squares, jnp.zeros(()))
    compiled = jax.jit(functools.partial(adam_step, problem), donate_argnums=0)
    memory = compiled.lower(state, batch).compile().memory_analysis()

    def step() -> Array:
        nonlocal state
        state, loss = compiled(state, batch)
        return loss.block_until_ready()

    return serve.Trial(step, serve.first_losses(step), memory.temp_size_in_bytes)


def main() -> None:
    (device,) = sys.argv[1:]
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    elif jax.default_backend() != "gpu":
        sys.exit("weft: this JAX sees no GPU.")
    # On a GPU the default is TF32, which neither Weft nor PyTorch uses unasked.
    jax.config.update("jax_default_matmul_precision", "float32")
    # Each call is waited for, so handing it to another thread only adds a context switch.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    serve.serve(lambda problem: (kernel_trial if problem.is_kernel else training_trial)(problem))


if __name__ == "__main__":
    main()
