"""The compute workloads: their sizes, their arithmetic and their targets."""

import dataclasses
import math
from typing import Self

CLASSES = 10
PATCH = 4
MEMBER_INPUTS, MEMBER_OUTPUTS = 2, 8
BATCH_FACTOR = 10
# The published models.
HEAD_WIDTH = 64
VIT_PATCH, VIT_CHANNELS, VIT_CLASSES, VIT_EPSILON = 16, 3, 1000, 1e-6
BERT_WORDS, BERT_POSITIONS, BERT_SEGMENTS, BERT_EPSILON = 28996, 512, 2, 1e-12
GPT2_WORDS, GPT2_POSITIONS, GPT2_WIDTH, GPT2_DEPTH = 50257, 1024, 768, 12
RESNET_WIDTHS, RESNET_CLASSES = (64, 128, 256, 512), 1000

TRAINERS = ("jax", "pytorch", "torch.compile")
PEERS = (*TRAINERS, "onnxruntime", "numpy", "eigen")
# ONNX Runtime has no gradients, and no bfloat16 product on a CPU. torch.compile does not trace nn.LSTM, and would
# unroll the steps of a solver, which PyTorch dispatches from Python.
OTHER_PEERS = {
    **dict.fromkeys(["matmul", "matmul_transposed"], (*TRAINERS, "onnxruntime", "numpy")),
    **dict.fromkeys(
        ["bias_gelu", "softmax", "layer_norm", "transpose", "attention", "conv", "conv_transposed", "resnet"],
        (*TRAINERS, "onnxruntime"),
    ),
    "lstm": ("jax", "pytorch"),
    "rk4": ("jax",),
    "eager": ("eigen",),
    "kalman": ("eigen",),
}

# How many whole arrays each memory-bound kernel must read and write.
ARRAYS_MOVED = {"bias_gelu": 3, "softmax": 2, "layer_norm": 2, "copy": 2, "column_sum": 1, "transpose": 2, "scatter": 2}


def _stages(side: int) -> int:
    """The multiplications of ResNet-18's four stages, for one image of this side."""
    return sum(
        math.ceil(side / 2**stage) ** 2 * width**2 * (32 if stage else 36) for stage, width in enumerate(RESNET_WIDTHS)
    )


@dataclasses.dataclass(frozen=True)
class Problem:
    """What a peer is asked to compute. It is written like softmax/500x777, with the sizes of ../sizes."""

    family: str
    sizes: tuple[int, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        family, sizes = text.split("/")
        return cls(family, tuple(map(int, sizes.split("x"))))

    def __str__(self) -> str:
        return f"{self.family}/{'x'.join(map(str, self.sizes))}"

    @property
    def is_memory_bound(self) -> bool:
        return self.family in ARRAYS_MOVED

    @property
    def is_kernel(self) -> bool:
        return (
            self.is_memory_bound or self.family.startswith(("matmul", "attention", "conv")) or self.family == "resnet"
        )

    @property
    def is_row(self) -> bool:
        """Whether it is a product that only has to read its matrix."""
        return self.family.startswith("matmul") and self.sizes[0] == 1

    @property
    def is_published(self) -> bool:
        return self.family.startswith(("gpt2", "resnet"))

    @property
    def is_bfloat16(self) -> bool:
        return self.family.endswith("_bfloat16")

    @property
    def peers(self) -> tuple[str, ...]:
        """Those whose times the target is about."""
        return OTHER_PEERS.get(self.family, TRAINERS)

    @property
    def bytes_moved(self) -> int:
        return 4 * ARRAYS_MOVED[self.family] * math.prod(self.sizes)

    @property
    def flops(self) -> int | None:
        """Those of the matrix products, where they are most of the work.

        In a step each has two gradients, or one where an operand is data. Convolutions count as plain sums, and causal
        attention as half of its scores.
        """
        match self.family, self.sizes:
            case "matmul" | "matmul_transposed" | "matmul_bfloat16", (rows, inner, columns):
                products = rows * inner * columns
            case "attention" | "attention_gradient", (batch, tokens, heads, width):
                products = batch * heads * tokens**2 * width * (1 if self.family == "attention" else 3)
            case "conv" | "conv_gradients", (batch, height, width, channels, _, groups) if groups < channels:
                products = batch * height * width * 9 * channels**2 // groups * (1 if self.family == "conv" else 2)
            case "conv_transposed", (batch, height, width, channels):
                products = batch * height * width * 8 * channels**2
            case "gpt2" | "gpt2_bfloat16", (batch, length):
                products = 3 * batch * length * GPT2_WIDTH * (GPT2_DEPTH * (12 * GPT2_WIDTH + length) + GPT2_WORDS)
            case "resnet", (batch, side):
                products = batch * (147 * RESNET_WIDTHS[0] * math.ceil(side / 2) ** 2 + _stages(math.ceil(side / 4)))
            case "resnet_step", (batch, side):
                products = batch * (2 * 27 * RESNET_WIDTHS[0] * side**2 + 3 * _stages(side))
            case "mlp", (batch, features, hidden):
                products = batch * hidden * (2 * features + 3 * CLASSES)
            case "vit", (batch, tokens, width, _, depth):
                block = 12 * width + 2 * tokens
                products = batch * width * (tokens * (2 * PATCH**2 + 3 * depth * block) + 3 * CLASSES)
            case "ensemble", (members, points, first, second, observations):
                network = 2 * MEMBER_INPUTS * first + 3 * second * (first + MEMBER_OUTPUTS)
                products = members * points * (network + 2 * MEMBER_OUTPUTS * observations)
            case "lstm", (steps, batch, width):
                products = batch * width * (5 * steps * 4 * width + 3 * CLASSES)
            case _:
                return None
        return 2 * products


@dataclasses.dataclass(frozen=True)
class Workload:
    """A target is the least speedup over the fastest of the problem's peers."""

    name: str
    problem: Problem
    target: float
    # The least speedup from a second core, if that is timed.
    two_cores: float | None = None
    # The name of its run at ten times the batch.
    large_batch: str | None = None

    @property
    def on_two_cores(self) -> str | None:
        return f"{self.name}/2cores" if self.two_cores else None


def _sizes(
    name: str,
    problem: str,
    others: list[str],
    *,
    target: float,
    elsewhere: float = 1.0,
    two_cores: float | None = None,
    large_batch: bool = False,
) -> list[Workload]:
    """A workload at its main size, and then at the others."""
    main = Problem.parse(problem)
    larger = Problem(name, (BATCH_FACTOR * main.sizes[0], *main.sizes[1:]))
    return [
        Workload(name, main, target, two_cores, str(larger) if large_batch else None),
        *(Workload(f"{name}/{sizes}", Problem.parse(f"{main.family}/{sizes}"), elsewhere) for sizes in others),
    ]


def _with_odd(name: str, problem: str, odd: str, target: float, two_cores: float | None = None) -> list[Workload]:
    """A workload whose target holds at an odd size too."""
    return _sizes(name, problem, [odd], target=target, elsewhere=target, two_cores=two_cores)


_ROWS = ["4096x256", "500x777"]

WORKLOADS = [
    *_sizes("bias_gelu", "bias_gelu/512x768", _ROWS, target=1.3),
    *_sizes("softmax", "softmax/512x768", _ROWS, target=1.05, elsewhere=1.05),
    *_sizes("layer_norm", "layer_norm/512x768", _ROWS, target=1.5),
    *_sizes("matmul_64", "matmul/64x64x64", ["128x128x128", "50x77x61"], target=1.3),
    *_sizes("matmul_1024", "matmul/1024x1024x1024", ["512x768x3072", "1000x777x1111"], target=1.0),
    *_with_odd("matmul_logits", "matmul_transposed/256x768x50257", "201x777x30011", 1.0),
    *_with_odd("matmul_bfloat16", "matmul_bfloat16/1024x1024x1024", "1000x777x1111", 1.1),
    *_with_odd("row", "matmul/1x768x50257", "1x777x30011", 1.0),
    *_with_odd("row_transposed", "matmul_transposed/1x768x50257", "1x777x30011", 1.0),
    *_with_odd("transpose", "transpose/2048x2048", "2001x1777", 1.1),
    *_with_odd("attention", "attention/1x1024x12x64", "2x777x7x56", 2.3),
    *_with_odd("attention_gradient", "attention_gradient/1x1024x12x64", "2x777x7x56", 2.3),
    *_with_odd("conv", "conv/8x56x56x64x1x1", "5x45x51x72x1x1", 1.15),
    *_with_odd("conv_gradients", "conv_gradients/8x56x56x64x1x1", "5x45x51x72x1x1", 1.15),
    *_with_odd("conv_depthwise", "conv/8x56x56x128x1x128", "5x45x51x120x1x120", 1.0),
    *_with_odd("conv_grouped", "conv/8x56x56x128x1x32", "5x45x51x120x1x15", 1.0),
    *_with_odd("conv_dilated", "conv/8x56x56x64x2x1", "5x45x51x72x3x1", 1.0),
    *_with_odd("conv_transposed", "conv_transposed/8x28x28x128", "5x23x27x120", 1.0),
    *_with_odd("gpt2", "gpt2/4x64", "3x77", 1.6, two_cores=1.8),
    *_with_odd("gpt2_bfloat16", "gpt2_bfloat16/4x64", "3x77", 1.4, two_cores=1.8),
    *_with_odd("resnet", "resnet/8x224", "5x201", 1.1, two_cores=1.8),
    *_with_odd("resnet_step", "resnet_step/32x32", "25x37", 1.2, two_cores=1.8),
    *_sizes("mlp_tiny", "mlp/32x16x64", ["64x32x32", "25x13x51"], target=8),
    *_sizes("mlp", "mlp/64x784x128", ["128x512x256", "50x777x101"], target=1.3, large_batch=True),
    *_sizes("vit", "vit/32x49x64x4x4", ["16x64x128x4x2", "13x81x57x3x2"], target=1.7, two_cores=1.7, large_batch=True),
    *_sizes("ensemble", "ensemble/120x50x25x20x300", ["64x64x32x32x256", "77x37x19x13x211"], target=1.7, two_cores=1.7),
    *_sizes("lstm", "lstm/200x32x64", ["77x13x51"], target=3.5),
    *_sizes("rk4", "rk4/200", ["10000", "777"], target=10, elsewhere=10),
    *_sizes("gaussian_process", "gaussian_process/256", ["201"], target=2.5),
    *_sizes("eager", "eager/6x6", ["5x7"], target=0.2, elsewhere=0.2),
    *_sizes("kalman", "kalman/6x3", ["9x5"], target=1.2),
    Workload("kalman/12x6", Problem.parse("kalman/12x6"), 1.5),
]

# The most MiB of workspace. Those that are not workloads are only prepared.
WORKSPACE_LIMITS = {"gpt2/1x1024": 1100, "resnet_step": 400, "attention_gradient/1x16384x12x64": 1024}
# A product of one row need be no faster than this share of the speed of reading its matrix.
READ_SHARE = 0.9
# A peer is flagged below this share of the ceiling, where a lead over it says little.
SLOW_SHARE = 0.5
LARGE_BATCH_TIME, LARGE_BATCH_WORKSPACE = 12, 10
