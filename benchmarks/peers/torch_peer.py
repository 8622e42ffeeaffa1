"""The workloads in PyTorch, with its fused Adam. Usage: torch_peer.py eager|compile cpu|cuda"""

import ctypes
import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa
from torch.nn import functional

import inputs
import serve
from workloads import PATCH, Problem

Tensor: TypeAlias = Any
Function: TypeAlias = Callable[..., Tensor]

KERNELS: dict[str, Function] = {
    "bias_gelu": lambda x, bias, residual: functional.gelu(x + bias, approximate="tanh") + residual,
    "softmax": lambda x: functional.softmax(x, dim=-1),
    "layer_norm": lambda x, scale, shift: functional.layer_norm(
        x, scale.shape, scale, shift, inputs.LAYER_NORM_EPSILON
    ),
    "matmul": lambda a, b: a @ b,
    "copy": lambda x: x.clone(),
}


@dataclasses.dataclass(frozen=True)
class Setup:
    compiles: bool
    device: str

    def prepare(self, function: Function, replay: bool = False) -> Function:
        """`replay` asks for CUDA graphs. They copy their inputs, so they suit a step and not a lone kernel."""
        if not self.compiles:
            return function
        # Otherwise each call would first try the code that was compiled for earlier sizes.
        torch.compiler.reset()
        mode = "reduce-overhead" if replay and self.device == "cuda" else None
        compiled: Function = torch.compile(function, dynamic=False, fullgraph=True, mode=mode)
        return compiled

    def waiting(self, function: Function) -> Function:
        """`function`, returning only when the device is done."""

        def call() -> Tensor:
            result = function()
            torch.cuda.synchronize()
            return result

        return call if self.device == "cuda" else function


def mlp_loss(parameters: list[Tensor], x: Tensor, labels: Tensor) -> Tensor:
    weight1, bias1, weight2, bias2 = parameters
    logits = torch.addmm(bias2, torch.addmm(bias1, x, weight1).relu(), weight2)
    return functional.cross_entropy(logits, labels)


def linear(x: Tensor, leaves: Iterator[Tensor]) -> Tensor:
    return functional.linear(x, next(leaves).T, next(leaves))


def layer_norm(x: Tensor, leaves: Iterator[Tensor]) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], next(leaves), next(leaves), inputs.LAYER_NORM_EPSILON)


def vit_loss(problem: Problem, parameters: list[Tensor], images: Tensor, labels: Tensor) -> Tensor:
    leaves = iter(parameters)
    batch, tokens, _, head_count, depth = problem.sizes
    side = images.shape[1] // PATCH
    patches = images.view(batch, side, PATCH, side, PATCH).transpose(2, 3).reshape(batch, tokens, -1)
    x = linear(patches, leaves) + next(leaves)
    for _ in range(depth):
        normed = layer_norm(x, leaves)
        heads = [linear(normed, leaves).view(batch, tokens, head_count, -1).transpose(1, 2) for _ in range(3)]
        x = x + linear(functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2), leaves)
        x = x + linear(functional.gelu(linear(layer_norm(x, leaves), leaves), approximate="tanh"), leaves)
    return functional.cross_entropy(linear(layer_norm(x, leaves).mean(1), leaves), labels)


def ensemble_loss(parameters: list[Tensor], target: Tensor, mask: Tensor, x: Tensor, table: Tensor) -> Tensor:
    """The sum of the members' losses, whose gradient is each one's own."""
    weight1, bias1, weight2, bias2, weight3, bias3 = parameters
    hidden = torch.baddbmm(bias1[:, None], x.expand(len(target), -1, -1), weight1).tanh()
    hidden = torch.baddbmm(bias2[:, None], hidden, weight2).tanh()
    predicted = torch.baddbmm(bias3[:, None], hidden, weight3).flatten(1) @ table
    return torch.where(mask, (predicted - target).square(), 0).sum() / target.shape[1]


def kernel_trial(problem: Problem, setup: Setup) -> serve.Trial:
    operands = [torch.tensor(operand, device=setup.device) for operand in inputs.kernel_operands(problem)]
    kernel = setup.prepare(KERNELS[problem.family])
    call = setup.waiting(lambda: kernel(*operands))
    with torch.inference_mode():
        return serve.Trial(call, call().cpu().numpy(), context=torch.inference_mode)


def training_trial(problem: Problem, setup: Setup) -> serve.Trial:
    training = inputs.training(problem)
    batch = [torch.tensor(part, device=setup.device) for part in training.batch]
    batch = [part.long() if part.dtype == torch.int32 else part for part in batch]
    parameters = [torch.tensor(parameter, device=setup.device, requires_grad=True) for parameter in training.parameters]
    adam = torch.optim.Adam(
        parameters, inputs.LEARNING_RATE, (inputs.BETA1, inputs.BETA2), inputs.ADAM_EPSILON, fused=True
    )
    losses: dict[str, Function] = {
        "mlp": mlp_loss,
        "vit": functools.partial(vit_loss, problem),
        "ensemble": ensemble_loss,
    }
    loss_of = setup.prepare(losses[problem.family], replay=True)

    def step() -> Tensor:
        adam.zero_grad()
        loss = loss_of(parameters, *batch)
        loss.backward()
        adam.step()
        return loss.detach() / problem.sizes[0] if problem.family == "ensemble" else loss

    return serve.Trial(setup.waiting(step), serve.first_losses(step))


def require_vector_code() -> None:
    """conda-forge's PyTorch does not link its generated code to Sleef, and then silently falls back to scalars."""
    sleef = Path(sys.prefix, "lib", "libsleef.so")
    if sleef.exists():
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        # PyTorch probes for vector support in a child process.
        os.environ["LD_PRELOAD"] = f"{sleef} {os.environ.get('LD_PRELOAD', '')}"
    if not pick_vec_isa():
        sys.exit("weft: torch.compile cannot build vector code here, so its times would mislead. Is Sleef installed?")


def main() -> None:
    mode, device = sys.argv[1:]
    setup = Setup(mode == "compile", device)
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    # Adam's moments decay into denormals on a repeated batch. XLA flushes them too.
    torch.set_flush_denormal(True)
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("weft: this PyTorch sees no GPU.")
    if device == "cpu" and setup.compiles:
        require_vector_code()

    serve.serve(lambda problem: (kernel_trial if problem.is_kernel else training_trial)(problem, setup))


if __name__ == "__main__":
    main()
