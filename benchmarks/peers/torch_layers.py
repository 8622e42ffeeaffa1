"""Layers, GPT-2 and ResNet-18 in PyTorch. Images have their channels last in memory."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch
from torch.nn import functional

import inputs
import resnet
import workloads
from workloads import Problem

Tensor: TypeAlias = Any


def channels_last(x: Tensor, *order: int) -> Tensor:
    return x.permute(*order).contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x


def laid_out(problem: Problem, operands: list[Tensor]) -> list[Tensor]:
    """Weft's operands or parameters, as PyTorch's kernels prefer them."""
    if problem.family.startswith("attention"):
        return [x.transpose(1, 2).contiguous() for x in operands]
    if problem.family.startswith("conv"):
        images, weight, *cotangent = operands
        weight = channels_last(weight, *((2, 3, 0, 1) if problem.family == "conv_transposed" else (3, 2, 0, 1)))
        return [channels_last(images, 0, 3, 1, 2), weight, *(channels_last(x, 0, 3, 1, 2) for x in cotangent)]
    if problem.family == "resnet":
        return [operands[0], *(channels_last(x, 3, 2, 0, 1) for x in operands[1:])]
    if problem.family == "resnet_step":
        return [channels_last(x, 3, 2, 0, 1) for x in operands]
    return [x.bfloat16() for x in operands] if problem.family == "matmul_bfloat16" else operands


def as_in_weft(problem: Problem, given: Tensor) -> list[Tensor]:
    results = list(given) if isinstance(given, tuple) else [given]
    if problem.family.startswith("attention"):
        return [x.transpose(1, 2) for x in results]
    if problem.family.startswith("conv"):
        return [results[0].permute(0, 2, 3, 1), *(x.permute(2, 3, 1, 0) for x in results[1:])]
    return results


def linear(x: Tensor, leaves: Iterator[Tensor]) -> Tensor:
    return functional.linear(x, next(leaves).T, next(leaves))


def layer_norm(x: Tensor, leaves: Iterator[Tensor]) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], next(leaves), next(leaves), inputs.LAYER_NORM_EPSILON)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def conv_gradients(images: Tensor, weight: Tensor, cotangent: Tensor) -> Tensor:
    geometry = [1, 1], [1, 1], [1, 1], False, [0, 0], 1
    return torch.ops.aten.convolution_backward(cotangent, images, weight, None, *geometry, [True, True, False])[:2]


def classified(images: Tensor, *parameters: Tensor, training: bool = False) -> Tensor:
    """In training, it has the stem for small images."""
    leaves = iter(parameters)

    def normalized(x: Tensor, stride: int) -> Tensor:
        weight, scale, shift, mean, variance = (next(leaves) for _ in range(5))
        y = functional.conv2d(x, weight, stride=stride, padding=weight.shape[3] // 2)
        options = inputs.BATCH_NORM_MOMENTUM, inputs.BATCH_NORM_EPSILON
        return functional.batch_norm(y, mean, variance, scale, shift, training, *options)

    x = normalized(images.permute(0, 3, 1, 2), 1 if training else 2).relu_()
    x = resnet.stages(x if training else functional.max_pool2d(x, 3, 2, 1), normalized, torch.relu_)
    return x.mean((2, 3)) @ next(leaves) + next(leaves)


def kernel_for(problem: Problem) -> Callable[..., Tensor]:
    """That of a gradient of attention is only its forward pass."""
    *_, dilation, groups = problem.sizes
    kernels: dict[str, Callable[..., Tensor]] = {
        "attention": attention,
        "attention_gradient": attention,
        "conv": lambda x, weight: functional.conv2d(x, weight, padding=dilation, dilation=dilation, groups=groups),
        "conv_gradients": conv_gradients,
        "conv_transposed": lambda x, weight: functional.conv_transpose2d(x, weight, stride=2, padding=1),
        "resnet": classified,
    }
    return kernels[problem.family]


def resnet_loss(parameters: list[Tensor], images: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(classified(images, *parameters, training=True), labels)


def gpt2_loss(narrow: bool, parameters: list[Tensor], tokens: Tensor, labels: Tensor) -> Tensor:
    leaves = iter(parameters)
    words, positions = next(leaves), next(leaves)
    with torch.autocast(tokens.device.type, torch.bfloat16, enabled=narrow):
        x = functional.embedding(tokens, words) + positions[: tokens.shape[1]]
        for _ in range(workloads.GPT2_DEPTH):
            normed = layer_norm(x, leaves)
            heads = [linear(normed, leaves).unflatten(2, (-1, workloads.HEAD_WIDTH)).transpose(1, 2) for _ in range(3)]
            x = x + linear(attention(*heads).transpose(1, 2).flatten(2), leaves)
            x = x + linear(functional.gelu(linear(layer_norm(x, leaves), leaves), approximate="tanh"), leaves)
        logits = functional.linear(layer_norm(x, leaves), words)
        return functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())
