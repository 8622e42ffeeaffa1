"""Attention, convolution, GPT-2 and ResNet-18 in JAX."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

import inputs
import resnet
import workloads
from workloads import Problem

Array: TypeAlias = Any
LAYOUTS = ("NHWC", "HWIO", "NHWC")


def layer_norm(x: Array, scale: Array, shift: Array, epsilon: float = inputs.LAYER_NORM_EPSILON) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + epsilon) * scale + shift


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()


def attention(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def convolve(x: Array, weight: Array, stride: int = 1, dilation: int = 1, groups: int = 1) -> Array:
    padding = [(len(weight) // 2 * dilation,) * 2] * 2
    return jax.lax.conv_general_dilated(x, weight, (stride,) * 2, padding, None, (dilation,) * 2, LAYOUTS, groups)


def convolve_transposed(x: Array, weight: Array) -> Array:
    return jax.lax.conv_transpose(x, weight[::-1, ::-1], (2, 2), [(2, 2)] * 2, dimension_numbers=LAYOUTS)


def pulled_back(function: Callable[..., Array], *operands: Array) -> Array:
    """The last operand is the cotangent."""
    return jax.vjp(function, *operands[:-1])[1](operands[-1])


def classified(images: Array, leaves: Iterator[Array], statistics: list[Array] | None = None) -> Array:
    """With `statistics`, it trains, with the stem for small images, and appends each mean and variance there."""

    def normalized(x: Array, stride: int) -> Array:
        weight, scale, shift, mean, variance = (next(leaves) for _ in range(5))
        y = convolve(x, weight, stride)
        if statistics is not None:
            mean, variance = y.mean((0, 1, 2)), y.var((0, 1, 2))
            statistics.extend([mean, variance])
        return (y - mean) * (jax.lax.rsqrt(variance + inputs.BATCH_NORM_EPSILON) * scale) + shift

    x = jax.nn.relu(normalized(images, 2 if statistics is None else 1))
    if statistics is None:
        x = jax.lax.reduce_window(
            x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)]
        )
    return resnet.stages(x, normalized, jax.nn.relu).mean((1, 2)) @ next(leaves) + next(leaves)


def kernel_for(problem: Problem) -> Callable[..., Array]:
    *_, dilation, groups = problem.sizes
    kernels: dict[str, Callable[..., Array]] = {
        "attention": attention,
        "attention_gradient": functools.partial(pulled_back, attention),
        "conv": functools.partial(convolve, dilation=dilation, groups=groups),
        "conv_gradients": functools.partial(pulled_back, convolve),
        "conv_transposed": convolve_transposed,
        "resnet": lambda images, *parameters: classified(images, iter(parameters)),
    }
    return kernels[problem.family]


def resnet_step(learning_rate: float, state: Any, batch: list[Array]) -> tuple[Any, Array]:
    """The state is the parameters and their velocities."""

    def loss_of(parameters: list[Array]) -> tuple[Array, list[Array]]:
        statistics: list[Array] = []
        return cross_entropy(classified(batch[0], iter(parameters), statistics), batch[1]), statistics

    parameters, velocities = state
    (loss, statistics), grads = jax.value_and_grad(loss_of, has_aux=True)(parameters)
    velocities = jax.tree.map(lambda v, g: inputs.MOMENTUM * v + g, velocities, grads)
    seen = iter(statistics)
    parameters = [
        p - learning_rate * v if i % 5 < 3 else p + inputs.BATCH_NORM_MOMENTUM * (next(seen) - p)
        for i, (p, v) in enumerate(zip(parameters, velocities, strict=True))
    ]
    return (parameters, velocities), loss


def gpt2_loss(narrow: Any, parameters: list[Array], tokens: Array, labels: Array) -> Array:
    """Its products are of the type `narrow`."""
    leaves = iter(parameters)

    def product(x: Array, weight: Array) -> Array:
        return (x.astype(narrow) @ weight.astype(narrow)).astype(jnp.float32)

    def linear(x: Array) -> Array:
        return product(x, next(leaves)) + next(leaves)

    def norm(x: Array) -> Array:
        return layer_norm(x, next(leaves), next(leaves))

    words, positions = next(leaves), next(leaves)
    x = words[tokens] + positions[: tokens.shape[1]]
    for _ in range(workloads.GPT2_DEPTH):
        normed = norm(x)
        heads = [linear(normed).reshape(*tokens.shape, -1, workloads.HEAD_WIDTH) for _ in range(3)]
        x += linear(attention(*heads).reshape(x.shape))
        x += linear(jax.nn.gelu(linear(norm(x)), approximate=True))
    return cross_entropy(product(norm(x), words.T).reshape(labels.size, -1), labels.ravel())
