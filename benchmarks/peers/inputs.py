"""The inputs of each workload, bit for bit as trial.hpp makes them."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import workloads
from workloads import CLASSES, MEMBER_INPUTS, MEMBER_OUTPUTS, PATCH, Problem

Floats = NDArray[np.float32]
Labels = NDArray[np.int32]

LAYER_NORM_EPSILON = 1e-5
LEARNING_RATE, BETA1, BETA2, ADAM_EPSILON = 1e-3, 0.9, 0.999, 1e-8
MIXED_LEARNING_RATE, MIXED_WEIGHT_SCALE = 1e-4, 0.035
WEIGHT_DECAY, SGD_LEARNING_RATE, MOMENTUM = 1e-2, 1e-3, 0.9
BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM = 1e-5, 0.1


@dataclasses.dataclass(frozen=True)
class Training:
    """The parameters, in the order of the leaves of Weft's model, and the other arguments of the loss."""

    parameters: list[Floats]
    batch: list[NDArray[Any]]
    learning_rate: float = LEARNING_RATE


def _hash(seed: int, count: int) -> NDArray[np.uint32]:
    bits = np.arange(count, dtype=np.uint32) + np.uint32(seed * 0x9E3779B9 % 2**32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits ^= bits >> np.uint32(shift)
        bits *= np.uint32(factor)
    return bits


@functools.lru_cache(maxsize=64)
def uniform(shape: tuple[int, ...], seed: int, scale: float = 1.0) -> Floats:
    """Values from -scale to scale, in row-major order. Callers share the array."""
    unit = (_hash(seed, math.prod(shape)) >> 8) * 2.0**-23 - 1.0
    return (unit * float(np.float32(scale))).astype(np.float32).reshape(shape)


def _indices(shape: tuple[int, ...], seed: int, count: int) -> Labels:
    return (_hash(seed, math.prod(shape)) % count).astype(np.int32).reshape(shape)


def kernel_operands(problem: Problem) -> list[NDArray[Any]]:
    sizes, row = problem.sizes, problem.sizes[1:]
    if problem.family == "scatter":
        return [uniform(sizes, 1), _indices(sizes[:1], 2, sizes[0])]
    if problem.family == "resnet":
        return [uniform((sizes[0], sizes[1], sizes[1], 3), 1), *_resnet(7, workloads.RESNET_CLASSES)]
    match problem.family, sizes:
        case "bias_gelu", _:
            shapes = [sizes, row, sizes]
        case "layer_norm", _:
            shapes = [sizes, row, row]
        case "matmul" | "matmul_bfloat16", _:
            shapes = [sizes[:2], sizes[1:]]
        case "matmul_transposed", (rows, inner, columns):
            shapes = [(rows, inner), (columns, inner)]
        case "attention" | "attention_gradient", _:
            shapes = [sizes] * (3 if problem.family == "attention" else 4)
        case "conv" | "conv_gradients", (*_, channels, _, groups):
            shapes = [sizes[:4], (3, 3, channels // groups, channels), sizes[:4]][
                : 2 if problem.family == "conv" else 3
            ]
        case "conv_transposed", (*_, channels):
            shapes = [sizes, (4, 4, channels, channels // 2)]
        case _:
            shapes = [sizes]
    return [uniform(shape, seed) for seed, shape in enumerate(shapes, start=1)]


def program_operands(problem: Problem) -> list[NDArray[Any]]:
    if problem.family == "rk4":
        return [1 + uniform((4,), 1, 0.5), 1 + uniform((2,), 2, 0.5)]
    operands = [uniform((3,), 1), uniform(problem.sizes, 2, 4), uniform(problem.sizes, 3)]
    return [operand.astype(np.float64) for operand in operands]


def _labels(count: int) -> Labels:
    return _indices((count,), 2, CLASSES)


def _layers(*widths: int) -> list[tuple[int, ...]]:
    """The shapes of the weight, as [in, out], and the bias of each layer."""
    return [shape for pair in itertools.pairwise(widths) for shape in (pair, pair[1:])]


def _mlp(batch: int, features: int, hidden: int) -> Training:
    parameters = [uniform(shape, seed, 0.1) for seed, shape in enumerate(_layers(features, hidden, CLASSES), start=3)]
    return Training(parameters, [uniform((batch, features), seed=1), _labels(batch)])


def _lstm(steps: int, batch: int, width: int) -> Training:
    shapes = [*_layers(width, 4 * width), (width, 4 * width), *_layers(width, CLASSES)]
    parameters = [uniform(shape, seed, 0.1) for seed, shape in enumerate(shapes, start=3)]
    return Training(parameters, [uniform((steps, batch, width), seed=1), _labels(batch)])


class _Leaves:
    """Draws a transformer's parameters, each with the next seed."""

    def __init__(self, width: int, scale: float) -> None:
        self._width = width
        self._scale = scale
        self._seeds = itertools.count(3)

    def draw(self, *shapes: tuple[int, ...]) -> list[Floats]:
        return [uniform(shape, next(self._seeds), self._scale) for shape in shapes]

    def norm(self) -> list[Floats]:
        scale, shift = self.draw((self._width,), (self._width,))
        return [scale + np.float32(1), shift]

    def blocks(self, depth: int) -> list[Floats]:
        width, parameters = self._width, []
        for _ in range(depth):
            parameters += self.norm() + self.draw(*_layers(width, width) * 4)
            parameters += self.norm() + self.draw(*_layers(width, 4 * width, width))
        return parameters


def _vit(batch: int, tokens: int, width: int, _heads: int, depth: int) -> Training:
    leaves = _Leaves(width, 0.1)
    parameters = leaves.draw(*_layers(PATCH**2, width), (tokens, width)) + leaves.blocks(depth)
    parameters += leaves.norm() + leaves.draw(*_layers(width, CLASSES))
    side = math.isqrt(tokens) * PATCH
    return Training(parameters, [uniform((batch, side, side), seed=1), _labels(batch)])


def _mixed_vit(batch: int, side: int, width: int, depth: int) -> Training:
    patch, channels, classes = workloads.VIT_PATCH, workloads.VIT_CHANNELS, workloads.VIT_CLASSES
    leaves = _Leaves(width, MIXED_WEIGHT_SCALE)
    parameters = leaves.draw(*_layers(patch**2 * channels, width), (width,), ((side // patch) ** 2 + 1, width))
    parameters += leaves.blocks(depth) + leaves.norm() + leaves.draw(*_layers(width, classes))
    images = uniform((batch, side, side, channels), seed=1)
    return Training(parameters, [images, _indices((batch,), 2, classes)], MIXED_LEARNING_RATE)


def _mixed_bert(batch: int, length: int, width: int, depth: int) -> Training:
    words, shape = workloads.BERT_WORDS, (batch, length)
    leaves = _Leaves(width, MIXED_WEIGHT_SCALE)
    parameters = leaves.draw((words, width), (workloads.BERT_POSITIONS, width), (workloads.BERT_SEGMENTS, width))
    parameters += leaves.norm() + leaves.blocks(depth)
    parameters += leaves.draw(*_layers(width, width)) + leaves.norm() + leaves.draw((words,))
    tokens, real, labels = _indices(shape, 1, words), _indices(shape, 0, 8) != 0, _indices(shape, 2, words)
    return Training(parameters, [tokens, real, labels], MIXED_LEARNING_RATE)


def _gpt2(batch: int, length: int) -> Training:
    words, width = workloads.GPT2_WORDS, workloads.GPT2_WIDTH
    leaves = _Leaves(width, MIXED_WEIGHT_SCALE)
    parameters = leaves.draw((words, width), (workloads.GPT2_POSITIONS, width))
    parameters += leaves.blocks(workloads.GPT2_DEPTH) + leaves.norm()
    return Training(parameters, [_indices((batch, length), seed, words) for seed in (1, 2)], MIXED_LEARNING_RATE)


def _resnet(stem: int, classes: int) -> list[Floats]:
    """Each convolution's weights are followed by its norm's scale, shift, running mean and running variance."""
    widths = workloads.RESNET_WIDTHS
    shapes = [(stem, stem, 3, widths[0])]
    for before, width in itertools.pairwise((widths[0], *widths)):
        shortcut = [(1, 1, before, width)] if before != width else []
        shapes += [(3, 3, before, width), (3, 3, width, width), *shortcut, *[(3, 3, width, width)] * 2]
    leaves, parameters = _Leaves(0, MIXED_WEIGHT_SCALE), []
    for shape in shapes:
        weight, scale, shift, mean, variance = leaves.draw(shape, *[shape[3:]] * 4)
        parameters += [weight, scale + np.float32(1), shift, mean, variance + np.float32(1)]
    return parameters + leaves.draw(*_layers(widths[-1], classes))


def _resnet_step(batch: int, side: int) -> Training:
    return Training(_resnet(3, CLASSES), [uniform((batch, side, side, 3), 1), _labels(batch)], SGD_LEARNING_RATE)


def _ensemble(members: int, points: int, first: int, second: int, observations: int) -> Training:
    """The members' parameters, targets and masks are stacked. The points and the table are shared."""

    def stacked(shape: tuple[int, ...], seed: int, scale: float = 1.0) -> Floats:
        return np.stack([uniform(shape, seed + 8 * member, scale) for member in range(members)])

    layers = _layers(MEMBER_INPUTS, first, second, MEMBER_OUTPUTS)
    parameters = [stacked(shape, seed, 0.5) for seed, shape in enumerate(layers, start=5)]
    x = uniform((points, MEMBER_INPUTS), seed=1)
    table = uniform((points * MEMBER_OUTPUTS, observations), seed=2, scale=0.1)
    return Training(parameters, [stacked((observations,), seed=3), stacked((observations,), seed=4) < 0.5, x, table])


def training(problem: Problem) -> Training:
    makers: dict[str, Callable[..., Training]] = {
        "mlp": _mlp,
        "lstm": _lstm,
        "vit": _vit,
        "ensemble": _ensemble,
        "mixed_vit": _mixed_vit,
        "mixed_bert": _mixed_bert,
        "gpt2": _gpt2,
        "gpt2_bfloat16": _gpt2,
        "resnet_step": _resnet_step,
    }
    return makers[problem.family](*problem.sizes)
