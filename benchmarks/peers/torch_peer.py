"""The workloads in PyTorch, with its fused optimizers. Usage: torch_peer.py eager|compile|trace cpu|cuda

`trace` captures the graphs as `compile` does, and generates no code for them.
"""

import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa
from torch.nn import functional

import inputs
import serve
import torch_layers
import workloads
from torch_layers import layer_norm, linear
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
    "matmul_bfloat16": lambda a, b: a @ b,
    "matmul_transposed": functional.linear,
    "copy": lambda x: x.clone(),
    "column_sum": lambda x: x.sum(0),
    "transpose": lambda x: x.T.contiguous(),
    "scatter": lambda rows, indices: torch.zeros_like(rows).index_add_(0, indices, rows),
}


@dataclasses.dataclass(frozen=True)
class Setup:
    mode: str
    device: str

    def prepare(self, function: Function, replay: bool = False) -> Function:
        """`replay` asks for CUDA graphs. They copy their inputs, so they suit a step and not a lone kernel."""
        if self.mode == "eager":
            return function
        # Otherwise each call would first try the code that was compiled for earlier sizes.
        torch.compiler.reset()
        mode = "reduce-overhead" if replay and self.device == "cuda" else None
        backend = "aot_eager" if self.mode == "trace" else "inductor"
        compiled: Function = torch.compile(function, backend=backend, dynamic=False, fullgraph=True, mode=mode)
        return compiled

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()


def mlp_loss(parameters: list[Tensor], x: Tensor, labels: Tensor) -> Tensor:
    weight1, bias1, weight2, bias2 = parameters
    logits = torch.addmm(bias2, torch.addmm(bias1, x, weight1).relu(), weight2)
    return functional.cross_entropy(logits, labels)


def lstm_loss(parameters: list[Tensor], xs: Tensor, labels: Tensor) -> Tensor:
    """torch.lstm is what nn.LSTM calls."""
    weight, bias, recurrent, *head = parameters
    zeros = torch.zeros_like(xs[:1])
    weights = [weight.T.contiguous(), recurrent.T.contiguous(), bias, torch.zeros_like(bias)]
    options = {"num_layers": 1, "dropout": 0.0, "train": True, "bidirectional": False, "batch_first": False}
    _, last, _ = torch.lstm(xs, (zeros, zeros), weights, has_biases=True, **options)
    return functional.cross_entropy(linear(last[0], iter(head)), labels)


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


def norm(leaves: Iterator[Tensor], epsilon: float) -> Function:
    scale, shift = next(leaves), next(leaves)
    return lambda x: functional.layer_norm(x.float(), scale.shape, scale, shift, epsilon)


def attend(x: Tensor, leaves: Iterator[Tensor], mask: Tensor = None) -> Tensor:
    heads = [linear(x, leaves).unflatten(2, (-1, workloads.HEAD_WIDTH)).transpose(1, 2) for _ in range(3)]
    return linear(functional.scaled_dot_product_attention(*heads, mask).transpose(1, 2).flatten(2), leaves)


def mixed_vit_loss(depth: int, parameters: list[Tensor], images: Tensor, labels: Tensor) -> Tensor:
    leaves, epsilon = iter(parameters), workloads.VIT_EPSILON
    batch, patch = len(images), workloads.VIT_PATCH
    side = images.shape[1] // patch
    with torch.autocast(images.device.type, torch.bfloat16):
        x = linear(images.view(batch, side, patch, side, -1).transpose(2, 3).reshape(batch, side * side, -1), leaves)
        x = torch.cat([next(leaves).expand(batch, 1, -1), x.float()], dim=1) + next(leaves)
        for _ in range(depth):
            x = x + attend(norm(leaves, epsilon)(x), leaves)
            x = x + linear(functional.gelu(linear(norm(leaves, epsilon)(x), leaves)), leaves)
        return functional.cross_entropy(linear(norm(leaves, epsilon)(x[:, 0]), leaves).float(), labels)


def mixed_bert_loss(depth: int, parameters: list[Tensor], tokens: Tensor, real: Tensor, labels: Tensor) -> Tensor:
    leaves, epsilon = iter(parameters), workloads.BERT_EPSILON
    words, positions, segments = next(leaves), next(leaves), next(leaves)
    with torch.autocast(tokens.device.type, torch.bfloat16):
        x = norm(leaves, epsilon)(functional.embedding(tokens, words) + segments[0] + positions[: tokens.shape[1]])
        for _ in range(depth):
            # A norm's parameters come before those of the branch that it follows.
            x = norm(leaves, epsilon)(x + attend(x, leaves, real[:, None, None]))
            x = norm(leaves, epsilon)(x + linear(functional.gelu(linear(x, leaves)), leaves))
        x = functional.gelu(linear(x, leaves))
        logits = functional.linear(norm(leaves, epsilon)(x), words, next(leaves))
        return functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())


def ensemble_loss(parameters: list[Tensor], target: Tensor, mask: Tensor, x: Tensor, table: Tensor) -> Tensor:
    """The sum of the members' losses, whose gradient is each one's own."""
    weight1, bias1, weight2, bias2, weight3, bias3 = parameters
    hidden = torch.baddbmm(bias1[:, None], x.expand(len(target), -1, -1), weight1).tanh()
    hidden = torch.baddbmm(bias2[:, None], hidden, weight2).tanh()
    predicted = torch.baddbmm(bias3[:, None], hidden, weight3).flatten(1) @ table
    return torch.where(mask, (predicted - target).square(), 0).sum() / target.shape[1]


def kernel_trial(problem: Problem, setup: Setup) -> serve.Trial:
    given = [torch.tensor(operand, device=setup.device) for operand in inputs.kernel_operands(problem)]
    operands = torch_layers.laid_out(problem, given)
    kernel = setup.prepare(KERNELS.get(problem.family) or torch_layers.kernel_for(problem))
    differentiates = problem.family == "attention_gradient"
    context = torch.enable_grad if differentiates else torch.inference_mode
    for operand in operands[:3] if differentiates else []:
        operand.requires_grad_()

    def call() -> Tensor:
        if differentiates:
            return torch.autograd.grad(kernel(*operands[:3]), operands[:3], operands[3])
        return kernel(*operands)

    with context():
        output = [x.float().cpu().numpy() for x in torch_layers.as_in_weft(problem, call())]
    return serve.Trial(call, output, context=context, wait=setup.wait)


def optimizer_for(problem: Problem, parameters: list[Tensor], rate: float) -> Any:
    """It also asks for the gradients of those that it trains."""
    if problem.family == "resnet_step":
        trained = [x.requires_grad_() for i, x in enumerate(parameters) if i % 5 < 3]
        return torch.optim.SGD(trained, rate, inputs.MOMENTUM, fused=True)
    decay = inputs.WEIGHT_DECAY if problem.family.startswith("gpt2") else 0
    groups = [
        {"params": [x.requires_grad_() for x in parameters if x.ndim > 1], "weight_decay": decay},
        {"params": [x.requires_grad_() for x in parameters if x.ndim <= 1], "weight_decay": 0},
    ]
    options = rate, (inputs.BETA1, inputs.BETA2), inputs.ADAM_EPSILON
    return (
        torch.optim.AdamW(groups, *options, fused=True) if decay else torch.optim.Adam(parameters, *options, fused=True)
    )


def training_trial(problem: Problem, setup: Setup) -> serve.Trial:
    training = inputs.training(problem)
    batch = [torch.tensor(part, device=setup.device) for part in training.batch]
    batch = [part.long() if part.dtype == torch.int32 else part for part in batch]
    parameters = torch_layers.laid_out(problem, [torch.tensor(x, device=setup.device) for x in training.parameters])
    optimizer = optimizer_for(problem, parameters, training.learning_rate)
    losses: dict[str, Function] = {
        "mlp": mlp_loss,
        "lstm": lstm_loss,
        "vit": functools.partial(vit_loss, problem),
        "ensemble": ensemble_loss,
        "mixed_vit": functools.partial(mixed_vit_loss, problem.sizes[-1]),
        "mixed_bert": functools.partial(mixed_bert_loss, problem.sizes[-1]),
        "gpt2": functools.partial(torch_layers.gpt2_loss, False),
        "gpt2_bfloat16": functools.partial(torch_layers.gpt2_loss, True),
        "resnet_step": torch_layers.resnet_loss,
    }
    loss_of = setup.prepare(losses[problem.family], replay=True)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = loss_of(parameters, *batch)
        loss.backward()
        optimizer.step()
        return loss.detach() / problem.sizes[0] if problem.family == "ensemble" else loss

    return serve.Trial(step, serve.first_losses(problem, step), wait=setup.wait)


def gaussian_process_loss(logs: Tensor, x: Tensor, y: Tensor) -> Tensor:
    length, variance, noise = logs.exp()
    scaled = x / length
    covariance = variance * torch.exp(-0.5 * (scaled[:, None] - scaled).square())
    factor = torch.linalg.cholesky(covariance + noise * torch.eye(len(x), dtype=x.dtype))
    whitened = torch.linalg.solve_triangular(factor, y[:, None], upper=False)
    return 0.5 * whitened.square().sum() + factor.diagonal().log().sum()


def gaussian_process_trial(problem: Problem, setup: Setup) -> serve.Trial:
    logs, x, y = map(torch.tensor, inputs.program_operands(problem))
    loss_of = setup.prepare(gaussian_process_loss)

    def both() -> Tensor:
        loss = loss_of(logs.requires_grad_(), x, y)
        return torch.cat([loss.detach()[None], *torch.autograd.grad(loss, logs)])

    return serve.Trial(both, both().numpy())


def prepare(problem: Problem, setup: Setup) -> serve.Trial:
    if problem.family == "gaussian_process":
        return gaussian_process_trial(problem, setup)
    return (kernel_trial if problem.is_kernel else training_trial)(problem, setup)


def main() -> None:
    mode, device = sys.argv[1:]
    setup = Setup(mode, device)
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    # Adam's moments decay into denormals on a repeated batch. XLA flushes them too.
    torch.set_flush_denormal(True)
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("weft: this PyTorch sees no GPU.")
    if device == "cpu" and mode == "compile" and not pick_vec_isa():
        sys.exit("weft: torch.compile cannot build vector code here, so its times would mislead.")

    serve.serve(lambda problem: prepare(problem, setup))


if __name__ == "__main__":
    main()
